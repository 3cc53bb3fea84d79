"""Files as Spark sees them: which they are, who else can reach them, and how they start."""

import os
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from id3spark.io.csv.dialect import SAMPLE_BYTES
from id3spark.io.files import literal, local_path

_HEAD_LINES = 5_000


def near_files(spark: SparkSession, uris: Sequence[str]) -> tuple[str, ...] | None:
    """The files' paths, if this process, the driver and all tasks see one and the same disk.

    A Connect server counts only if this process started it: `localhost` may be a tunnel.
    """
    classic = isinstance(spark, SparkSession)
    if not (classic or "SPARK_LOCAL_REMOTE" in os.environ):
        return None
    if not str(spark.conf.get("spark.master", "")).startswith("local"):
        return None
    paths = [local_path(uri) for uri in uris]
    if not paths or not all(path and os.path.isfile(path) for path in paths):
        return None
    return tuple(sorted(map(str, paths)))


def head(spark: SparkSession, uri: str, options: Mapping[str, str]) -> bytes:
    """The first lines of a file, decompressed but not decoded. It costs one job."""
    access = {key: value for key, value in options.items() if key.startswith("fs.")}
    lines = spark.read.options(**access).text(literal(unquote(uri)), lineSep="\n")
    start = F.substring(F.col("value").cast("binary"), 1, 2 * SAMPLE_BYTES)
    # One partition is read in order, and no further than the limit.
    return b"\n".join(row[0] for row in lines.select(start).coalesce(1).take(_HEAD_LINES))

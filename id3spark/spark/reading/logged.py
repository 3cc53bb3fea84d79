"""Finding Delta, Iceberg and Hudi tables through Spark's reader, on any file system and Connect."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from id3spark.errors import UserError
from id3spark.io.files import literal
from id3spark.io.table_formats import LOG_FILES, LoggedTable, find_table, split_uri, upwards
from id3spark.spark.reading.files import access
from id3spark.wording import named

_MOST_FOLDERS = 32  # of a glob's matches, whose surroundings are searched
_CONNECTORS = {
    "delta": "io.delta:delta-spark",
    "hudi": "org.apache.hudi:hudi-spark-bundle",
    "iceberg": "org.apache.iceberg:iceberg-spark-runtime",
}


def table_around(
    spark: SparkSession, options: Mapping[str, str], folders: Sequence[str]
) -> LoggedTable | None:
    """The table whose root is one of these folders of one file system, or lies above one."""
    above = list(dict.fromkeys(place for folder in folders for place in upwards(folder)))
    # One glob asks about all. If that fails, it may be for one folder that is closed to us.
    if (logs := _logs(spark, options, above)) is None:
        logs = [file for place in above for file in _logs(spark, options, [place]) or ()]
    names: dict[str, list[str]] = {}
    for folder, _, name in (file.rpartition("/") for file in logs):
        names.setdefault(folder, []).append(name)
    roots = sorted((folder.rpartition("/")[0] for folder in names), key=len, reverse=True)
    return find_table(roots, lambda folder: names.get(folder, ()))


def _logs(spark: SparkSession, options: Mapping[str, str], roots: list[str]) -> list[str] | None:
    """The files that would mark any of these folders as a table's root, or None on a failure."""
    top = split_uri(roots[0])[0]
    lead = "/" if top or roots[0].startswith("/") or not roots[0] else ""
    places = (literal(split_uri(root)[1]).replace(",", r"\,") for root in roots)
    marks = (f"{place}/{mark}".lstrip("/") for place in places for mark in LOG_FILES)
    # Twice, because Spark looks for a streaming log below a single path, and warns if it is a glob.
    globs = [f"{top}{lead}{{{','.join(marks)}}}"] * 2
    try:
        found = spark.read.options(**access(options)).load(globs, "binaryFile").inputFiles()
    except (PySparkException, Py4JJavaError) as error:
        return [] if "PATH_NOT_FOUND" in str(error) else None
    return list(map(unquote, found))


def folders_of(files: Sequence[str]) -> list[str]:
    """The folders to search from: the first file's, and those above partition folders."""
    parents = [file.rpartition("/")[0] for file in files]
    bases = sorted({re.sub(r"(/[^/=]+=[^/]*)+$", "", parent) for parent in parents})
    return [*parents[:1], *bases[:: len(bases) // _MOST_FOLDERS + 1]]


def no_connector(format: str, path: str) -> UserError:
    other = f" Or read it with {named('engine', 'local')}." if format == "delta" else ""
    return UserError(
        f"{path} is read as a {format} table, and this Spark has no connector for that. Add the "
        f"build of {_CONNECTORS[format]} for this Spark to spark.jars.packages, with the session "
        f"extension that its manual names.{other}"
    )

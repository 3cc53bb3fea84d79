"""Letting tasks open files themselves, where all of Spark runs on this machine.

No file is then too large, unneeded columns cost nothing, and opening the table takes no job.
"""

import os
from copy import replace
from functools import partial

from pyspark.sql import SparkSession

from id3spark.core.table import LocalTable
from id3spark.io.files import format_of, list_files, local_path
from id3spark.io.source import Source
from id3spark.io.storage.filesystems import LocalStorage
from id3spark.io.storage.locating import locate
from id3spark.io.table_formats import find_table
from id3spark.io.tables.opening import WHOLE_FILE_FORMATS, open_table
from id3spark.io.tables.parquet import parquet_pieces
from id3spark.io.tables.pieces import table_schema
from id3spark.spark.engine.table import FileTable
from id3spark.spark.reading.columnar import footer_of, frame_or_none, reads_as_usual
from id3spark.spark.reading.files import StoredFiles
from id3spark.spark.session.masters import is_local
lazy from id3spark.io.tables.orc import orc_pieces


def open_in_place(stored: StoredFiles, source: Source) -> FileTable | None:
    """None unless the files are on a disk that tasks share, and Arrow reads them as Spark would."""
    spark, path = stored.spark, local_path(source.path)
    if path is None or source.input_options or not _on_this_machine(spark, source.path):
        return None
    if os.path.isdir(path) and find_table([os.path.abspath(path)]):
        return None
    listing = list_files(path)
    format = source.input_format or format_of(listing.files)
    if format in ("csv", *WHOLE_FILE_FORMATS):
        return FileTable.of(spark, open_table(source))
    if format not in ("parquet", "orc") or not reads_as_usual(spark):
        return None
    footers = [footer_of(format, file) for file in listing.files]
    if any(footer.needs_spark for footer in footers):
        return None
    schema = table_schema(footers, listing)
    pieces = (parquet_pieces if format == "parquet" else orc_pieces)(footers, schema, listing)
    table = LocalTable(schema, pieces, None, listing.files)
    return replace(
        FileTable.of(spark, table, quick=not listing.many_small),
        by_spark=partial(frame_or_none, stored, format),
        check=listing.check_unchanged,
    )


def _on_this_machine(spark: SparkSession, path: str) -> bool:
    """A Connect server counts only if this process started it: `localhost` may be a tunnel."""
    if not (isinstance(spark, SparkSession) or "SPARK_LOCAL_REMOTE" in os.environ):
        return False
    local = is_local(str(spark.conf.get("spark.master", "")))
    return local and isinstance(locate(path, spark)[0], LocalStorage)

"""Opening a table on Spark, with as few jobs as can be."""

import contextlib
import os
import re
import tempfile
from collections.abc import Sequence
from copy import replace
from pathlib import Path
from urllib.parse import quote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from id3spark.errors import EmptyInputError, UserError
from id3spark.io.files import folder_keys, format_of, literal, local_path, only_in_subfolders
from id3spark.io.source import Source
from id3spark.io.table_formats import TABLE_FORMATS, LoggedTable, split_uri
from id3spark.io.tables.opening import WHOLE_FILE_FORMATS, open_table
from id3spark.spark.engine.crossing import column
from id3spark.spark.engine.table import FileTable, FrameTable, SparkTable
from id3spark.spark.reading.columnar import open_columnar
from id3spark.spark.reading.csv import open_stored_csv
from id3spark.spark.reading.files import StoredFiles
from id3spark.spark.reading.in_place import open_in_place
from id3spark.spark.reading.logged import folders_of, no_connector, table_around
lazy from id3spark.io.tables.jsonlines import in_written_order
lazy from id3spark.io.tables.whole import refuse_large

_FILE_FORMATS = (None, "csv", "parquet", "orc", "json", "avro", *WHOLE_FILE_FORMATS)


def open_frame(spark: SparkSession, source: Source) -> SparkTable:
    try:
        if source.table is None and source.input_format in _FILE_FORMATS:
            opened = _open_files(spark, source)
        else:
            opened = _open_source(spark, source)
        if not opened.schema.names:
            raise UserError(f"{source.table or source.input} has no columns.")
    except (PySparkException, Py4JJavaError) as error:
        name = source.table or source.input or source.input_format
        raise UserError(f"Spark cannot read {name}: {_reason(error)}") from error
    return opened


def _reason(error: PySparkException | Py4JJavaError) -> str:
    text = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
    return str(text).strip().split("\n")[0].split(" SQLSTATE")[0]


def _open_source(spark: SparkSession, source: Source) -> FrameTable:
    """A table of the catalog, or whatever a connector reads."""
    reader = spark.read.options(**source.reader_options)
    if source.table is not None:
        return FrameTable(reader.table(source.table))
    if (format := source.input_format) not in TABLE_FORMATS:
        return FrameTable(reader.load(source.input, format))
    try:
        frame = reader.load(source.path, format)
        return FrameTable(frame.to(frame.schema), files=(source.path,))  # Connect looks only now
    except (PySparkException, Py4JJavaError) as error:
        if "DATA_SOURCE_NOT_FOUND" in str(error):
            raise no_connector(str(format), source.path) from error
        raise


def _open_files(spark: SparkSession, source: Source) -> SparkTable:
    here, path = local_path(source.path), source.path
    if here is not None and os.path.exists(here):
        path = literal(f"file:{here}" if path.startswith("file:") else here)
    stored = StoredFiles(spark, path, source.reader_options)
    if table := open_in_place(stored, source):
        return table
    if logged := _logged_table(stored, source):
        return _open_source(spark, replace(source, input_format=logged.format))
    if not stored.listing.files:
        below = stored.reader(recursiveFileLookup="true").load(path, "binaryFile").inputFiles()
        if below and not stored.seen:
            raise only_in_subfolders(source.path)
        raise EmptyInputError(f"{source.path} is empty.")
    match format := source.input_format or format_of(stored.listing.files):
        case "csv":
            return open_stored_csv(stored, source)
        case "parquet" | "orc":
            return open_columnar(stored, format)
        case _ if format in WHOLE_FILE_FORMATS:
            return _open_on_driver(stored, replace(source, input_format=format))
        case "json":
            start = stored.head(stored.listing.files[0])
            frame = stored.by_spark(format, mode="FAILFAST")
            frame = _in_written_order(frame, start, stored.listing.keys)
        case _:
            frame = stored.by_spark(format)
    return FrameTable(frame, files=stored.listing.files, check=stored.check_unchanged)


def _logged_table(stored: StoredFiles, source: Source) -> LoggedTable | None:
    """The Delta, Iceberg or Hudi table whose root the path is. A part of one is refused."""
    folders = [source.path]
    with contextlib.suppress(PySparkException, Py4JJavaError):  # it comes again, if no table does
        folders = folders_of(stored.seen) or folders
    if (table := table_around(stored.spark, stored.options, folders)) is None:
        return None
    own = "/" + os.path.normpath(local_path(source.path) or split_uri(source.path)[1]).lstrip("./")
    if source.input_format or not table.root.endswith(own):
        raise table.not_loose_files(source.path)
    return table


def _open_on_driver(stored: StoredFiles, source: Source) -> FileTable:
    """For formats that are read whole, and that Spark does not know."""
    listing = stored.listing
    refuse_large(source.path, stored.size)
    with tempfile.TemporaryDirectory() as folder:
        for number, (file, content) in enumerate(sorted(stored.contents())):
            partitions = [f"{key}={quote(folder_keys(file)[key], '')}" for key in listing.keys]
            copy = Path(folder, *partitions, f"{number:06} {file.rpartition('/')[2]}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        try:
            table = open_table(replace(source, input=folder, input_options=()))
        except UserError as error:
            message = re.sub(rf"{re.escape(folder)}(/\S*?\d{{6}} )?", "", str(error))
            raise UserError(message) from error
    return FileTable.of(stored.spark, replace(table, files=listing.files))


def _in_written_order(frame: DataFrame, start: bytes, keys: Sequence[str]) -> DataFrame:
    """Spark sorts JSON's keys, but the order of columns settles ties and the default label."""
    own = in_written_order([name for name in frame.columns if name not in keys], start)
    return frame.select(*map(column, own), *(column(n) for n in frame.columns if n in keys))

"""Opening a table on Spark, with as few jobs as can be."""

import contextlib
import json
import os
from collections.abc import Sequence
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from id3spark.errors import UserError
from id3spark.io.files import Listing, format_of, list_files, literal, local_path
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_csv
from id3spark.io.tables.parquet import Footer
from id3spark.io.tables.pieces import merged_schema
from id3spark.spark.engine.table import FrameTable
from id3spark.spark.reading.csv import far_csv, frame_of
from id3spark.spark.reading.direct import pieces_like
from id3spark.spark.reading.files import head, near_files
from id3spark.wording import named

_FILE_FORMATS = (None, "csv", "parquet", "orc", "json")
_CSV_OPTIONS = (
    *("basePath", "pathGlobFilter", "recursiveFileLookup"),
    *("modifiedAfter", "modifiedBefore", "wholetext"),
)
# Spark gives these the type that Arrow does, whatever the session's settings.
_SURE_TYPES = {
    *(pa.string(), pa.bool_(), pa.date32(), pa.float32(), pa.float64()),
    *(pa.int8(), pa.int16(), pa.int32(), pa.int64()),
}


def open_frame(spark: SparkSession, source: Source) -> FrameTable:
    try:
        if source.table is not None:
            opened = FrameTable(_reader(spark, source).table(source.table))
        elif source.input_format in _FILE_FORMATS:
            opened = _open_files(spark, source)
        else:
            opened = FrameTable(_reader(spark, source).load(source.input, source.input_format))
        if not opened.frame.columns:  # Connect looks at the source only now
            raise UserError(f"{source.table or source.input} has no columns.")
    except (PySparkException, Py4JJavaError) as error:
        name = source.table or source.input or source.input_format
        raise UserError(f"Spark cannot read {name}: {_reason(error)}") from error
    return opened


def _reader(spark: SparkSession, source: Source, **defaults: str) -> DataFrameReader:
    return spark.read.options(**defaults).options(**source.reader_options)


def _reason(error: PySparkException | Py4JJavaError) -> str:
    text = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
    return str(text).strip().split("\n")[0].split(" SQLSTATE")[0]


def _open_files(spark: SparkSession, source: Source) -> FrameTable:
    here = local_path(source.path)
    path = source.path
    if here is not None and os.path.exists(here):
        path = literal(f"file:{here}" if path.startswith("file:") else here)
    # Spark lists the files, for only it knows its default file system. That reads none of them.
    listed = _reader(spark, source).load(path, "binaryFile")
    uris = tuple(sorted(listed.inputFiles()))
    if not uris:
        raise UserError(f"{source.path} holds no files to read.")
    listing = Listing(uris, tuple(listed.columns[4:]))
    if near := near_files(spark, uris):
        listing = Listing(near, listing.keys)
    files = near or tuple(map(unquote, uris))
    if near and here and os.path.isdir(here) and not source.input_options:
        list_files(here)  # refuses the folder of a table format
    match source.input_format or format_of(files):
        case "csv":
            _check_csv_options(source)
            if near:
                table = open_csv(listing, source)
                frame = frame_of(spark, table)
                return FrameTable(frame, table.spelling, table.pieces, files, table.header)
            frame, dialect = far_csv(spark, path, listing, source)
            return FrameTable(frame, dialect.spelling, None, files, dialect.header)
        case "parquet" if near and not source.input_options:
            return _near_parquet(spark, path, listing)
        case "json":
            frame = _reader(spark, source, mode="FAILFAST").json(path)
            start = head(spark, uris[0], source.reader_options)
            return FrameTable(_in_written_order(frame, start, listing.keys), files=files)
        case other:
            return FrameTable(
                _reader(spark, source, mergeSchema="true").load(path, other), files=files
            )


def _check_csv_options(source: Source) -> None:
    for key in source.reader_options:
        if key not in _CSV_OPTIONS and not key.startswith("fs."):
            raise UserError(
                f"For CSV, {named('input_options')} takes {', '.join(_CSV_OPTIONS)} and fs.*, not "
                f"{key}. How the files are written is set by {named('delimiter')} and the other "
                "CSV flags."
            )


def _near_parquet(spark: SparkSession, path: str, listing: Listing) -> FrameTable:
    footers = [Footer.read(file) for file in listing.files]
    schema = merged_schema({footer.file: footer.schema for footer in footers})
    reader = spark.read.option("mergeSchema", True)
    if set(schema.types) <= _SURE_TYPES:
        reader = reader.schema(from_arrow_schema(schema))  # saves the job that reads the footers
    frame = reader.parquet(path)
    return FrameTable(frame, None, pieces_like(frame, footers, listing.keys), listing.files)


def _in_written_order(frame: DataFrame, start: bytes, keys: Sequence[str]) -> DataFrame:
    """Spark sorts JSON's keys, but the order of columns settles ties and the default label."""
    written: dict[str, None] = {}
    for line in start.splitlines():
        with contextlib.suppress(
            ValueError, TypeError
        ):  # Spark has accepted the line, or it is cut short
            written |= dict.fromkeys(json.loads(line))
    place = {name: at for at, name in enumerate(written) if name not in keys}
    names = sorted(frame.columns, key=lambda name: place.get(name, len(written)))
    return frame.select(["`" + name.replace("`", "``") + "`" for name in names])

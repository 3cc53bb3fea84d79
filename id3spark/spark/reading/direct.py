"""Letting tasks read Parquet files themselves, where that gives just what Spark's reader gives.

Strings then never cross from the JVM to Python, which is most of the cost of encoding.
"""

import re
from collections.abc import Sequence

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type

from id3spark.core.table import Piece
from id3spark.errors import UserError
from id3spark.io.files import Listing, folder_keys
from id3spark.io.tables.parquet import Footer, parquet_pieces
from id3spark.io.tables.pieces import merged_schema, plain_type, with_partitions
from id3spark.spark.reading.files import near_files

_SCAN = (
    r"FileScan parquet \[.*DataFilters: \[\], Format: Parquet, "
    r"Location: InMemoryFileIndex\(1 paths\)\[.*PartitionFilters: \[\], PushedFilters: \[\], .*"
)


def direct_pieces(frame: DataFrame) -> Sequence[Piece] | None:
    """Pieces with the rows of `frame`, if it is only columns of one Parquet path, within reach."""
    try:
        if frame.isStreaming or frame.storageLevel.useMemory or frame.storageLevel.useDisk:
            return None
        files = near_files(frame.sparkSession, frame.inputFiles())
        if files is None or not _is_plain_scan(frame):
            return None
        footers = [Footer.read(file) for file in files]
        # A folder above the path that was read may look like a partition without being one.
        keys = set(frame.columns).intersection(*map(folder_keys, files))
        if any(keys.intersection(footer.schema.names) for footer in footers):
            return None
        return pieces_like(frame, footers, tuple(keys))
    except PySparkException, UserError:
        return None


def _is_plain_scan(frame: DataFrame) -> bool:
    """Read the plan. `sameSemantics` would need the very spelling of the path that was read."""
    query = "EXPLAIN EXTENDED SELECT * FROM {frame}"
    plans = frame.sparkSession.sql(query, frame=frame).collect()[0][0]
    columns = ", ".join(rf"{re.escape(name)}#\d+L?" for name in frame.columns)
    expected = (
        rf"== Optimized Logical Plan ==\n(?:Project \[{columns}\]\n\+- )?Relation \[.*\] parquet\s+"
        rf"== Physical Plan ==\n(?:[-+*()\d ]*(?:Project \[.*|ColumnarToRow)\n)*[-+ ]*{_SCAN}\s*\Z"
    )
    return re.search(expected, plans) is not None


def pieces_like(
    frame: DataFrame, footers: Sequence[Footer], keys: tuple[str, ...]
) -> Sequence[Piece] | None:
    """Pieces of the files that `frame` reads, unless Spark would convert any of their values."""
    types = {field.name: field.dataType.simpleString() for field in frame.schema}
    if not all(_reads_alike(footer, types) for footer in footers):
        return None
    schema = merged_schema({footer.file: footer.schema for footer in footers})
    schema = with_partitions(schema, Listing(tuple(f.file for f in footers), keys), typed=True)
    if types.items() <= {field.name: _spark_type(field) for field in schema}.items():
        return parquet_pieces(footers, schema, keys)
    return None


def _reads_alike(footer: Footer, types: dict[str, str]) -> bool:
    folded = {name.lower() for name in types}  # Spark matches names in any letter case
    read = (field for field in footer.schema if field.name.lower() in folded)
    if any(types.get(field.name, "") != _spark_type(field) for field in read):
        return False
    return footer.julian is False or not footer.may_hold_old_dates


def _spark_type(field: pa.Field) -> str | None:
    try:
        return from_arrow_type(plain_type(field.type), prefer_timestamp_ntz=True).simpleString()
    except PySparkException:
        return None

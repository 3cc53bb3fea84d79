"""Opening a table on Spark."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from id3spark.core.spelling import Spelling
from id3spark.core.table import Piece
from id3spark.io.source import Source
from id3spark.io.tables import open_table


@dataclass(frozen=True)
class Opened:
    """`pieces`, where given, hold the same rows as `frame`, and tasks can read them directly."""

    frame: DataFrame
    spelling: Spelling | None = None
    pieces: Sequence[Piece] | None = None
    files: tuple[str, ...] = ()
    header: bool = True


def open_frame(spark: SparkSession, source: Source) -> Opened:
    if source.input is None:
        return Opened(spark.table(str(source.table)))
    if source.input.endswith(".parquet"):
        return Opened(spark.read.parquet(source.input))
    table = open_table(source)
    frame = spark.read.csv(source.input, header=table.header, escape='"')
    return Opened(frame.toDF(*table.schema.names), table.spelling, None, table.files, table.header)


def direct_pieces(frame: DataFrame) -> Sequence[Piece] | None:
    """Pieces with the rows of `frame`, if it is nothing but Parquet files that tasks can reach."""
    return None

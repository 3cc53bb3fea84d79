"""A DataFrame as the learner's `Table`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import pyarrow as pa
from pyspark.sql import DataFrame

from id3spark.core.dataset import Dataset, Item
from id3spark.core.spelling import Spelling
from id3spark.core.table import Piece
from id3spark.spark.crossing import Crossing, arrow_schema, packed
from id3spark.spark.dataset import Cluster, SparkDataset

_PIECES_PER_TASK = 8  # at most; fewer while that would leave cores idle


@dataclass(frozen=True)
class FrameTable:
    """`pieces`, where given, hold the frame's rows, and tasks read them without the JVM."""

    frame: DataFrame
    spelling: Spelling | None = None
    pieces: Sequence[Piece] | None = None
    scratch: str | None = None

    @cached_property
    def schema(self) -> pa.Schema:
        return arrow_schema(self.frame.schema)

    def batches(self, columns: Sequence[str]) -> Dataset:
        cluster, names = Cluster(self.frame.sparkSession, self.scratch), list(columns)
        if self.pieces:
            count = len(self.pieces)
            waves = -(-count // (cluster.parallelism * _PIECES_PER_TASK))
            numbers = cluster.spark.range(0, count, 1, min(count, waves * cluster.parallelism))
            return SparkDataset(cluster, numbers, partial(_read_pieces, self.pieces, names))
        crossing, packs = packed(self.frame, names)
        return SparkDataset(cluster, self.frame.select(*packs), partial(_unpack, crossing, names))


def _read_pieces(
    pieces: Sequence[Piece], names: list[str], numbers: pa.RecordBatch
) -> Iterator[Item]:
    for number in numbers[0].to_pylist():
        yield from ((0, batch) for batch in pieces[number](names))


def _unpack(crossing: Crossing, names: list[str], batch: pa.RecordBatch) -> Iterator[Item]:
    if len(batch):
        yield 0, pa.record_batch(crossing.unpack(batch.columns), names)

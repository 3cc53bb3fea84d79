"""A DataFrame as the learner's `Table`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import pyarrow as pa
from pyspark.sql import DataFrame

from id3spark.core.columns.spelling import Spelling
from id3spark.core.dataset import Dataset, Item
from id3spark.core.table import Piece
from id3spark.spark.engine.crossing import Crossing, arrow_schema, packed
from id3spark.spark.engine.dataset import Cluster, SparkDataset


@dataclass(frozen=True)
class FrameTable:
    """`pieces`, where given, hold the frame's rows, and tasks read them without the JVM."""

    frame: DataFrame
    spelling: Spelling | None = None
    pieces: Sequence[Piece] | None = None
    files: tuple[str, ...] = ()
    header: bool = True
    scratch: str | None = None

    @cached_property
    def schema(self) -> pa.Schema:
        return arrow_schema(self.frame.schema)

    @property
    def quick_to_reread(self) -> bool:
        """Tasks decode Parquet faster than its values go to the JVM's cache and back."""
        return bool(self.pieces) and self.spelling is None

    def batches(self, columns: Sequence[str]) -> Dataset:
        cluster, names = Cluster(self.frame.sparkSession, self.scratch), list(columns)
        if self.pieces:
            numbers = cluster.spark.range(0, len(self.pieces), 1, len(self.pieces))
            return SparkDataset(cluster, numbers, partial(_read_pieces, self.pieces, names))
        crossing, packs = packed(self.frame, names)
        return SparkDataset(cluster, self.frame.select(*packs), partial(_unpack, crossing, names))


def _read_pieces(
    pieces: Sequence[Piece], names: list[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[Item]:
    for number in [number for batch in batches for number in batch[0].to_pylist()]:
        yield from ((0, batch) for batch in pieces[number](names))


def _unpack(
    crossing: Crossing, names: list[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[Item]:
    return ((0, pa.record_batch(crossing.unpack(b.columns), names)) for b in batches if len(b))

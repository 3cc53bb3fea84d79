"""A table as the learner sees it: a schema, and Arrow batches of the columns that it asks for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from id3spark.core.columns.spelling import Spelling
from id3spark.core.dataset import Dataset, LocalDataset, Partition, local_threads

# A part of a table that can read itself, in this process or in a Spark task, so it must pickle.
# It gives the named columns in that order. Any text column may come dictionary-encoded.
Piece = Callable[[Sequence[str]], Iterable[pa.RecordBatch]]


class Table(Protocol):
    @property
    def schema(self) -> pa.Schema: ...

    @property
    def spelling(self) -> Spelling | None:
        """How a text file writes its values. None where the source has types of its own."""

    @property
    def files(self) -> tuple[str, ...]:
        """The files that it is read from, if any."""

    @property
    def header(self) -> bool:
        """If False, the columns are c1, c2, ... and only their positions mean anything."""

    @property
    def zone(self) -> str:
        """The zone in which its instants are compared with times that have none."""

    def batches(self, columns: Sequence[str]) -> Dataset:
        """Items `(0, pyarrow.RecordBatch)` with these columns, in this order."""


@dataclass(frozen=True)
class LocalTable:
    """A table that this process reads, one thread to a piece."""

    schema: pa.Schema
    pieces: Sequence[Piece]
    spelling: Spelling | None = None
    files: tuple[str, ...] = ()
    header: bool = True
    zone = "UTC"

    @staticmethod
    def of(table: pa.Table, spelling: Spelling | None = None) -> LocalTable:
        def piece(part: pa.Table) -> Piece:
            return lambda columns: part.select(columns).to_batches()

        step = max(-(-len(table) // local_threads()), 1 << 14)
        parts = [table.slice(start, step) for start in range(0, len(table), step)]
        return LocalTable(table.schema, [piece(part) for part in parts], spelling)

    def batches(self, columns: Sequence[str]) -> Dataset:
        def partition(piece: Piece) -> Partition:
            return lambda: ((0, batch) for batch in piece(columns))

        return LocalDataset([partition(piece) for piece in self.pieces])

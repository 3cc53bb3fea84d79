"""The learner's `Table` on Spark: a DataFrame, or files that tasks decode."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from id3spark.core.columns.spelling import Spelling
from id3spark.core.columns.zones import UTC, zone_name
from id3spark.core.dataset import Item
from id3spark.core.table import LocalTable, Piece
from id3spark.io.tables.pieces import in_types
from id3spark.spark.engine.cluster import Cluster
from id3spark.spark.engine.crossing import Crossing, arrow_schema, packed, spark_schema
from id3spark.spark.engine.dataset import Check, SparkDataset

Batches = Iterable[pa.RecordBatch]


class Feed(NamedTuple):
    """How some columns reach Python: what Spark sends to a task, and how the task decodes it."""

    frame: DataFrame
    decode: Callable[[Batches], Batches]
    check: Check | None = None
    partitions: int | None = None  # at most
    quick: bool = False  # whether a second reading costs less than keeping the first

    def dataset(self, scratch: str | None = None) -> SparkDataset:
        """Items `(0, what was decoded)`."""
        cluster, read = Cluster(self.frame.sparkSession, scratch), partial(_as_items, self.decode)
        return SparkDataset(cluster, self.frame, read, (), self.check, self.partitions, self.quick)


@dataclass(frozen=True, kw_only=True)
class SparkTable(ABC):
    spelling: Spelling | None = None
    files: tuple[str, ...] = ()
    header: bool = True
    scratch: str | None = None
    check: Check | None = None  # for the rows of `frame`

    if TYPE_CHECKING:  # each is a field in one kind of table, and computed in the other

        @property
        def spark(self) -> SparkSession: ...
        @property
        def frame(self) -> DataFrame: ...
        @property
        def schema(self) -> pa.Schema: ...
        @property
        def zone(self) -> str: ...

    @abstractmethod
    def feed(self, names: list[str]) -> Feed: ...

    def batches(self, columns: Sequence[str]) -> SparkDataset:
        return self.feed(list(columns)).dataset(self.scratch)


@dataclass(frozen=True)
class FrameTable(SparkTable):
    """Exactly the rows of a DataFrame. Their values cross from the JVM."""

    frame: DataFrame

    @cached_property
    def schema(self) -> pa.Schema:
        return arrow_schema(self.frame.schema)

    @property
    def spark(self) -> SparkSession:
        return self.frame.sparkSession

    @cached_property
    def zone(self) -> str:
        """Files that we open are in UTC, as on the local engine. Others are in the session's."""
        return UTC if self.files else session_zone(self.spark)

    def feed(self, names: list[str]) -> Feed:
        crossing, packs = packed(self.frame, names)
        sent = self.frame.select(*packs)
        if tasks := Cluster(sent.sparkSession).tasks_for(self.frame):
            sent = sent.coalesce(tasks)
        return Feed(sent, partial(_unpacked, crossing, names), self.check, tasks)


@dataclass(frozen=True)
class FileTable(SparkTable):
    """Files that Arrow decodes inside tasks, so that no value crosses from the JVM."""

    spark: SparkSession
    schema: pa.Schema
    feeder: Callable[[list[str]], Feed]
    by_spark: Callable[[], DataFrame | None] | None = None  # Spark's own reading, if it has one
    zone = UTC

    @staticmethod
    def of(spark: SparkSession, table: LocalTable, quick: bool = False) -> FileTable:
        """A table whose pieces every task can read."""

        def feeder(names: list[str]) -> Feed:
            count = max(len(table.pieces), 1)
            numbers = spark.range(0, len(table.pieces), 1, count)
            return Feed(numbers, partial(_from_pieces, table.pieces, names), None, count, quick)

        return FileTable(
            spark,
            table.schema,
            feeder,
            spelling=table.spelling,
            files=table.files,
            header=table.header,
        )

    def feed(self, names: list[str]) -> Feed:
        return self.feeder(names)

    @cached_property
    def frame(self) -> DataFrame:
        """The rows as a DataFrame, for whoever needs them in the JVM."""
        if self.by_spark and (frame := self.by_spark()) is not None:
            return frame
        names = self.schema.names
        struct = spark_schema(pa.schema((f"c{i}", t) for i, t in enumerate(self.schema.types)))
        plain = partial(_in_types, arrow_schema(struct))
        return self.batches(names).to_frame(plain, struct).toDF(*names)


def session_zone(spark: SparkSession) -> str:
    return zone_name(str(spark.conf.get("spark.sql.session.timeZone")))


def _as_items(decode: Callable[[Batches], Batches], batches: Batches) -> Iterator[Item]:
    return ((0, batch) for batch in decode(batches))


def _from_pieces(pieces: Sequence[Piece], names: list[str], batches: Batches) -> Batches:
    for number in [number for batch in batches for number in batch[0].to_pylist()]:
        yield from pieces[number](names)


def _unpacked(crossing: Crossing, names: list[str], batches: Batches) -> Batches:
    return (pa.record_batch(crossing.unpack(b.columns), names) for b in batches if len(b))


def _in_types(schema: pa.Schema, items: Iterator[Item]) -> Iterator[pa.RecordBatch]:
    return (in_types(batch, schema) for _, batch in items)

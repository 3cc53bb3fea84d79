"""The learner's `Dataset` on a DataFrame of (key, cell), with only what Spark Connect also has."""

import gc
import re
import sys
import tempfile
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import pyarrow as pa
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from id3spark.core.dataset import Dataset, Item, Task
from id3spark.errors import UserError
from id3spark.io.storage import locate
from id3spark.spark.cells import SCHEMA, dumps, places, read_cells, write_cells
from id3spark.spark.parcels import Parcel

_HELD_BYTES = 128 << 20
Reader = Callable[[Iterable[pa.RecordBatch]], Iterable[Item]]


@dataclass(frozen=True)
class Cluster:
    spark: SparkSession
    scratch: str | None = None

    @cached_property
    def parallelism(self) -> int:
        # A range has one partition for each task that can run at once.
        return self.spark.range(1 << 16).select(F.spark_partition_id()).tail(1)[0][0] + 1


@dataclass(frozen=True)
class SparkDataset(Dataset):
    """`read` turns the frame's batches into items. Tasks in a row share one Python stage."""

    cluster: Cluster
    frame: DataFrame
    read: Reader = field(default=read_cells)
    tasks: tuple[Task, ...] = ()

    @property
    def parallelism(self) -> int:
        return self.cluster.parallelism

    def map(self, task: Task) -> "SparkDataset":
        return replace(self, tasks=(*self.tasks, task))

    def only(self, key: int) -> Dataset:
        return SparkDataset(self.cluster, self._cells().where(f"key = {key}"))

    def shuffle(self, partitions: int) -> Dataset:
        cells = self._cells(partitions if partitions > 1 else None)
        return SparkDataset(self.cluster, cells.repartition(partitions, "place"))

    def coalesce(self, partitions: int) -> Dataset:
        return replace(self, frame=self.frame.coalesce(partitions))

    @contextmanager
    def cached(self, often: bool = True) -> Iterator[Dataset]:
        frame, scratch = self._cells(), self.cluster.scratch
        # What is read once or twice would only push the rest out of memory, and come back in turn.
        level = StorageLevel.MEMORY_AND_DISK_DESER if often else StorageLevel.DISK_ONLY
        keep = _in_scratch(frame, scratch) if scratch else _persisted(frame, level)
        with keep as kept:
            yield SparkDataset(self.cluster, kept)

    def collect(self, job: str) -> list[Item]:
        with named_job(self.cluster.spark, job):
            table = self._cells().toArrow()
        return list(read_cells(table.to_batches()))

    def _cells(self, partitions: int | None = None) -> DataFrame:
        if not self.tasks and self.read is read_cells and partitions is None:
            return self.frame
        stage = _Stage(
            self.read, self.tasks, partitions, bool(self.cluster.scratch), uuid.uuid4().hex
        )
        run = partial(_run, Parcel.of(stage, self.cluster.spark))
        return self.frame.mapInArrow(run, SCHEMA)  # type: ignore[arg-type]


@contextmanager
def named_job(spark: SparkSession, name: str) -> Iterator[None]:
    """Name the jobs in Spark's UI, and let a task's `UserError` come out as itself."""
    context = getattr(spark, "_sc", None) if "connect" not in type(spark).__module__ else None
    if context is not None:
        before = context.getLocalProperty("spark.job.description")
        context.setJobDescription(f"id3spark: {name}")
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        earlier: BaseException | None = error
        while (earlier := earlier and earlier.__context__) is not None:
            if isinstance(earlier, KeyboardInterrupt):  # hidden by the job that it cancelled
                raise earlier from None
        if mistake := re.search(r"^\s*id3spark\.errors\.UserError: (.*)", str(error), re.MULTILINE):
            raise UserError(mistake[1]) from None
        raise
    finally:
        if context is not None:
            context.setLocalProperty("spark.job.description", before)


@contextmanager
def _persisted(frame: DataFrame, level: StorageLevel) -> Iterator[DataFrame]:
    try:
        frame.persist(level)
    except PySparkException as error:
        raise UserError(
            "Spark refuses to cache here. Name a directory for the encoded rows with --scratch."
        ) from error
    try:
        yield frame
    finally:
        with suppress(PySparkException, Py4JError, ConnectionError):  # a dead JVM holds nothing
            frame.unpersist()


@contextmanager
def _in_scratch(frame: DataFrame, scratch: str) -> Iterator[DataFrame]:
    spark, path = frame.sparkSession, f"{scratch.rstrip('/')}/id3spark-{uuid.uuid4().hex}"
    try:
        with named_job(spark, "write to the scratch directory"):
            frame.write.options(**_SCRATCH_OPTIONS).parquet(path)
        yield spark.read.schema(SCHEMA).parquet(path)
    finally:
        with suppress(OSError, PySparkException, Py4JJavaError):  # must not hide the first error
            storage, place = locate(path, spark, writing=True)
            storage.remove(place)


# Cells are megabytes long, so a row group must be allowed to end after any of them.
_SCRATCH_OPTIONS = {
    "parquet.block.size": str(32 << 20),
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "1",
    "parquet.enable.dictionary": "false",
}


@dataclass(frozen=True)
class _Stage:
    read: Reader
    tasks: tuple[Task, ...]
    partitions: int | None
    whole: bool
    nonce: str  # keeps two fits on one frame from sharing, and then releasing, one cache entry

    def run(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Nothing is sent while input still arrives: large cells going both ways at once can fill
        the socket and stall the task for good. Until then they wait in memory or in a file."""
        ahead = next(batches, None)

        def arriving() -> Iterator[pa.RecordBatch]:
            nonlocal ahead
            while (batch := ahead) is not None:
                ahead = next(batches, None)
                yield batch

        items = self.read(arriving())
        for task in self.tasks:
            items = task(iter(items))
        with tempfile.SpooledTemporaryFile(1) as spill:  # a file only once it is written to
            held: deque[tuple[int, memoryview | int]] = deque()
            room = _HELD_BYTES
            for key, value in items:
                cell = dumps(value)
                if ahead is None:
                    yield from self._rows(key, cell)
                else:
                    room -= len(cell)
                    held.append((key, cell if room >= 0 else spill.write(cell)))
            for _ in batches:
                pass
            spill.seek(0)
            while held:
                key, kept = held.popleft()
                cell = memoryview(spill.read(kept)) if isinstance(kept, int) else kept
                yield from self._rows(key, cell)
        _freeze(len(sys.modules) // 50)

    def _rows(self, key: int, data: memoryview) -> Iterator[pa.RecordBatch]:
        place = places(self.partitions)[key] if self.partitions else 0
        return write_cells(key, place, data, self.whole)


def _run(stage: Parcel[_Stage], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return stage.open().run(batches)


@cache
def _freeze(_imported: int) -> None:
    """A worker collects garbage after every task, and walking all of numba, pandas and pyspark
    takes longer than a small task. So what is left after a round of imports is set aside."""
    gc.collect()
    gc.freeze()

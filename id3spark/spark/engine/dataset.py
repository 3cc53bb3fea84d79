"""The learner's `Dataset` on a DataFrame of serialised items, with only what Connect also has."""

import gc
import re
import sys
import tempfile
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import replace
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

import pyarrow as pa
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from id3spark.core.dataset import Dataset, Item, Task
from id3spark.errors import UserError
from id3spark.io.storage.locating import locate
from id3spark.spark.engine.serialization import SCHEMA, dumps, read_fragments, write_fragments
from id3spark.spark.session.broadcast import Broadcast
from id3spark.spark.session.pandas_warning import without_pandas_warning
from id3spark.wording import named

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
    read: Reader = field(default=read_fragments)
    tasks: tuple[Task, ...] = ()

    @property
    def parallelism(self) -> int:
        return self.cluster.parallelism

    def map(self, task: Task) -> SparkDataset:
        return replace(self, tasks=(*self.tasks, task))

    def only(self, key: int) -> Dataset:
        return SparkDataset(self.cluster, self._fragments().where(f"key = {key}"))

    def shuffle(self, partitions: int) -> Dataset:
        return SparkDataset(self.cluster, self._fragments().repartitionById(partitions, "key"))

    def coalesce(self, partitions: int) -> Dataset:
        return replace(self, frame=self.frame.coalesce(partitions))

    @contextmanager
    def cached(self, often: bool = True) -> Iterator[Dataset]:
        frame, scratch = self._fragments(), self.cluster.scratch
        # What is read once or twice would only push the rest out of memory, and come back in turn.
        level = StorageLevel.MEMORY_AND_DISK_DESER if often else StorageLevel.DISK_ONLY
        keep = _in_scratch(frame, scratch) if scratch else _persisted(frame, level)
        with keep as kept:
            yield SparkDataset(self.cluster, kept)

    def collect(self, job: str) -> list[Item]:
        with named_job(self.cluster.spark, job):
            table = self._fragments().toArrow()
        return list(read_fragments(table.to_batches()))

    def _fragments(self) -> DataFrame:
        if not self.tasks and self.read is read_fragments:
            return self.frame
        stage = _Stage(self.read, self.tasks, bool(self.cluster.scratch), uuid.uuid4().hex)
        run = partial(_run, Broadcast.of(stage, self.cluster.spark))
        with without_pandas_warning():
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
            "Spark refuses to cache here. Name a directory for the encoded rows with "
            f"{named('scratch')}."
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


# Items are megabytes long, so a row group must be allowed to end after any of them.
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
    whole: bool
    nonce: str  # keeps two fits on one frame from sharing, and then releasing, one cache entry

    def run(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Nothing is sent while input still arrives: large items going both ways at once can fill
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
                fragment = dumps(value)
                if ahead is None:
                    yield from write_fragments(key, fragment, self.whole)
                else:
                    room -= len(fragment)
                    held.append((key, fragment if room >= 0 else spill.write(fragment)))
            for _ in batches:
                pass
            spill.seek(0)
            while held:
                key, kept = held.popleft()
                fragment = memoryview(spill.read(kept)) if isinstance(kept, int) else kept
                yield from write_fragments(key, fragment, self.whole)
        _freeze(len(sys.modules) // 50)


def _run(stage: Broadcast[_Stage], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return stage.open().run(batches)


@cache
def _freeze(_imported: int) -> None:
    """A worker collects garbage after every task, and walking all of numba, pandas and pyspark
    takes longer than a small task. So what is left after a round of imports is set aside."""
    gc.collect()
    gc.freeze()

"""Files as Spark reaches them, with its own file systems and credentials: names and bytes."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from id3spark.io.csv.dialect import SAMPLE_BYTES
from id3spark.io.files import Listing, Stamp, changed, folder_keys, hidden, literal, warn_of_strays
from id3spark.spark.engine.cluster import Cluster
from id3spark.spark.engine.dataset import named_job
from id3spark.spark.engine.table import Batches, Feed

# The options that say which files are read, and not how.
LISTING_OPTIONS = (
    *("basePath", "pathGlobFilter", "recursiveFileLookup"),
    *("modifiedAfter", "modifiedBefore"),
)
MOST_FETCHED_BYTES = (1 << 31) - (1 << 20)  # a JVM's array holds no more
_HEAP_COPIES = 8  # of a file, on its way from the storage to Python
_HEAD_LINES, _HEAD_BYTES = 5_000, 8 * SAMPLE_BYTES
_OWN_COLUMNS = ("path", "modificationTime", "length", "content")  # of Spark's `binaryFile`
# As on the local engine: no file is passed over, and a time in a folder's name is in UTC.
_DEFAULTS = {"ignoreMissingFiles": "false", "ignoreCorruptFiles": "false", "timeZone": "UTC"}

# From a file's name and bytes, and which of a number of shares is wanted, to its rows.
Decoder = Callable[[str, pa.Buffer, int], Iterable[Any]]


@dataclass(frozen=True)
class StoredFiles:
    """The files that Spark's reader takes from a path. They are named by their full paths."""

    spark: SparkSession
    path: str
    options: Mapping[str, str]

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(self.spark)

    def reader(self, **defaults: str) -> DataFrameReader:
        return self.spark.read.options(**_DEFAULTS | defaults).options(**self.options)

    @cached_property
    def _binary(self) -> DataFrame:
        return self.reader().load(self.path, "binaryFile")

    @cached_property
    def seen(self) -> list[str]:
        """What Spark has listed, which costs no job. Its reader may skip some of it."""
        files = map(unquote, self._binary.inputFiles())
        return sorted(file for file in files if not hidden(file.rpartition("/")[2]))

    @cached_property
    def listing(self) -> Listing:
        stamps = self._stamps(self._binary)
        files, columns = tuple(sorted(stamps)), self._binary.columns
        keys = tuple(key for key in folder_keys(files[0]) if key in columns) if files else ()
        skipped = (file for file in self.seen if file not in stamps)  # or else empty
        warn_of_strays([file for file in skipped if set(keys) - folder_keys(file).keys()])
        return Listing(files, keys, stamps)

    def _stamps(self, binary: DataFrame) -> dict[str, Stamp]:
        listed = "file_path", "file_size", "file_modification_time"
        rows = binary.selectExpr(*(f"_metadata.{name}" for name in listed))
        with named_job(self.spark, "list the files"):
            found = rows.coalesce(self.cluster.parallelism).toArrow()
        paths, sizes, times = found[0], found[1], found[2].cast(pa.int64())
        return {
            unquote(path): Stamp(size, time)
            for path, size, time in zip(
                *(c.to_pylist() for c in (paths, sizes, times)), strict=True
            )
        }

    def check_unchanged(self) -> None:
        """List the files again, and refuse any that is no longer what it was."""
        now = self._stamps(self.reader().load(self.path, "binaryFile"))
        for file, stamp in self.listing.stamps.items():
            if now.get(file) != stamp:
                raise changed(file)

    @cached_property
    def size(self) -> int:
        return sum(stamp.size for stamp in self.listing.stamps.values())

    @cached_property
    def largest(self) -> int:
        return max(stamp.size for stamp in self.listing.stamps.values())

    @property
    def can_fetch(self) -> bool:
        """Whether Spark can hand each file whole to a task, given the memory."""
        clash = any(key.lower() == own.lower() for key in self.listing.keys for own in _OWN_COLUMNS)
        return self.largest <= MOST_FETCHED_BYTES and not clash

    @property
    def fit_in_tasks(self) -> bool:
        return self.can_fetch and self.largest * _HEAP_COPIES <= self.cluster.heap_per_task

    def fetch(
        self, decode: Decoder, shares: int = 1, only: Sequence[str] = (), end: str = ""
    ) -> Feed:
        """Hand each file's bytes to `decode` inside a task, once for each of its `shares`.

        `only` names some of the files, and `end` is SQL for the part of `content` that is needed.
        """
        binary, tasks = self._binary, self.cluster.tasks_for_bytes(self.size)
        if only:
            binary = self.reader().load(list(map(literal, only)), "binaryFile")
        # Each step of a plan copies the bytes, so the scan's own columns go on as they are.
        frame = binary.select(*_OWN_COLUMNS)
        if end:
            frame = frame.withColumn("content", F.expr(end))
        if shares > 1:
            copies = (frame.withColumn("share", F.lit(share)) for share in range(shares))
            frame = reduce(lambda one, other: one.union(other), copies)
        frame = frame.coalesce(tasks)
        most = min(tasks, shares * len(only or self.listing.files))
        return Feed(frame, partial(_decoded, self.listing.stamps, decode), None, most)

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Each file with its bytes, brought to this process."""
        for path, content in self._binary.select(
            "_metadata.file_path", "content"
        ).toLocalIterator():
            yield unquote(path), content
        self.check_unchanged()

    def head(self, file: str) -> bytes:
        """The first lines of a file, decompressed but not decoded."""
        lines = self.spark.read.options(**access(self.options)).text(literal(file), lineSep="\n")
        start = F.substring(F.col("value").cast("binary"), 1, 2 * SAMPLE_BYTES)
        # One partition is read in order, and no further than the limit.
        starts = lines.select(start.alias("start")).coalesce(1)
        sizes = [row[0] for row in starts.select(F.length("start")).take(_HEAD_LINES)]
        count = sum(total <= _HEAD_BYTES for total in accumulate(sizes))
        return b"\n".join(row[0] for row in starts.take(count))

    def by_spark(self, format: str, **defaults: str) -> DataFrame:
        """The table as Spark's own reader gives it.

        Spark takes each `%XX` in a folder's name for a character. Other writers mean UTF-8 bytes.
        """
        frame = self.reader(**defaults).load(self.path, format)
        folders = {part for file in self.listing.files for part in file.split("/")[:-1]}
        escaped = [folder for folder in folders if re.search("=.*%[89A-Fa-f]", folder)]
        for key in self.listing.keys:
            written = [name.partition("=")[2] for name in escaped if name.startswith(f"{key}=")]
            if meant := {unquote(value, "latin-1"): unquote(value) for value in written}:
                frame = frame.replace(meant, subset=[f"`{key}`"])  # type: ignore[arg-type]
        return frame


def access(options: Mapping[str, str]) -> dict[str, str]:
    """The options that say how a file system is reached."""
    return {key: value for key, value in options.items() if key.startswith("fs.")}


def reading_options(options: Mapping[str, str]) -> list[str]:
    """The keys of the options that say how files are to be decoded."""
    return [key for key in options if key not in LISTING_OPTIONS and key not in access(options)]


def _decoded(stamps: Mapping[str, Stamp], decode: Decoder, batches: Batches) -> Batches:
    for batch in batches:
        paths, times, sizes, contents, *shares = batch.columns
        for row, time in enumerate(times.cast(pa.int64()).to_pylist()):
            file = paths[row].as_py()
            if stamps.get(file) != Stamp(sizes[row].as_py(), time):
                raise changed(file)
            yield from decode(
                file, contents[row].as_buffer(), shares[0][row].as_py() if shares else 0
            )

"""Files through Spark Connect, which can read and write DataFrames but cannot rename or delete.

A file that is written here is a directory of its name with one part, which holds the exact bytes.
Spark shows no empty file, and none whose name starts with `_` or a dot, so removing is emptying.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from id3spark.io.files import literal, local_path
from id3spark.io.storage.filesystems import Entry, Storage, trial_file
from id3spark.spark.storage.hadoop import hadoop_storage

_BEFORE_NAMES = re.compile(r"^([\w+.-]+:(//[^/]*)?)?(\.{0,2}/)*")  # a scheme, a host, `/` and `../`
_SLICE = 1 << 24  # bytes in one row on the way back; a message holds 128 MiB


def connect_storage(spark: Any, path: str, writing: bool) -> Storage | None:
    """None if the path is on this machine's disks."""
    own_server = SparkSession._instantiatedSession if "SPARK_LOCAL_REMOTE" in os.environ else None
    if own_server is not None:
        settings = {key: v for key, v in spark.conf.getAll.items() if key.startswith("fs.")}
        return hadoop_storage(own_server, path, settings)
    storage = ConnectStorage(spark)
    return None if writing and storage.shares(path) else storage


@contextmanager
def _plain_errors(path: str) -> Iterator[None]:
    try:
        yield
    except PySparkException as error:
        absent = any(word in str(error) for word in ("PATH_NOT_FOUND", "FILE_NOT_EXIST"))
        raise (FileNotFoundError if absent else OSError)(
            f"{path}: {error}".split("\n")[0].rstrip(".")
        ) from error


class ConnectStorage(Storage):
    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def shares(self, path: str) -> bool:
        """Whether the server finds, at this path, a file that this process has just put there."""
        if (here := local_path(path)) is None:
            return False
        try:
            with trial_file(here) as name:
                return self.entry(f"file:{name}" if path.startswith("file:") else name) == "file"
        except OSError:
            return False

    def resolve(self, path: str) -> str:
        return path.rstrip("/") if "://" in path else posixpath.normpath(path)

    def entry(self, path: str) -> Entry | None:
        files = self._files(path)
        return None if not files else "file" if files == [""] else "directory"

    def names(self, path: str) -> list[str]:
        return sorted({file.partition("/")[0] for file in self._files(path)} - {""})

    def names_starting(self, path: str, prefix: str) -> list[str]:
        """A glob finds the hidden directories that a listing passes over."""
        found = self._found(f"{literal(path)}/{literal(prefix)}*")
        return sorted(
            {prefix + file.partition(f"/{prefix}")[2].partition("/")[0] for file in found}
        )

    def read(self, path: str) -> bytes | None:
        if self._files(path) != [""]:
            return None
        starts = F.explode(F.sequence(F.lit(1), F.length("content"), F.lit(_SLICE))).alias("start")
        try:
            with _plain_errors(path):
                rows = self._frame(literal(path)).select("content", starts)
                parts = rows.select(F.substr("content", "start", F.lit(_SLICE))).toArrow()
        except FileNotFoundError:
            return None
        return b"".join(parts[0].to_pylist())

    def write(self, path: str, data: bytes) -> None:
        # The text writer copies a row's bytes and adds the line separator: here, the last byte.
        row = self._spark.createDataFrame(pa.table({"bytes": [data[:-1]]}))
        writer = row.select(F.col("bytes").cast("string")).coalesce(1).write.mode("overwrite")
        with _plain_errors(path):
            writer.option("encoding", "ISO-8859-1").text(path, "none", chr(data[-1]))

    def remove(self, path: str) -> None:
        with _plain_errors(path):
            self._spark.sql("select '' limit 0").write.mode("overwrite").text(path, "none")

    def _frame(self, glob: str) -> DataFrame:
        return self._spark.read.load(glob, "binaryFile", recursiveFileLookup=True)

    def _found(self, glob: str) -> list[str]:
        """The full names of the files at or below what a glob matches."""
        try:
            with _plain_errors(glob):
                rows = self._frame(glob).where("length > 0").select("path").collect()
        except FileNotFoundError:
            return []
        return [row[0] for row in rows]

    def _files(self, path: str) -> list[str]:
        """The files at or below a path, relative to it."""
        # Spark gives full names, of which a relative path is only a middle part.
        own = "/" + _BEFORE_NAMES.sub("", path) + "/"
        return [f"{file}/".rpartition(own)[2].rstrip("/") for file in self._found(literal(path))]

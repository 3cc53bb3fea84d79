"""Hadoop's file systems, through a classic session's JVM and so with its credentials."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError, Py4JJavaError

from id3spark.io.storage.filesystems import Entry, RenamingStorage, split


def hadoop_storage(spark: Any, path: str, settings: Mapping[str, str]) -> HadoopStorage | None:
    """None if the path is on this machine's disks, which need no JVM."""
    with _plain_errors(path):
        storage = HadoopStorage(spark, path, settings)
        return None if storage.scheme == "file" else storage


@contextmanager
def _plain_errors(path: str) -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        cause = error.java_exception
        kind = FileNotFoundError if "FileNotFound" in cause.getClass().getName() else OSError
        reason = str(cause.getMessage() or cause).split("\n")[0].rstrip(".")
        raise kind(f"{path}: {reason}") from error
    except Py4JError as error:
        raise OSError(f"{path}: Spark's JVM does not answer") from error
    except Exception as error:
        if not type(error).__module__.startswith("pyspark.errors"):
            raise
        raise OSError(f"{path}: {error}".split("\n")[0]) from error  # as PySpark has converted it


@contextmanager
def _relay() -> Iterator[Path]:
    """A local file through which bytes pass to and from the JVM: py4j itself is slow at that."""
    with tempfile.TemporaryDirectory(prefix="id3spark-") as folder:
        yield Path(folder, "bytes")


class HadoopStorage(RenamingStorage):
    def __init__(self, spark: Any, path: str, settings: Mapping[str, str]) -> None:
        self._jvm, self._gateway = spark._jvm, spark.sparkContext._gateway
        self._path = getattr(self._jvm, "org.apache.hadoop.fs.Path")
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        for key, value in settings.items():
            self._conf.set(key, value)
        self._fs = self._path(path).getFileSystem(self._conf)
        self.scheme: str = self._fs.getUri().getScheme()

    def resolve(self, path: str) -> str:
        with _plain_errors(path):
            named = self._path(path)
            ours = named.toUri().getScheme() in (None, self.scheme)
            home = self._fs.getUri(), self._fs.getWorkingDirectory()
            return (named.makeQualified(*home) if ours else named).toString().rstrip("/")

    def entry(self, path: str) -> Entry | None:
        # Asking for the status would raise where there is none, and that is slow through py4j.
        with _plain_errors(path):
            named = self._path(path + "/")
            if self._fs.isDirectory(named):
                return "directory"
            return "file" if self._fs.isFile(named) else None

    def names(self, path: str) -> list[str]:
        try:
            with _plain_errors(path):
                if not self._fs.isDirectory(named := self._path(path + "/")):
                    return []
                found = self._fs.listStatus(named)
                # One text for all: a call to the JVM for each name would take seconds.
                paths = getattr(self._jvm, "org.apache.hadoop.fs.FileUtil").stat2Paths(found)
                sequence = getattr(self._jvm, "scala.collection.immutable.ArraySeq")
                text = sequence.unsafeWrapArray(paths).mkString("\0")
        except FileNotFoundError:
            return []
        return [name.rpartition("/")[2] for name in text.split("\0") if name]

    def read(self, path: str) -> bytes | None:
        try:
            with _plain_errors(path), _relay() as file:
                if not self._fs.isFile(self._path(path + "/")):
                    return None
                source = self._fs.open(self._path(path))
                self._copy(source, self._jvm.java.io.FileOutputStream(str(file)))
                return file.read_bytes()
        except FileNotFoundError:
            return None

    def write(self, path: str, data: bytes) -> None:
        with _plain_errors(path), _relay() as file:
            file.write_bytes(data)
            sink = self._fs.create(self._path(path), True)
            self._copy(self._jvm.java.io.FileInputStream(str(file)), sink)

    def _copy(self, source: Any, sink: Any) -> None:
        """It closes both streams."""
        getattr(self._jvm, "org.apache.hadoop.io.IOUtils").copyBytes(source, sink, 1 << 20, True)

    def remove(self, path: str) -> None:
        with _plain_errors(path):
            self._fs.delete(self._path(path), True)

    def move(self, source: str, destination: str) -> None:
        # The plain `rename` would move the source into a directory of that name, or say nothing.
        rename = getattr(self._jvm, "org.apache.hadoop.fs.Options$Rename")
        options = self._gateway.new_array(rename, 1)
        options[0] = rename.OVERWRITE
        with _plain_errors(destination):
            if not self.entry(folder := split(destination)[0]):
                self._fs.mkdirs(self._path(folder))
            getattr(self._jvm, "org.apache.hadoop.fs.FileUtil").rename(
                self._fs, self._path(source), self._path(destination), options
            )

    def settle(self, path: str, like: str) -> None:
        if self.entry(path) == self.entry(like):
            with _plain_errors(like):
                permission = self._fs.getFileStatus(self._path(like)).getPermission()
                self._fs.setPermission(self._path(path), permission)

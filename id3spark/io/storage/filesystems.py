"""The few file operations that models, outputs and checkpoints need, on any file system."""

import contextlib
import ctypes
import os
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from id3spark.io.files import local_path

Entry = Literal["file", "directory", "special"]
_HERE, _NOREPLACE, _EXCHANGE = -100, 1, 2  # AT_FDCWD, and the flags of renameat2


class Storage(ABC):
    """A file system. Paths come from `resolve` and are joined with `/`. Failures are `OSError`."""

    @abstractmethod
    def resolve(self, path: str) -> str:
        """The one full name of a path, with no slash at its end."""

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """What is there, if anything."""

    @abstractmethod
    def names(self, path: str) -> list[str]:
        """What a directory holds; nothing if there is no such directory."""

    def names_starting(self, path: str, prefix: str) -> list[str]:
        """Those of a directory's names that start so, hidden ones included."""
        return [name for name in self.names(path) if name.startswith(prefix)]

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""

    @abstractmethod
    def write(self, path: str, data: bytes) -> None:
        """Write a file, and make the directories above it."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Delete a file or a whole directory, if it is there."""


class RenamingStorage(Storage):
    """Every file system but one that is reached through Spark Connect."""

    @abstractmethod
    def move(self, source: str, destination: str) -> None:
        """Rename to a name that is free, or a file over a file, and make the directories above it.

        It need not be atomic: an object store copies each file, and then deletes the original.
        """

    def exchange(self, one: str, other: str) -> bool:
        """Put `one` in the place of `other` in one step, and say whether this file system could."""
        return False

    @abstractmethod
    def settle(self, path: str, like: str) -> None:
        """Make what was written outlast a power cut, and as private as what it will replace."""


class LocalStorage(RenamingStorage):
    def resolve(self, path: str) -> str:
        here = local_path(path)
        return path if here is None else Path(os.path.realpath(here)).as_posix()

    def entry(self, path: str) -> Entry | None:
        if os.path.isdir(path):
            return "directory"
        return "file" if os.path.isfile(path) else "special" if os.path.exists(path) else None

    def names(self, path: str) -> list[str]:
        try:
            return os.listdir(path)
        except FileNotFoundError, NotADirectoryError:
            return []

    def read(self, path: str) -> bytes | None:
        try:
            return Path(path).read_bytes()
        except FileNotFoundError, NotADirectoryError, IsADirectoryError:
            return None

    def write(self, path: str, data: bytes) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(data)

    def remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if os.path.isdir(path):
                shutil.rmtree(path)
            else:
                os.remove(path)

    def move(self, source: str, destination: str) -> None:
        Path(destination).parent.mkdir(parents=True, exist_ok=True)
        os.replace(source, destination)

    def exchange(self, one: str, other: str) -> bool:
        if self.entry(one) == self.entry(other) == "file":
            os.replace(one, other)
            return True
        rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
        flag = _EXCHANGE if self.entry(other) else _NOREPLACE
        names = _HERE, os.fsencode(one), _HERE, os.fsencode(other)
        return rename is not None and rename(*names, flag) == 0

    def settle(self, path: str, like: str) -> None:
        if os.name == "posix":
            for written in (*Path(path).rglob("*"), Path(path)):
                _sync(written)
        if self.entry(path) == self.entry(like):
            shutil.copymode(like, path)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def file_content(storage: Storage, path: str) -> bytes | None:
    """A file, or the one part in a directory of its name, as Spark Connect writes it."""
    if (data := storage.read(path)) is not None:
        return data
    parts = [name for name in storage.names(path) if name.startswith("part-")]
    return storage.read(f"{path}/{parts[0]}") if parts else None


@contextlib.contextmanager
def errors_named(name: str) -> Iterator[None]:
    """A failure names the path that the user gave, and not a temporary one or none."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, name) from error


@contextlib.contextmanager
def trial_file(path: str) -> Iterator[str]:
    """A temporary file in the nearest directory above a local path, for others to look for."""
    folder = os.path.dirname(path.rstrip("/"))
    while folder and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    with tempfile.TemporaryDirectory(prefix=".id3spark-", dir=folder or ".") as trial:
        os.chmod(trial, 0o755)
        Path(name := os.path.join(folder, os.path.basename(trial), "trial")).write_text("trial")
        yield name


def split(path: str) -> tuple[str, str]:
    """A resolved path's directory and name."""
    parent, _, name = path.rpartition("/")
    return parent or "/", name

"""The directory that `--checkpoint` names, on any file system."""

import os
import re
import secrets
from contextlib import suppress

lazy from pyspark.sql import SparkSession

from id3spark.errors import UserError
from id3spark.io.storage.filesystems import (
    LocalStorage,
    RenamingStorage,
    errors_named,
    file_content,
)
from id3spark.io.storage.locating import locate
from id3spark.wording import named

# As `core.checkpoint` names them, or half written. Nothing else in the directory is ever deleted.
_OURS = re.compile(r"checkpoint-(identity|\w+-[0-9a-f]{32}\.npz)(\.[0-9a-f]{8}\.part)?")


class CheckpointStore:
    """A `core.checkpoint.Store`."""

    def __init__(self, path: str, spark: SparkSession | None = None) -> None:
        self._name = path
        self._storage, self._path = locate(path, spark, writing=True)
        if self._storage.entry(self._path) not in (None, "directory"):
            raise UserError(f"{named('checkpoint')} needs a directory, and {path} is a file.")

    def read(self, name: str) -> bytes | None:
        return file_content(self._storage, f"{self._path}/{name}")

    def write(self, name: str, data: bytes) -> None:
        storage, path = self._storage, f"{self._path}/{name}"
        if not isinstance(storage, RenamingStorage):  # Spark commits a part whole
            return storage.write(path, data)
        part = f"{path}.{secrets.token_hex(4)}.part"
        try:
            with errors_named(self._name):
                storage.write(part, data)
                storage.settle(part, like=path)
                return storage.move(part, path)
        except BaseException:
            storage.remove(part)
            raise

    def clear(self) -> None:
        """The identity goes last, so that whatever a crash leaves is still guarded by it."""
        names = filter(_OURS.fullmatch, self._storage.names(self._path))
        for name in sorted(names, key=lambda name: name == "checkpoint-identity"):
            self._storage.remove(f"{self._path}/{name}")
        if isinstance(self._storage, LocalStorage):
            with suppress(OSError):  # it holds something else
                os.rmdir(self._path)

"""Putting a result in place, all or nothing: it is written beside its path, and then switched in.

destination = Destination(path, "scores", overwrite, spark)
destination.check(protect={"the input": files, "the model": [model_path]})  # before any work
with destination.stage() as place:
    ...  # write one file or one directory at `place`; an exception publishes nothing
"""

import contextlib
import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping

lazy from pyspark.sql import SparkSession

from id3spark.errors import UserError
from id3spark.io.storage.filesystems import LocalStorage, RenamingStorage, errors_named, split
from id3spark.io.storage.locating import locate
from id3spark.io.storage.workspace import Workspace
from id3spark.wording import named

log = logging.getLogger("id3spark")
MARKER = "_ID3SPARK"  # in every directory that we publish: its kind, and what it holds
_BYSTANDERS = re.compile(rf"{MARKER}|\.DS_Store|Thumbs\.db|\..*\.crc")


class Destination:
    """Where a result goes. It replaces a directory only if that is a result of the same `kind`."""

    _needs_rename = True

    def __init__(
        self,
        path: str | os.PathLike[str],
        kind: str,
        overwrite: bool = False,
        spark: SparkSession | None = None,
    ) -> None:
        self.name, self.kind, self.overwrite = os.fspath(path), kind, overwrite
        self.storage, self.path = locate(path, spark, writing=True)

    @property
    def local(self) -> bool:
        """Whether this process can open the staged place itself. Else use `storage` or Spark."""
        return isinstance(self.storage, LocalStorage)

    def check(self, protect: Mapping[str, Iterable[str]] | None = None) -> None:
        """Refuse what would fail or do harm."""
        if self._needs_rename:
            self._renaming()
        self.keep_apart(protect or {})
        self._check_replaceable()
        self._check_writable()

    def keep_apart(self, protect: Mapping[str, Iterable[str]]) -> None:
        """The result may neither hold nor lie in these paths, which are listed by what they are."""
        for what, paths in protect.items():
            for path in paths:
                other = self.storage.resolve(path)
                if _within(other, self.path) or _within(self.path, other):
                    relation = "would replace" if _within(other, self.path) else "lies inside"
                    raise UserError(f"{self.name} {relation} {what}, {path}. Name another path.")

    @contextlib.contextmanager
    def stage(self) -> Iterator[str]:
        """A path where nothing is yet. What it holds when the context ends becomes the result."""
        storage = self._renaming()
        self._check_replaceable()
        work = Workspace.fresh(self.path)
        try:
            with errors_named(self.name):
                storage.write(work.claim, b"")
                self._clear_leftovers(storage, work)
                storage.write(f"{split(work.new)[0]}/{MARKER}", b"")  # makes the directory
            yield work.new
            with errors_named(self.name):
                self._seal(storage, work)
                with work.turn(storage):
                    self._switch(storage, work)
        finally:
            self._discard(storage, work)

    def write(self, data: bytes) -> None:
        """Publish one file."""
        with self.stage() as place, errors_named(self.name):
            self.storage.write(place, data)

    def _renaming(self) -> RenamingStorage:
        if not isinstance(self.storage, RenamingStorage):
            raise UserError(
                f"Spark Connect cannot rename files, so it cannot put {self.name} in place all or "
                "nothing. Run this through spark-submit, or name a path on a disk that this "
                "machine and the server share."
            )
        return self.storage

    def _check_replaceable(self) -> None:
        entry = self.storage.entry(self.path)
        if entry == "special":
            raise UserError(f"{self.name} is neither a regular file nor a directory.")
        if self.local and (os.path.ismount(self.path) or _within(os.getcwd(), self.path)):
            raise UserError(
                f"{self.name} is a mount point or holds the working directory, so it cannot be "
                "replaced. Name a new path inside it."
            )
        names = self.storage.names(self.path)
        if entry is None or (entry == "directory" and not names):
            return
        if entry == "directory" and (foreign := self._foreign(names)):
            raise UserError(
                f"{self.name} holds {min(foreign)}, which id3spark did not write there as "
                f"{self.kind}, so it is never replaced. Name another path, or delete it yourself."
            )
        if not self.overwrite:
            raise UserError(
                f"{self.name} already exists. Add {named('overwrite', True)} to replace it."
            )

    def _foreign(self, names: Iterable[str]) -> set[str]:
        others = {name for name in names if not _BYSTANDERS.fullmatch(name)}
        with contextlib.suppress(ValueError, TypeError, KeyError):
            marker = json.loads(self.storage.read(f"{self.path}/{MARKER}") or b"")
            if marker["kind"] == self.kind:
                return others - set(marker["holds"])
        return others

    def _check_writable(self) -> None:
        if not isinstance(self.storage, RenamingStorage):
            return
        first_new = self.path
        while (parent := split(first_new)[0]) != "/" and not self.storage.entry(parent):
            first_new = parent
        trial = Workspace.fresh(first_new)
        with errors_named(self.name):
            try:
                self.storage.write(trial.claim, b"\n")
            finally:
                with contextlib.suppress(OSError):
                    self.storage.remove(trial.path)

    def _clear_leftovers(self, storage: RenamingStorage, work: Workspace) -> None:
        if stale := [run for run in work.others(storage) if run.stale]:
            with work.turn(storage):
                for run in stale:
                    self._discard(storage, run)

    def _discard(self, storage: RenamingStorage, work: Workspace) -> None:
        try:
            work.discard(storage)
        except OSError as error:
            log.warning(f"could not clear away {work.path}: {error}")

    def _check_claim(self, work: Workspace) -> None:
        if not self.storage.entry(work.claim):
            raise UserError(f"Another run has taken over {self.name}. This one published nothing.")

    def _seal(self, storage: RenamingStorage, work: Workspace) -> None:
        self._check_claim(work)
        if storage.entry(work.new) == "directory":
            marker = {"kind": self.kind, "holds": sorted(storage.names(work.new))}
            storage.write(f"{work.new}/{MARKER}", json.dumps(marker).encode() + b"\n")
        storage.settle(work.new, like=self.path)

    def _switch(self, storage: RenamingStorage, work: Workspace) -> None:
        self._check_claim(work)
        self._check_replaceable()  # again: another run may have finished first
        if storage.entry(self.path):
            if self.local and storage.entry(self.path) == storage.entry(work.new) == "file":
                return storage.move(work.new, self.path)
            if storage.exchange(work.new, self.path):
                return None
            storage.move(self.path, work.old)
        try:
            return storage.move(work.new, self.path)
        except BaseException:
            work.discard(storage)  # puts the older result back while it is still this run's turn
            raise


def _within(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer.rstrip('/')}/")

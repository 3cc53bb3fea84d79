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
from collections.abc import Iterable, Iterator, Mapping, Sequence

lazy from pyspark.sql import SparkSession

from id3spark.errors import UserError
from id3spark.io.storage.filesystems import LocalStorage, RenamingStorage, errors_named, split
from id3spark.io.storage.locating import locate
from id3spark.io.storage.runs import new_run
from id3spark.io.storage.switching import Switch
from id3spark.io.storage.workspace import INFIX, Workspace
from id3spark.wording import named

log = logging.getLogger("id3spark")
MARKER = "_ID3SPARK"  # in every directory that we publish: its kind, and what it holds
_BYSTANDERS = re.compile(rf"{MARKER}|\.DS_Store|Thumbs\.db|\..*\.crc")


class Destination:
    """Where a result goes. It replaces a directory only if that is a result of the same `kind`.

    `folders` lead from the path to the result. They are plain names, even where the path is a URI.
    """

    _needs_rename = True

    def __init__(
        self,
        path: str | os.PathLike[str],
        kind: str,
        overwrite: bool = False,
        spark: SparkSession | None = None,
        folders: Sequence[str] = (),
    ) -> None:
        self.name, self.kind, self.overwrite = os.fspath(path), kind, overwrite
        self.storage, self.path = locate(path, spark, writing=True)
        if folders:
            self.name = "/".join([self.name.rstrip("/"), *folders])
            self.path = self.storage.resolve("/".join([self.path, *folders]))

    @property
    def local(self) -> bool:
        """Whether this process can open the staged place itself. Else use `storage` or Spark."""
        return isinstance(self.storage, LocalStorage)

    def check(self, protect: Mapping[str, Iterable[str]] | None = None) -> None:
        """Refuse what would fail or do harm. What a dead run has left is repaired first."""
        if self._needs_rename:
            self._renaming()
        self.keep_apart(protect or {})
        with self._settled(self.path):
            self._check_replaceable()
        self._check_writable()

    def repair_neighbours(self) -> None:
        """Repair the partitions beside this one, which no later run may name again."""
        folder = split(self.path)[0]
        hidden = self.storage.names_starting(folder, ".")
        for name in sorted({name[1:].rpartition(INFIX)[0] for name in hidden} - {""}):
            path = f"{folder}/{name}"
            if any(work.run.over or Switch(work).step for work in self._workspaces(path)):
                with self._settled(path):
                    pass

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
        with self._settled(self.path):
            self._check_replaceable()
        with self._workspace(self.path) as work:
            with errors_named(self.name):
                storage.write(f"{split(work.new)[0]}/{MARKER}", b"")  # makes the directory
            yield work.new
            with errors_named(self.name):
                self._seal(storage, work)
                with self._turn(work):
                    self._switch(storage, work)

    def write(self, data: bytes) -> None:
        """Publish one file."""
        with self.stage() as place, errors_named(self.name):
            self.storage.write(place, data)

    def _renaming(self) -> RenamingStorage:
        if not isinstance(self.storage, RenamingStorage):
            raise UserError(
                f"Spark Connect cannot rename files, so it cannot put {self.name} in place all or "
                "nothing. Name a path on a disk that this machine and the server share, or run "
                "this through spark-submit."
                + f" Or write a table, with {named('output_table')}."
                * (self.kind == "scores")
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
        with self._workspace(first_new):
            pass

    def _workspaces(self, path: str) -> list[Workspace]:
        """Those that this run could repair."""
        renames = isinstance(self.storage, RenamingStorage)
        return Workspace.beside(self.storage, path) if renames else []

    @contextlib.contextmanager
    def _workspace(self, path: str) -> Iterator[Workspace]:
        """A new workspace. It stays only if it holds a switch that is still to be repaired."""
        with new_run() as run:
            work = Workspace(self.storage, path, run)
            try:
                with errors_named(self.name):
                    work.claim()
                yield work
            finally:
                _discard(work)

    @contextlib.contextmanager
    def _turn(self, work: Workspace) -> Iterator[None]:
        """The right to change a result, with every earlier switch finished or undone."""
        with work.turn():
            for other in work.others():
                if interrupted := Switch(other).step:
                    other.revoke()
                    kept = "new" if Switch(other).repair() else "older"
                    log.warning(f"repaired {work.destination}: it holds a dead run's {kept} result")
                if interrupted or other.run.over:
                    _discard(other)
            yield

    @contextlib.contextmanager
    def _settled(self, path: str) -> Iterator[None]:
        """In this context, the path is not in the middle of another run's switch."""
        with contextlib.ExitStack() as stack:
            if self._workspaces(path):
                stack.enter_context(errors_named(self.name))
                stack.enter_context(self._turn(stack.enter_context(self._workspace(path))))
            yield

    def _seal(self, storage: RenamingStorage, work: Workspace) -> None:
        work.require_claim()
        if storage.entry(work.new) == "directory":
            marker = {"kind": self.kind, "holds": sorted(storage.names(work.new))}
            storage.write(f"{work.new}/{MARKER}", json.dumps(marker).encode() + b"\n")
        storage.settle(work.new, like=self.path)

    def _switch(self, storage: RenamingStorage, work: Workspace) -> None:
        work.require_claim()
        self._check_replaceable()  # again: another run may have finished first
        if storage.exchange(work.new, self.path):
            return
        switch = Switch(work)
        try:
            switch.perform()
        except BaseException as error:
            published = False
            with contextlib.suppress(OSError):  # then the next run repairs it
                published = work.claimed and switch.repair()
            if not (published and isinstance(error, OSError)):
                raise


def _discard(work: Workspace) -> None:
    try:
        if not Switch(work).step:
            work.discard()
    except OSError as error:
        log.warning(f"could not clear away {work.path}: {error}")


def _within(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer.rstrip('/')}/")

"""The hidden directory beside a result, in which one run prepares it.

    .NAME.id3spark-MACHINE-PROCESS-TIME-RANDOM/
        claim       there for as long as no other run has cleared the workspace away
        new/NAME    the result being written
        old         the older result, between two renames
        switching   the time at which this run asked for its turn to switch

Everything here needs only listing and renaming, so it holds on any file system.
"""

import contextlib
import os
import random
import re
import secrets
import socket
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from id3spark.io.storage.filesystems import RenamingStorage, Storage, split

_ABANDONED_SECONDS = 24 * 3600  # of a run on another machine, where its process cannot be seen
_TURN_SECONDS = 3600  # an object store renames by copying
_IMPORTED = int(time.time())
_NAME_BYTES = 150  # of the result's name that fit into a workspace's


def _machine() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def _prefix(destination: str) -> str:
    name = split(destination)[1]
    short = name if len(raw := os.fsencode(name)) <= _NAME_BYTES else f"{zlib.crc32(raw):08x}"
    return f".{short}.id3spark-"


@dataclass(frozen=True)
class Workspace:
    destination: str
    machine: str
    process: int
    began: int
    token: str

    @staticmethod
    def fresh(destination: str) -> Workspace:
        return Workspace(
            destination, _machine(), os.getpid(), int(time.time()), secrets.token_hex(4)
        )

    @staticmethod
    def beside(storage: Storage, destination: str) -> list[Workspace]:
        pattern = re.compile(re.escape(_prefix(destination)) + r"(\w+)-(\d{1,9})-(\d+)-(\w+)")
        found = filter(None, map(pattern.fullmatch, sorted(storage.names(split(destination)[0]))))
        return [Workspace(destination, m[1], int(m[2]), int(m[3]), m[4]) for m in found]

    @property
    def name(self) -> str:
        return f"{_prefix(self.destination)}{self.machine}-{self.process}-{self.began}-{self.token}"

    @property
    def path(self) -> str:
        return f"{split(self.destination)[0].rstrip('/')}/{self.name}"

    @property
    def claim(self) -> str:
        return f"{self.path}/claim"

    @property
    def new(self) -> str:
        return f"{self.path}/new/{split(self.destination)[1]}"

    @property
    def old(self) -> str:
        return f"{self.path}/old"

    @property
    def stale(self) -> bool:
        if self.machine != _machine() or os.name != "posix":
            return time.time() - self.began > _ABANDONED_SECONDS
        if self.process == os.getpid():  # a container that restarts has the same numbers again
            return self.began < _IMPORTED
        try:
            os.kill(self.process, 0)  # sends nothing
        except (ProcessLookupError, PermissionError) as error:
            return isinstance(error, ProcessLookupError)
        return False

    def others(self, storage: Storage) -> list[Workspace]:
        return [run for run in Workspace.beside(storage, self.destination) if run != self]

    def between_renames(self, storage: Storage) -> bool:
        return bool(storage.entry(self.old) and storage.entry(self.new))

    def discard(self, storage: RenamingStorage) -> None:
        """Delete this workspace, once an older result that only it holds is back in place."""
        if self.between_renames(storage) and not storage.entry(self.destination):
            storage.move(self.old, self.destination)
        # Renamed first: an owner that is alive after all then finds all of its files or none.
        bin = Workspace.fresh(self.destination).path
        with contextlib.suppress(FileNotFoundError):
            storage.move(self.path, bin)
        storage.remove(bin)

    @contextlib.contextmanager
    def turn(self, storage: RenamingStorage) -> Iterator[None]:
        """Keep other runs from switching. Each raises its flag, and then looks for the others'."""
        flag = f"{self.path}/switching"
        try:
            while True:
                storage.write(flag, b"%d" % time.time())
                if not any(run._switching(storage) for run in self.others(storage)):
                    break
                storage.remove(flag)
                time.sleep(random.uniform(0.01, 0.3))
            yield
        finally:
            storage.remove(flag)

    def _switching(self, storage: Storage) -> bool:
        if self.stale or (since := storage.read(f"{self.path}/switching")) is None:
            return False
        return time.time() - int(since or self.began) < _TURN_SECONDS

"""The hidden directory beside a result, in which one run prepares it.

    .NAME.id3spark-MACHINE-PROCESS-TIME-RANDOM/
        claim       there for as long as no other run has taken this one for dead
        new/NAME    the result being written
        turn        rewritten every few seconds while this run may change the result
        ...         the older result and the journal of a switch: see `switching`

Nothing here needs a lock or an atomic rename, so it holds on any file system.
"""

import os
import random
import secrets
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from id3spark.errors import TransientError
from id3spark.io.storage.filesystems import Storage, split
from id3spark.io.storage.runs import Run

INFIX = ".id3spark-"
_BEAT_SECONDS, _SILENT_SECONDS = 5, 60  # a run that is silent for that long has lost its turn
_NAME_BYTES = 150  # of the result's name that fit into a workspace's


def _prefix(destination: str) -> str:
    name = split(destination)[1]
    short = name if len(raw := os.fsencode(name)) <= _NAME_BYTES else f"{zlib.crc32(raw):08x}"
    return f".{short}{INFIX}"


@dataclass(frozen=True)
class Workspace:
    storage: Storage
    destination: str
    run: Run

    @staticmethod
    def beside(storage: Storage, destination: str) -> list[Workspace]:
        """The workspaces of all runs at a path, living or dead."""
        prefix = _prefix(destination)
        names = sorted(storage.names_starting(split(destination)[0], prefix))
        runs = (Run.named(name.removeprefix(prefix)) for name in names)
        return [Workspace(storage, destination, run) for run in runs if run]

    @property
    def path(self) -> str:
        folder = split(self.destination)[0].rstrip("/")
        return f"{folder}/{_prefix(self.destination)}{self.run.name('-')}"

    @property
    def new(self) -> str:
        return f"{self.path}/new/{split(self.destination)[1]}"

    def others(self) -> list[Workspace]:
        return [work for work in Workspace.beside(self.storage, self.destination) if work != self]

    def claim(self) -> None:
        self.storage.write(f"{self.path}/claim", b"\n")

    @property
    def claimed(self) -> bool:
        return bool(self.storage.entry(f"{self.path}/claim"))

    def require_claim(self) -> None:
        if not self.claimed:
            raise TransientError(
                f"Another run has taken over {self.destination}. This one published nothing."
            )

    def revoke(self) -> None:
        """Stop the owner at its next step, should it be alive after all."""
        self.storage.remove(f"{self.path}/claim")
        self.storage.remove(self._flag)

    def discard(self) -> None:
        self.revoke()
        self.storage.remove(self.path)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep other runs from changing the result until the context ends."""
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(_BEAT_SECONDS):
                with suppress(OSError):
                    self._raise_flag()

        heart = threading.Thread(target=beat, daemon=True)
        try:
            self._await_turn()
            heart.start()
            yield
        finally:
            ended.set()
            if heart.is_alive():
                heart.join()
            with suppress(OSError):  # a flag that stays falls silent
                self.storage.remove(self._flag)

    @property
    def _flag(self) -> str:
        return f"{self.path}/turn"

    def _raise_flag(self) -> None:
        self.storage.write(self._flag, secrets.token_hex(8).encode())

    def _await_turn(self) -> None:
        """Each run raises its flag and then looks for the others'. No two clocks are compared."""
        first_seen: dict[tuple[Run, bytes], float] = {}
        while True:
            self._raise_flag()
            rivals = False
            for work in self.others():
                if work.run.over or (flag := self.storage.read(work._flag)) is None:
                    continue
                now = time.monotonic()
                if now - first_seen.setdefault((work.run, flag), now) < _SILENT_SECONDS:
                    rivals = True
                else:
                    work.revoke()
            if not rivals:
                return
            self.storage.remove(self._flag)
            time.sleep(random.uniform(0.01, 0.3))

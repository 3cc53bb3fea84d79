"""Replacing a result where a rename may copy file by file, and stop at any point.

A switch records each step in its workspace before it takes it. So wherever it stops, a reader
knows where a whole result lies, and any run can repair the rest:

    step        what moves                          the whole result         a repair
    leaving     the older result, to `old`          the path, then `old`     goes back
    entering    the new result, to the path         `old`                    goes back
    entered     the new signals, to the path        the path                 goes on
    returning   `old`, to the path (a repair)       `old`, then the path     goes on

The signals are the files that tell a reader that an output is whole. They move one by one: out
before every other file, and in after every other.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, cast, get_args

from id3spark.io.storage.filesystems import RenamingStorage, Storage
from id3spark.io.storage.workspace import Workspace

REPORT, SUCCESS = "_report.json", "_SUCCESS"
_SIGNALS = (REPORT, SUCCESS)  # in the order in which they enter
Step = Literal["leaving", "entering", "entered", "returning"]


@dataclass(frozen=True)
class Switch:
    """The switch of one workspace. Only a run that has the turn may `perform` or `repair` it."""

    work: Workspace

    @property
    def step(self) -> Step | None:
        """The last step that it began. None before the first and after the last."""
        if not self._storage.entry(self._own("leaving")):
            return None
        begun = (step for step in get_args(Step)[::-1] if self._storage.entry(self._own(step)))
        return next(begun, None)

    def whole(self) -> list[str]:
        """The places that together hold a whole result. Of two copies, the first counts."""
        path, old = self.work.destination, self._own("old")
        places = {"leaving": [path, old], "entering": [old], "returning": [old, path]}
        return places.get(self.step or "", [path])

    def perform(self) -> None:
        storage, path, new = self._storage, self.work.destination, self.work.new
        self._move_signals(new, self._own("new-signals"))
        storage.write(self._own("new-names"), json.dumps(storage.names(new)).encode())
        self._begin("leaving")
        if storage.entry(path):
            self._move_signals(path, self._own("old-signals"), out=True)
            storage.move(path, self._own("old"))
        self._begin("entering")
        storage.move(new, path)
        self._begin("entered")
        self.repair()

    def repair(self) -> bool:
        """Leave one whole result at the path, and say whether it is the new one."""
        storage, path, step = self._storage, self.work.destination, self.step
        if step == "leaving":
            self._drop_copies()
        elif step == "entering":
            self._withdraw()
        if step == "entered":
            self._move_signals(self._own("new-signals"), path)
        elif step is not None:
            if step != "returning":
                storage.write(self._own("returning"), b"\n")
            self._merge(self._own("old"), path)
            self._move_signals(self._own("old-signals"), path)
        storage.remove(self._own("leaving"))  # this one deletion closes the journal
        return step == "entered"

    @property
    def _storage(self) -> RenamingStorage:
        return cast(RenamingStorage, self.work.storage)

    def _own(self, name: str) -> str:
        return f"{self.work.path}/{name}"

    def _begin(self, step: Step) -> None:
        self.work.require_claim()
        self._storage.write(self._own(step), b"\n")

    def _move_signals(self, source: str, destination: str, out: bool = False) -> None:
        present = self._storage.names(source)
        for name in _SIGNALS[:: -1 if out else 1]:
            if name in present:
                self._storage.move(f"{source}/{name}", f"{destination}/{name}")

    def _drop_copies(self) -> None:
        """A file that has not left yet is whole, and its copy may not be."""
        staying = set(_files(self._storage, self.work.destination))
        for aside in (self._own("old"), self._own("old-signals")):
            for file in staying.intersection(_files(self._storage, aside)):
                self._storage.remove(aside + file)

    def _withdraw(self) -> None:
        """Delete what has entered, but nothing that someone else has put there since."""
        storage, path = self._storage, self.work.destination
        ours = json.loads(storage.read(self._own("new-names")) or b"[]")
        present = set(storage.names(path))
        for name in present.intersection(ours):
            storage.remove(f"{path}/{name}")
        if not storage.names(path):
            storage.remove(path)

    def _merge(self, source: str, destination: str) -> None:
        if self._storage.entry(destination):
            for file in list(_files(self._storage, source)):
                self._storage.move(source + file, destination + file)
        elif self._storage.entry(source):
            self._storage.move(source, destination)


def _files(storage: Storage, path: str) -> Iterator[str]:
    """What to append to a path to name each file at or below it."""
    if (entry := storage.entry(path)) == "directory":
        for name in storage.names(path):
            yield from (f"/{name}{rest}" for rest in _files(storage, f"{path}/{name}"))
    elif entry:
        yield ""

"""Naming a run in what it leaves behind, so that a later run can tell whether it is over."""

import os
import re
import secrets
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

_ABANDONED_SECONDS = 24 * 3600  # of a run on another machine, where its process cannot be seen
_running: set[Run] = set()  # in this process


def _machine() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


class Run(NamedTuple):
    """One attempt to publish a result."""

    machine: str
    process: int
    began: int
    token: str

    @staticmethod
    def named(text: str) -> Run | None:
        """The run whose `name` this is, with either separator."""
        found = re.fullmatch(r"([0-9a-z]+)[-_](\d{1,9})[-_](\d+)[-_]([0-9a-z]+)", text)
        return found and Run(found[1], int(found[2]), int(found[3]), found[4])

    def name(self, separator: str) -> str:
        return separator.join(map(str, self))

    @property
    def over(self) -> bool:
        """Whether it has ended or died. On another machine, only its age can tell."""
        if self.machine != _machine() or os.name != "posix":
            return time.time() - self.began > _ABANDONED_SECONDS
        if self.process == os.getpid():  # also a restarted container, which has the same numbers
            return self not in _running
        try:
            os.kill(self.process, 0)  # sends nothing
        except (ProcessLookupError, PermissionError) as error:
            return isinstance(error, ProcessLookupError)
        return False


@contextmanager
def new_run() -> Iterator[Run]:
    """A run that is over when the context ends."""
    run = Run(_machine(), os.getpid(), int(time.time()), secrets.token_hex(4))
    _running.add(run)
    try:
        yield run
    finally:
        _running.discard(run)

"""The process around a command: its streams, signals, messages and exit status."""

import io
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

from id3spark.cli.arguments import parse
from id3spark.cli.engine import Engine
from id3spark.cli.startup import start_sooner
from id3spark.cli.statuses import failure_of, reader_left
from id3spark.wording import COMMAND_LINE, using

_SIGNALLED = 128  # a shell reports death by a signal as this plus its number


class _Terminated(KeyboardInterrupt):
    """SIGTERM. Whatever cleans up after an interrupt cleans up after this."""


@using(COMMAND_LINE)
def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments`, the process is the command's own, and they are its command line."""
    if arguments is None:
        start_sooner()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        command, given = parse(sys.argv[1:] if arguments is None else arguments)
        with _progress(given[Engine]), _unwinding():
            command.run(given)
        sys.stdout.flush()
    except Exception as error:
        if reader_left(error):
            return 0  # the reader has what it wants
        if (failure := failure_of(error)) is None:
            raise
        return _fail(failure.message, failure.status)
    except _Terminated:
        return _fail("terminated.", _SIGNALLED + signal.SIGTERM)
    except KeyboardInterrupt:
        return _fail("interrupted.", _SIGNALLED + signal.SIGINT)
    finally:
        _drop_unwritable_output()
    return 0


def _fail(message: str, status: int) -> int:
    print(f"id3spark: {message}", file=sys.stderr)
    return status


def _drop_unwritable_output() -> None:
    """Python flushes once more as it exits, and would report the same failure again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _progress(engine: Engine) -> Iterator[None]:
    log, handler = logging.getLogger("id3spark"), logging.StreamHandler()
    if not engine.verbose:  # py4j logs a stack trace for every interrupted call
        handler.addFilter(logging.Filter(log.name))
    level = log.level
    log.setLevel(logging.WARNING if engine.quiet else logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def _unwinding() -> Iterator[None]:
    def terminate(number: int, frame: FrameType | None) -> None:
        raise _Terminated

    before = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)

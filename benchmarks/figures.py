"""Timing a piece of work, and the row of a table that sets it beside a peer's time."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from benchmarks.reference import accuracy
from benchmarks.tables import table

OUT = Path("out/bench")
HEAD = (
    "| Work | Ours, s | Peer | Peer, s | Ratio | Accuracy %, ours / peer |\n" + "| --- " * 6 + "|"
)
WARM_ROWS = 100_000
_TEST_ROWS = 500_000
_RUNS, _ENOUGH_SECONDS = 3, 90


class Run(NamedTuple):
    seconds: float
    accuracy: float | None = None

    def __str__(self) -> str:
        return f"{self.seconds:.1f}" if self.seconds >= 1 else f"{self.seconds:.2g}"


class Row(NamedTuple):
    work: str
    ours: Run
    peer: str = ""
    theirs: Run | None = None

    @property
    def ratio(self) -> float | None:
        return self.theirs and self.theirs.seconds / self.ours.seconds

    def __str__(self) -> str:
        runs = filter(None, (self.ours, self.theirs))
        accuracy = " / ".join(f"{100 * run.accuracy:.2f}" for run in runs if run.accuracy)
        ratio = f"{self.ratio:.1f}x" if self.ratio else ""
        cells = self.work, self.ours, self.peer, self.theirs or "", ratio, accuracy
        return f"| {' | '.join(map(str, cells))} |"


def timed(
    work: Callable[[], Any], judge: Callable[[Any], float] | None = None, runs: int = _RUNS
) -> Run:
    """The median of some runs, or of as many as start within the time allowed."""
    seconds: list[float] = []
    while len(seconds) < runs and sum(seconds) < _ENOUGH_SECONDS:
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return Run(statistics.median(seconds), judge(result) if judge else None)


def held_out(shape: str) -> str:
    return table(shape, _TEST_ROWS // (10 if shape == "wide" else 1), "test")


def judge(shape: str) -> Callable[[Any], float]:
    """The accuracy of one of our models on rows that it has not seen."""
    return lambda model: accuracy(getattr(model, "core", model), pq.read_table(held_out(shape)))

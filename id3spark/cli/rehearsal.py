"""A process that only compiles the kernels of training: see `spark.session.compiling`."""

lazy import numpy as np
lazy import pyarrow as pa

from id3spark.cli.startup import start_sooner
from id3spark.core import compiled
from id3spark.settings import Execution, Settings
lazy from id3spark.core.fitting.training import train
lazy from id3spark.core.table import LocalTable


def rehearse() -> None:
    """Train on a few rows, by passes and inside a task, which calls each of those kernels."""
    numbers = np.random.default_rng(0).random((3, 200))
    words = pa.array(["a", "b", "c"]).take(pa.array((3 * numbers[1:]).astype(int).ravel()))
    table = LocalTable.of(pa.table({"x": numbers[0], "word": words[:200], "label": words[200:]}))
    for by_passes in (True, False):
        train(table, Settings(split="binary", max_depth=3), Execution(level_by_level=by_passes))
    compiled.keep(compiled.REHEARSED, b"")


if __name__ == "__main__":
    start_sooner()
    rehearse()

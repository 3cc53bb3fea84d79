"""Time id3spark beside other learners, from raw columns. Each part writes a table to out/bench."""

import argparse
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from benchmarks import one_machine, whole_jobs
from benchmarks.cluster import Standalone, standalone
from benchmarks.figures import HEAD, OUT, Row
from benchmarks.warm import Warm
from id3spark.spark.session.starting import session

JOBS: dict[str, Callable[[Standalone, int], Iterator[Row]]] = {
    "idle": whole_jobs.idle,
    "jobs": whole_jobs.beside_mllib,
    "xgboost": whole_jobs.beside_xgboost,
    "large-jobs": partial(whole_jobs.beside_mllib, times=5),
}
WARM: dict[str, Callable[[Warm], Iterator[Row]]] = {
    "fit": Warm.fit,
    "scoring": Warm.scoring,
    "modes": Warm.modes,
    "floats": partial(Warm.fit, shape="floats"),
    "tuner": Warm.tuner,
    "forest": Warm.forest,
    "mixed": partial(Warm.fit, shape="mixed"),
    "wide": partial(Warm.fit, shape="wide", share=10),
    "connect-4": partial(Warm.fit, shape="connect-4", share=2),
}
ONE_MACHINE: dict[str, Callable[[int], Iterator[Row]]] = {
    "local": one_machine.local_engine,
    "sklearn": one_machine.estimators,
    "small": one_machine.small_job,
}
PARTS = [*JOBS, *WARM, "connect", *ONE_MACHINE]
_ON_REQUEST = ("large-jobs", "forest", "mixed", "wide", "connect-4")


def run(parts: list[str], rows: int) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each part with its rows, while whatever it needs is running."""
    with ExitStack() as stack:
        cluster = cache(lambda: stack.enter_context(standalone()))
        for name in filter(parts.__contains__, JOBS):
            yield name, JOBS[name](cluster(), rows)
        if names := list(filter(parts.__contains__, WARM)):
            with cluster().session() as spark:
                warm = Warm(spark, rows)
                yield from ((name, WARM[name](warm)) for name in names)
        if "connect" in parts:
            with cluster().connect_server() as url, session(remote=url) as spark:
                yield "connect", Warm(spark, rows).connect()
    for name in filter(parts.__contains__, ONE_MACHINE):
        yield name, ONE_MACHINE[name](rows)


def main() -> None:
    usual = [part for part in PARTS if part not in _ON_REQUEST]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=usual)
    arguments = parser.parse_args()
    OUT.mkdir(parents=True, exist_ok=True)
    print(HEAD, flush=True)
    for part, found in run(arguments.only, arguments.rows):
        rows = []
        for row in found:
            print(row, flush=True)
            rows.append(row)
        (OUT / f"{part}.pickle").write_bytes(pickle.dumps(rows))
    # The table holds the latest run of each part.
    saved = filter(Path.exists, (OUT / f"{part}.pickle" for part in PARTS))
    rows = [row for file in saved for row in pickle.loads(file.read_bytes())]
    (OUT / "speed.md").write_text("\n".join([HEAD, *map(str, rows), ""]))


if __name__ == "__main__":
    main()

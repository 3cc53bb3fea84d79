"""Whole `spark-submit` jobs on a standalone cluster, with new executors and empty caches."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks import peers
from benchmarks.cluster import Standalone, far
from benchmarks.figures import OUT, Row, Run, held_out, judge, timed
from benchmarks.tables import table
from id3spark.io.models import load_model

_PEER = "benchmarks/peer_jobs.py"
_JVMS: dict[str, list[str]] = {"": [], ", with our JVM options": ["--jit"]}
LIKE_MLLIB = ("--split", "binary", "--max-depth", str(peers.DEPTH), "--exclude", "id")


def _train(cluster: Standalone, shape: str, rows: int) -> Run:
    flags = "--input", far(table(shape, rows)), "--model", far(OUT / "model"), "--overwrite"
    job = partial(cluster.submit, "jobs/train.py", *flags, *LIKE_MLLIB)
    return timed(job, lambda _: judge(shape)(load_model(OUT / "model")))


def _train_peer(cluster: Standalone, learner: str, shape: str, rows: int, *flags: str) -> Run:
    paths = table(shape, rows), str(OUT / learner), held_out(shape)
    began = time.perf_counter()
    *_, accuracy, judging = cluster.submit(_PEER, learner, *map(far, paths), *flags).split()
    return Run(time.perf_counter() - began - float(judging), float(accuracy))


def idle(cluster: Standalone, _: int) -> Iterator[Row]:
    for words, flags in _JVMS.items():
        job = partial(cluster.submit, _PEER, "idle", *flags)
        yield Row(f"A job that only starts a Python task on each executor{words}", timed(job))


def beside_mllib(cluster: Standalone, rows: int, times: int = 1) -> Iterator[Row]:
    """The JVMs' options matter only in a short job, so a larger one is run just without them."""
    rows, jvms = rows * times, list(_JVMS.items())[: 2 if times == 1 else 1]
    ours = _train(cluster, "strings", rows)
    for words, flags in jvms:
        theirs = _train_peer(cluster, "mllib", "strings", rows, *flags)
        yield Row(f"Training job, {rows:,} rows", ours, f"MLlib{words}", theirs)
    source, output = far(table("strings", rows)), far(OUT / "scores")
    paths = "--input", source, "--model", far(OUT / "model"), "--output", output, "--overwrite"
    ours = timed(partial(cluster.submit, "jobs/score.py", *paths, "--keep", "id"))
    job = partial(cluster.submit, _PEER, "score", far(OUT / "mllib"), source, f"{output}-mllib")
    for words, flags in jvms:
        theirs = timed(partial(job, *flags), runs=1 if flags else 3)
        yield Row(f"Scoring job, {rows:,} rows", ours, f"MLlib{words}", theirs)


def beside_xgboost(cluster: Standalone, rows: int) -> Iterator[Row]:
    ours = _train(cluster, "strings-2", rows)
    theirs = _train_peer(cluster, "xgboost", "strings-2", rows)
    yield Row(f"Training job, {rows:,} rows, two classes", ours, "xgboost.spark", theirs)

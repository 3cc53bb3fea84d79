"""Whole `spark-submit` jobs on a standalone cluster, with new executors and nothing compiled."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks import peers
from benchmarks.cluster import Standalone, far
from benchmarks.figures import OUT, Row, Run, held_out, judge, timed
from benchmarks.tables import table
from id3spark.io.models import load_model

_PEER = "benchmarks/peer_jobs.py"
LIKE_MLLIB = ("--split", "binary", "--max-depth", str(peers.DEPTH), "--exclude", "id")


def _train(cluster: Standalone, shape: str, rows: int) -> Run:
    flags = "--input", far(table(shape, rows)), "--model", far(OUT / "model"), "--overwrite"
    job = partial(cluster.submit, "jobs/train.py", *flags, *LIKE_MLLIB)
    return timed(job, lambda _: judge(shape)(load_model(OUT / "model")), runs=1)


def _train_peer(cluster: Standalone, learner: str, shape: str, rows: int) -> Run:
    paths = table(shape, rows), str(OUT / learner), held_out(shape)
    began = time.perf_counter()
    *_, accuracy, judging = cluster.submit(_PEER, learner, *map(far, paths)).split()
    return Run(time.perf_counter() - began - float(judging), float(accuracy))


def idle(cluster: Standalone, _: int) -> Iterator[Row]:
    job = partial(cluster.submit, _PEER, "idle")
    yield Row("A job that only starts a Python task on each executor", timed(job, runs=1))


def beside_mllib(cluster: Standalone, rows: int, times: int = 1) -> Iterator[Row]:
    rows *= times
    ours, theirs = _train(cluster, "strings", rows), _train_peer(cluster, "mllib", "strings", rows)
    yield Row(f"Training job, {rows:,} rows", ours, "MLlib", theirs)
    yield _scoring(cluster, rows)


def _scoring(cluster: Standalone, rows: int) -> Row:
    """With the models that the last training jobs saved."""
    source, output = far(table("strings", rows)), far(OUT / "scores")
    flags = "--input", source, "--model", far(OUT / "model"), "--output", output, "--overwrite"
    ours = timed(partial(cluster.submit, "jobs/score.py", *flags, "--keep", "id"), runs=1)
    job = partial(cluster.submit, _PEER, "score", far(OUT / "mllib"), source, f"{output}-mllib")
    return Row(f"Scoring job, {rows:,} rows", ours, "MLlib", timed(job, runs=1))


def beside_xgboost(cluster: Standalone, rows: int) -> Iterator[Row]:
    ours = _train(cluster, "strings-2", rows)
    theirs = _train_peer(cluster, "xgboost", "strings-2", rows)
    yield Row(f"Training job, {rows:,} rows, two classes", ours, "xgboost.spark", theirs)

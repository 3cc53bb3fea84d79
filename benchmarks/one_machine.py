"""Comparisons without a cluster: the local engine, the scikit-learn estimators and a small job."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from benchmarks import peers
from benchmarks.figures import OUT, WARM_ROWS, Row, Run, held_out, judge, timed
from benchmarks.tables import table
from benchmarks.whole_jobs import LIKE_MLLIB
from id3spark.core.fitting.training import train
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table
from id3spark.settings import Settings
from id3spark.sklearn import ID3Classifier

_SMALL_ROWS, _CALLS = 10_000, 200


def fit_locally(path: str) -> Any:
    settings = Settings(split="binary", max_depth=peers.DEPTH, exclude=("id",))
    return train(open_table(Source(path)), settings)


def local_engine(rows: int) -> Iterator[Row]:
    for shape in ("strings-2", "floats-2"):
        for learner in (fit_locally, peers.lightgbm):
            learner(table(shape, WARM_ROWS))
        path, unseen = table(shape, rows), held_out(shape)
        ours = timed(partial(fit_locally, path), judge(shape))
        theirs = timed(partial(peers.lightgbm, path), lambda scorer, on=unseen: scorer(on))  # type: ignore[misc]
        yield Row(f"Local engine, {shape}", ours, "LightGBM", theirs)


def estimators(rows: int) -> Iterator[Row]:
    """From and to pandas, beside scikit-learn's tree behind its encoder."""
    known, unseen = (
        pd.read_parquet(path).drop(columns="id")
        for path in (table("strings", rows // 5), held_out("strings"))
    )
    labels, answers = known.pop("label"), unseen.pop("label")
    learners = ID3Classifier(split="binary", max_depth=peers.DEPTH), peers.scikit_learn()

    def compared(work: str, run: Any) -> Row:
        ours, theirs = map(run, learners)
        return Row(f"`id3spark.sklearn`: {work}", ours, "scikit-learn", theirs)

    def fit(learner: Any) -> Run:
        learner.fit(known[:WARM_ROWS], labels[:WARM_ROWS])
        return timed(partial(learner.fit, known, labels), lambda _: learner.score(unseen, answers))

    yield compared("`fit`, a fifth of the rows", fit)
    yield compared("`predict`, those rows", lambda tree: timed(partial(tree.predict, known)))
    one = unseen[:1]
    yield compared(
        "`predict`, one row", lambda tree: timed(partial(tree.predict, one), runs=_CALLS)
    )


def small_job(_: int) -> Iterator[Row]:
    path = table("strings", _SMALL_ROWS)

    def process(*arguments: str) -> Run:
        command = [sys.executable, "-m", *arguments]
        return timed(partial(subprocess.run, command, check=True, capture_output=True))

    theirs = process("benchmarks.peer_jobs", "mllib", path, str(OUT / "small-mllib"))
    flags = "--input", path, "--model", str(OUT / "small"), "--overwrite", *LIKE_MLLIB
    for engine in ("spark", "local"):
        ours = process("id3spark", "train", "--engine", engine, *flags)
        yield Row(
            f"{_SMALL_ROWS:,} rows, whole process, `--engine {engine}`", ours, "MLlib", theirs
        )

"""Time id3spark beside other learners, from raw columns, and write a table and a chart."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from benchmarks import peers
from benchmarks.reference import accuracy
from benchmarks.tables import table
from id3spark import ID3Classifier
from id3spark.cli.score import score
from id3spark.core.fitting.training import train
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table
from id3spark.settings import Settings
from id3spark.spark.session.starting import session

OUT = Path("out/bench")
TEST_ROWS, WARM_ROWS, SMALL_ROWS = 500_000, 100_000, 10_000
LIKE_MLLIB: dict[str, Any] = {"split": "binary", "maxDepth": peers.DEPTH}
LOCALLY = Settings(split="binary", max_depth=peers.DEPTH, exclude=("id",))
_RUNS, _ENOUGH_SECONDS = 3, 25


class Run(NamedTuple):
    seconds: float
    accuracy: float | None = None


class Row(NamedTuple):
    work: str
    ours: Run
    peer: str
    theirs: Run
    target: float | None = None

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds

    def __str__(self) -> str:
        accuracy = " / ".join(
            f"{100 * run.accuracy:.2f}" for run in (self.ours, self.theirs) if run.accuracy
        )
        return (
            f"| {self.work} | {self.ours.seconds:.1f} | {self.peer} | {self.theirs.seconds:.1f} "
            f"| {self.ratio:.1f}x | {f'{self.target:g}x' if self.target else ''} | {accuracy} |"
        )


def timed(work: Callable[[], Any], judge: Callable[[Any], float] | None = None) -> Run:
    """The median of three runs, or of as many as start within the time allowed."""
    seconds: list[float] = []
    while len(seconds) < _RUNS and sum(seconds) < _ENOUGH_SECONDS:
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return Run(statistics.median(seconds), judge(result) if judge else None)


def judge(shape: str) -> Callable[[Any], float]:
    held_out = pq.read_table(table(shape, TEST_ROWS // (10 if shape == "wide" else 1), "test"))
    return lambda model: accuracy(getattr(model, "core", model), held_out)


def through_spark(spark: SparkSession, path: str) -> DataFrame:
    """With a filter, so that no learner can go round Spark to the files."""
    return spark.read.parquet(path).where("id >= 0").drop("id")


def fit_locally(path: str) -> Any:
    return train(open_table(Source(path)), LOCALLY)


class OnSpark:
    """Comparisons in one warm session."""

    def __init__(self, spark: SparkSession, rows: int) -> None:
        self.spark, self.rows = spark, rows
        self.pipelines: dict[str, Any] = {}
        self.mllib = cache(self._mllib)
        for shape in ("mixed", "strings-2"):
            frame = self.frame(shape, WARM_ROWS)
            for learner in (ID3Classifier(**LIKE_MLLIB), ID3Classifier(numTrees=2, maxDepth=4)):
                learner.fit(frame).transform(frame).write.save(format="noop", mode="overwrite")
            pipeline = peers.on_spark(frame, peers.mllib(depth=8))
            peers.spark_accuracy(pipeline, frame)

    def frame(self, shape: str, rows: int, part: str = "train") -> DataFrame:
        return through_spark(self.spark, table(shape, rows, part))

    def ours(self, shape: str, rows: int, path: bool = False, **params: Any) -> Run:
        data = table(shape, rows) if path else self.frame(shape, rows)
        learner: Any = ID3Classifier(exclude=["id"] if path else [], **params)
        return timed(partial(learner.fit, data), judge(shape))

    def theirs(self, shape: str, rows: int, learner: Any) -> Run:
        held_out = self.frame(shape, TEST_ROWS // (10 if shape == "wide" else 1), "test")

        def fit() -> Any:
            self.pipelines[shape] = peers.on_spark(self.frame(shape, rows), learner)
            return self.pipelines[shape]

        return timed(fit, lambda pipeline: peers.spark_accuracy(pipeline, held_out))

    def _mllib(self, shape: str, rows: int) -> Run:
        return self.theirs(shape, rows, peers.mllib())

    def fit(self, shape: str = "strings", share: int = 1) -> Iterator[Row]:
        rows = self.rows // share
        theirs = self.mllib(shape, rows)
        for source, path, target in (("DataFrame", False, 10), ("Parquet", True, 20)):
            ours = self.ours(shape, rows, path, **LIKE_MLLIB)
            yield Row(f"Fit from {source}, {shape}", ours, "MLlib", theirs, target)

    def modes(self) -> Iterator[Row]:
        modes: list[tuple[str, dict[str, Any], float | None]] = [
            ("Level by level", LIKE_MLLIB | {"levelByLevel": True}, None),
            ("ID3 to full depth", {}, 5),
            ("ID3 to depth 6", {"maxDepth": 6}, 5),
        ]
        for work, params, target in modes:
            ours = self.ours("strings", self.rows, **params)
            yield Row(work, ours, "MLlib", self.mllib("strings", self.rows), target)

    def scoring(self) -> Iterator[Row]:
        self.mllib("strings", self.rows)
        pipeline, path = self.pipelines["strings"], table("strings", self.rows)
        model = ID3Classifier(**LIKE_MLLIB).fit(self.frame("strings", self.rows))
        model.write().overwrite().save(saved := str(OUT / "model"))
        frame = self.spark.read.parquet(path)

        def write(scorer: Any, form: str, *kept: str) -> None:
            scored = scorer.transform(frame).select(*kept, "prediction", "probability")
            scored.write.save(str(OUT / "theirs"), format=form, mode="overwrite")

        ours, theirs = (timed(partial(write, scorer, "noop")) for scorer in (model, pipeline))
        yield Row("`transform`", ours, "MLlib", theirs, 2)
        output = str(OUT / "ours")
        job = partial(score, model=saved, input=path, output=output, keep=["id"], overwrite=True)
        ours, theirs = timed(job), timed(partial(write, pipeline, "parquet", "id"))
        yield Row("Scoring job, Parquet to Parquet", ours, "MLlib", theirs, 4)

    def forest(self) -> Iterator[Row]:
        rows = self.rows // 5
        ours = self.ours("strings", rows, numTrees=20, maxDepth=10)
        theirs = self.theirs("strings", rows, peers.mllib(20, 10))
        yield Row("20 trees of depth 10, a fifth of the rows", ours, "MLlib", theirs, 5)

    def xgboost(self) -> Iterator[Row]:
        peers.on_spark(self.frame("strings-2", WARM_ROWS), peers.xgboost())
        ours = self.ours("strings-2", self.rows, **LIKE_MLLIB)
        theirs = self.theirs("strings-2", self.rows, peers.xgboost())
        yield Row("Fit from DataFrame, two classes", ours, "xgboost.spark", theirs, 4)


def local(rows: int) -> Iterator[Row]:
    for shape, name, peer, target in (
        ("strings-2", "LightGBM", peers.lightgbm, 2),
        ("floats-2", "LightGBM", peers.lightgbm, 2),
        ("strings", "scikit-learn", peers.scikit_learn, 20),
    ):
        for learner in (fit_locally, peer):
            learner(table(shape, WARM_ROWS))
        path, held_out = table(shape, rows), table(shape, TEST_ROWS, "test")
        ours = timed(partial(fit_locally, path), judge(shape))
        theirs = timed(partial(peer, path), lambda scorer, on=held_out: scorer(on))  # type: ignore[misc]
        yield Row(f"Local engine, {shape}", ours, name, theirs, target)


def small() -> Iterator[Row]:
    path = table("strings", SMALL_ROWS)

    def process(*arguments: str) -> Run:
        command = [sys.executable, "-m", *arguments]
        return timed(partial(subprocess.run, command, check=True, capture_output=True))

    theirs = process("benchmarks.peers", path)
    flags = ["--input", path, "--model", str(OUT / "small"), "--overwrite", "--exclude", "id"]
    flags += ["--split", "binary", "--max-depth", str(peers.DEPTH)]
    for engine, target in (("spark", 1), ("local", None)):
        ours = process("id3spark", "train", "--engine", engine, *flags)
        yield Row(f"{SMALL_ROWS:,} rows, whole process, {engine}", ours, "MLlib", theirs, target)


SPARK_PARTS: dict[str, Callable[[OnSpark], Iterator[Row]]] = {
    "fit": OnSpark.fit,
    "modes": OnSpark.modes,
    "scoring": OnSpark.scoring,
    "forest": OnSpark.forest,
    "xgboost": OnSpark.xgboost,
    "floats": partial(OnSpark.fit, shape="floats"),
    "mixed": partial(OnSpark.fit, shape="mixed"),
    "wide": partial(OnSpark.fit, shape="wide", share=10),
}
if "ID3SPARK_REFERENCE_DATA" in os.environ:
    SPARK_PARTS["connect-4"] = partial(OnSpark.fit, shape="connect-4", share=2)


def compare(parts: list[str], rows: int) -> Iterator[Row]:
    if "small" in parts:
        yield from small()
    if "local" in parts:
        yield from local(rows)
    if on_spark := [SPARK_PARTS[part] for part in parts if part in SPARK_PARTS]:
        with session(conf={"spark.driver.memory": "12g"}) as spark:  # MLlib needs that much
            bench = OnSpark(spark, rows)
            for part in on_spark:
                yield from part(bench)


def chart(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    names = [f"{row.work.replace('`', '')}  ({row.peer})" for row in rows]
    bars = axes.barh(names, [row.ratio for row in rows], color="#3b6ea5")
    axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.set_xlabel("times as fast as the peer")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parts = ["small", "local", *SPARK_PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir(parents=True)
    head = "| Work | Ours, s | Peer | Peer, s | Ratio | Destination | Accuracy %, ours / peer |\n"
    head += "| --- " * 7 + "|"
    print(head)
    rows = []
    for row in compare(arguments.only, arguments.rows):
        print(row, flush=True)
        rows.append(row)
    (OUT / "speed.md").write_text("\n".join([head, *map(str, rows), ""]))
    chart(rows, OUT / "speed.png")


if __name__ == "__main__":
    main()

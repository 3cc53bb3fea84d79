"""Accuracy and leaves of each preset on the public data sets, beside other learners'.

Arguments name the parts to run, such as `small_trees`. Without any, all run.
"""

import sys
import time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.noisy_tables import noisy_tables
from benchmarks.reference import DataSet, accuracy, data_sets
from id3spark.core.fitting.training import train
from id3spark.core.table import LocalTable
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table
from id3spark.settings import Settings

OURS = {
    "id3": Settings(),
    "c45": Settings(algorithm="c45"),
    "cart": Settings(algorithm="cart"),
    "auto": Settings(algorithm="auto"),
    "forest": Settings(trees=100),
}
RECORDED = {"J48": "weka_j48", "scikit-learn": "sklearn", "YDF": "ydf_cart"}
Result = tuple[float, float]  # accuracy, and leaves per tree


def ours(data: DataSet, settings: Settings) -> Result:
    """From the file as it is, with nothing said about its columns."""
    model = train(open_table(Source(input=str(data.folder / data.facts["train"]))), settings)
    leaves = sum(len(tree.leaves) for tree in model.trees) / len(model.trees)
    return accuracy(model, data.table("test")), leaves


def scikit(data: DataSet, learner: Any) -> Result:
    """On one-hot columns."""
    seen, held = data.table("train").to_pandas(), data.table("test").to_pandas()
    features = pd.get_dummies(seen.drop(columns=data.label))
    learner.fit(features, seen[data.label])
    tested = pd.get_dummies(held).reindex(columns=features.columns, fill_value=False)
    leaves = np.mean([tree.get_n_leaves() for tree in getattr(learner, "estimators_", [learner])])
    return learner.score(tested, held[data.label]), leaves


def public_sets() -> None:
    names = [*OURS, *RECORDED, "scikit-learn forest"]
    print("| Data set | " + " | ".join(names) + " |\n" + "| --- " * (len(names) + 1) + "|")
    rows = []
    for data in data_sets():
        if data.facts["train"] != data.facts["test"]:
            recorded = [data.facts[key] for key in RECORDED.values()]
            rows.append(
                [ours(data, settings) for settings in OURS.values()]
                + [(result["test_accuracy"], result["leaves"]) for result in recorded]
                + [scikit(data, RandomForestClassifier(100, random_state=0, n_jobs=-1))]
            )
            _print_row(data.name, rows[-1])
    _print_row("**mean**", np.mean(rows, axis=0).tolist())


def small_trees() -> None:
    """`auto` with a limit on the leaves, beside best-first growth; and its time beside `auto`'s."""
    limits, rows, seconds = (8, 16), [], []
    names = [f"{name}, {limit} leaves" for limit in limits for name in ("auto", "scikit-learn")]
    print("\n| Data set | " + " | ".join(names) + " |\n" + "| --- " * (len(names) + 1) + "|")
    for data in data_sets():
        if data.facts["train"] == data.facts["test"]:
            continue
        found, taken = [], []
        for limit in (None, *limits):
            began = time.perf_counter()
            result = ours(data, Settings(algorithm="auto", max_leaves=limit))
            taken.append(time.perf_counter() - began)
            if limit:
                peer = DecisionTreeClassifier(max_leaf_nodes=limit, random_state=0)
                found += [result, scikit(data, peer)]
        rows.append(found)
        seconds.append(np.divide(taken[1:], taken[0]))
        _print_row(data.name, found)
    _print_row("**mean**", np.mean(rows, axis=0).tolist())
    for limit, ratios in zip(limits, np.transpose(seconds), strict=True):
        print(
            f"{limit} leaves: {np.median(ratios):.1f} times auto's time, at most {ratios.max():.1f}"
        )


def windowing() -> None:
    """A window against the whole table: without noise, with some, and with much."""
    print("\n| Table | Rows | Window | Rounds | Seconds, whole / window | Test accuracy % |")
    print("| --- " * 6 + "|")
    chosen = [d for d in data_sets() if d.name in ("mushroom", "kr-vs-kp", "connect-4")]
    tables = [(data.name, data.table("train"), data.table("test"), 100) for data in chosen]
    tables.append(
        ("a rule of four columns", _clean_table(5_000_000), _clean_table(100_000), 10_000)
    )
    for name, seen, held, size in tables:
        results = []
        for settings in (Settings(), Settings(window=size)):
            began = time.perf_counter()
            model = train(LocalTable.of(seen), settings)
            results.append((time.perf_counter() - began, 100 * accuracy(model, held)))
        (whole, before), (windowed, after), rounds = *results, model.training["window"]
        print(
            f"| {name} | {len(seen):,} | {model.trees[0].rows[0]:,.0f} | {len(rounds)} "
            f"| {whole:.2f} / {windowed:.2f} | {before:.2f} / {after:.2f} |"
        )


def _clean_table(rows: int) -> pa.Table:
    codes = np.random.default_rng(rows).integers(5, size=(20, rows), dtype=np.int8)
    label = (codes[0] + codes[1] > 4) ^ (codes[2] * codes[3] > 3)
    return pa.table({f"f{place}": column for place, column in enumerate(codes)} | {"label": label})


def smoothing() -> None:
    print("\n| Preset | Mean log loss, unsmoothed | Smoothed |\n| --- | --- | --- |")
    for preset in ("id3", "c45", "cart", "auto"):
        settings, losses = Settings(algorithm=preset, smoothing=2, holdout=0.3), []
        for data in data_sets():
            if data.facts["train"] != data.facts["test"]:
                report = train(LocalTable.of(data.table("train")), settings).training["validation"]
                losses.append((report["log_loss_unsmoothed"], report["log_loss"]))
        print("| {} | {:.3f} | {:.3f} |".format(preset, *np.mean(losses, axis=0)))


def _print_row(name: str, results: list[Result]) -> None:
    cells = [f"{100 * share:.2f} ({leaves:,.0f})" for share, leaves in results]
    print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (public_sets, small_trees, noisy_tables, smoothing, windowing)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()

"""Accuracy and leaves of each preset on the public data sets, beside other learners'."""

import time

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.ensemble import RandomForestClassifier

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


def scikit_forest(data: DataSet) -> Result:
    seen, held = data.table("train").to_pandas(), data.table("test").to_pandas()
    features = pd.get_dummies(seen.drop(columns=data.label))
    forest = RandomForestClassifier(100, random_state=0, n_jobs=-1).fit(features, seen[data.label])
    tested = pd.get_dummies(held).reindex(columns=features.columns, fill_value=False)
    leaves = np.mean([tree.get_n_leaves() for tree in forest.estimators_])
    return forest.score(tested, held[data.label]), leaves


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
                + [scikit_forest(data)]
            )
            _print_row(data.name, rows[-1])
    _print_row("**mean**", np.mean(rows, axis=0).tolist())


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
    public_sets()
    smoothing()
    windowing()

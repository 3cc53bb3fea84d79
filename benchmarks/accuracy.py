"""Accuracy and leaves of each preset on the public data sets, beside other learners'."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from benchmarks.reference import DataSet, accuracy, data_sets
from id3spark.core.training import train
from id3spark.io.source import Source
from id3spark.io.tables import open_table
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


def main() -> None:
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


def _print_row(name: str, results: list[Result]) -> None:
    cells = [f"{100 * share:.2f} ({leaves:,.0f})" for share, leaves in results]
    print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()

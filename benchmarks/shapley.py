"""Shapley values beside the shap library's: the same trees, the same rows, one thread each."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import shap

from id3spark.core.arrays import Floats, Ints
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import LEAF
from id3spark.notes import TrainingWarning
from id3spark.sklearn import ID3Classifier, ID3Regressor

# The training rows, features, classes (0 for regression), settings, and rows to explain.
CASES: dict[str, tuple[int, int, int, dict[str, Any], int]] = {
    "Tree of depth 4, 2 classes": (20_000, 20, 2, {"max_depth": 4}, 100_000),
    "Full tree, 2 classes": (20_000, 20, 2, {}, 1000),
    "Full tree, 26 classes": (20_000, 16, 26, {}, 300),
    "20 full trees, 100 classes": (3000, 16, 100, {"trees": 20}, 50),
    "100 trees of depth 6, 3 classes": (5000, 20, 3, {"trees": 100, "max_depth": 6}, 1000),
    "20 full trees, regression": (5000, 10, 0, {"trees": 20}, 100),
    "20 full trees, 200 features": (5000, 200, 2, {"trees": 20}, 100),
}


def as_shap_model(model: Model) -> dict[str, Any]:
    """Trees with only numeric splits, in the form that `shap.TreeExplainer` takes."""
    trees = []
    for tree in model.trees:
        leaf, first = tree.feature == LEAF, tree.first_child[:-1]
        trees.append(
            {
                "children_left": np.where(leaf, -1, first),
                "children_right": np.where(leaf, -1, first + 1),
                "children_default": np.where(leaf, -1, first),
                "features": tree.feature,
                "thresholds": np.nan_to_num(tree.threshold),
                "values": model.outputs(tree) / len(model.trees),
                "node_sample_weight": tree.rows,
            }
        )
    return {"trees": trees}


def table(rows: int, features: int, classes: int, seed: int) -> tuple[Floats, Floats | Ints]:
    """Normal numbers, and a noisy label that depends on seven of them."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(rows, features))
    amount = numbers[:, :5].sum(axis=1) + numbers[:, 5] * numbers[:, 6] + random.normal(size=rows)
    return numbers, np.argsort(np.argsort(amount)) * classes // rows if classes else amount


def timed(explain: Callable[[Floats], Floats], rows: Floats) -> tuple[Floats, float]:
    """The values, and the processor seconds for them once the first call has prepared the model."""
    explain(rows[:1])
    began = time.process_time()
    return explain(rows), time.process_time() - began


def main() -> None:
    warnings.simplefilter("ignore", TrainingWarning)
    print(f"| Model | Nodes | Rows | shap {shap.__version__} | id3spark | Ratio | Difference |")
    print("| --- " * 7 + "|")
    for name, (rows, features, classes, settings, explained) in CASES.items():
        kind = ID3Classifier if classes else ID3Regressor
        estimator = kind(**settings).fit(*table(rows, features, classes, 0))
        fresh, model = table(explained, features, classes, 1)[0], estimator.model_
        library = shap.TreeExplainer(as_shap_model(model))
        wanted, theirs = timed(partial(library.shap_values, check_additivity=False), fresh)
        values, ours = timed(estimator.shap_values, fresh)
        print(
            f"| {name} | {sum(map(len, model.trees)):,} | {explained:,} | {theirs:.2f} s | "
            f"{ours:.3f} s | {theirs / ours:.1f}x | {np.abs(values - wanted).max():.0e} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

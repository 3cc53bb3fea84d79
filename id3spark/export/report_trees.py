"""One tree as the report's page takes it: JSON lists with an item for each node."""

import math
from typing import Any

import numpy as np

from id3spark.core.arrays import Floats
from id3spark.export.conditions import Rules
from id3spark.export.leaves import Leaves
from id3spark.export.report_model import adjustments, json_number
from id3spark.export.view import View, digits, whole_if_near

_FIGURES = ("rate", "low", "high", "lift")
_MOST_DRAWN = 49  # nodes of a tree that the page draws, for which it needs each branch's answer
_DIGITS = 12  # enough for a forest's mean probabilities to tie where they do in scoring


def tree_data(view: View, evaluation: dict[str, Any] | None) -> dict[str, Any]:
    tree, size = view.tree, view.size
    rules = Rules(view.model, view.top, shortest=True, ranges=True)
    splits = np.flatnonzero(tree.feature[:size] >= 0)
    return _outputs(view) | {
        "number": view.number,
        "leaves": len(tree.leaves),
        "depth": tree.height,
        "note": view.cut_note,
        "parent": tree.parent[:size].tolist(),
        "feature": tree.feature[:size].tolist(),
        "counts": _listed(whole_if_near(view.counts(slice(size)))),
        "hidden": view.hidden.tolist() if view.cut_note else None,
        # A node is reached by the condition at place `branch[node]`.
        "conditions": _conditions(view),
        "branch": view.branches.places.tolist(),
        # In a shortest rule it reads `terms[term[node]]`, which stands for `replaces[node]` too.
        "terms": rules.conditions.dictionary.to_pylist(),
        "term": rules.conditions.indices.to_numpy().tolist(),
        "replaces": rules.replaces.tolist(),
        # These are by split, in the order of the nodes.
        "gain": _listed(np.nan_to_num(tree.gain[splits]), 6),
        "ranks": tree.rivals.shape[1],
        "rivals": tree.rivals[splits].ravel().tolist(),
        "rivalGains": _listed(np.nan_to_num(tree.rival_gains[splits]), 6),
        "table": _leaves(Leaves.of(view, evaluation if len(view.model.trees) == 1 else None)),
    }


def _conditions(view: View) -> dict[str, list[Any] | None]:
    """The tree's distinct conditions, as a list for each of their fields."""
    conditions, words = view.branches.conditions, view.words
    places = {column.name: place for place, column in enumerate(view.model.features)}
    return {
        "text": list(map(words.condition, conditions)),
        "answer": list(map(words.branch, conditions)) if view.size <= _MOST_DRAWN else None,
        "feature": [places[condition.column.name] for condition in conditions],
        "test": [condition.test for condition in conditions],
        "codes": [condition.codes for condition in conditions],
        "threshold": [json_number(condition.threshold) for condition in conditions],
        "missing": [int(condition.missing) for condition in conditions],
    }


def _outputs(view: View) -> dict[str, Any]:
    """What the nodes predict. The page takes class shares from the counts where they are that."""
    adjusted = adjustments(view.model)
    if not view.model.regression:
        outputs = _listed(view.outputs) if adjusted else None
        return {"winners": view.winners.tolist(), "outputs": outputs}
    numbers = view.outputs[:, 0]
    return {
        "outputs": numbers.tolist(),
        "means": view.tree.mean[: view.size].tolist() if adjusted else None,
        "range": [float(numbers.min()), float(numbers.max())],
        "digits": digits(view.tree.mean),
    }


def _leaves(leaves: Leaves) -> dict[str, Any]:
    """The table's entries, and their figures on each set of rows, under the page's name for it."""
    precision = digits(leaves.view.tree.mean) if leaves.view.model.regression else 6
    trained = "training rows" if len(leaves.view.model.trees) == 1 else "rows drawn for it"
    counted = {"given table": leaves.input, trained: leaves.training}
    return {
        "node": leaves.nodes.tolist(),
        "figures": {
            rows: {"rows": _listed(figures.rows)}
            | {key: _listed(getattr(figures, key), precision) for key in _FIGURES}
            for rows, figures in counted.items()
            if figures is not None
        },
    }


def _listed(numbers: Floats, digits: int = _DIGITS) -> list[Any]:
    """A flat list that is short in JSON: of whole numbers, or of so many digits. NaN is None."""
    if (numbers == np.floor(numbers)).all() and np.abs(numbers).max(initial=0) < 2.0**53:
        return numbers.astype(np.int64).ravel().tolist()
    distinct, places = np.unique(numbers.ravel(), return_inverse=True)
    short = [_short(number, digits) for number in distinct.tolist()]
    return np.array(short, object)[places].tolist()


def _short(number: float, digits: int) -> float | None:
    if not math.isfinite(number):
        return None
    return round(number, 0) if abs(number) >= 10**digits else float(f"{number:.{digits}g}")

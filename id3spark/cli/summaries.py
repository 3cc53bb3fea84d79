"""What `train` and `evaluate` print."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from id3spark.core.trees.model import Model
from id3spark.export.conditions import number_text, value_text
from id3spark.export.facts import MEASURES, facts, measure_of, positive_line, some
from id3spark.export.grid import grid
from id3spark.export.text import title
from id3spark.export.view import View, amount, counted, percent
from id3spark.io.models.manifest import model_hash

_MOST_CLASSES = 30  # in the printed confusion matrix
_MOST_SIZES, _MOST_COLUMNS = 20, 30  # in the printed tables of sizes and of importance
_IMPORTANCE_BY = ("auc", "accuracy", "log_loss", "expected_cost", "rmse", "mae", "r2")

# A table's columns: the key in the report, with its heading and the way to write a cell.
Columns = Mapping[str, tuple[str, Callable[[float], str]]]
_THRESHOLDS: Columns = {
    "threshold": ("Threshold", number_text),
    "rows": ("rows", amount),
    "share": ("share", percent),
    "precision": ("precision", percent),
    "recall": ("recall", percent),
    "false_positive_rate": ("false positive rate", percent),
    "f1": ("F1", percent),
    "expected_cost": ("expected cost", MEASURES["expected_cost"].text),
}
_CALIBRATION: Columns = {
    "from": ("Probability from", percent),
    "to": ("to", percent),
    "rows": ("rows", amount),
    "predicted": ("predicted", percent),
    "observed": ("observed", percent),
}


def training_data(model: Model, path: str | None) -> dict[str, Any]:
    """What `train --json` prints. `path` is None for a model that was not saved."""
    return {
        "model": path,
        "model_hash": model_hash(model),
        "label": model.label.name,
        "classes": list(model.label.values),
        "kinds": {column.name: column.kind for column in model.features},
        "trees": len(model.trees),
        "nodes": sum(map(len, model.trees)),
        "leaves": sum(len(tree.leaves) for tree in model.trees),
        "depth": model.depth,
        "importance": model.importance,
        **model.training,
    }


def training_text(model: Model, path: str | None) -> list[str]:
    training, lines = model.training, [title(model), *facts(model)]
    if skipped := training["rows_skipped"]:
        lines.append(f"Skipped {counted(skipped, 'row')} with no label or no weight")
    if chosen := dict(training.get("chosen", {})):
        method = chosen.pop("by")
        words = (
            f"{key} {v if isinstance(v, str) else format(v, '.6g')}" for key, v in chosen.items()
        )
        lines.append(f"Chosen by {method}: {', '.join(words)}")
    if (metric := training.get("metric")) and training.keys() & {"chosen", "sizes"}:
        lines.append(f"Choices went by {measure_of(metric).title}")
    if left_out := training["left_out"]:
        lines.append(
            f"Left out: {some([f'{value_text(n)} ({why})' for n, why in left_out.items()])}"
        )
    if shares := [f"{value_text(name)} {share:.1%}" for name, share in model.importance.items()]:
        lines.append(f"Importance: {some(shares)}")
    if rounds := training.get("window"):
        rows = [
            (str(number), f"{r['rows']:,}", f"{r['leaves']:,}", f"{r['error']:.3%}")
            for number, r in enumerate(rounds, 1)
        ]
        lines += grid([("Round", "window", "leaves", "training error"), *rows])
    if sizes := training.get("sizes"):
        lines += _sizes(sizes)
    lines += training.get("notes", ())
    return [*lines, f"Saved to {path}"] if path else lines


def _sizes(sizes: dict[str, Any]) -> list[str]:
    """Score against size. A long list keeps the small sizes and thins out the large ones."""
    measure, points = measure_of(sizes["metric"]), sizes["points"]
    if len(points) > _MOST_SIZES:
        places = np.unique(np.geomspace(1, len(points), _MOST_SIZES).round().astype(int))
        points = [points[place - 1] for place in places]
    rows = [(f"{point['leaves']:,}", measure.text(point["score"])) for point in points]
    return grid([("Leaves", f"{measure.title} ({sizes['by']})"), *rows], left=(1,))


def evaluation_text(model: Model, report: dict[str, Any]) -> list[str]:
    parts = [_measures(report)]
    if not model.regression:
        parts += _class_tables(model, report)
    parts += [_importance(report.get("permutation_importance", {})), _notes(report)]
    return [line for part in parts if part for line in ("", *part)][1:]


def _measures(report: dict[str, Any]) -> list[str]:
    rows = [
        (measure.heading, measure.text(report[key]), measure.text(report["constant"].get(key)))
        for key, measure in MEASURES.items()
        if report.get(key) is not None
    ]
    return grid([("", "model", "constant"), ("Rows", amount(report["rows"]), ""), *rows])


def _class_tables(model: Model, report: dict[str, Any]) -> Iterator[list[str]]:
    names, decision = View(model).classes, model.decision
    yield _per_class(names, report)
    yield _confusion(names, report)
    if decision.positive is None:
        yield [
            "F1, AUC, KS and average precision are means over the classes. For one class, with "
            "its thresholds and calibration, add --positive."
        ] * (len(names) > 2)
        return
    yield [positive_line(model), *_table(report.get("thresholds", ()), _THRESHOLDS)]
    yield _table(report.get("calibration", ()), _CALIBRATION)


def _table(records: Sequence[dict[str, float]], columns: Columns) -> list[str]:
    if not records:
        return []
    keys = [key for key in columns if key in records[0]]
    rows = [[columns[key][1](record[key]) for key in keys] for record in records]
    return grid([[columns[key][0] for key in keys], *rows])


def _importance(importance: dict[str, dict[str, float]]) -> list[str]:
    """The columns by the first measure, the most important at the top."""
    if not importance:
        return []
    keys = [key for key in _IMPORTANCE_BY if key in next(iter(importance.values()))]
    ranked = sorted(importance, key=lambda name: -importance[name][keys[0]])
    rows = [
        [value_text(name), *(format(importance[name][key], MEASURES[key].form) for key in keys)]
        for name in ranked[:_MOST_COLUMNS]
    ]
    lines = grid([["Worse when permuted", *(MEASURES[key].title for key in keys)], *rows])
    more = len(ranked) - len(rows)
    return [*lines, f"and {more:,} more, which --json lists"] if more else lines


def _per_class(names: list[str], report: dict[str, Any]) -> list[str]:
    rows = [
        (name, *(f"{own[key]:.2%}" for key in ("precision", "recall", "f1")), amount(own["rows"]))
        for name, own in zip(names, report["per_class"].values(), strict=True)
    ]
    return grid([("Class", "precision", "recall", "F1", "rows"), *rows])


def _confusion(names: list[str], report: dict[str, Any]) -> list[str]:
    if len(names) > _MOST_CLASSES:
        return [f"The confusion matrix of {len(names):,} classes is in the output of --json."]
    rows = [(name, *map(amount, row)) for name, row in zip(names, report["confusion"], strict=True)]
    return grid([("Actual \\ predicted", *names), *rows])


def _notes(report: dict[str, Any]) -> list[str]:
    notes = []
    for key, heading, by_column in (
        ("rows_skipped", "Skipped, with no label or no weight", None),
        ("unknown_labels", "Counted as wrong, with a label that training never saw", None),
        ("rows_unseen", "With a value that training never saw", "unseen"),
        ("rows_stopped", "Stopped at a node with no branch for them", "stopped"),
    ):
        if count := report.get(key):
            notes.append(f"{heading}: {counted(count, 'row')}")
            if by_column:
                ranked = sorted((-c[by_column], name) for name, c in report["columns"].items())
                notes[-1] += f" ({some([f'{value_text(n)} {amount(-c)}' for c, n in ranked if c])})"
    return notes

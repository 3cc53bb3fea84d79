"""What `train` and `evaluate` print."""

from collections.abc import Sequence
from typing import Any

from id3spark.core.trees.model import Model
from id3spark.export.conditions import Words, value_text
from id3spark.export.facts import facts
from id3spark.export.grid import grid
from id3spark.export.view import View, amount, counted
from id3spark.io.models.manifest import model_hash

_LISTED = 10  # columns
_MOST_CLASSES = 30  # in the printed confusion matrix
_MEASURES = {
    "accuracy": ("Accuracy", ".2%"),
    "auc": ("AUC", ".4f"),
    "log_loss": ("Log loss", ".4f"),
    "log_loss_unsmoothed": ("Log loss, unsmoothed", ".4f"),
    "rmse": ("RMSE", ".6g"),
    "mae": ("MAE", ".6g"),
    "r2": ("R²", ".4f"),
}


def training_data(model: Model, path: str | None) -> dict[str, Any]:
    """`path` is None for a model that was not saved."""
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
    training, lines = model.training, [_title(model), *facts(model)]
    if skipped := training["rows_skipped"]:
        lines.append(f"Skipped {counted(skipped, 'row')} with no label or no weight")
    if chosen := dict(training.get("chosen", {})):
        method = chosen.pop("by")
        words = (
            f"{key} {v if isinstance(v, str) else format(v, '.6g')}" for key, v in chosen.items()
        )
        lines.append(f"Chosen by {method}: {', '.join(words)}")
    if left_out := training["left_out"]:
        lines.append(
            f"Left out: {_some([f'{value_text(n)} ({why})' for n, why in left_out.items()])}"
        )
    if shares := [f"{value_text(name)} {share:.1%}" for name, share in model.importance.items()]:
        lines.append(f"Importance: {_some(shares)}")
    if rounds := training.get("window"):
        rows = [
            (str(number), f"{r['rows']:,}", f"{r['leaves']:,}", f"{r['error']:.3%}")
            for number, r in enumerate(rounds, 1)
        ]
        lines += grid([("Round", "window", "leaves", "training error"), *rows])
    return [*lines, f"Saved to {path}"] if path else lines


def _title(model: Model) -> str:
    if len(model.trees) == 1:
        return View(model).title
    leaves = sum(len(tree.leaves) for tree in model.trees)
    name = value_text(model.label.name)
    return f"Random forest for {name}: {len(model.trees):,} trees, {leaves:,} leaves"


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more


def evaluation_text(model: Model, report: dict[str, Any]) -> list[str]:
    measures = [
        (title, format(report[key], form))
        for key, (title, form) in _MEASURES.items()
        if report.get(key) is not None
    ]
    lines = grid([("Rows", amount(report["rows"])), *measures])
    if not model.regression:
        words = Words(model.settings.display_names)
        names = [words.value(model.label, code) for code in range(1, model.label.size)]
        lines += ["", *_per_class(names, report), "", *_confusion(names, report)]
    return [*lines, "", *notes] if (notes := _notes(report)) else lines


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
    for key, title, by_column in (
        ("rows_skipped", "Skipped, with no label or no weight", None),
        ("unknown_labels", "Counted as wrong, with a label that training never saw", None),
        ("rows_unseen", "With a value that training never saw", "unseen"),
        ("rows_stopped", "Stopped at a node with no branch for them", "stopped"),
    ):
        if count := report.get(key):
            notes.append(f"{title}: {counted(count, 'row')}")
            if by_column:
                ranked = sorted((-c[by_column], name) for name, c in report["columns"].items())
                notes[-1] += (
                    f" ({_some([f'{value_text(n)} {amount(-c)}' for c, n in ranked if c])})"
                )
    return notes

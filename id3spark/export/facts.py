"""Sentences about a model: how it was trained, how it decides, and how it scored."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from id3spark.core.trees.model import Model
from id3spark.export.conditions import number_text, value_text
from id3spark.export.view import View, amount, counted

_LISTED = 10


class Measure(NamedTuple):
    title: str  # as it stands inside a sentence
    form: str

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    def text(self, number: float | None) -> str:
        if number is None:
            return ""
        tiny = self.form == ".4f" and 0 < abs(number) < 0.01  # as the figures of a rare class are
        return format(number, ".3g" if tiny else self.form)


MEASURES = {
    "accuracy": Measure("accuracy", ".2%"),
    "balanced_accuracy": Measure("balanced accuracy", ".2%"),
    "f1": Measure("F1", ".2%"),
    "auc": Measure("AUC", ".4f"),
    "ks": Measure("KS", ".4f"),
    "average_precision": Measure("average precision", ".4f"),
    "log_loss": Measure("log loss", ".4f"),
    "log_loss_unsmoothed": Measure("log loss, unsmoothed", ".4f"),
    "expected_cost": Measure("expected cost", ".4g"),
    "rmse": Measure("RMSE", ".6g"),
    "mae": Measure("MAE", ".6g"),
    "r2": Measure("R²", ".4f"),
}
_ALWAYS_TOLD = ("accuracy", "auc", "log_loss", "expected_cost", "rmse", "r2")


def measure_of(metric: str) -> Measure:
    """The measure that a value of the `metric` setting names."""
    return MEASURES.get(metric.replace("-", "_"), Measure(metric.replace("-", " "), ".4f"))


def facts(model: Model) -> list[str]:
    """How a model was trained, how it decides, and how it scored on rows that it had not seen."""
    settings, training = model.settings, model.training
    how = f"{settings.algorithm}: {settings.split} splits by {settings.criterion}, "
    how += "no pruning" if settings.prune == "none" else f"{settings.prune} pruning"
    if settings.max_leaves:
        how += f", at most {counted(settings.max_leaves, 'leaf', 'leaves')}"
    rows = counted(training.get("rows", model.trees[0].rows[0]), "row")
    held = f"{settings.holdout * 100:g}%" if settings.holdout else ""
    if settings.holdout_by:
        held = f"the latest {held or 'rows'} by {value_text(settings.holdout_by)}"
    lines = [f"Trained on {rows}{held and f', less {held} held out,'} with {how}"]
    lines += decision_lines(model)
    told = [*_ALWAYS_TOLD, (settings.metric or "").replace("-", "_")]
    for key in ("validation", "out_of_bag"):
        if report := training.get(key):
            method = report.get("method", "out of bag")
            ours = f"{score_text(report, told)} on {amount(report['rows'])} rows"
            lines.append(f"{method[0].upper()}{method[1:]}: {ours}")
            if constant := report.get("constant"):
                lines.append(f"A constant model there: {score_text(constant, told)}")
    return lines


def score_text(report: Mapping[str, Any], keys: Sequence[str] = ("accuracy", "rmse")) -> str:
    """`accuracy 91.20%, AUC 0.9500`: those of these measures that the report has."""
    return ", ".join(
        f"{measure.title} {measure.text(report[key])}"
        for key, measure in MEASURES.items()
        if key in keys and report.get(key) is not None
    )


def decision_lines(model: Model) -> Iterator[str]:
    """The positive class, threshold, costs, directions, class weights and correction for luck,
    where the model has them."""
    settings, decision, root = model.settings, model.decision, View(model, 0, 0)
    classes = root.classes
    if settings.positive is not None or decision.threshold is not None:
        yield positive_line(model)
    if (costs := decision.costs) is not None:
        listed = np.argwhere(costs != (1 - np.eye(len(costs))) * (len(costs) > 2)).tolist()
        mistakes = [f"{costs[a, p]:g} for {classes[a]} taken as {classes[p]}" for a, p in listed]
        others = ["1 for any other mistake"] * (len(costs) > 2)
        yield f"Costs: {some([*mistakes, *others]) or 'none'}"
    if settings.monotone:
        ways = [f"{way} with {value_text(name)}" for name, way in settings.monotone.items()]
        positive = decision.positive
        moving = "the prediction" if positive is None else f"the probability of {classes[positive]}"
        yield f"Monotone: {moving} goes only {some(ways)}"
    if settings.class_weights or settings.class_priors:
        pairs = zip(
            classes, root.tree.tallies.dense(slice(1))[0], root.counts(slice(1))[0], strict=True
        )
        weights = [f"{weighted / true:.4g} for {name}" for name, weighted, true in pairs if true]
        yield f"Class weights: {some(weights)}; rows and rates are shown without them"
    if root.tree.doubted:
        asked = np.unique(root.tree.feature[root.tree.trust < 1]).tolist()
        names = some([root.words.name(model.features[feature]) for feature in asked])
        own = "mean" if model.regression else "shares"
        yield f"Corrected for luck: below splits on {names}, predictions are not the rows' {own}"


def positive_line(model: Model) -> str:
    """The positive class of a model that has one, with its threshold."""
    positive, threshold = model.decision.positive or 0, model.decision.threshold
    since = "" if threshold is None else f", from a probability of {number_text(threshold)} up"
    return f"Positive class: {View(model).classes[positive]}{since}"


def some(items: Sequence[str]) -> str:
    """The first items of a list, and the number of the others."""
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more

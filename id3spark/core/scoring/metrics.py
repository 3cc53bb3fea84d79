"""Scores of predictions against labels, in a form that merges across partitions.

`measures` gives the single numbers, and under `constant` those of the best model that ignores
the features. `report` adds the tables. A measure that the rows do not define is None.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.plain import plain, plain_list
from id3spark.core.scoring.buckets import Buckets, ordered_bits
from id3spark.core.scoring.predicting import Prediction
from id3spark.core.scoring.ranking import Ranking, rank, records
from id3spark.core.trees.model import Model

LOWER_IS_BETTER = ("log_loss", "expected_cost", "rmse", "mae")
_LEAST_PROBABILITY = 1e-15
_LABEL_BUCKETS = 1 << 13
_OF_RANKING = ("auc", "average_precision", "ks")


@dataclass(frozen=True, eq=False)
class ClassScores:
    """The sums from which every measure of a classifier follows."""

    rows: float
    confusion: Floats  # [actual, predicted]; the last row is of labels that the model never saw
    log_loss: Floats  # sums: of the model's probabilities, and of the unsmoothed ones if it smooths
    ranked: Buckets  # the rows with a known label, by probability

    @staticmethod
    def of(model: Model, prediction: Prediction, labels: Ints, weights: Floats) -> ClassScores:
        """Sum some rows. A label is a class's index, or the number of classes if it is unknown."""
        outputs, nodes, classes = prediction.outputs, prediction.nodes, prediction.outputs.shape[1]
        pairs = labels * classes + prediction.winners
        confusion: np.ndarray = np.bincount(pairs, weights, (classes + 1) * classes)
        known = labels < classes
        groups: Ints = np.arange(len(labels))
        labels = labels * known
        given = [outputs[groups, labels]]  # the probability that each row's own label got
        if nodes is not None:
            examples, groups = _by_node(nodes)
            outputs = outputs[examples]
            if model.settings.smoothing:
                counts = model.trees[0].tallies.dense(nodes[examples])
                given.append(counts[groups, labels] / counts.sum(axis=1)[groups])
        return ClassScores(
            float(weights.sum()),
            confusion.reshape(-1, classes),
            np.array([-weights @ _log(probabilities * known) for probabilities in given]),
            rank(outputs, groups, labels, weights * known, model.decision.positive),
        )

    @staticmethod
    def merge(parts: Sequence[ClassScores]) -> ClassScores:
        return ClassScores(
            sum(part.rows for part in parts),
            np.sum([part.confusion for part in parts], axis=0),
            np.sum([part.log_loss for part in parts], axis=0),
            Buckets.merge([part.ranked for part in parts]),
        )

    def measures(self, model: Model) -> dict[str, Any]:
        """The single numbers, as JSON data. F1 and the measures of ranking are about the positive
        class, against the rest. Where there is none they are means over the classes."""
        right, predicted, actual = self._margins
        rows, seen, positive = self.rows or 1, actual > 0, model.decision.positive
        about = actual + predicted > 0 if positive is None else np.arange(len(right)) == positive
        rankings = [ranking for ranking in self._rankings if ranking.two_sided]
        ranked = [ranking.measures() for ranking in rankings]
        ours = {
            "accuracy": right.sum() / rows,
            "balanced_accuracy": _average(right[seen] / actual[seen]),
            "log_loss": self.log_loss[0] / rows,
            "f1": _average(_shares(2 * right, predicted + actual)[about]),
            **{key: _average([each[key] for each in ranked]) for key in _OF_RANKING},
        }
        f1_of_all = 2 * actual / (actual + rows)  # when every row is given that class
        unknown, base_rates = self.confusion[-1].sum(), np.r_[_shares(actual, actual.sum()), 0]
        constant = {
            "accuracy": actual.max() / rows,
            "balanced_accuracy": 1 / seen.sum() if seen.any() else None,
            "log_loss": -np.r_[actual, unknown] @ _log(base_rates) / rows,
            "f1": f1_of_all.max() / (seen.sum() or 1) if positive is None else f1_of_all[positive],
            "auc": 0.5 if rankings else None,
            "average_precision": _average([ranking.base_rate for ranking in rankings]),
            "ks": 0.0 if rankings else None,
        }
        if (costs := model.decision.costs) is not None:  # a label that is unknown costs 1
            ours["expected_cost"] = ((self.confusion[:-1] * costs).sum() + unknown) / rows
            constant["expected_cost"] = ((actual @ costs).min() + unknown) / rows
        if len(self.log_loss) > 1:
            ours["log_loss_unsmoothed"] = self.log_loss[1] / rows
        return _measures(self.rows, ours, constant)

    def report(self, model: Model) -> dict[str, Any]:
        """The measures and the tables, as JSON data. `confusion` is [actual][predicted]."""
        classes, positive = model.label.values, model.decision.positive
        right, predicted, actual = self._margins
        per_class = {
            "precision": _shares(right, predicted),
            "recall": _shares(right, actual),
            "f1": _shares(2 * right, predicted + actual),
            "rows": actual,
        }
        report = self.measures(model) | {
            "positive": None if positive is None else classes[positive],
            "classes": list(classes),
            "confusion": [plain_list(row) for row in self.confusion[:-1]],
            "unknown_labels": plain(self.confusion[-1].sum()),
            "per_class": dict(zip(classes, records(_plain_columns(per_class)), strict=True)),
        }
        if positive is not None and self._rankings:
            [ranking], costs = self._rankings, model.decision.costs
            order = np.ix_(*[[1 - positive, positive]] * 2)
            costs = costs[order] if costs is not None and len(classes) == 2 else None
            report["calibration"] = records(_plain_columns(ranking.calibration()))
            report["thresholds"] = records(_plain_columns(ranking.by_threshold(costs)))
            report["curve"] = _plain_columns(ranking.curve())
        return report

    @cached_property
    def _rankings(self) -> list[Ranking]:
        return Ranking.each(self.ranked)

    @property
    def _margins(self) -> tuple[Floats, Floats, Floats]:
        """By class: the rows that were predicted rightly, predicted as it, and labelled as it."""
        return np.diag(self.confusion), self.confusion.sum(axis=0), self.confusion[:-1].sum(axis=1)


@dataclass(frozen=True, eq=False)
class NumberScores:
    """The sums from which every measure of a regression follows."""

    rows: float
    squared: float  # the sums of the squared and the absolute errors
    absolute: float
    mean: float  # the labels' mean
    spread: float  # the sum of their squared distances from it
    labels: Buckets  # their histogram, for the median

    @staticmethod
    def of(prediction: Prediction, labels: Floats, weights: Floats) -> NumberScores:
        errors, mean = prediction.outputs[:, 0] - labels, _mean(labels, weights)
        return NumberScores(
            float(weights.sum()),
            float(weights @ errors**2),
            float(weights @ np.abs(errors)),
            mean,
            float(weights @ (labels - mean) ** 2),
            Buckets.of(_LABEL_BUCKETS, ordered_bits(labels), labels, weights[:, None]),
        )

    @staticmethod
    def merge(parts: Sequence[NumberScores]) -> NumberScores:
        rows, squared, absolute, means, spread = np.array(
            [(p.rows, p.squared, p.absolute, p.mean, p.spread) for p in parts]
        ).T
        mean, labels = _mean(means, rows), Buckets.merge([part.labels for part in parts])
        spread = spread.sum() + rows @ (means - mean) ** 2
        return NumberScores(rows.sum(), squared.sum(), absolute.sum(), mean, spread, labels)

    def measures(self, model: Model) -> dict[str, Any]:
        """The single numbers, as JSON data. The best constant is the mean; for MAE, the median."""
        rows = self.rows or 1
        ours, constant = (
            {
                "rmse": np.sqrt(squared / rows),
                "mae": absolute / rows,
                "r2": (self.spread - squared) / self.spread if self.spread else None,
            }
            for squared, absolute in (
                (self.squared, self.absolute),
                (self.spread, self._off_median),
            )
        )
        return _measures(self.rows, ours, constant)

    def report(self, model: Model) -> dict[str, Any]:
        """The measures: a regression has no tables beside them."""
        return self.measures(model)

    @property
    def _off_median(self) -> float:
        """The sum of the labels' distances from their median."""
        if not len(rows := self.labels.rows):
            return 0.0
        middle = np.searchsorted(np.cumsum(rows), rows.sum() / 2)
        means = self.labels.means(self.labels.low[middle])
        return float(rows @ np.abs(means - means[middle]))


Scores = ClassScores | NumberScores


def scores(model: Model, prediction: Prediction, labels: Ints | Floats, weights: Floats) -> Scores:
    """The sums for some rows. `labels` are numbers, or classes as `ClassScores.of` takes them."""
    if model.regression:
        return NumberScores.of(prediction, labels.astype(float), weights)
    return ClassScores.of(model, prediction, labels.astype(np.int64), weights)


def merge_scores(parts: Sequence[Any]) -> Scores:
    return type(parts[0]).merge(parts)


def _plain_columns(columns: Mapping[str, Floats]) -> dict[str, list[int | float]]:
    return {name: plain_list(values) for name, values in columns.items()}


def _measures(rows: float, ours: Mapping[str, Any], constant: Mapping[str, Any]) -> dict[str, Any]:
    ours, constant = (
        {key: None if value is None else float(plain(value)) for key, value in measures.items()}
        for measures in (ours, constant)
    )
    return {"rows": plain(rows), **ours, "constant": constant}


def _by_node(nodes: Ints) -> tuple[Ints, Ints]:
    """A row for each node that some row reached, and each row's place among those nodes."""
    example = np.full(nodes.max(initial=0) + 1, -1)
    example[nodes] = np.arange(len(nodes))
    return example[example >= 0], (np.cumsum(example >= 0) - 1)[nodes]


def _mean(numbers: Floats, weights: Floats) -> float:
    if not weights.any():
        return 0.0
    anchor = numbers[np.argmax(weights)]  # a large offset then costs no precision
    return float(anchor + weights @ (numbers - anchor) / weights.sum())


def _average(numbers: Floats | Sequence[float]) -> float | None:
    return float(np.mean(numbers)) if len(numbers) else None


def _log(probabilities: Floats) -> Floats:
    return np.log(probabilities.clip(_LEAST_PROBABILITY))


def _shares(parts: Floats, wholes: Any) -> Floats:
    return parts / np.where(wholes > 0, wholes, 1)

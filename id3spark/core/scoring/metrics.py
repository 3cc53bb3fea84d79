"""Scores of predictions against labels, in a form that merges across partitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from id3spark.core.arrays import Floats, Ints, sum_by_key
from id3spark.core.scoring.predicting import Prediction
from id3spark.core.trees.model import Model

_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class ClassScores:
    rows: float
    confusion: Floats  # [actual, predicted]; the last row is of labels that the model never saw
    log_loss: Floats  # sums: of the model's probabilities, and of the unsmoothed ones if given
    scores: Floats  # with two classes: the distinct probabilities of the second,
    by_score: Floats  # and the [score, class] weight of the rows that got each

    @staticmethod
    def of(
        prediction: Prediction, labels: Ints, weights: Floats, unsmoothed: Floats | None = None
    ) -> ClassScores:
        """A label is a class's index, or the number of classes for one that is unknown."""
        classes = prediction.outputs.shape[1]
        pairs = labels.astype(np.int64) * classes + prediction.winners
        confusion: np.ndarray = np.bincount(pairs, weights, (classes + 1) * classes)
        known, rows = labels < classes, np.arange(len(labels))
        log_loss = [
            -weights @ np.log((p[rows, labels * known] * known).clip(_LEAST_PROBABILITY))
            for p in ([prediction.outputs] + ([] if unsmoothed is None else [unsmoothed]))
        ]
        scores: np.ndarray = np.zeros(0)
        by_score: np.ndarray = np.zeros(0)
        if classes == 2:
            scores, place = np.unique(prediction.outputs[known, 1].round(6), return_inverse=True)
            by_score = np.bincount(place * 2 + labels[known], weights[known], 2 * len(scores))
        return ClassScores(
            float(weights.sum()),
            confusion.reshape(-1, classes),
            np.array(log_loss),
            scores,
            by_score.reshape(-1, 2),
        )

    @staticmethod
    def merge(parts: Sequence[ClassScores]) -> ClassScores:
        return ClassScores(
            sum(part.rows for part in parts),
            np.sum([part.confusion for part in parts], axis=0),
            np.sum([part.log_loss for part in parts], axis=0),
            *sum_by_key(
                np.concatenate([part.scores for part in parts]),
                np.concatenate([part.by_score for part in parts]),
            ),
        )

    def report(self, model: Model) -> dict[str, Any]:
        """JSON data. `confusion[actual][predicted]` follows the order of `classes`."""
        classes, right = model.label.values, np.diag(self.confusion)
        predicted, actual = self.confusion.sum(axis=0), self.confusion[:-1].sum(axis=1)
        report = {
            "rows": _plain(self.rows),
            "accuracy": _share(right.sum(), self.rows),
            "log_loss": _share(self.log_loss[0], self.rows),
            "classes": list(classes),
            "confusion": [[_plain(count) for count in row] for row in self.confusion[:-1]],
            "unknown_labels": _plain(self.confusion[-1].sum()),
            "per_class": {
                name: {
                    "precision": _share(right[index], predicted[index]),
                    "recall": _share(right[index], actual[index]),
                    "f1": _share(2 * right[index], predicted[index] + actual[index]),
                    "rows": _plain(actual[index]),
                }
                for index, name in enumerate(classes)
            },
        }
        if len(self.log_loss) > 1:
            report["log_loss_unsmoothed"] = _share(self.log_loss[1], self.rows)
        negative, positive = self.by_score.T
        if negative.any() and positive.any():
            ranked = positive @ (np.cumsum(negative) - negative / 2)
            report["auc"] = _share(ranked, negative.sum() * positive.sum())
        return report


@dataclass(frozen=True)
class NumberScores:
    rows: float
    squared: float
    absolute: float
    mean: float  # of the labels,
    spread: float  # and their squared distance from it

    @staticmethod
    def of(prediction: Prediction, labels: Floats, weights: Floats) -> NumberScores:
        errors, rows = prediction.outputs[:, 0] - labels, float(weights.sum())
        mean = _mean(labels, weights)
        return NumberScores(
            rows,
            float(weights @ errors**2),
            float(weights @ np.abs(errors)),
            mean,
            float(weights @ (labels - mean) ** 2),
        )

    @staticmethod
    def merge(parts: Sequence[NumberScores]) -> NumberScores:
        rows, squared, absolute, means, spread = np.array(
            [(p.rows, p.squared, p.absolute, p.mean, p.spread) for p in parts]
        ).T
        mean = _mean(means, rows)
        between = rows @ (means - mean) ** 2
        return NumberScores(rows.sum(), squared.sum(), absolute.sum(), mean, spread.sum() + between)

    def report(self, model: Model) -> dict[str, Any]:
        """JSON data. R² is None where all labels are the same."""
        return {
            "rows": _plain(self.rows),
            "rmse": _plain(np.sqrt(self.squared / (self.rows or 1))),
            "mae": _share(self.absolute, self.rows),
            "r2": _share(self.spread - self.squared, self.spread) if self.spread else None,
        }


Scores = ClassScores | NumberScores


def scores(model: Model, prediction: Prediction, labels: Ints | Floats, weights: Floats) -> Scores:
    """`labels` are numbers in regression, else as `ClassScores.of` takes them."""
    if model.regression:
        return NumberScores.of(prediction, labels.astype(float), weights)
    unsmoothed = None
    if model.settings.smoothing and prediction.nodes is not None:
        tree, nodes = model.trees[0], prediction.nodes
        unsmoothed = tree.counts[nodes] / tree.rows[nodes, None]
    return ClassScores.of(prediction, labels.astype(np.int64), weights, unsmoothed)


def merge_scores(parts: Sequence[Any]) -> Scores:
    return type(parts[0]).merge(parts)


def _mean(numbers: Floats, weights: Floats) -> float:
    if not weights.any():
        return 0.0
    anchor = numbers[np.argmax(weights)]  # a large offset then costs no precision
    return float(anchor + weights @ (numbers - anchor) / weights.sum())


def _plain(number: float) -> int | float:
    """Ten digits: the rest depends on the order of the sums."""
    return int(number) if number == int(number) else float(f"{number:.10g}")


def _share(part: Any, whole: Any) -> float:
    return float(_plain(part / whole)) if whole else 0.0

"""How well the probabilities of a class rank its rows above the others, and how true they are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from id3spark.core.arrays import Floats, Ints, run_starts
from id3spark.core.scoring.buckets import Buckets
from id3spark.core.trees.probabilities import TIE

_BUCKETS, _BUCKETS_OF_ALL_CLASSES = 1 << 16, 1 << 18
_CURVE_POINTS, _TABLE_ROWS = 200, 10
# A key is the class, then the place among the round thresholds, then the leading bits of the odds.
# So no bucket straddles a round threshold, and probabilities near 0 or 1 stay apart.
_ODDS_BITS, _CLASS_SHIFT = 40, 50
_ROUND = np.r_[np.outer(10.0 ** np.arange(-11, -1), np.arange(10, 100)).ravel(), 1] * (1 - TIE)
_MOST_DIGITS = 10
# With more classes than this, sorting every probability would cost more than predicting it. They
# are counted on a grid instead: 16 steps to each doubling of the odds, from 2**-40 to 2**24.
_MOST_SORTED_CLASSES = 64
_GRID_SHIFT, _GRID_START, _GRID_STEPS = 48, (1023 - 40) * 16, 64 * 16


def rank(
    outputs: Floats, groups: Ints, labels: Ints, weights: Floats, positive: int | None
) -> Buckets:
    """The rows by their probability of the `positive` class, or of each class if that is None.

    Row `i` has the probabilities `outputs[groups[i]]`. A bucket's weights are of the other
    classes' rows, then of the class's own.
    """
    rows = np.bincount(groups, weights, len(outputs))
    if positive is not None:
        own = np.bincount(groups, weights * (labels == positive), len(outputs))
        return _buckets(_BUCKETS, positive, outputs[:, positive], rows, own)
    classes = outputs.shape[1]
    if classes > _MOST_SORTED_CLASSES:
        return _on_grid(outputs, rows, groups, labels, weights)
    own = np.bincount(groups * classes + labels, weights, outputs.size).reshape(-1, classes)
    # With many classes most probabilities are 0. Those of a class make one entry.
    zero = outputs == 0
    group, ranked = np.nonzero(~zero)
    return _buckets(
        _BUCKETS_OF_ALL_CLASSES,
        np.r_[ranked, np.arange(classes)],
        np.r_[outputs[group, ranked], np.zeros(classes)],
        np.r_[rows[group], np.einsum("g,gc->c", rows, zero)],
        np.r_[own[group, ranked], own.sum(axis=0, where=zero)],
    )


def _on_grid(outputs: Floats, rows: Floats, groups: Ints, labels: Ints, weights: Floats) -> Buckets:
    """`rank` for many classes. `rows` is each group's weight."""
    classes = outputs.shape[1]
    cells = _odds_bits(outputs)
    cells >>= _GRID_SHIFT
    cells.clip(_GRID_START, _GRID_START + _GRID_STEPS - 1, out=cells)
    cells += np.arange(classes) * _GRID_STEPS - _GRID_START
    total = np.bincount(cells.ravel(), np.repeat(rows, classes), classes * _GRID_STEPS)
    own = np.bincount(cells[groups, labels], weights, len(total))
    ranked, step = np.divmod(filled := np.flatnonzero(total), _GRID_STEPS)
    odds = ((step + _GRID_START) << _GRID_SHIFT).view(np.float64)
    return _buckets(_BUCKETS_OF_ALL_CLASSES, ranked, odds / (1 + odds), total[filled], own[filled])


def _odds_bits(probabilities: Floats) -> np.ndarray:
    """The bits of p / (1 - p) as integers, which rise with p."""
    odds = np.maximum(1.0 - probabilities, 0, dtype=np.float64)
    with np.errstate(divide="ignore"):
        return np.divide(probabilities, odds, out=odds).view(np.int64)


def _buckets(
    limit: int, classes: Ints | int, probabilities: Floats, rows: Floats, own: Floats
) -> Buckets:
    probabilities = probabilities.clip(0, 1).astype(np.float64) + 0.0
    dropped = 63 - _ODDS_BITS  # with rounding, so that equal sums in another order tie
    keys = (_odds_bits(probabilities) + (1 << dropped - 1)) >> dropped
    keys |= np.searchsorted(_ROUND, probabilities, "right") << _ODDS_BITS
    keys |= classes << _CLASS_SHIFT
    return Buckets.of(limit, keys, probabilities, np.column_stack([(rows - own).clip(0), own]))


@dataclass(frozen=True, eq=False)
class Ranking:
    """One class against the rest. Step `i` adds the rows of the `i`-th highest probability."""

    others: Floats  # [step] rows of the other classes
    own: Floats  # [step] rows of the class
    low: Floats  # [step] the least, the greatest and the mean probability
    high: Floats
    mean: Floats

    @staticmethod
    def each(buckets: Buckets) -> list[Ranking]:
        """The ranking of every class that `rank` was asked for. Without rows there is none."""
        starts = run_starts(buckets.keys >> _CLASS_SHIFT)
        arrays = (*buckets.weights.T, buckets.low, buckets.high, buckets.means())
        pieces = zip(*(np.split(array, starts)[1:] for array in arrays), strict=True)
        return [Ranking(*(array[::-1] for array in piece)) for piece in pieces]

    @cached_property
    def true_positives(self) -> Floats:
        return np.cumsum(self.own)

    @cached_property
    def false_positives(self) -> Floats:
        return np.cumsum(self.others)

    @cached_property
    def flagged(self) -> Floats:
        return self.true_positives + self.false_positives

    @property
    def two_sided(self) -> bool:
        """Whether there are rows both of the class and of the rest, as `measures` needs."""
        return bool(self.true_positives[-1] and self.false_positives[-1])

    @property
    def base_rate(self) -> float:
        return float(self.true_positives[-1] / self.flagged[-1])

    def measures(self) -> dict[str, float]:
        """The area under the ROC curve, average precision and the Kolmogorov-Smirnov statistic."""
        found, false = self.true_positives, self.false_positives
        return {
            "auc": self.others @ (found - self.own / 2) / (found[-1] * false[-1]),
            "average_precision": self.own @ (found / self.flagged) / found[-1],
            "ks": np.abs(found / found[-1] - false / false[-1]).max(),
        }

    def curve(self) -> dict[str, Floats]:
        """The rows at or above each of up to 200 falling thresholds. The last takes every row."""
        steps = self._ends(self._progress, _CURVE_POINTS)
        return {
            "threshold": self._thresholds[0][steps],
            "true_positives": self.true_positives[steps],
            "false_positives": self.false_positives[steps],
        }

    def calibration(self) -> dict[str, Floats]:
        """Predicted against observed rates, in up to ten bands of rising probability.

        Bands are even in rows plus expected events, so a rare class has several with events.
        """
        rows = self.own + self.others
        progress = (_share(self.flagged) + _share(np.cumsum(rows * self.mean))) / 2
        ends = self._ends(progress, _TABLE_ROWS)
        starts = np.r_[0, ends[:-1] + 1]
        total, expected, own = np.add.reduceat([rows, rows * self.mean, self.own], starts, axis=1)
        bands = {"from": self.low[ends], "to": self.high[starts], "rows": total}
        bands |= {"predicted": expected / total, "observed": own / total}
        return {name: values[::-1] for name, values in bands.items()}

    def by_threshold(self, costs: Floats | None) -> dict[str, Floats]:
        """What about ten round thresholds give, and those with the best F1 and the least cost.

        `costs` is [actual, predicted], with the rest first and the class second.
        """
        found, false, flagged = self.true_positives, self.false_positives, self.flagged
        thresholds, digits = self._thresholds
        table = {
            "threshold": thresholds,
            "rows": flagged,
            "share": _share(flagged),
            "precision": found / flagged,
            "recall": _share(found),
            "false_positive_rate": _share(false),
            "f1": 2 * found / (flagged + found[-1]),
        }
        ends = self._ends(self._progress, _TABLE_ROWS)
        spans = zip(np.r_[0, ends[:-1] + 1], ends + 1, strict=True)
        steps = [stop - 1 - digits[start:stop][::-1].argmin() for start, stop in spans]
        steps.append(table["f1"].round(9).argmax())
        if costs is not None:
            outcomes = [false[-1] - false, false, found[-1] - found, found]
            cost = table["expected_cost"] = costs.ravel() @ outcomes / flagged[-1]
            steps.append(np.argmax(cost <= cost.min() + TIE * np.abs(cost).max()))
        return {name: values[np.unique(steps)] for name, values in table.items()}

    @cached_property
    def _progress(self) -> Floats:
        """A distance along the curve, from 0 to 1. Its parts give every plot points: the two axes
        of ROC, the probability, and the logarithm of the rows for the top of a rare class."""
        parts = (
            self.true_positives,
            self.false_positives,
            self.high[0] - self.low,
            np.log(self.flagged / self.flagged[0]),
        )
        return np.mean([_share(part) for part in parts], axis=0)

    @staticmethod
    def _ends(progress: Floats, most: int) -> Ints:
        """The last step of each of at most `most` stretches of about equal progress."""
        if len(progress) <= most:
            return np.arange(len(progress))
        stretch = np.ceil((progress * most).round(7)).clip(1)
        return np.flatnonzero(np.diff(stretch, append=np.inf))

    @cached_property
    def _thresholds(self) -> tuple[Floats, Ints]:
        """The shortest decimal that takes each step and not the next, and its number of digits."""
        below, thresholds = np.r_[self.high[1:], -1], self.low.copy()
        digits = np.where(self.low > 1e-280, _MOST_DIGITS, 0)
        for count in range(1, _MOST_DIGITS):
            if not len(steps := np.flatnonzero(digits == _MOST_DIGITS)):
                break
            low = self.low[steps] * (1 + TIE / 2)
            scale = 10.0 ** (count - 1 - np.floor(np.log10(low)))
            short = np.floor(low * scale) / scale
            fits = short * (1 - TIE) > below[steps]
            thresholds[steps[fits]], digits[steps[fits]] = short[fits], count
        return thresholds, digits


def _share(rising: Floats) -> Floats:
    return rising / (rising[-1] or 1)


def records(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """A table's rows, from its columns."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

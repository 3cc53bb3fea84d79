"""What a scoring run saw, as counts that add up across batches, and the report made from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.kernels.scoring import count_codes
from id3spark.core.scoring.predicting import Prediction, Predictor

CHANCE = 1e-3  # what is less likely than this, on rows like training's, is no accident
_COMMON_VALUES = 20  # of a categorical column get a bin each; the rarer ones share a bin
_LEAST_SHARE = 1e-4  # stands in for the share of an empty bin, whose logarithm is not finite


@dataclass(frozen=True)
class RunCounts:
    rows: int
    rows_unseen: int
    bins: Ints  # each used column's rows by bin, end to end: missing first and unseen last
    stops: Ints  # [column] rows that stopped at a split on it, summed over the trees
    classes: Ints  # [class] rows predicted
    total: float = 0.0  # this and the next two describe predicted numbers
    least: float = math.inf
    most: float = -math.inf
    rows_blank: int = 0  # rows of a text file with only empty cells, which are not scored

    def __add__(self, other: RunCounts) -> RunCounts:
        return RunCounts(
            self.rows + other.rows,
            self.rows_unseen + other.rows_unseen,
            self.bins + other.bins,
            self.stops + other.stops,
            self.classes + other.classes,
            self.total + other.total,
            min(self.least, other.least),
            max(self.most, other.most),
            self.rows_blank + other.rows_blank,
        )


@dataclass(frozen=True)
class Shift:
    """How one column differs from training. Rows are counted by bin: missing first, unseen last."""

    column: Column
    before: Ints
    now: Ints

    @property
    def missing(self) -> int:
        return int(self.now[MISSING])

    @property
    def unseen(self) -> int:
        """In a numeric column, these are texts that spell no number or time."""
        return int(self.now[-1])

    @property
    def known(self) -> int:
        return int(self.now[1:-1].sum())

    @property
    def drift(self) -> float:
        return round(stability(self.before, self.now), 6)

    @property
    def beyond_chance(self) -> bool:
        """Whether a G-test tells the two apart. A few rows have a large drift by chance alone."""
        table = np.array([self.before, self.now], float)
        table = table[:, table.any(axis=0)]
        if (freedom := table.shape[1] - 1) < 1 or not table.any(axis=1).all():
            return False
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        filled = table > 0
        statistic = 2 * (table[filled] * np.log(table[filled] / expected[filled])).sum()
        spread = 2 / (9 * freedom)  # Wilson and Hilferty's approximation of chi-square
        score = (np.cbrt(statistic / freedom) - 1 + spread) / math.sqrt(spread)
        return bool(NormalDist().cdf(-score) < CHANCE)


class RunCounter:
    """Counts scored rows in a few bins per column, however many values the column has."""

    def __init__(self, predictor: Predictor) -> None:
        self._model, self._columns = predictor.model, predictor.model.used_columns
        binned = list(map(_binned, self._columns, predictor.columns, strict=True))
        self._trained = [trained for _, trained in binned]
        self._first_bins = offsets([len(trained) for trained in self._trained])
        self._sizes = np.array([column.size for column in predictor.columns], np.int64)
        self._starts = offsets(self._sizes + 1)
        shifted = [bins + first for (bins, _), first in zip(binned, self._first_bins, strict=False)]
        self._bins = np.concatenate([np.zeros(0, np.int64), *shifted])

    def empty(self) -> RunCounts:
        sizes = self._first_bins[-1], len(self._columns), len(self._model.label.values)
        bins, stops, classes = (np.zeros(size, np.int64) for size in sizes)
        return RunCounts(0, 0, bins, stops, classes)

    def count(self, codes: Ints, prediction: Prediction) -> RunCounts:
        bins = np.zeros(self._first_bins[-1], np.int64)
        unseen = count_codes(codes, self._sizes, self._starts, self._bins, bins)
        rows = len(codes), unseen
        stops = np.rint(prediction.stops * len(self._model.trees)).astype(np.int64)
        if not self._model.regression:
            classes = np.bincount(prediction.winners, minlength=len(self._model.label.values))
            return RunCounts(*rows, bins, stops, classes)
        numbers = prediction.outputs[:, 0]
        spread = numbers.sum(), numbers.min(initial=math.inf), numbers.max(initial=-math.inf)
        total, least, most = map(float, spread)
        return RunCounts(*rows, bins, stops, np.zeros(0, np.int64), total, least, most)

    def shifts(self, run_counts: RunCounts) -> list[Shift]:
        """Each used column's rows by bin, beside training's."""
        now = np.split(run_counts.bins, self._first_bins[1:-1])
        return list(map(Shift, self._columns, self._trained, now, strict=False))

    def report(self, run_counts: RunCounts) -> dict[str, Any]:
        """Plain JSON data."""
        columns = {
            shift.column.name: {
                "missing": shift.missing,
                "unseen": shift.unseen,
                "stopped": self._per_tree(stops),
                "drift": shift.drift if run_counts.rows else None,
            }
            for shift, stops in zip(self.shifts(run_counts), run_counts.stops, strict=True)
        }
        return {
            "rows_unseen": run_counts.rows_unseen,
            "rows_stopped": self._per_tree(run_counts.stops.sum()),
            "rows_blank": run_counts.rows_blank,
            "predictions": self._mix(run_counts),
            "drift_measure": "population stability index",
            "columns": columns,
        }

    def _per_tree(self, stops: np.integer[Any]) -> float:
        trees = len(self._model.trees)
        return int(stops) if trees == 1 else round(int(stops) / trees, 3)

    def _mix(self, run_counts: RunCounts) -> dict[str, Any]:
        if not self._model.regression:
            return dict(zip(self._model.label.values, run_counts.classes.tolist(), strict=True))
        if not run_counts.rows:
            return dict.fromkeys(("mean", "min", "max"))
        mean = float(
            f"{run_counts.total / run_counts.rows:.10g}"
        )  # later digits depend on the batches
        return {"mean": mean, "min": run_counts.least, "max": run_counts.most}


def stability(before: Sequence[int] | Ints, now: Sequence[int] | Ints) -> float:
    """The population stability index of two lists of rows by bin."""

    def shares(counts: Sequence[int] | Ints) -> Floats:
        return np.maximum(np.divide(counts, np.sum(counts)), _LEAST_SHARE)

    old, new = shares(before), shares(now)
    return float(((new - old) * np.log(new / old)).sum())


def _binned(trained: Column, asked: Column) -> tuple[Ints, Ints]:
    """The bin of each of the predictor's codes, the unseen one included, and training's rows."""
    if trained.numeric:
        present = np.searchsorted(trained.edges, np.r_[asked.edges, np.inf]) + 1
        return np.r_[MISSING, present, trained.size], np.r_[trained.counts, 0]
    rank = np.argsort(np.argsort(-trained.counts[1:], kind="stable"))
    bins = np.r_[MISSING, np.minimum(rank, _COMMON_VALUES) + 1]
    counts = np.bincount(bins, trained.counts).astype(np.int64)
    return np.r_[bins, len(counts)], np.r_[counts, 0]

"""From the counts of a level to its splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints, offsets, spans
from id3spark.core.columns.blocks import Layout
from id3spark.core.growing.counting import Counts
from id3spark.core.kernels.arguments import (
    ENTROPY,
    GAIN_RATIO,
    MANY,
    SQUARES,
    Candidates,
    Chosen,
    Features,
    Level,
    Rule,
    Work,
)
from id3spark.core.kernels.count import SQUARE_UNIT
from id3spark.core.kernels.search import search
from id3spark.core.kernels.value_sets import Chance, value_sets
from id3spark.core.trees.tree import LEAF
from id3spark.settings import Settings

_CRITERIA = {"entropy": ENTROPY, "gain-ratio": GAIN_RATIO, "gini": SQUARES, "variance": SQUARES}
_WHOLE = np.arange(1 << 16, dtype=np.float64)
_XLOGX = _WHOLE * np.log2(np.maximum(_WHOLE, 1))
# With more than two classes, every set of values is tried up to this many values.
_EXHAUSTIVE_SMALL, _EXHAUSTIVE_LARGE = 10, 5
LEAST_IMPURITY = Rule._fields.index("least_impurity")
ONLY_FOR_ROOTS = [Rule._fields.index(name) for name in ("rank", "variant")]


def rule(
    settings: Settings, layout: Layout, least_impurity: float, rank: int, variant: int
) -> Rule:
    """Resolved settings as the search reads them."""
    return Rule(
        _CRITERIA[str(settings.criterion)],
        settings.split == "binary",
        settings.min_rows_leaf,
        settings.min_rows_two_branches or 0,
        settings.min_gain / layout.step / layout.step,
        least_impurity / layout.step / layout.step,
        rank,
        variant,
    )


class Splits(NamedTuple):
    """The best split of each node, and the slots of its feature."""

    feature: Ints  # [node]; LEAF where there is none
    gain: Floats
    trust: Floats
    rivals: Ints
    rival_gains: Floats
    rows: Ints
    sizes: Ints  # [node] how many of the slots below are its own
    slots: Ints  # (code << shift) + statistic
    sums: Ints
    branches: Ints

    def take(self, nodes: Ints) -> Splits:
        slots = spans(offsets(self.sizes)[nodes], self.sizes[nodes])
        by_node, by_slot = self[:7], self[7:]
        return Splits._make([*(a[nodes] for a in by_node), *(a[slots] for a in by_slot)])

    @staticmethod
    def concat(parts: Sequence[Splits]) -> Splits:
        if len(parts) == 1:
            return parts[0]
        return Splits(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass
class Splitter:
    """Searches counts for splits. One thread uses it at a time."""

    layout: Layout
    rivals: int

    def __post_init__(self) -> None:
        layout = self.layout
        sizes = [column.size for column in layout.features]
        values, classes, features = max(sizes) + 1, len(layout.factors), len(sizes)
        self._features = Features(
            layout.base,
            layout.shift,
            layout.factors,
            layout.kinds,
            layout.signs,
            _EXHAUSTIVE_SMALL if layout.small else _EXHAUSTIVE_LARGE,
        )
        self._chance = Chance(
            layout.factors / layout.class_weights,
            np.zeros(0),
            layout.dispersion,
            np.zeros(values),
            np.zeros(classes),
        )
        self._many = MANY in layout.kinds
        self._work = Work(
            first=np.zeros(values, np.int64),
            weight=np.zeros(values),
            label=np.zeros(values * classes, np.uint32),
            amount=np.zeros(values * classes),
            order=np.zeros(max(values, 1 << _EXHAUSTIVE_SMALL), np.uint32),
            key=np.zeros(values),
            side=np.zeros(values, np.int8),
            classes=np.zeros(classes, np.uint32),
            total=np.zeros(classes),
            left=np.zeros(classes),
            terms=np.zeros((classes, 2)),
            xlogx=_XLOGX,
        )
        self._found = Candidates(
            np.zeros(features, np.int64),
            np.zeros(features + 1, np.int64),
            np.zeros(features, np.int64),
            np.zeros(features),
            np.zeros(features),
            np.zeros(features),
            np.zeros(sum(sizes), np.int8),
        )

    def split(self, counts: Counts, rules: Floats, favoured: Ints) -> Splits:
        """`rules` has a `rule` for each node, and `favoured` the features that win its ties."""
        nodes, room = len(counts.rows), len(counts.slots)
        feature, gain = np.full(nodes, LEAF, np.int32), np.zeros(nodes)
        trust = np.ones(nodes, np.float32)
        rivals = np.full((nodes, self.rivals), LEAF, np.int32)
        rival_gains = np.zeros((nodes, self.rivals))
        ends = np.zeros(nodes + 1, np.int64)
        won = np.empty(room, np.int32), np.empty(room, np.int64), np.empty(room, np.int32)
        spread, variances = self._spreads(counts, rules)
        marks = np.zeros(room * self._many, np.int8), np.zeros(room * self._many)
        level = Level(counts.slots, counts.sums, counts.starts, spread, rules, favoured, *marks)
        if self._many:
            chance = self._chance._replace(variances=variances)
            value_sets(level, self._features, chance, self._work)
        chosen = Chosen(feature, gain, trust, rivals, rival_gains, ends[1:], *won)
        filled = search(level, self._features, self._work, self._found, chosen)
        step = self.layout.step
        return Splits(
            feature,
            gain * step * step,
            trust,
            rivals,
            (rival_gains * step * step).clip(max=np.finfo(np.float32).max).astype(np.float32),
            counts.rows,
            np.diff(ends),
            *(array[:filled].copy() for array in won),
        )

    def _spreads(self, counts: Counts, rules: Floats) -> tuple[Floats, Floats]:
        """The range and the variance of each node's targets. A range of 0 forbids a split."""
        if not self.layout.regression:
            return np.zeros(0), np.zeros(0)
        factors, width = self.layout.factors, len(self.layout.factors)
        weight = counts.moments[:, 0].clip(1) * factors[0]
        mean = (counts.moments[:, 1:width] * factors[1:]).sum(axis=1) / weight
        square = (counts.moments[:, width:] * factors[1:]).sum(axis=1) * SQUARE_UNIT / weight
        variance = (square - mean**2).clip(0)
        worth = (variance + 1e-14 * square + SQUARE_UNIT) * weight > rules[:, LEAST_IMPURITY]
        return (counts.high - counts.low) * worth.astype(float), variance

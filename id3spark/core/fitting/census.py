"""One look at the encoded rows: the classes' totals, and whether rows were loaded twice."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from id3spark.core.arrays import Ints
from id3spark.core.columns.blocks import Encoded, Layout
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.dataset import Item

_MOST_COPIES = 20  # of one row, that loading or resampling plausibly made
_MOST_LOADS = 4  # beyond which equal counts of categories are more likely a designed table
_LEAST_ROWS = 8  # distinct ones, from which a pattern in their copies is no coincidence
_FINE = 1000  # possible rows per row, from which no two are equal by chance


@dataclass(frozen=True)
class Census:
    """Of a table in which equal rows may have been merged."""

    totals: Ints  # [statistic] as `Layout` reads them
    by_copies: Ints  # [n] the rows with n copies; the last entry takes all with more
    divisor: int  # the greatest that all numbers of copies share

    @staticmethod
    def take(table: Encoded) -> Census:
        counted = table.blocks.map(partial(_count, table.layout))
        return counted.reduce(Census.merge, 1, "count classes and copies", 1 << 16)[0]

    @staticmethod
    def merge(parts: Sequence[Census]) -> Census:
        return Census(
            np.sum([part.totals for part in parts], axis=0),
            np.sum([part.by_copies for part in parts], axis=0),
            math.gcd(*(part.divisor for part in parts)),
        )

    def lot(self, layout: Layout) -> int:
        """How many equal rows are plainly one row that was loaded several times; else 1."""
        distinct, few = int(self.by_copies.sum()), self.by_copies[: _MOST_COPIES + 1]
        if distinct < _LEAST_ROWS or distinct == self.by_copies[1]:
            return 1
        if few.sum() > 0.9 * distinct and _never_equal_by_chance(layout, distinct):
            return _MOST_COPIES
        if len(layout.features) < 2:
            return 1
        if 1 < self.divisor <= _MOST_LOADS:
            return self.divisor
        # Where rows are drawn independently, k * n[k]**2 <= (k + 1) * n[k - 1] * n[k + 1] for the
        # numbers n[k] of rows with k copies, whatever the rows' chances. A peak breaks that.
        n = self.by_copies + 3.0
        for k in range(2, _MOST_LOADS + 1):
            if n[k] > 30 and k * n[k] ** 2 > 4 * (k + 1) * n[k - 1] * n[k + 1]:
                return k
        return 1

    def repeats(self, lot: int, observations: int) -> int:
        """How many rows only repeat another."""
        if lot == self.divisor:
            return observations - observations // lot
        copies = np.arange(len(self.by_copies) - 1)
        return int(self.by_copies[:-1] @ (copies - -(-copies // lot)))


def _never_equal_by_chance(layout: Layout, distinct: int) -> bool:
    """Whether measurements tell the rows apart: one column alone, or several binned ones."""

    def unexplained(column: Column) -> bool:
        """Rows may well be equal where it is missing, or has its usual value, such as 0."""
        alike = (column.counts[MISSING] + column.counts[1:].max()) / column.counts.sum()
        return bool(layout.observations - distinct > alike * layout.observations)

    measured = [c for c in layout.features if c.numeric and c.type in ("float", "timestamp")]
    measured = list(filter(unexplained, measured))
    if any(column.exact and len(column.edges) >= 0.9 * distinct > 50 for column in measured):
        return True
    fine = [column.size for column in measured if column.size > 200]
    return len(fine) > 2 and math.prod(fine) >= _FINE * distinct


def _count(layout: Layout, items: Iterator[Item]) -> Iterable[Item]:
    found = []
    for _, block in items:
        totals = layout.sum_by_group(block, np.zeros(block.size, np.int64), 1)[0]
        copies = block.observations
        by_copies = np.bincount(copies.clip(max=_MOST_COPIES + 1), minlength=_MOST_COPIES + 2)
        found.append(Census(totals, by_copies, 1 if by_copies[1] else int(np.gcd.reduce(copies))))
    return [(0, Census.merge(found))] if found else []

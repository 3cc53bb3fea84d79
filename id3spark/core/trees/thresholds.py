"""From the codes that a split parts to its threshold, and back."""

from collections.abc import Sequence

import numpy as np

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.columns.column import Column
from id3spark.core.columns.rounding import between, on_the_clock


class Edges:
    """The edges of all numeric columns in one array, so that a level is handled at once."""

    def __init__(self, columns: Sequence[Column]) -> None:
        sizes = [len(column.edges) for column in columns]
        self.numeric = np.array([column.numeric for column in columns], np.bool_)
        self.sizes = np.array([column.size for column in columns], np.int64)
        self._exact = np.array([column.exact for column in columns], np.bool_)
        self._types = np.array([column.type for column in columns])
        self._first = offsets(sizes)
        self._edges = np.concatenate([[], *(column.edges for column in columns)])
        self._keys = _pairs(np.repeat(np.arange(len(sizes)), sizes), self._edges)

    def thresholds(self, features: Ints, below: Ints, above: Ints) -> Floats:
        """A threshold in each gap between two codes that are present at a node."""
        first = self._first[features] - 1
        result = self._edges[first + (below + above - 1) // 2]
        exact = np.flatnonzero(self._exact[features])
        low, high = (self._edges[(first + codes)[exact]] for codes in (below, above))
        result[exact] = between(low, high)
        types = self._types[features[exact]]
        days = types == "date"
        result[exact[days]] = (low[days] + high[days]) // 2
        if (times := types == "timestamp").any():
            result[exact[times]] = on_the_clock(low[times], high[times])
        return result

    def last_codes(self, features: Ints, thresholds: Floats) -> Ints:
        """The greatest code that lies at or below each threshold."""
        places = np.searchsorted(self._keys, _pairs(features, thresholds), "right")
        return np.where(thresholds == np.inf, self.sizes[features], places - self._first[features])


def _pairs(features: Ints, numbers: Floats) -> np.typing.NDArray[np.complex128]:
    # Complex numbers sort by their real part, then by their imaginary part.
    pairs = np.empty(len(features), np.complex128)
    pairs.real, pairs.imag = features, numbers
    return pairs

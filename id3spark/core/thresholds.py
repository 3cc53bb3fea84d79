"""Thresholds that print short, and the codes that they part."""

from collections.abc import Sequence

import numpy as np

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.columns import Column

_LEEWAY = 1 / 500  # of the gap between two values: how far from its middle a threshold may lie
_CLOCK_STEPS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3)  # microseconds


def shortest(low: Floats, high: Floats) -> Floats:
    """The decimal with the fewest digits in `low <= x < high`; `low` where none is found."""
    result = low.copy()
    with np.errstate(all="ignore"):
        middle = low / 2 + high / 2
        finest = np.floor(np.log10(high - low))
        # The next coarser step is wider than the range, so it has at most one multiple in there.
        for exponent in (finest, finest + 1):
            power = 10.0 ** np.abs(exponent)
            near = np.where(
                exponent < 0, np.rint(middle * power) / power, np.rint(middle / power) * power
            )
            result = np.where((low <= near) & (near < high), near, result)
    return result + 0.0


def on_the_clock(low: Floats, high: Floats) -> Floats:
    """The roundest time in `low <= x < high`, near the middle. Times are whole numbers."""
    middle = low / 2 + high / 2
    result = np.maximum(np.floor(middle), np.ceil(low))
    for step in reversed(_CLOCK_STEPS):
        near = np.floor(middle / step) * step
        result = np.where(near >= low, near, result)
    return result


def between(low: Floats, high: Floats) -> Floats:
    """A short and finite threshold close to the middle of two neighbouring values."""
    largest = np.finfo(float).max
    with np.errstate(all="ignore"):
        start = np.where(np.isinf(low), np.where(np.isinf(high), -1, high - abs(high) - 1), low)
        stop = np.where(np.isinf(high), start + 2 * abs(start) + 2, high)
        start, stop = np.clip(start, -largest, largest), np.clip(stop, -largest, largest)
        middle, leeway = start / 2 + stop / 2, stop * _LEEWAY - start * _LEEWAY
    found = shortest(middle - leeway, middle + leeway)
    return np.where((low <= found) & (found < high), found, start)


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

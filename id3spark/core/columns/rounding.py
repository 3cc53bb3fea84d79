"""Numbers and times that print short, for bin edges and thresholds."""

import numpy as np

from id3spark.core.arrays import Floats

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

"""Numbers and times that print short, for bin edges and thresholds."""

import numpy as np

from id3spark.core.arrays import Floats

_LEEWAY = 1 / 500  # of the gap between two values: how far from its middle a threshold may lie
_CLOCK_STEPS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3)  # microseconds
_POWERS = np.r_[10.0 ** np.arange(309), np.inf]


def shortest(low: Floats, high: Floats) -> Floats:
    """The decimal with the fewest digits in `low <= x < high`, and of those the nearest to the
    middle; `low` where none is found."""
    with np.errstate(invalid="ignore"):
        return _rounded(low / 2 + high / 2, np.rint, low, high)


def roundest(low: Floats, high: Floats) -> Floats:
    """As `shortest`, but the least of them. It is also the roundest of any narrower range that
    holds it."""
    return _rounded(low, np.ceil, low, high)


def _rounded(start: Floats, rounding: np.ufunc, low: Floats, high: Floats) -> Floats:
    result = low
    with np.errstate(all="ignore"):
        finest = np.floor(np.log10(high - low))
        # The next coarser step is wider than the range, so it has at most one multiple in there.
        for exponent in (finest, finest + 1):
            power = _POWERS.take(np.abs(exponent).astype(np.intp), mode="clip")
            near = np.where(
                exponent < 0, rounding(start * power) / power, rounding(start / power) * power
            )
            result = np.where((low <= near) & (near < high) & np.isfinite(finest), near, result)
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

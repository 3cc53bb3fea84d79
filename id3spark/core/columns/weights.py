"""Reading weights and frequencies, and the integers that stand for them in counts."""

import math

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.histogram import Histogram
from id3spark.core.columns.spelling import Spelling
from id3spark.core.columns.values import ColumnValues, as_numbers
from id3spark.errors import UserError
from id3spark.wording import named

MAX_WEIGHT = 1e12
_LEAST_STEPS = 50  # of the fixed-point scale in a weight, which is then exact to 1%


def read_weights(raw: ColumnValues, name: str, spelling: Spelling | None) -> Floats:
    """Each row's weight."""
    weights = raw.spread(as_numbers(raw.values, name, "float", spelling)[0])
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))):
        value = raw.values[bad[0] if raw.index is None else raw.index[bad[0]]].as_py()
        raise UserError(
            f"The weight {name!r} must be a number from 0 to {MAX_WEIGHT:g} in every row, "
            f"but one is {'missing' if value is None else repr(value)}."
        )
    return weights


def read_frequencies(raw: ColumnValues, name: str, spelling: Spelling | None) -> Ints:
    """How many observations each row stands for."""
    numbers = read_weights(raw, name, spelling)
    if len(broken := numbers[numbers != np.floor(numbers)]):
        raise UserError(
            f"The frequency {name!r} counts observations, but one is {broken[0]:g}. "
            f"For weights that are not whole, use {named('weight')}."
        )
    return numbers.astype(np.int64)


def weight_unit(weights: Histogram, whole: bool, bits: int) -> float:
    """The integer that stands for a weight of 1, such that all weights sum to below 2**bits."""
    total = float(weights.highs @ weights.counts)
    if whole and total < 2.0**bits:
        return 1.0
    unit = 2.0 ** min(bits - math.frexp(total)[1], 1000)
    median = weights.quantile(0.5)
    if median * unit < _LEAST_STEPS:
        raise UserError(
            f"The weights sum to {total:.3g}, beside which half of them, at {median:.3g} or less, "
            "would lose their ratios. Cap the largest weights."
        )
    return unit


def dispersion(weights: Histogram) -> float:
    """The weight that is as much evidence as one unweighted row."""
    sizes = weights.lows / weights.highs[-1]
    return float(sizes**2 @ weights.counts / (sizes @ weights.counts) * weights.highs[-1])

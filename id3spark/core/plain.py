"""Sums as plain numbers for JSON and CSV, the same in whatever order they were added up."""

import numpy as np

from id3spark.core.arrays import Floats, Ints


def plain(number: float) -> int | float:
    """A number for JSON, to ten digits: the rest depends on the order of the sums."""
    rounded = float(number) if float(number).is_integer() else float(f"{number:.10g}")
    return int(rounded) if rounded.is_integer() else rounded


def plain_list(numbers: Floats | Ints) -> list[int | float]:
    whole = (numbers == numbers.round()).all() and np.abs(numbers).max(initial=0) < 2**53
    return numbers.astype(np.int64).tolist() if whole else list(map(plain, numbers.tolist()))

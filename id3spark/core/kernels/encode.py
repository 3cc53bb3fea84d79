"""Turn values into codes."""

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels import kernel

U = np.uint64
_LANES = 256


@kernel
def bin_numbers(numbers: Floats, edges: Floats, codes: Ints) -> None:
    """One more than the number of edges below each number, or 0 for NaN.

    `edges` is padded with infinities to a power of two. A batch of numbers takes each step of a
    binary search together and without branches, several times as fast as `np.searchsorted`.
    """
    for first in range(0, len(numbers), _LANES):
        last = min(first + _LANES, len(numbers))
        step = len(edges) >> 1
        while step:
            for lane in range(first, last):
                below = edges[U(codes[U(lane)]) + U(step - 1)] < numbers[U(lane)]
                codes[U(lane)] += step * below
            step >>= 1
        for lane in range(first, last):
            codes[U(lane)] += numbers[U(lane)] == numbers[U(lane)]


@kernel
def bucket_numbers(
    numbers: Floats, bits: Ints, shift: int, first: int, places: Ints, marks: Floats, index: Ints
) -> None:
    """Twice the place of each number's bucket, plus 1 if it is above that bucket's mark.

    `bits` are the numbers as integers, and `places[key - first]` is a bucket's place, by its key in
    a `Histogram`. NaN comes after all buckets.
    """
    for row in range(len(numbers)):
        number = numbers[row]
        if number == number:
            key = (bits[row] ^ (bits[row] >> 63 & 0x7FFFFFFFFFFFFFFF)) >> shift
            place = places[U(key * (number != 0) - first)]
            index[row] = 2 * place + (number > marks[place])
        else:
            index[row] = 2 * len(marks)


@kernel
def look_up(index: Ints, by_value: Ints, codes: Ints) -> None:
    """`np.take`, without its copy of the index in 64 bits."""
    for row in range(len(index)):
        codes[row] = by_value[index[row]]


@kernel
def count_values(index: Ints, counts: Ints) -> None:
    """`np.bincount` into `counts[value, 4]`. Rows take turns among the four, as on a frequent value
    each would wait for the one before."""
    for row in range(len(index)):
        counts[index[row], row & 3] += 1

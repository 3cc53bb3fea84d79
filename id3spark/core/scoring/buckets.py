"""A weighted histogram of bounded size that merges to the same buckets in any order.

Each number comes with an integer key that rises with it. Numbers whose keys differ only in their
last `shift` bits share a bucket. `shift` is the least that leaves no more than `limit` buckets, so
it depends on which keys occur and on nothing else. While it is 0, the histogram is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from id3spark.core.arrays import Floats, Ints, run_starts


@dataclass(frozen=True, eq=False)
class Buckets:
    """The buckets in the order of their keys. None is empty."""

    limit: int
    shift: int
    keys: Ints  # int64, never negative
    weights: Floats  # [bucket, kind of row]
    low: Floats  # the least number in each bucket
    high: Floats  # the greatest
    excess: Floats  # the weighted sum of (number - low), which a large offset does not blur

    @staticmethod
    def of(limit: int, keys: Ints, numbers: Floats, weights: Floats) -> Buckets:
        """The histogram of some numbers. `weights` is [number, kind of row]."""
        return _compact(Buckets(limit, 0, keys, weights, numbers, numbers, np.zeros(len(keys))))

    @staticmethod
    def merge(parts: Sequence[Buckets]) -> Buckets:
        arrays = zip(*((p.keys, p.weights, p.low, p.high, p.excess) for p in parts), strict=True)
        shift = max(part.shift for part in parts)
        return _compact(Buckets(parts[0].limit, shift, *map(np.concatenate, arrays)))

    @property
    def rows(self) -> Floats:
        return self.weights.sum(axis=1)

    def means(self, origin: float = 0.0) -> Floats:
        """The weighted mean of each bucket's numbers, less `origin`."""
        return self.low - origin + self.excess / self.rows


def ordered_bits(numbers: Floats) -> Ints:
    """Keys for floats of either sign: all their bits but the last."""
    bits = (numbers + 0.0).view(np.int64)  # the sum turns -0.0 into 0.0
    return (np.where(bits < 0, ~bits ^ np.iinfo(np.int64).min, bits) >> 1) + (1 << 62)


def _compact(loose: Buckets) -> Buckets:
    """Sort buckets that may overlap, and join them until they are within the limit."""
    rows, shift, limit = loose.rows, loose.shift, loose.limit
    order = np.flatnonzero(rows > 0)
    order = order[np.argsort(loose.keys[order])]
    keys = loose.keys[order]
    if len(keys) > limit:
        # Two neighbours stay apart while the shift leaves a bit in which their keys differ.
        shift = max(shift, int(np.partition(keys[1:] ^ keys[:-1], -limit)[-limit]).bit_length())
    keys = keys >> shift << shift
    starts, lows = run_starts(keys), loose.low[order]
    low = np.minimum.reduceat(lows, starts)
    raised = lows - np.repeat(low, np.diff(starts, append=len(keys)))
    return Buckets(
        limit,
        shift,
        keys[starts],
        np.add.reduceat(loose.weights.take(order, axis=0), starts),
        low,
        np.maximum.reduceat(loose.high[order], starts),
        np.add.reduceat(loose.excess[order] + raised * rows[order], starts),
    )

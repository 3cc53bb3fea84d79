import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from id3spark.core.scoring.buckets import Buckets, ordered_bits


def histogram(limit, numbers):
    numbers = np.array(numbers, float)
    return Buckets.of(limit, ordered_bits(numbers), numbers, np.ones((len(numbers), 1)))


@given(st.lists(st.lists(st.floats(-1e100, 1e100)), min_size=1), st.integers(2, 12))
def test_parts_merge_to_the_buckets_of_the_whole(parts, limit):
    numbers = np.array([number for part in parts for number in part])
    whole, merged = histogram(limit, numbers), histogram(limit, [])
    for part in parts:
        merged = Buckets.merge([histogram(limit, part), merged])
    for name in ("keys", "weights", "low", "high"):
        np.testing.assert_array_equal(getattr(merged, name), getattr(whole, name))
    assert len(whole.keys) <= limit
    assert (whole.high[:-1] < whole.low[1:]).all()
    for low, high, mean in zip(merged.low, merged.high, merged.means(), strict=True):
        inside = numbers[(numbers >= low) & (numbers <= high)]
        assert abs(mean - inside.mean()) <= 1e-12 * max(abs(low), abs(high)) + 1e-300

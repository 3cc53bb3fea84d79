"""Items come out of their fragments as they went in."""

import numpy as np
import pytest

from id3spark.spark.engine import serialization
from id3spark.spark.engine.serialization import dumps, read_fragments, write_fragments

RANDOM = np.random.default_rng(0)
CODES, FLOATS = RANDOM.integers(4, size=300_000, dtype=np.uint8), RANDOM.random(40_000)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("array", [CODES, FLOATS, FLOATS[:0]])
def test_an_item_arrives_whole_from_rows_in_any_order(array, whole):
    (batch,) = write_fragments(7, dumps(array), whole)
    ((key, found),) = read_fragments([batch.take(RANDOM.permutation(len(batch)))])
    assert key == 7 and found.flags.writeable
    np.testing.assert_array_equal(found, array)


@pytest.mark.parametrize("own_zstd", [True, False])
def test_codes_shrink_and_floats_do_not_grow(monkeypatch, own_zstd):
    monkeypatch.setattr(serialization, "_OWN_ZSTD", own_zstd)
    ((_, found),) = read_fragments(write_fragments(0, dumps(CODES), False))
    np.testing.assert_array_equal(found, CODES)
    assert len(dumps(CODES)) < CODES.nbytes / 2
    assert len(dumps(FLOATS)) < FLOATS.nbytes + 200

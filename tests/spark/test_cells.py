"""Items come out of their cells as they went in."""

import numpy as np
import pytest

from id3spark.spark.cells import dumps, read_cells, write_cells

RANDOM = np.random.default_rng(0)
CODES, FLOATS = RANDOM.integers(4, size=300_000, dtype=np.uint8), RANDOM.random(40_000)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("array", [CODES, FLOATS, FLOATS[:0]])
def test_an_item_arrives_whole_from_rows_in_any_order(array, whole):
    (batch,) = write_cells(7, 0, dumps(array), whole)
    ((key, found),) = read_cells([batch.take(RANDOM.permutation(len(batch)))])
    assert key == 7 and found.flags.writeable
    np.testing.assert_array_equal(found, array)


def test_codes_shrink_and_floats_do_not_grow():
    assert len(dumps(CODES)) < CODES.nbytes / 2
    assert len(dumps(FLOATS)) < FLOATS.nbytes + 200

import numpy as np
import pyarrow as pa
import pytest

from id3spark.core.batches import gathered, in_tables


@pytest.mark.parametrize(
    ("rows", "sizes"), [(4000, [8000, 8000, 4000]), (20_000, [8192, 8192, 3616])]
)
def test_batches_are_joined_or_cut_to_the_size(rows, sizes):
    batches = [pa.record_batch({"n": np.arange(at, at + rows)}) for at in range(0, 20_000, rows)]
    tables = list(in_tables([(0, batch) for batch in batches], 2500))
    assert [len(table) for table in tables] == sizes
    assert pa.concat_tables(tables)["n"].to_pylist() == list(range(20_000))


def test_a_group_ends_at_the_limit_on_bytes():
    groups = gathered([3, 4, 9, 1], most_rows=100, most_bytes=8, size=lambda n: (1, n))
    assert list(groups) == [[3, 4], [9], [1]]

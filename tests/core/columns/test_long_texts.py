"""A column of documents is judged without being held, and in the same way on any partitioning."""

from contextlib import ExitStack

import pyarrow as pa
import pytest

from id3spark.core.columns import long_texts
from id3spark.core.columns.describing import describe
from id3spark.core.table import LocalTable
from id3spark.settings import Settings

ROWS = 120


def described(notes, pieces, **settings):
    """The description, and the bytes that the chunks hold of the notes."""
    table = pa.table({"note": notes, "x": ["a", "b"] * 60, "label": ["y", "n"] * 60})
    parts = [table.slice(at, ROWS // pieces) for at in range(0, ROWS, ROWS // pieces)]
    readers = [lambda names, part=part: part.select(names).to_batches() for part in parts]
    with ExitStack() as stack:
        found, chunks = describe(LocalTable(table.schema, readers), Settings(**settings), stack)
        notes = [chunk.columns[0].values for _, chunk in chunks.collect("look")]
        return found, sum(values.get_total_buffer_size() for values in notes)


def documents(distinct):
    """They differ only at their ends."""
    return [f"{'é' * 10_000}{row % distinct}" for row in range(ROWS)]


@pytest.mark.parametrize("pieces", [1, 40])
def test_distinct_documents_are_left_out_and_not_held(pieces):
    found, held = described([None, "short", *documents(ROWS)[2:]], pieces)
    assert "nearly unique" in found.left_out["note"]
    assert held < 200 * ROWS


@pytest.mark.parametrize("pieces", [1, 40])
def test_a_few_long_texts_are_a_feature_with_their_whole_values(pieces):
    found, _ = described(documents(3), pieces)
    assert found.features[0].values == tuple(documents(3)[:3])
    assert found.features[0].counts.tolist() == [0, 40, 40, 40]


def test_documents_that_are_asked_for_are_kept_whole():
    found, _ = described(documents(ROWS), 3, features=("note", "x"))
    assert found.features[0].values == tuple(sorted(documents(ROWS)))


@pytest.mark.parametrize("pieces", [1, 40])
def test_the_limit_counts_the_bytes_of_the_texts_themselves(pieces, monkeypatch):
    monkeypatch.setattr(long_texts, "MAX_TEXT_MB", 1)
    assert not described(documents(52), pieces)[0].left_out
    found, held = described(documents(53), pieces)
    assert "MB of distinct text" in found.left_out["note"]
    assert held < 200 * ROWS

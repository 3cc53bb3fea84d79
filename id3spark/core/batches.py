"""Regrouping a stream of batches, so that each is large enough to be fast but fits in memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa

from id3spark.core.dataset import Item

_TABLE_VALUES, _TABLE_ROWS, _TABLE_BYTES = 4 << 20, (8192, 1 << 18), (48 << 20, 128 << 20)


def _arrow_size(batch: pa.RecordBatch) -> tuple[int, int]:
    return len(batch), batch.nbytes


def gathered[Batch](
    batches: Iterable[Batch],
    most_rows: int,
    most_bytes: float = math.inf,
    size: Callable[[Batch], tuple[int, int]] = _arrow_size,
) -> Iterator[list[Batch]]:
    """Neighbouring batches in groups that stay within both limits, or that hold only one batch.

    `size` gives a batch's rows and bytes.
    """
    group: list[Batch] = []
    rows = held = 0
    for batch in batches:
        more_rows, more_bytes = size(batch)
        if group and (rows + more_rows > most_rows or held + more_bytes > most_bytes):
            yield group
            group, rows, held = [], 0, 0
        group.append(batch)
        rows, held = rows + more_rows, held + more_bytes
    if group:
        yield group


def in_tables(items: Iterable[Item], columns: int) -> Iterator[pa.Table]:
    """Arrow batches, joined or cut to a size at which the cost per column no longer shows."""
    rows = int(np.clip(_TABLE_VALUES // max(columns, 1), *_TABLE_ROWS))
    most_bytes = min(max(8 * rows * columns, _TABLE_BYTES[0]), _TABLE_BYTES[1])

    def cut(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        plain = sum(c.nbytes for c in batch.columns if not pa.types.is_dictionary(c.type))
        step = min(rows, max(most_bytes * len(batch) // max(plain, 1), 1))
        return (batch.slice(start, step) for start in range(0, len(batch), step))

    parts = (part for _, batch in items for part in cut(batch))
    for _, alike in groupby(parts, lambda batch: batch.schema):
        yield from map(pa.Table.from_batches, gathered(alike, rows, most_bytes))

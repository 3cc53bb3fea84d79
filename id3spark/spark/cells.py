"""How items travel through Spark: pickled, as binary cells of a few megabytes."""

import io
import pickle
import uuid
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from id3spark.core.dataset import Item

# `place` hashes to the partition that `key` names. A large item lies in several rows.
SCHEMA = "key int, place int, item long, part int, parts int, cell binary"
_PART_BYTES = 6 << 20  # the JVM copies a cell several times, so a large one can exhaust its heap


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pa.Array) and value.get_total_buffer_size() > 1.1 * value.nbytes + 64:
            return pa.concat_arrays([value]).__reduce__()  # a slice would bring all its parent
        return NotImplemented


def dumps(value: Any) -> memoryview:
    buffer = io.BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getbuffer()


def write_cells(key: int, place: int, data: memoryview, whole: bool) -> Iterator[pa.RecordBatch]:
    """An item's rows. It stays `whole` where its rows might not be read by one task."""
    step = len(data) if whole else _PART_BYTES
    parts, item = -(-len(data) // step), pa.array([uuid.uuid4().int >> 65], pa.int64())
    for part in range(parts):
        cell = data[part * step : (part + 1) * step]
        bounds = pa.py_buffer(np.array([0, len(cell)], np.int32))
        numbers = [pa.array([number], pa.int32()) for number in (key, place, part, parts)]
        cells = pa.Array.from_buffers(pa.binary(), 1, [None, bounds, pa.py_buffer(cell)])
        columns = [*numbers[:2], item, *numbers[2:], cells]
        yield pa.record_batch(columns, [field.split()[0] for field in SCHEMA.split(", ")])


def read_cells(batches: Iterable[pa.RecordBatch]) -> Iterator[Item]:
    pending: dict[int, dict[int, pa.Buffer]] = {}
    for batch in batches:
        numbers = (batch[name].to_pylist() for name in ("key", "item", "part", "parts"))
        for key, item, part, parts, cell in zip(*numbers, batch["cell"], strict=True):
            found = pending.setdefault(item, {})
            found[part] = cell.as_buffer()
            if len(found) == parts:
                del pending[item]
                data = found[0] if parts == 1 else b"".join(found[i] for i in range(parts))
                yield key, pickle.loads(data)
    if pending:
        raise RuntimeError("Spark delivered only a part of an item.")


@cache
def places(partitions: int) -> list[int]:
    """For each partition, an integer that Spark's hash, Murmur3 with seed 42, sends there.

    Hashing the keys themselves would leave some tasks two keys and others none. Only that balance
    rests on this: equal keys meet in any case.
    """

    def rotated(numbers: Any, bits: int) -> Any:
        return numbers << bits | numbers >> (32 - bits)

    hashed = rotated(np.arange(32 * partitions + 64, dtype=np.uint32) * 0xCC9E2D51, 15) * 0x1B873593
    hashed = (rotated(hashed ^ 42, 13) * 5 + 0xE6546B64) ^ 4
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        hashed = (hashed ^ hashed >> shift) * np.uint32(factor)
    found = np.arange(partitions)
    found[(hashed ^ hashed >> 16).view(np.int32) % partitions] = np.arange(len(hashed))
    return found.tolist()

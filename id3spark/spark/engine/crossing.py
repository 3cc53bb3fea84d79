"""Moving columns from the JVM to Python, where Spark charges by the cell.

Text columns cross joined into one binary value, and other columns as one array per type. Both are
more than twice as fast as the columns on their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type

from id3spark.core.arrays import offsets, spans
from id3spark.errors import UserError
lazy from id3spark.core.kernels.unpack import unpack

# UTF-8 never has these bytes, so no text needs escaping.
_END, _NULL = b"\xff", b"\xfe\xfe"
_PACK = 64  # columns in one expression: few enough for Spark to compile it
_TEXT = (T.StringType, T.CharType, T.VarcharType, T.NullType)
_NEAREST = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def column(name: str) -> Column:
    """A column by its exact name, with any dots and backticks."""
    return F.col(_quoted(name))


def arrow_schema(schema: T.StructType) -> pa.Schema:
    """A type that Arrow lacks is given as binary, which no tree asks about."""

    def arrow(kind: T.DataType) -> pa.DataType:
        try:
            return pa.string() if isinstance(kind, _TEXT) else to_arrow_type(kind, timezone="UTC")
        except TypeError:
            return pa.binary()

    return pa.schema([(field.name, arrow(field.dataType)) for field in schema])


def nearest_types(schema: pa.Schema) -> pa.Schema:
    """The schema with types that Spark has in place of those that it lacks."""
    return pa.schema([(field.name, _NEAREST.get(field.type, field.type)) for field in schema])


def spark_schema(schema: pa.Schema) -> T.StructType:
    return from_arrow_schema(nearest_types(schema), prefer_timestamp_ntz=True)


@dataclass(frozen=True)
class Crossing:
    """Which columns travel together. `pack` runs on the driver and `unpack` in a task."""

    packs: tuple[tuple[bool, tuple[int, ...]], ...]  # whether it is text, and its columns' places

    @staticmethod
    def of(types: Sequence[T.DataType]) -> Crossing:
        by_type: dict[T.DataType | None, list[int]] = {}
        for place, kind in enumerate(types):
            by_type.setdefault(None if isinstance(kind, _TEXT) else kind, []).append(place)
        return Crossing(
            tuple(
                (kind is None, tuple(places[start : start + _PACK]))
                for kind, places in by_type.items()
                for start in range(0, len(places), _PACK)
            )
        )

    def pack(self, names: Sequence[str]) -> list[Column]:
        """The expressions to send, for columns of these names and of the types given to `of`."""
        quoted = list(map(_quoted, names))
        packed = []
        # As SQL text: every `Column` object costs a round trip to the JVM.
        for number, (text, places) in enumerate(self.packs):
            if text:
                cell = "coalesce(cast(cast({} as string) as binary), X'{}'), X'{}'"
                cells = [cell.format(quoted[p], _NULL.hex(), _END.hex()) for p in places]
                sql = f"concat({', '.join(cells)})"
            else:
                sql = f"array({', '.join(quoted[place] for place in places)})"
            packed.append(F.expr(sql).alias(f"pack{number}"))
        return packed

    def unpack(self, packed: Sequence[pa.Array]) -> list[pa.Array]:
        """The columns in their first order. Text comes dictionary-encoded."""
        arrays: dict[int, pa.Array] = {}
        for (text, places), array in zip(self.packs, packed, strict=True):
            parts = (_texts if text else _elements)(array, len(places))
            arrays.update(zip(places, parts, strict=True))
        return [arrays[place] for place in range(len(arrays))]


def packed(frame: DataFrame, names: Sequence[str]) -> tuple[Crossing, list[Column]]:
    types = {field.name: field.dataType for field in frame.schema}
    crossing = Crossing.of([types[name] for name in names])
    return crossing, crossing.pack(names)


def _elements(lists: pa.Array, columns: int) -> list[pa.Array]:
    flat, starts = lists.flatten(), np.arange(len(lists), dtype=np.int32) * columns
    return [flat.take(starts + place) for place in range(columns)]


def _texts(joined: pa.Array, columns: int) -> list[pa.Array]:
    joined = joined.cast(pa.large_binary())
    rows, (_, bounds, content) = len(joined), joined.buffers()
    ends = np.frombuffer(bounds, np.int64, rows + 1, joined.offset * 8)
    data = np.full(ends[-1] - ends[0] + 16, _END[0], np.uint8)
    data[:-16] = np.frombuffer(content or b"", np.uint8)[ends[0] : ends[-1]]
    words = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))
    hash_table = np.zeros(2 << (rows * columns).bit_length(), np.int32)
    entries, sizes = np.empty((rows * columns, 4), np.int64), np.zeros(columns, np.int64)
    index = np.empty((columns, rows), np.int32)
    found = unpack(words, (ends[1:] - ends[0]).astype(np.uint64), hash_table, entries, sizes, index)
    entries = entries[: max(found, 0)]
    _, starts, lengths, _ = entries[np.argsort(entries[:, 0], kind="stable")].T
    buffers = [None, pa.py_buffer(offsets(lengths)), pa.py_buffer(data[spans(starts, lengths)])]
    values = pa.Array.from_buffers(pa.large_binary(), len(entries), buffers)
    null = (lengths == len(_NULL)) & (data[starts] == _NULL[0]) & (data[starts + 1] == _NULL[1])
    try:
        if found < 0:
            raise pa.ArrowInvalid
        values = values.take(pa.array(np.arange(len(values)), mask=null)).cast(pa.string())
    except pa.ArrowInvalid:
        raise UserError("A text column holds bytes that are not UTF-8.") from None
    firsts, arrays = offsets(sizes), []
    for place, numbers in enumerate(index):
        own = slice(firsts[place], firsts[place + 1])
        dictionary, missing = values[own], None
        if len(nulls := np.flatnonzero(null[own])):  # Arrow cannot join dictionaries with nulls
            dictionary, missing = dictionary.drop_null(), numbers == nulls[0]
            numbers = numbers - (numbers > nulls[0])
        indices = pa.array(numbers, mask=missing)
        arrays.append(pa.DictionaryArray.from_arrays(indices, dictionary, safe=False))
    return arrays

"""Reading an Arrow column as categories or as numbers, the same way in training and scoring."""

import re
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Bools, Floats, Ints
from id3spark.core.columns.column import MISSING, Column, Type
from id3spark.core.columns.folding import folded
from id3spark.core.columns.spelling import (
    DAY,
    MARKERS,
    SHORT,
    Spelling,
    markers,
    plain_numbers,
    read_numbers,
    read_times,
    tidy,
)
from id3spark.core.columns.times import in_either_order
from id3spark.errors import UserError
from id3spark.wording import named

TIMES = ("date", "timestamp")
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_STRING = pa.string()
_TEXT_IDS = {type.id for type in (_STRING, pa.large_string(), pa.string_view(), pa.null())}


@dataclass(frozen=True, eq=False)
class ColumnValues:
    """A column as `values[index]`, so that each distinct value is read once. Null is missing."""

    values: pa.Array
    index: Ints | None  # None where `values` is the column itself

    @staticmethod
    def of(
        array: pa.Array | pa.ChunkedArray, nulls: Sequence[str], spelling: Spelling | None
    ) -> ColumnValues:
        kind = type_of(array.type)
        if pa.types.is_null(array.type):
            array = array.cast(pa.string())
        if kind in ("text", "boolean") and not pa.types.is_dictionary(array.type):
            array = array.dictionary_encode()
        if isinstance(array, pa.ChunkedArray):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        index = None
        if pa.types.is_dictionary(array.type):
            array, indices = array.dictionary, array.indices
            if indices.null_count:
                indices = indices.cast(pa.int32()).fill_null(len(array))
                array = pa.concat_arrays([array, pa.nulls(1, array.type)])
            index = indices.to_numpy().astype(np.min_scalar_type(len(array)))
        if kind == "text":
            array = as_text(array)
            if spelling is not None:
                array = tidy(array)
        if nulls:
            array = pc.if_else(pc.is_in(as_text(array), pa.array(nulls)), None, array)
        return ColumnValues(array, index)

    def __len__(self) -> int:
        return len(self.values if self.index is None else self.index)

    def spread(self, by_value: np.ndarray) -> np.ndarray:
        """What holds for each value, for each row."""
        return by_value if self.index is None else by_value.take(self.index)

    def take(self, rows: Ints) -> ColumnValues:
        if self.index is None:
            return ColumnValues(self.values.take(rows), None)
        return ColumnValues(self.values, self.index[rows])


def type_of(arrow: pa.DataType) -> Type | None:
    """None for what a tree cannot ask about: nested and binary values, and durations."""
    types = pa.types
    if arrow.id in _TEXT_IDS:
        return "text"
    if types.is_dictionary(arrow):
        return type_of(arrow.value_type)
    if types.is_boolean(arrow):
        return "boolean"
    if types.is_integer(arrow) or (types.is_decimal(arrow) and arrow.scale == 0):
        return "integer"
    if types.is_floating(arrow) or types.is_decimal(arrow):
        return "float"
    if types.is_date(arrow):
        return "date"
    return "timestamp" if types.is_timestamp(arrow) else None


def as_text(values: pa.Array) -> pa.Array:
    """The one text of each value: `1` for 1 and 1.0, `true`, `2024-01-31`. NaN is null."""
    if values.type == _STRING:
        return values
    kind = type_of(values.type)
    if kind == "float":
        if values.type != pa.float32():
            values = pa.array(_floats(values))
        values = pc.if_else(pc.is_nan(values), None, pc.add(values, pa.scalar(0, values.type)))
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        digits = pc.if_else(whole, values, None).cast(pa.int64(), safe=False)
        return pc.coalesce(digits.cast(pa.string()), values.cast(pa.string()))
    if kind == "timestamp":
        values = _microseconds(values).cast(pa.timestamp("us"))
    return values.cast(pa.string())


def filled(places: pa.Array, absent: int) -> Ints:
    """Integers with `absent` for null."""
    return (places.fill_null(absent) if places.null_count else places).to_numpy()


def as_numbers(
    values: pa.Array, name: str, wanted: Type, spelling: Spelling | None
) -> tuple[Floats, Bools | None]:
    """Values on the scale of a numeric column, NaN if missing; and which texts are neither."""
    kind, unread = type_of(values.type), None
    if kind == "text":
        read = read_times if wanted in TIMES else read_numbers
        numbers = read(values, replace(spelling or Spelling(), padded=True))
        unread = np.isnan(numbers) & values.is_valid().to_numpy(False)
        if unread.any():
            unread[unread] = ~markers(values.filter(unread))
            if wanted in TIMES:
                require_date_order(name, values.filter(unread))
    elif kind is None or (kind in TIMES) != (wanted in TIMES):
        raise UserError(f"Column {name!r} holds {values.type}, and the model needs a {wanted}.")
    elif kind == "date":
        numbers = _floats(values.cast(pa.date32()).cast(pa.int32())) * DAY
    else:
        numbers = _floats(_microseconds(values) if kind == "timestamp" else values)
    return (np.floor(numbers / DAY) if wanted == "date" else numbers), unread


def require_date_order(name: str, unread: pa.Array) -> None:
    if text := pc.min(unread.filter(in_either_order(unread))).as_py():
        raise UserError(
            f"Column {name!r} has the date {text!r}, which can be read in two ways. Write the year "
            f"first, or, for a CSV file, give {named('date_order', 'day-first')} or "
            f"{named('date_order', 'month-first')}."
        )


def _floats(values: pa.Array) -> Floats:
    if pa.types.is_decimal(values.type):  # through its digits, as a text file's number is read
        values = values.cast(pa.string())
    if not pa.types.is_float64(values.type):
        values = values.cast(pa.float64(), safe=False)
    return values.to_numpy(False)


def _microseconds(values: pa.Array) -> pa.Array:
    return values.cast(pa.timestamp("us", values.type.tz), safe=False).cast(pa.int64())


class Categories:
    """Finds the codes of a categorical column's values, whatever type they arrive in.

    A text is looked up as it is written, then folded, and then by the number, time or truth value
    that it spells.
    """

    def __init__(self, column: Column) -> None:
        self._column = column
        self._values = pa.array(column.values, pa.string())

    def codes(self, values: pa.Array, spelling: Spelling | None) -> Ints:
        column = self._column
        if type_of(values.type) is None:
            raise UserError(f"Column {column.name!r} holds {values.type}, not single values.")
        texts = as_text(values)
        # A value of another type is written by `as_text`, not as its file would write it.
        spelling = spelling if type_of(values.type) == "text" else None
        codes = self._as_written(texts)
        if column.type == "float" and spelling and spelling.decimal != ".":
            codes[codes != MISSING] = column.size  # there, 1.234 is above a thousand
        if not len(others := np.flatnonzero(codes == column.size)):
            return codes
        keys = folded(texts.take(others))
        if column.type == "text":
            codes[others] = self._by_key.codes(keys)
            others = others[codes[others] == column.size]
            if len(others) and len(self._by_meaning.texts):
                codes[others] = self._as_meant(texts.take(others), spelling)
        else:
            codes[others] = np.where(markers(keys), MISSING, self._as_meant(keys, spelling))
        return codes

    def keys(self) -> dict[str, int]:
        """The code for each folded text of a text column: unseen where two values fold to it."""
        texts, codes = self._by_key
        return dict(zip(texts.to_pylist(), codes[:-1].tolist(), strict=True))

    def _as_meant(self, texts: pa.Array, spelling: Spelling | None) -> Ints:
        meanings = _meanings(texts, spelling, self._two_valued)
        return self._by_meaning.codes(pc.coalesce(meanings, texts))

    def _as_written(self, texts: pa.Array) -> Ints:
        unseen = self._column.size
        if max(len(texts), len(self._values)) <= SHORT:
            return np.array([self._by_text.get(t, unseen) for t in texts.to_pylist()], np.int32)
        codes = filled(pc.index_in(texts, self._values), unseen - 1) + 1
        if texts.null_count:
            codes[texts.is_null().to_numpy(False)] = MISSING
        return codes

    @cached_property
    def _by_text(self) -> dict[str | None, int]:
        return {None: MISSING, **{text: i + 1 for i, text in enumerate(self._column.values)}}

    @cached_property
    def _two_valued(self) -> bool:
        return all(value.lower() in (*_TRUTH, "0", "1", *MARKERS) for value in self._column.values)

    @cached_property
    def _by_key(self) -> _Lookup:
        keys, codes = folded(self._values), np.arange(1, self._column.size)
        if self._two_valued:  # every word for a truth value stands for the column's own
            words = pa.array(sorted({*_TRUTH, *_TRUTH.values()} - set(keys.to_pylist())), _STRING)
            meant = self._as_meant(words, None)
            known = meant < self._column.size
            keys, codes = pa.concat_arrays([keys, words.filter(known)]), np.r_[codes, meant[known]]
        return _Lookup.of(keys, codes, self._column.size)

    @cached_property
    def _by_meaning(self) -> _Lookup:
        """Of the values that can be spelled in another way, which plain words cannot."""
        tidied = pc.coalesce(tidy(self._values), self._values)
        untidy = pc.if_else(pc.equal(tidied, self._values), None, tidied)
        meanings = pc.coalesce(_meanings(tidied, None, self._two_valued), untidy)
        codes = np.flatnonzero(meanings.is_valid().to_numpy(False)) + 1
        return _Lookup.of(meanings.drop_null(), codes, self._column.size)


class _Lookup(NamedTuple):
    """Texts that lead to codes. One that two values share, as "1" and "1.0" may, is unseen."""

    texts: pa.Array
    by_place: Ints  # the code of each text, and then the code for unseen

    @staticmethod
    def of(texts: pa.Array, codes: Ints, unseen: int) -> _Lookup:
        coded = texts.dictionary_encode()
        index = coded.indices.to_numpy()
        alone = np.bincount(index)[index] == 1
        by_place = np.full(len(coded.dictionary) + 1, unseen)
        by_place[index[alone]] = codes[alone]
        return _Lookup(coded.dictionary, by_place)

    def codes(self, texts: pa.Array) -> Ints:
        return self.by_place[filled(pc.index_in(texts, self.texts), len(self.texts))]


def number_texts(texts: pa.Array, spelling: Spelling) -> pa.Array:
    """The one text of each number, with all digits of a long integer. Null for other text."""
    if pc.all(pc.match_substring_regex(texts, r"^(0|-?[1-9]\d*)$")).as_py():
        return texts
    plain = pc.ascii_ltrim(plain_numbers(texts, spelling), "+")
    long = pc.match_substring_regex(plain, r"^-?\d{16,}$")
    return pc.if_else(long, plain, as_text(plain.cast(pa.float64())))


def _meanings(texts: pa.Array, spelling: Spelling | None, two_valued: bool) -> pa.Array:
    """One text for all spellings of a number or a time, and of a truth value if `two_valued`.

    Null for any other text.
    """
    spelling = spelling or Spelling()
    moments = pc.binary_join_element_wise("\0", as_text(pa.array(read_times(texts, spelling))), "")
    meanings = [number_texts(texts, spelling), moments]
    if two_valued:
        place = pc.index_in(pc.ascii_lower(texts), pa.array(_TRUTH.keys()))
        meanings.append(pa.array(_TRUTH.values()).take(place))
    return pc.coalesce(*meanings)


def storage_of(arrow: pa.DataType) -> str:
    """The name of an Arrow type in `Column.storage`."""
    if pa.types.is_dictionary(arrow):
        arrow = arrow.value_type
    if pa.types.is_timestamp(arrow):
        return "timestamp[us, tz=UTC]" if arrow.tz else "timestamp[us]"
    return "string" if type_of(arrow) == "text" else str(arrow)


def storage_type(storage: str) -> pa.DataType:
    if digits := re.fullmatch(r"decimal\d+\((\d+), (-?\d+)\)", storage):
        return pa.decimal128(int(digits[1]), int(digits[2]))
    if storage == "timestamp[us, tz=UTC]":
        return pa.timestamp("us", "UTC")
    return pa.type_for_alias(storage)


def typed_values(column: Column) -> pa.Array:
    """A categorical column's values in the type that they came in."""
    texts = pa.array(column.values, pa.string())
    if column.type == "timestamp":
        texts = texts.cast(pa.timestamp("us"))
    return texts.cast(storage_type(column.storage))

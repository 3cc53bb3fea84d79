"""Numbers, times and missing values as text files write them."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3spark.core.arrays import Bools, Floats
from id3spark.core.columns.times import parse_times

DAY = 86_400e6  # microseconds
# Stand for a missing value in a column that is otherwise all numbers or all times.
MARKERS = (
    *("", "?", "-", "--", ".", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
_PROBE = 16
SHORT = 64  # values, up to which Python is faster than a call into Arrow
_MOST_REMEMBERED = 50_000
_Reading = Callable[..., NDArray[Any]]
_BETWEEN_THOUSANDS = {".": "[, '’\u00a0\u2009\u202f]", ",": "[. '’\u00a0\u2009\u202f]"}
# A file's own word on a column: numbers, whole numbers that are categories, or text as written.
Declared = Literal["numeric", "categorical", "text"]


def number_syntax(decimal: str, grouped: bool = True) -> str:
    """The pattern of a number without its sign, for Python and for Arrow.

    `decimal` is the decimal mark. With `grouped`, there may be marks between the thousands.
    """
    thousands = rf"[1-9]\d{{0,2}}(?:{_BETWEEN_THOUSANDS[decimal]}\d{{3}})+|" * grouped
    return rf"(?:(?:{thousands}\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


ANY_NUMBER = f"(?:{number_syntax('.')}|{number_syntax(',')})"  # with either decimal mark
_NUMBER = rf"^[+-]?(?:{number_syntax('.', grouped=False)}|(?i:inf|infinity))$"


def has_decimal_mark(text: str) -> bool:
    """Whether the text is a number with a point or a comma among its digits."""
    return bool(re.fullmatch(rf"[+-]?{ANY_NUMBER}", text) and re.search(r"\d[.,]\d", text))


@dataclass(frozen=True)
class Spelling:
    """With `day_first` None, a date such as 01/02/2024 is not read."""

    decimal: str = "."
    day_first: bool | None = None
    padded: bool = False  # whether 007 is a number, as it is in a column known to be numeric
    declared: Mapping[str, Declared] = field(default_factory=dict, compare=False)  # by column


def _remembered(dtype: type) -> Callable[[_Reading], _Reading]:
    """Keep what was read from short arrays: in a wide table, each call costs more than its work."""

    def decorate(read: _Reading) -> _Reading:
        by_spelling: dict[tuple[Any, ...], dict[str | None, Any]] = {}

        @functools.wraps(read)
        def remembering(texts: pa.Array, *rest: Any) -> NDArray[Any]:
            if len(texts) > SHORT:
                return read(texts, *rest)
            keys, known = texts.to_pylist(), by_spelling.setdefault(rest, {})
            with contextlib.suppress(KeyError):
                return np.array([known[key] for key in keys], dtype)
            found = read(texts, *rest)
            if len(known) < _MOST_REMEMBERED and texts.nbytes < SHORT * 100:
                known.update(zip(keys, found.tolist(), strict=True))
            return found

        return remembering

    return decorate


def matches(texts: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(False)


@_remembered(bool)
def markers(texts: pa.Array) -> Bools:
    return pc.is_in(pc.ascii_lower(texts), pa.array(MARKERS)).to_numpy(False)


def tidy(texts: pa.Array) -> pa.Array:
    """Cells without the differences that nobody can see. One of only spaces becomes null."""
    if len(texts) <= SHORT and all(t.isascii() and t == t.strip() for t in texts.to_pylist() if t):
        return texts
    trimmed = pc.utf8_trim_whitespace(texts)
    if pc.min(pc.binary_length(trimmed)).as_py() == 0:
        trimmed = pc.if_else(pc.utf8_is_space(texts), None, trimmed)
    if _is_ascii(trimmed):
        return trimmed
    trimmed = pc.replace_substring(trimmed, "\u00a0", " ")
    return _normalised(trimmed, r"[\p{M}\x{1160}-\x{11FF}]", "NFC")


def _is_ascii(texts: pa.Array) -> bool:
    return pc.all(pc.string_is_ascii(texts), min_count=0).as_py()


def _normalised(texts: pa.Array, pattern: str, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """Only the texts that match go through Python."""
    chosen = matches(texts, pattern)
    changed = [unicodedata.normalize(form, text) for text in texts.filter(chosen).to_pylist()]
    return pc.replace_with_mask(texts, pa.array(chosen), pa.array(changed, texts.type))


def plain_numbers(texts: pa.Array, spelling: Spelling) -> pa.Array:
    """Each number with a decimal point and no marks between thousands; null for other text."""
    if not _is_ascii(texts):
        texts = _normalised(texts, r"[\x{FF0B}-\x{FF19}]", "NFKC")
        texts = pc.replace_substring(texts, "\u2212", "-")
    between = _BETWEEN_THOUSANDS[spelling.decimal]
    grouped = matches(texts, between)
    if grouped.any():
        grouped &= matches(texts, rf"^[+-]?{number_syntax(spelling.decimal)}$")
    if grouped.any():
        joined = pc.replace_substring_regex(texts.filter(grouped), between, "")
        texts = pc.replace_with_mask(texts, pa.array(grouped), joined)
    if spelling.decimal == ",":
        pointed = pc.match_substring(texts, ".")
        texts = pc.if_else(pointed, None, pc.replace_substring(texts, ",", "."))
    number = pc.match_substring_regex(texts, _NUMBER)
    return pc.if_else(pc.and_not(number, _zero_padded(texts, spelling)), texts, None)


def _zero_padded(texts: pa.Array, spelling: Spelling) -> Bools:
    """Which texts have a leading zero that makes them text."""
    padded = np.zeros(len(texts), bool)
    if not spelling.padded:
        zeros = pc.starts_with(pc.ascii_ltrim(texts, "+-"), "0").fill_null(False)
        padded[zeros.to_numpy(False)] = matches(texts.filter(zeros), r"^[+-]?0\d")
    return padded


@_remembered(float)
def read_numbers(texts: pa.Array, spelling: Spelling) -> Floats:
    """NaN where a text is no number."""
    start = pc.match_substring_regex(texts[:_PROBE], _NUMBER)
    if spelling.decimal == "." and pc.all(start).as_py():
        # Most columns are plain throughout, and a cast is several times faster than the patterns.
        with contextlib.suppress(pa.ArrowInvalid):
            numbers = texts.cast(pa.float64()).to_numpy(False)
            return np.where(_zero_padded(texts, spelling), np.nan, numbers)
    return plain_numbers(texts, spelling).cast(pa.float64()).to_numpy(False)


@_remembered(bool)
def plain_words(texts: pa.Array, spelling: Spelling) -> Bools:
    """Which texts are no number, time or marker of a missing value."""
    return (
        np.isnan(read_numbers(texts, spelling))
        & np.isnan(read_times(texts, spelling))
        & ~markers(texts)
    )


@_remembered(bool)
def whole_numbers(texts: pa.Array) -> Bools:
    """Which texts are written as integers."""
    return pc.ascii_is_decimal(pc.ascii_ltrim(texts, "+-")).fill_null(False).to_numpy(False)


@_remembered(float)
def read_times(texts: pa.Array, spelling: Spelling) -> Floats:
    """Microseconds since 1970 in UTC; NaN where a text is no date or time."""
    return parse_times(texts, spelling.day_first)

"""Numbers, times and truth values as text files write them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Bools, Floats

DAY = 86_400e6  # microseconds
# Stand for a missing value in a column that is otherwise all numbers or all times.
MARKERS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".")
_NUMBER = r"^[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$|^[+-]?(?i:inf|infinity)$"
_DATE = r"^\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class Spelling:
    decimal: str = "."
    day_first: bool | None = None


def matches(texts: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(False)


def markers(texts: pa.Array) -> Bools:
    return pc.is_in(pc.utf8_lower(texts), pa.array(MARKERS)).to_numpy(False)


def read_numbers(texts: pa.Array, spelling: Spelling) -> Floats:
    """NaN where a text is no number. One with a leading zero, such as `007`, is none."""
    if spelling.decimal != ".":
        texts = pc.replace_substring(texts, spelling.decimal, ".")
    numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None)
    return numbers.cast(pa.float64()).to_numpy(False)


def whole_numbers(texts: pa.Array) -> Bools:
    """Which texts are written as integers."""
    return matches(texts, r"^[+-]?\d+$")


def read_times(texts: pa.Array, spelling: Spelling) -> Floats:
    """Microseconds since 1970 in UTC; NaN where a text is no date or time."""
    result = np.full(len(texts), np.nan)
    timed = np.flatnonzero(matches(texts, _DATE + r"([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$"))
    result[timed] = texts.take(timed).cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
    return result

"""Telling row numbers, keys and names from real columns that happen to be distinct."""

import re

import numpy as np

from id3spark.core.columns.column import Column
from id3spark.core.columns.histogram import Histogram
from id3spark.core.columns.summary import Summary

MANY_ROWS = 50
_FEW_ROWS = 6  # below which distinct values are no sign of anything
_NEARLY_ALL = 0.9
_YEARS = 1700, 2200
_COLLISIONS = 25  # so many equal pairs would arise by chance; where none does, a key was assigned
_KEY_WORDS = {"id", "key", "index", "idx", "row", "rownum", "rownames", "no", "nr", "unnamed", "pk"}
_KEY_NAME = re.compile(r"^(|#|_c0|num|number|s\.?no\.?)$|序号|编号|学号|工号|番号|№", re.IGNORECASE)
_MEASURE_WORDS = {
    *("year", "age", "hour", "minute", "month", "week", "time", "date", "dose", "size", "count"),
    *("score", "rank", "level", "grade", "experience", "weight", "height", "price", "amount", "of"),
}
_MEASURE_NAME = re.compile("年|月|时|分数")


def words(name: str) -> set[str]:
    """The words of a column's name, in lower case: `customerID` has `customer` and `id`."""
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def nearly_unique(summary: Summary, least_rows: int = _FEW_ROWS) -> bool:
    """Whether nearly every row has a value of its own."""
    assert summary.vocabulary is not None
    distinct = len(summary.vocabulary.counts)
    return summary.present >= least_rows and distinct >= _NEARLY_ALL * summary.present


def numbers_rows(column: Column, summary: Summary, rows: int) -> bool:
    """Whether a column's numbers count or name the rows, of which the table has so many."""
    found = summary.numbers
    if column.type not in ("integer", "float") or found is None or not len(found.keys):
        return False
    if summary.present < max(_FEW_ROWS, _NEARLY_ALL * rows):
        return False
    own = words(column.name)
    if {word.removesuffix("s") for word in own} & _MEASURE_WORDS or _MEASURE_NAME.search(
        column.name
    ):
        return False
    if not _distinct_integers(found, summary.present, column.type == "integer"):
        return False
    if own & _KEY_WORDS or _KEY_NAME.search(column.name):
        return True
    low, high = found.lows[0], found.highs[-1]
    if _YEARS[0] <= low and high <= _YEARS[1]:
        return False
    if low in (0, 1) and high - low < rows:
        return True
    span = high - low + 1
    # Coarse buckets hide a few equal pairs, so there only a range without gaps is telling.
    return span < 1.01 * rows if found.shift else summary.present**2 / (2 * span) >= _COLLISIONS


def _distinct_integers(found: Histogram, present: int, typed: bool) -> bool:
    if not found.shift:
        return len(found.keys) == present and bool((found.lows == np.floor(found.lows)).all())
    if not typed:
        return False
    room = np.floor(found.highs) - np.ceil(found.lows) + 1
    return bool((found.counts <= room * (found.counts.sum() / present)).all())

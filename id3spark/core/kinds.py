"""The one place that decides whether a column is categorical or numeric, and how it is coded."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Floats
from id3spark.core.columns import Column, Kind, Type
from id3spark.core.histogram import MAX_BUCKETS, Histogram
from id3spark.core.spelling import DAY, Spelling, markers, read_numbers
from id3spark.core.summary import Summary, Vocabulary
from id3spark.core.thresholds import on_the_clock, shortest
from id3spark.core.values import TIMES, as_text, storage_of, type_of
from id3spark.errors import UserError

FEW_INTEGERS = 10  # an integer column with at most this many values is categorical
IDENTIFIER_ROWS, IDENTIFIER_SHARE = 50, 0.9
SMALL_TABLE = MAX_BUCKETS  # rows up to which every numeric column is exact
EXACT_VALUES, BINS = 1024, 253  # in a larger table; the bins' codes fit a byte
_PROFILE_BINS = 10
_STRAY_SHARE = 0.02  # of the rows: so few words among many numbers are mistakes, not categories
_STORAGE = {"integer": "int64", "float": "double", "date": "date32[day]"}


def decide(field: pa.Field, summary: Summary, forced: Kind | None) -> Column:
    """The column's kind and type. `with_values` or `with_edges` completes it."""
    kind, storage = type_of(field.type), storage_of(field.type)
    assert kind is not None
    if kind == "text" and summary.numbers is not None:
        kind = _type_of_texts(field.name, summary, forced)
        storage = _STORAGE.get(kind, "timestamp[us]" if kind == "timestamp" else storage)
    numeric = kind not in ("text", "boolean")
    if kind == "integer" and summary.vocabulary is not None and summary.numbers is not None:
        # Integers beyond 2**53 can be many and still be one float.
        many = len(summary.vocabulary.counts) > 10 * FEW_INTEGERS
        numeric = many or len(summary.numbers.keys) > FEW_INTEGERS
    return Column(
        field.name, forced or ("numeric" if numeric else "categorical"), kind, storage=storage
    )


def _type_of_texts(name: str, summary: Summary, forced: Kind | None) -> Type:
    assert summary.numbers is not None and summary.times is not None
    numbers, times = int(summary.numbers.counts.sum()), int(summary.times.counts.sum())
    strays = summary.words + min(numbers, times)
    many = len((summary.numbers if numbers >= times else summary.times).keys) > FEW_INTEGERS
    if strays and (
        forced == "numeric"
        or (forced is None and many and strays <= max(1, _STRAY_SHARE * (numbers + times)))
    ):
        stray = f"the text {summary.word!r}" if summary.word else "both numbers and dates"
        raise UserError(
            f"Column {name!r} should hold only {'numbers' if numbers >= times else 'dates'}, but "
            f"has {stray}. If that means a missing value, list it in --null-values; if the "
            "column holds categories, list it in --categorical."
        )
    if strays or not (numbers or times or forced == "numeric"):
        return "text"
    if times:
        return "text" if forced == "categorical" else "timestamp" if summary.clocks else "date"
    return "float" if summary.fractions else "integer"


def is_identifier(summary: Summary) -> bool:
    assert summary.vocabulary is not None
    distinct = len(summary.vocabulary.counts)
    return summary.present >= IDENTIFIER_ROWS and distinct >= IDENTIFIER_SHARE * summary.present


def with_values(column: Column, summary: Summary, copies: int, parse: Spelling | None) -> Column:
    """A categorical column with its values in the order of their type."""
    assert summary.vocabulary is not None and summary.vocabulary.texts is not None
    texts, counts = summary.vocabulary.texts, summary.vocabulary.counts
    keys = {"text": texts}
    if column.type in ("integer", "float"):
        if parse is not None:  # one value for all spellings of a number
            numbers = read_numbers(texts, parse)
            long = pa.array((np.abs(numbers) >= 2.0**53) & (column.type == "integer"))
            merged = Vocabulary.of(pc.if_else(long, texts, as_text(pa.array(numbers))), counts)
            assert merged.texts is not None and not markers(merged.texts).any()
            texts, counts = merged.texts, merged.counts
            if np.nanmax(np.abs(numbers)) >= 2.0**63 and column.type == "integer":
                column = dataclasses.replace(column, storage="string")
        keys = {"number": texts.cast(pa.float64()), "text": texts}
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()
    return dataclasses.replace(
        column,
        values=tuple(texts.take(order).to_pylist()),
        counts=np.r_[copies - counts.sum(), counts[order]],
    )


def with_edges(column: Column, summary: Summary, copies: int, max_bins: int | None) -> Column:
    """A numeric column, exact if it has few enough values and otherwise in bins."""
    histogram = histogram_of(column, summary)
    exact_values = max_bins or (MAX_BUCKETS if copies <= SMALL_TABLE else EXACT_VALUES)
    if not histogram.shift and len(histogram.keys) <= exact_values:
        return _counted(column, histogram, histogram.lows, copies, exact=True)
    return _counted(column, histogram, _edges(column, histogram, max_bins or BINS), copies)


def profiled(column: Column, summary: Summary, copies: int) -> Column:
    """The column as a model keeps it."""
    if not column.numeric:
        return column
    histogram = histogram_of(column, summary)
    return _counted(column, histogram, _edges(column, histogram, _PROFILE_BINS), copies)


def histogram_of(column: Column, summary: Summary) -> Histogram:
    if column.type in TIMES and summary.times is not None:
        if column.type == "date":
            return Histogram.of(np.floor(summary.times.highs / DAY), summary.times.counts)
        return summary.times
    assert summary.numbers is not None
    return summary.numbers


def _edges(column: Column, histogram: Histogram, bins: int) -> Floats:
    if len(histogram.keys) < 2:
        return np.zeros(0)
    low, high = histogram.gaps(bins)
    low = np.where(np.isinf(low), np.minimum(high - np.abs(high) - 1, 0), low)
    edges = on_the_clock(low, high) if column.type in TIMES else shortest(low, high)
    return np.unique(edges[np.isfinite(edges)])


def _counted(
    column: Column, histogram: Histogram, edges: Floats, copies: int, exact: bool = False
) -> Column:
    counts = np.zeros(len(edges) + 2, np.int64)
    np.add.at(counts, np.searchsorted(edges, histogram.lows) + 1, histogram.counts)
    counts[0] = copies - counts.sum()
    return dataclasses.replace(column, edges=edges, counts=counts, exact=exact)

"""The one place that decides whether a column is categorical or numeric, and how it is coded."""

import logging
import re
from copy import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.column import Column, Kind, Type
from id3spark.core.columns.histogram import MAX_BUCKETS, Histogram, marks
from id3spark.core.columns.misread_text import is_amount, warn_of_twins
from id3spark.core.columns.rounding import on_the_clock, shortest
from id3spark.core.columns.spelling import DAY, Spelling, has_decimal_mark, matches
from id3spark.core.columns.summary import Summary, Vocabulary
from id3spark.core.columns.times import in_either_order
from id3spark.core.columns.values import (
    TIMES,
    number_texts,
    require_date_order,
    storage_of,
    type_of,
)
from id3spark.errors import UserError
from id3spark.settings import Settings
from id3spark.wording import named

log = logging.getLogger("id3spark")

FEW_INTEGERS = 7  # so many integers are categories, where splits are multiway
FEW_BESIDE_WORDS = 10  # at most this many distinct numbers beside a word are categories, as it is
MANY_NUMBERS, FEW_WORDS = 100, 10  # distinct ones: such words stand in for numbers, in any share
SMALL_TABLE = MAX_BUCKETS  # rows up to which every numeric column is exact
EXACT_VALUES, BINS = 1024, 253  # in a larger table; the bins' codes fit a byte
_EXACT_SLOTS = 1 << 23
_PROFILE_BINS = 10
_STRAY_SHARE = 0.02  # of the rows: so few words among many numbers are mistakes, not categories
_STORAGE = {"integer": "int64", "float": "double", "date": "date32[day]"}


def decide(field: pa.Field, summary: Summary, forced: Kind | None, settings: Settings) -> Column:
    """The column's kind and type. `with_values` or `with_edges` completes it."""
    kind, storage = type_of(field.type), storage_of(field.type)
    assert kind is not None
    if kind == "text" and summary.numbers is not None:
        kind = _type_of_texts(field.name, summary, forced)
        storage = _STORAGE.get(kind, "timestamp[us]" if kind == "timestamp" else storage)
    numeric = kind not in ("text", "boolean")
    if kind == "integer" and summary.vocabulary is not None and summary.numbers is not None:
        # Integers beyond 2**53 can be many and still be one float.
        many = len(summary.vocabulary.counts) > MANY_NUMBERS
        numeric = many or len(summary.numbers.keys) > _most_codes(field.name, settings)
    return Column(
        field.name, forced or ("numeric" if numeric else "categorical"), kind, storage=storage
    )


def _most_codes(name: str, settings: Settings) -> int:
    """How many distinct integers are categories. Where splits have two branches, thresholds serve
    better, as they also place a number that training never saw."""
    if name in (settings.monotone or ()):
        return 0
    named_values = name in (settings.display_names or ())
    return FEW_INTEGERS if settings.split == "multiway" or named_values else 2


def _type_of_texts(name: str, summary: Summary, forced: Kind | None) -> Type:
    """What the cells of a text file are. A few words among many numbers or dates are refused."""
    assert summary.numbers is not None and summary.times is not None
    numbers, times = int(summary.numbers.counts.sum()), int(summary.times.counts.sum())
    if summary.word and summary.word[0].isdigit() and forced != "categorical":
        _refuse_open_dates(name, summary)
    if strays := summary.words + min(numbers, times):
        _judge_strays(name, summary, forced, strays)
        return "text"
    if times:
        return "text" if forced == "categorical" else "timestamp" if summary.clocks else "date"
    if not numbers and forced != "numeric":
        return "text"
    # 12.0 and 1.2e1 are ways to write 12.
    lows = summary.numbers.lows
    whole = not summary.numbers.shift and ((lows == np.floor(lows)) & (abs(lows) < 2.0**53)).all()
    return "float" if summary.fractions and not whole else "integer"


def _refuse_open_dates(name: str, summary: Summary) -> None:
    """Dates that can be read in two ways were counted as words."""
    assert summary.times is not None
    word = pa.array([summary.word])
    if not in_either_order(word)[0]:
        return
    if (listed := summary.vocabulary) is not None and listed.texts is not None:
        dates = summary.times.counts.sum() + listed.counts[in_either_order(listed.texts)].sum()
        if 2 * dates < listed.counts.sum():
            return
    require_date_order(name, word)


def _judge_strays(name: str, summary: Summary, forced: Kind | None, strays: int) -> None:
    """Refuse, or warn of, words in a column that is mostly numbers or dates."""
    assert summary.numbers is not None and summary.times is not None
    fewest, most = sorted((summary.times, summary.numbers), key=lambda found: found.counts.sum())
    rows, distinct = most.counts.sum(), len(most.keys)
    padded = re.fullmatch(r"0\d+", summary.word or "")  # such as postal codes, which are text
    if forced == "categorical" or (forced is None and (padded or distinct <= FEW_BESIDE_WORDS)):
        return
    things = "numbers" if most is summary.numbers else "dates"
    few = len(summary.first_words) + len(fewest.keys) <= FEW_WORDS
    listed = ", ".join(map(repr, summary.first_words[: FEW_WORDS if few else 1]))
    stray = f"the text {listed}" if listed else "both numbers and dates"
    advice = (
        f"If that means a missing value, list it in {named('null_values')}; if the column holds "
        f"categories, list it in {named('categorical')}."
    )
    other_mark = has_decimal_mark(summary.word or "")
    if other_mark:  # the decimal mark was settled from the start of the file
        marks = f"{named('decimal', 'point')} or {named('decimal', 'comma')}"
        advice = f"If that is a number, give {marks}. {advice}"
    elif is_amount(summary.word or ""):
        advice = f"If that is a number with a unit, remove the unit. {advice}"
    stand_ins = few and distinct > MANY_NUMBERS
    if forced == "numeric" or other_mark or stand_ins or strays <= max(1, _STRAY_SHARE * rows):
        raise UserError(f"Column {name!r} should hold only {things}, but has {stray}. {advice}")
    if strays < rows:
        log.warning(f"column {name!r} is mostly {things}, but has {stray}, so it is text. {advice}")


def with_values(column: Column, summary: Summary, copies: int, parse: Spelling | None) -> Column:
    """A categorical column with its values in the order of their type."""
    assert summary.vocabulary is not None and summary.vocabulary.texts is not None
    texts, counts = summary.vocabulary.texts, summary.vocabulary.counts
    if column.type == "text" and parse is not None:
        if matches(texts, "(?i)^(true|false)$").all():
            texts, counts = _merged(_first_spellings(texts), counts)
        warn_of_twins(column.name, texts)
    keys = {"text": texts}
    if column.type in ("integer", "float"):
        if parse is not None:
            texts, counts = _merged(number_texts(texts, parse), counts)
            if column.type == "integer" and not _fit_integers(texts):
                column = replace(column, storage="string")
        keys = {"number": texts.cast(pa.float64()), "text": texts}
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()
    return replace(
        column,
        values=tuple(texts.take(order).to_pylist()),
        counts=np.r_[copies - counts.sum(), counts[order]],
    )


def _merged(texts: pa.Array, counts: Ints) -> tuple[pa.Array, Ints]:
    merged = Vocabulary.of(texts, counts)
    return merged.texts, merged.counts


def _first_spellings(texts: pa.Array) -> pa.Array:
    """Each text in the letter case that sorts first among those that the column has."""
    first = {text.lower(): text for text in sorted(texts.to_pylist(), reverse=True)}
    return pa.array([first[text.lower()] for text in texts.to_pylist()], pa.string())


def _fit_integers(texts: pa.Array) -> bool:
    return bool((np.abs(texts.cast(pa.float64()).to_numpy()) < 2.0**63).all())


def bin_limits(copies: int, tables: int, max_bins: int | None) -> tuple[int, int]:
    """The most values of an exact column, and the bins of any other. `tables` is the number of
    numeric columns times the classes: each has a count per value at every node."""
    if max_bins:
        return max_bins, max_bins
    if copies > SMALL_TABLE:
        return EXACT_VALUES, BINS
    most = min(max(_EXACT_SLOTS // max(tables, 1), BINS), MAX_BUCKETS)
    return most, most


def with_edges(
    column: Column, summary: Summary, copies: int, limits: tuple[int, int], finer: Histogram | None
) -> Column:
    """A numeric column, exact if it has few enough values and otherwise in bins."""
    histogram, (exact_values, bins) = histogram_of(column, summary), limits
    if not histogram.shift and len(histogram.keys) <= exact_values:
        return _counted(column, histogram, histogram.lows, copies, exact=True)
    edges = _edges(column, histogram, bins, finer)
    if histogram.shift and finer is None and column.type not in TIMES:  # see `coarse_numbers`
        edges = np.unique(marks(edges, histogram.shift))
    return _counted(column, histogram, edges, copies)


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


def _edges(
    column: Column, histogram: Histogram, bins: int, finer: Histogram | None = None
) -> Floats:
    if len(histogram.keys) < 2:
        return np.zeros(0)
    low, high = histogram.gaps(bins, finer)
    with np.errstate(invalid="ignore", over="ignore"):  # a gap may end at infinity too
        low = np.where(np.isinf(low), np.fmin(high - np.abs(high) - 1, 0), low)
    edges = on_the_clock(low, high) if column.type in TIMES else shortest(low, high)
    return np.unique(edges[np.isfinite(edges)])


def _counted(
    column: Column, histogram: Histogram, edges: Floats, copies: int, exact: bool = False
) -> Column:
    counts = np.zeros(len(edges) + 2, np.int64)
    np.add.at(counts, np.searchsorted(edges, histogram.lows) + 1, histogram.counts)
    counts[0] = copies - counts.sum()
    return replace(column, edges=edges, counts=counts, exact=exact)

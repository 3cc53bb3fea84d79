"""The label: its classes, the rows that lack one, and labels that are no classes at all."""

import re
from copy import replace

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Ints
from id3spark.core.columns import kinds
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.columns.histogram import Histogram
from id3spark.core.columns.identifiers import MANY_ROWS, nearly_unique
from id3spark.core.columns.spelling import Spelling, matches
from id3spark.core.columns.summary import Summary
from id3spark.core.columns.values import TIMES, Categories, as_text
from id3spark.errors import UserError
from id3spark.settings import Settings
from id3spark.wording import named

MAX_CLASSES = 2000
# Markers of a missing value that nobody means as a class. `none`, `null` and `-` may be one.
_UNKNOWN = r"^(\?|NA|(?i:n/a|n\.a\.|<na>|#n/a)|NaN|nan|\\N)$"
_MANY_NUMBERS, _SOME_NUMBERS, _FEW_NUMBERS = 20, 10, 5  # distinct values
_EVEN = 10  # the most that one numbered class outweighs another by


def label_of(
    column: Column, summary: Summary, copies: int, parse: Spelling | None, settings: Settings
) -> Column:
    """The label with its classes, or in regression with its bins."""
    if column.numeric:
        if column.type in TIMES:
            raise UserError(f"Regression predicts numbers, and {column.name!r} holds times.")
        if not np.isfinite(kinds.histogram_of(column, summary).lows).all():
            raise UserError(f"The label {column.name!r} has an infinite value.")
        return kinds.profiled(replace(column, storage="double"), summary, copies)
    check_classes(column.name, summary)
    if nearly_unique(summary, MANY_ROWS):
        raise _too_many_classes(column.name, "a different value in nearly every row")
    label = _without_unknown(kinds.with_values(column, summary, copies, parse))
    if len(label.values) > MAX_CLASSES:
        raise _too_many_classes(column.name, f"over {MAX_CLASSES:,} values")
    stated = settings.task or column.name in settings.categorical
    if not stated and column.type in ("integer", "float") and _is_amount(summary):
        raise UserError(
            f"The label {column.name!r} looks like an amount: it has {len(label.values):,} numbers "
            f"from {label.values[0]} to {label.values[-1]}. Use {named('task', 'regression')} to "
            f"predict a number, or {named('task', 'classification')} if each is a class."
        )
    return label


def label_codes(label: Column, values: pa.Array, spelling: Spelling | None) -> Ints:
    """The codes of a table's labels. One such as `?` or `NA` is missing, unless it is a class."""
    codes = Categories(label).codes(values, spelling)
    if len(unseen := np.flatnonzero(codes == label.size)):
        codes[unseen[matches(as_text(values.take(unseen)), _UNKNOWN)]] = MISSING
    return codes


def check_classes(name: str, summary: Summary) -> None:
    """Refuse a label that plainly has too many values, as soon as some rows show it."""
    vocabulary = summary.vocabulary
    if vocabulary and (vocabulary.texts is None or len(vocabulary.counts) > 2 * MAX_CLASSES):
        raise _too_many_classes(name, f"over {MAX_CLASSES:,} values")


def _without_unknown(label: Column) -> Column:
    unknown = matches(pa.array(label.values, pa.string()), _UNKNOWN)
    # Among other abbreviations, NA is one too: EU, APAC, NA.
    others = [value for value, marker in zip(label.values, unknown, strict=True) if not marker]
    coded = all(re.fullmatch("[A-Z]{2,5}", value) for value in others)
    if "NA" in label.values and coded and not {"NO", "FALSE", "BAD", "NEG"} & set(others):
        unknown[label.values.index("NA")] = False
    if not unknown.any():
        return label
    if unknown.all():
        raise UserError(f"The table has no rows with a label: each is {label.values[0]!r}.")
    counts = label.counts[1:]
    return replace(
        label,
        values=tuple(np.array(label.values, object)[~unknown]),
        counts=np.r_[label.counts[MISSING] + counts[unknown].sum(), counts[~unknown]],
    )


def _is_amount(summary: Summary) -> bool:
    found = summary.numbers
    if found is None or len(found.keys) <= _FEW_NUMBERS or _are_class_numbers(found):
        return False
    fractions = (found.lows != np.floor(found.lows)).any()
    most = _SOME_NUMBERS if fractions else _MANY_NUMBERS
    return len(found.keys) > min(most, summary.present / 2)


def _are_class_numbers(found: Histogram) -> bool:
    """Whether the numbers count up from 0 or 1, each with rows enough to be a class."""
    first, size = found.lows[0], len(found.keys)
    counting = first in (0, 1) and np.array_equal(found.lows, first + np.arange(size))
    even = found.counts.max() <= _EVEN * found.counts.min() and found.counts.min() > 2
    return counting and (size <= _MANY_NUMBERS or bool(even))


def _too_many_classes(name: str, what: str) -> UserError:
    return UserError(
        f"The label {name!r} has {what}, too many for classes. "
        f"Use {named('task', 'regression')} to predict a number, or name another column with "
        f"{named('label')}."
    )

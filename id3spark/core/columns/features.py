"""Which columns become features, and why the others are left out."""

import re
from copy import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from id3spark.core.columns.column import MISSING, Column
from id3spark.core.columns.identifiers import MANY_ROWS, nearly_unique, numbers_rows, words
from id3spark.core.columns.spelling import (
    SHORT,
    Spelling,
    markers,
    matches,
    plain_words,
    read_numbers,
    read_times,
    tidy,
)
from id3spark.core.columns.summary import MAX_TEXT_MB, MAX_VALUES, Summary
from id3spark.core.columns.values import Categories
from id3spark.errors import UserError, suggestion
from id3spark.settings import Settings
from id3spark.wording import named

_MANY = 20  # distinct numbers, which are then more likely amounts than codes
_FEW_WORDS = 10  # distinct texts among them
_CODE_WORDS = {"code", "zip", "zipcode", "postal", "postcode", "plz", "fips", "id", "no", "nr"}
_DATE_WORDS = {
    *("date", "day", "time", "timestamp", "dt", "at", "on", "since"),
    *("created", "updated", "joined", "opened", "closed", "ordered", "born", "birth", "dob", "due"),
}
_DATE_NAME = re.compile("datum|fecha|дата|日期|时间|日付", re.IGNORECASE)
_DAY_ZERO, _SERIAL_DAYS = date(1899, 12, 30), (7_000, 55_000)  # from 1919 to 2050


def reason_to_leave_out(column: Column, summary: Summary, rows: int, wanted: bool) -> str | None:
    """`wanted` says that the settings ask for the column, which is then kept where it can be."""
    keep = f"list it in {named('features')} to keep it"
    if column.numeric or (column.type == "integer" and summary.present < MANY_ROWS):
        numbers = not wanted and numbers_rows(column, summary, rows)
        return f"it numbers the rows, like an identifier; {keep}" if numbers else None
    assert summary.vocabulary is not None
    unlisted = summary.vocabulary.texts is None
    excess = f"over {MAX_VALUES:,} values or {MAX_TEXT_MB} MB of distinct text"
    if unlisted and wanted:
        raise UserError(f"Column {column.name!r} has {excess}, the limit.")
    if wanted or not (unlisted or nearly_unique(summary)):
        return None
    if column.type == "text" and (cause := _numbers_as_text(summary)):
        return cause
    if unlisted:
        advice = f"; if it holds numbers, list it in {named('numeric')}" * (column.type == "text")
        return f"it has {excess}, like an identifier{advice}"
    return f"it is nearly unique, like an identifier; {keep}"


def note_on_text(column: Column, summary: Summary) -> str | None:
    """A sentence on a text feature that may hold amounts. Plainly padded amounts are refused."""
    assert summary.vocabulary is not None
    texts = summary.vocabulary.texts
    if texts is None or len(texts) <= _MANY or words(column.name) & _CODE_WORDS:
        return None
    filled = texts.filter(~markers(texts))
    if len(filled) > _MANY and matches(filled, r"^0\d{1,15}(\.\d+)?$").all():
        numbers = filled.cast(pa.float64()).to_numpy()
        # Postal codes fill their width. Amounts in a wide field leave it empty, by varying lengths.
        if numbers.min() < 100 and numbers.max() > 10 * max(numbers.min(), 1):
            raise UserError(
                f"Column {column.name!r} has numbers padded with zeros, such as "
                f"{min(filled.to_pylist())!r}. List it in {named('numeric')} if they are amounts, "
                f"or in {named('categorical')} if they are codes."
            )
    if matches(texts, r"^[1-9]\d*$|^0$").all():  # whole numbers that were made text on purpose
        return None
    cause = _numbers_as_text(summary)
    return cause and f"Column {column.name!r} counts as {len(texts):,} categories: {cause}."


def note_on_numbers(column: Column, summary: Summary) -> str | None:
    """A sentence on a column that is named like a date, and holds a spreadsheet's day numbers."""
    found, (first, last) = summary.numbers, _SERIAL_DAYS
    dated = words(column.name) & _DATE_WORDS or _DATE_NAME.search(column.name)
    if not dated or found is None or not len(found.keys):
        return None
    if found.lows[0] < first or found.highs[-1] > last:
        return None
    day = _DAY_ZERO + timedelta(found.lows[0])
    return (
        f"Column {column.name!r} counts as numbers, though {found.lows[0]:.0f} looks like a "
        f"spreadsheet's date, {day}. Format it as dates before saving."
    )


def _numbers_as_text(summary: Summary) -> str | None:
    assert summary.vocabulary is not None
    texts = summary.vocabulary.texts
    if texts is None or len(texts) <= _MANY:
        return None
    if plain_words(tidy(texts[:SHORT]).fill_null(""), Spelling()).sum() > _FEW_WORDS:
        return None  # as below, without reading a million names
    tidied = tidy(texts).fill_null("")
    things, others = "numbers", np.isnan(read_numbers(tidied, Spelling()))
    if others.mean() > 0.5:
        things, others = "dates", np.isnan(read_times(tidied, Spelling()))
    if others.sum() > min(_FEW_WORDS, len(texts) / 5):
        return None
    advice = f"list it in {named('numeric')}"
    if strays := sorted(texts.filter(others & ~markers(tidied)).to_pylist()):
        advice += f", and {strays[0]!r} in {named('null_values')}"
    return f"it holds {things} as text; {advice}"


def in_given_order(column: Column, order: list[str]) -> Column:
    """A categorical column with its values in the order that the settings give, all of them."""
    codes = Categories(column).codes(pa.array(order, pa.string()), None).tolist()
    known = [code for code in codes if code not in (MISSING, column.size)]
    if absent := set(range(1, column.size)) - set(known):
        value = column.values[min(absent) - 1]
        raise UserError(
            f"{named('ordered')} lacks the value {value!r} of column {column.name!r}."
            + suggestion(value, order)
        )
    if len(set(known)) < len(known):
        raise UserError(f"{named('ordered')} lists a value of column {column.name!r} twice.")
    pairs = [(code, text) for code, text in zip(codes, order, strict=True) if code != MISSING]
    values = tuple(text if code == column.size else column.values[code - 1] for code, text in pairs)
    counts = np.r_[column.counts, 0][[MISSING, *(code for code, _ in pairs)]]
    return replace(column, values=values, counts=counts)


def check_monotone(features: list[Column], label: Column, settings: Settings) -> None:
    """Refuse directions that cannot hold."""
    if not settings.monotone:
        return
    if len(label.values) > 2:
        raise UserError(
            f"{named('monotone')} needs two classes or a number, and {label.name!r} has "
            f"{len(label.values):,} classes."
        )
    for column in features:
        has_order = column.numeric or column.name in (settings.ordered or ())
        if column.name in settings.monotone and not (has_order or column.type == "boolean"):
            raise UserError(
                f"{named('monotone')} names {column.name!r}, whose categories have no order. "
                f"Give them one with {named('ordered')}, or list the column in {named('numeric')}."
            )

"""Dates and times as text files write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Bools, Floats

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)"
    r"(?:[.,](?P<micro>\d{1,6})\d{0,3})?)?)? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT|(?P<sign>[+-])(?P<hours>[01]\d|2[0-3])(?::?(?P<minutes>[0-5]\d))?)?)?"
)
_EITHER_ORDER = (
    r"(?P<one>\d\d?)/(?P<other>\d\d?)/(?P<year>\d{4}|\d\d)",
    r"(?P<one>\d\d?)-(?P<other>\d\d?)-(?P<year>\d{4})",
)
_DATES = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
    rf"(?P<day>\d\d?)[ -]{_NAME}[ -](?P<year>\d{{4}}|\d\d)",
    rf"{_NAME} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    *_EITHER_ORDER,
)
_START = r"^(?:\d{1,4}[-/. 年]\w+\.?[-/. 月]\d|[A-Za-z]{3,9}\.? \d)"
_PROBE = 16
_CENTURY_TURNS = 69  # as in POSIX, the year 68 is 2068 and 69 is 1969


def parse_times(texts: pa.Array, day_first: bool | None) -> Floats:
    """Microseconds since 1970 in UTC. NaN for other text, and for a date whose order is open."""
    if (iso := _iso(texts)) is not None:
        return iso
    result = np.full(len(texts), np.nan)
    left = np.flatnonzero(pc.match_substring_regex(texts, _START).fill_null(False).to_numpy(False))
    for date in _DATES:
        if not len(left):
            break
        pattern = f"(?i)^{date}{_CLOCK}$"
        fits = pc.match_substring_regex(texts.take(left), pattern).to_numpy(False)
        if fits.any():
            parts = pc.extract_regex(texts.take(left[fits]), pattern)
            result[left[fits]] = _moments(parts, day_first)
            left = left[~fits]
    return result


def in_either_order(texts: pa.Array) -> Bools:
    """Which texts are two different dates, as `01/02/2024` is."""
    return np.abs(parse_times(texts, True) - parse_times(texts, False)) > 0


def _iso(texts: pa.Array) -> Floats | None:
    """The usual spelling, which Arrow reads by itself, and far faster."""
    for zone in (None, "UTC"):
        try:
            texts[:_PROBE].cast(pa.timestamp("us", zone))  # a cast is slow to fail on many texts
            moments = texts.cast(pa.timestamp("us", zone))
        except pa.ArrowInvalid:
            continue
        return moments.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy(False)
    return None


def _moments(parts: pa.StructArray, day_first: bool | None) -> Floats:
    groups = {field.name: parts.field(field.name) for field in parts.type}

    def number(name: str) -> np.ndarray:
        return pc.ascii_lpad(groups[name], 1, "0").cast(pa.int64()).to_numpy()

    def starts(name: str, text: str) -> Bools:
        return pc.starts_with(pc.ascii_lower(groups[name]), text).to_numpy(False)

    year = number("year")
    short = pc.binary_length(groups["year"]).to_numpy() == 2
    year = year + short * np.where(year < _CENTURY_TURNS, 2000, 1900)
    if "one" in groups:
        one, other = number("one"), number("other")
        swapped = one > 12 if day_first is None else day_first
        day, month = np.where(swapped, one, other), np.where(swapped, other, one)
        if day_first is None:
            month = np.where((day <= 12) & (day != month), 0, month)
    elif "name" in groups:
        short_names = pc.ascii_lower(pc.utf8_slice_codeunits(groups["name"], 0, 3))
        day, month = number("day"), pc.index_in(short_names, pa.array(_MONTHS)).to_numpy() + 1
    else:
        day, month = number("day"), number("month")
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    hour, am, pm = number("hour"), starts("half", "a"), starts("half", "p")
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    real &= hour < np.where(am | pm, 13, 24)
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    zone = (number("hours") * 60 + number("minutes")) * np.where(starts("sign", "-"), -1, 1)
    minutes = (days.astype(np.int64) * 24 + hour) * 60 + number("minute") - zone
    micro = pc.ascii_rpad(groups["micro"], 6, "0").cast(pa.int64()).to_numpy()
    return np.where(real, (minutes * 60 + number("second")) * 1_000_000 + micro, np.nan)

import math
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.core.columns.spelling import Spelling, read_numbers, read_times, tidy

NONE = math.nan
POINT, COMMA = Spelling(), Spelling(",")


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("12", 12, 12),
        ("+1.5e3", 1500, NONE),
        ("-,5", NONE, -0.5),
        ("1.234", 1.234, 1234),
        ("1,234", 1234, 1.234),
        ("1,234,567.5", 1234567.5, NONE),
        ("1.234,5", NONE, 1234.5),
        ("1\u202f234", 1234, 1234),
        ("1'234.5", 1234.5, NONE),
        ("１２", 12, 12),
        ("\u22123", -3, -3),
        ("-Infinity", -math.inf, -math.inf),
        *((text, NONE, NONE) for text in ("007", "-01", "1,2,3", "1.2.3", "12 kg", "²", "", None)),
    ],
)
def test_numbers_whatever_stands_beside_them(text, point, comma):
    for before in ([], ["1"] * 100, ["word"]):
        texts = pa.array([*before, text], pa.string())
        found = [read_numbers(texts, spelling)[-1] for spelling in (POINT, COMMA)]
        np.testing.assert_equal(found, [point, comma])


def micros(*parts):
    return (datetime(*parts, tzinfo=UTC) - datetime.fromtimestamp(0, UTC)) / datetime.resolution


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(
            (text, micros(2024, 1, 31))
            for text in (
                *("2024-01-31", "2024/1/31", "2024年1月31日", "31.01.2024", "31/01/2024"),
                *("1/31/24", "01-31-2024", "31 Jan 2024", "31-JAN-24", "January 31, 2024"),
                *("2024-01-31T01:30+01:30", "2024-01-30 19:00:00-0500", "1/31/2024 12:00 AM"),
            )
        ),
        ("2024-01-31T10:20:30.5Z", micros(2024, 1, 31, 10, 20, 30, 500_000)),
        ("2024-01-31 10", micros(2024, 1, 31, 10)),
        ("31 Jan 1969, 1:02:03.123456789 pm", micros(1969, 1, 31, 13, 2, 3, 123_456)),
        ("05/05/99", micros(1999, 5, 5)),
        *(
            (text, NONE)
            for text in (
                *("2023-02-29", "2024-13-01", "2024-01-00", "2024-01-31 24:00", "01/02/2024"),
                *("1.2.10", "10-12-14", "20240131", "12 Mayors 2024", None),
            )
        ),
    ],
)
def test_times_whatever_stands_beside_them(text, expected):
    for before in ([], ["2000-01-01"] * 100, ["word"]):
        found = read_times(pa.array([*before, text], pa.string()), POINT)[-1]
        np.testing.assert_equal(found, expected)


@given(st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1)))
def test_times_in_a_given_order(moment):
    expected = micros(*moment.timetuple()[:6], moment.microsecond)
    for day_first, form in ((True, "%d/%m/%Y %H:%M:%S.%f"), (False, "%m-%d-%Y %I:%M:%S.%f %p")):
        texts = pa.array([moment.strftime(form)])
        assert read_times(texts, Spelling(".", day_first))[0] == expected


def test_tidy():
    texts = pa.array([" a\t", "New\u00a0York", "e\u0301", "Ａ", " ", "", None])
    assert tidy(texts).to_pylist() == ["a", "New York", "é", "Ａ", None, "", None]

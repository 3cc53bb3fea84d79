"""CSV output, read back by other parsers."""

import csv
import datetime
import io
import re

import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.io.scores.csvlines import file_bytes, header_line, lines


def written(*columns):
    return file_bytes(lines(columns)).to_pybytes()


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+A1", "'+A1"),
        ("-2+3", "'-2+3"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" =1", "' =1"),
        ("\t1", '"\'\t1"'),
        ("'=1", "''=1"),
        ('=A("x")', '"\'=A(""x"")"'),
        ("-5", "-5"),
        ("+1.5e-3", "+1.5e-3"),
        ("-1,5", '"-1,5"'),
        ("'tis", "'tis"),
        ("007", "007"),
        ("null", "null"),
        ("", '""'),
        (None, ""),
    ],
)
def test_how_a_text_is_written(text, cell):
    assert lines([pa.array([text], pa.string())]).to_pylist() == [cell]


def test_names_are_protected_too():
    assert header_line(["=x", "a,b", "天"]) == '\'=x,"a,b",天'


def test_other_types_keep_their_values():
    noon = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.UTC)
    columns = [
        pa.array([-5, 2**60]),
        pa.array([1.0, -1e-7]),
        pa.array([float("nan"), -float("inf")]),
        pa.array([True, None]),
        pa.array([noon, None], pa.timestamp("ms", "Asia/Tokyo")),
    ]
    assert lines(columns).to_pylist() == [
        "-5,1.0,NaN,true,2024-01-01 12:00:00.000000Z",
        f"{2**60},-1e-7,-Inf,,",
    ]


@given(
    st.lists(
        st.tuples(st.none() | st.text("=+-@'\",;\\ \t\r\n1a天"), st.floats(allow_nan=False)),
        min_size=1,
    )
)
def test_every_value_comes_back_and_none_is_a_formula(rows):
    texts, numbers = map(list, zip(*rows, strict=True))
    data = written(pa.array(texts, pa.string()), pa.array(numbers))
    table = pyarrow.csv.read_csv(
        io.BytesIO(b"t,n\n" + data),
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types={"t": pa.string(), "n": pa.float64()},
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            null_values=[""],
        ),
    )
    undone = [t and re.sub(r"^'(?='*([\t\r]|\s*[=+\-@]))", "", t) for t in table["t"].to_pylist()]
    assert (undone, table["n"].to_pylist()) == (texts, numbers)
    for cell, _ in csv.reader(io.StringIO(data.decode(), newline="")):
        assert not cell.startswith(tuple("=+-@")) or re.fullmatch(r"[+-][\d,]+\s*", cell)

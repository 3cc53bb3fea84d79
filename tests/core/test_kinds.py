from contextlib import ExitStack
from datetime import date

import pyarrow as pa
import pytest

from id3spark.core.describing import describe
from id3spark.core.encoding import Encoder
from id3spark.core.spelling import Spelling
from id3spark.core.table import LocalTable
from id3spark.core.values import Cells
from id3spark.errors import UserError
from id3spark.settings import Settings

CSV = Spelling()
NUMBERS = [str(n) for n in range(100)]
DAYS = [f"2024-01-{day:02}" for day in range(1, 32)]


def column_of(values, spelling=CSV, **settings):
    table = pa.table({"x": values * 2, "y": ["a", "b"] * len(values)})
    with ExitStack() as stack:
        return describe(LocalTable.of(table, spelling), Settings(**settings), stack)[0].features[0]


def branches(column, values, spelling=None):
    """The value that each one is taken for."""
    codes = Encoder([column]).column(0, Cells.of(pa.array(values), (), spelling), spelling)
    return [(None, *column.values, "unseen")[code] for code in codes]


@pytest.mark.parametrize(
    ("texts", "kind", "type"),
    [
        (NUMBERS[:10], "categorical", "integer"),
        (NUMBERS[:11], "numeric", "integer"),
        (["0.5", "1"], "numeric", "float"),
        ([*NUMBERS, "n/a", "?", "#DIV/0!", " ", ""], "numeric", "integer"),
        ([*NUMBERS, "1,234"], "numeric", "integer"),
        ([*NUMBERS, "007"], "categorical", "text"),
        (["2", "3", "4", "5more"], "categorical", "text"),
        ([*DAYS, "31 Jan 2023", "NaT"], "numeric", "date"),
        ([*DAYS, "2024-01-01T10:00Z"], "numeric", "timestamp"),
        (["01/02/2024", "soon", "never"], "categorical", "text"),
    ],
)
def test_kinds_of_cells(texts, kind, type):
    column = column_of(texts)
    assert (column.kind, column.type) == (kind, type)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1.0", "1", "+1", "1e1", "2", "NA"], ("1", "2", "10")),
        (["9007199254740993", "+9007199254740992"], ("9007199254740992", "9007199254740993")),
        (["TRUE", "true", "False"], ("False", "TRUE")),
        (["é", "e\u0301 ", "", "NA"], ("", "NA", "é")),
    ],
)
def test_spellings_of_one_value_are_one_category(texts, values):
    column = column_of(texts)
    assert column.values == values
    assert set(branches(column, texts, CSV)) - {None} == set(values)


@pytest.mark.parametrize(
    ("texts", "message", "cure"),
    [
        ([*NUMBERS, "about 5"], "'x' .*'about 5'.*--null-values", {"null_values": "about 5"}),
        ([*DAYS * 3, "2024-02-30"], "only dates.*--categorical", {"categorical": "x"}),
        (NUMBERS + ["1,5"] * 200, "'1,5'.*--decimal", {"spelling": Spelling(",")}),
        (["01/02/2024", "?"], "'x' .*'01/02/2024'.*--date-order", {"categorical": "x"}),
        (["01/02/2024", "03/04/2024", "?"], "--date-order", {"spelling": Spelling(".", True)}),
    ],
)
def test_doubt_is_refused_until_a_setting_settles_it(texts, message, cure):
    with pytest.raises(UserError, match=message):
        column_of(texts)
    assert column_of(texts, **cure).name == "x"


@pytest.mark.parametrize(
    ("texts", "warning"),
    [
        (NUMBERS + ["unknown"] * 20, "mostly numbers, but has the text 'unknown'"),
        ([f"{n} kg" for n in NUMBERS], "numbers with a unit, such as '0 kg'"),
        ([f"${n}.50" for n in NUMBERS], "numbers with a unit"),
        (["yes", "Yes.", "no"], "both 'Yes.' and 'yes'"),
    ],
)
def test_text_that_looks_like_a_slip_is_named(caplog, texts, warning):
    assert column_of(texts).type == "text"
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("trained", "scored", "spelling", "expected"),
    [
        ([1, 2], [1.0, 1.5, None], None, ["1", "unseen", None]),
        ([1, 2], ["1", "2.0", "NA", "one"], None, ["1", "2", None, "unseen"]),
        ([1, 1234], ["1,0", "1.234"], Spelling(","), ["1", "1234"]),
        (["007", "x"], [7], None, ["unseen"]),
        (["1", "1.0"], ["1.00"], CSV, ["unseen"]),
        ([2**53, 1], [str(2**53 + 1)], CSV, ["unseen"]),
        ([True, False], ["TRUE", "no", "1", "t"], CSV, ["true", "false", "true", "unseen"]),
        (["TRUE", "FALSE"], [True], None, ["TRUE"]),
        (["1", "2", "3"], ["yes"], CSV, ["unseen"]),
        (["2024-01-31", "x"], [date(2024, 1, 31)], None, ["2024-01-31"]),
        (["e\u0301 ", "x"], ["é", "X"], CSV, ["e\u0301 ", "unseen"]),
        ([" ", "x"], [""], None, ["unseen"]),
    ],
)
def test_types_at_scoring(trained, scored, spelling, expected):
    assert branches(column_of(trained, None), scored, spelling) == expected


def test_a_numeric_column_reads_leading_zeros_and_counts_words_as_unseen():
    column = column_of(NUMBERS)
    cells = Cells.of(pa.array(["7", "007", "n/a", "seven"]), (), CSV)
    assert list(Encoder([column]).column(0, cells, CSV)) == [8, 8, 0, column.size]


def test_a_date_of_open_order_is_refused_at_scoring():
    with pytest.raises(UserError, match=r"'x' has the date '01/02/2024'.*--date-order"):
        branches(column_of(DAYS), ["01/02/2024"], CSV)

import re
from collections import Counter
from contextlib import ExitStack
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from id3spark.core.columns import summary
from id3spark.core.columns.describing import describe
from id3spark.core.columns.encoding import Encoder
from id3spark.core.columns.spelling import Spelling
from id3spark.core.columns.values import ColumnValues
from id3spark.core.table import LocalTable
from id3spark.errors import UserError
from id3spark.settings import Settings

CSV = Spelling()
NUMBERS = [str(n) for n in range(100)]
MANY = [str(n) for n in range(101)]
DAYS = [f"2024-01-{day:02}" for day in range(1, 32)]


def column_of(values, spelling=CSV, **settings):
    table = pa.table({"x": values * 2, "y": ["a", "b"] * len(values)})
    with ExitStack() as stack:
        resolved = Settings(**settings).resolved()
        return describe(LocalTable.of(table, spelling), resolved, stack)[0].features[0]


def branches(column, values, spelling=None):
    """The value that each one is taken for."""
    codes = Encoder([column]).column(0, ColumnValues.of(pa.array(values), (), spelling), spelling)
    return [(None, *column.values, "unseen")[code] for code in codes]


@pytest.mark.parametrize(
    ("texts", "kind", "type"),
    [
        (NUMBERS[:7], "categorical", "integer"),
        (NUMBERS[:8], "numeric", "integer"),
        (["0.5", "1"], "numeric", "float"),
        ([*NUMBERS, "n/a", "?", "#DIV/0!", " ", ""], "numeric", "integer"),
        ([*NUMBERS, "1,234"], "numeric", "integer"),
        ([*NUMBERS, "007"], "categorical", "text"),
        (["2", "3", "4", "5more"], "categorical", "text"),
        ([*NUMBERS[:10], "more"], "categorical", "text"),
        (MANY + [f"V{n}" for n in range(11)] * 2, "categorical", "text"),
        ([f"PC {n}" for n in MANY], "categorical", "text"),
        (["36 months", "60 months"], "categorical", "text"),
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
        ([*NUMBERS[:11] * 9, "more"], "'more'.*--null-values", {"null_values": "more"}),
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
        ([f"{n} {u}" for n in NUMBERS for u in ("kg", "lb")], "with a unit, such as '0 kg'"),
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
        (["e\u0301 ", "x"], ["é", "X"], CSV, ["e\u0301 ", "x"]),
        ([" ", "x"], [""], None, [" "]),
    ],
)
def test_types_at_scoring(trained, scored, spelling, expected):
    assert branches(column_of(trained, None), scored, spelling) == expected


def test_a_numeric_column_reads_leading_zeros_and_counts_words_as_unseen():
    column = column_of(NUMBERS)
    cells = ColumnValues.of(pa.array(["7", "007", "n/a", "seven"]), (), CSV)
    assert list(Encoder([column]).column(0, cells, CSV)) == [8, 8, 0, column.size]


def test_a_date_of_open_order_is_refused_at_scoring():
    with pytest.raises(UserError, match=r"'x' has the date '01/02/2024'.*--date-order"):
        branches(column_of(DAYS), ["01/02/2024"], CSV)


def in_pieces(texts, pieces, **settings):
    """The column of a table that is shuffled and cut into pieces."""
    table = pa.table({"x": texts, "y": ["ab"[i % 2] for i in range(len(texts))]})
    order = np.random.default_rng(pieces).permutation(len(table))
    parts = [table.take(rows) for rows in np.array_split(order, pieces)]
    readers = [lambda names, part=part: part.select(names).to_batches() for part in parts]
    with ExitStack() as stack:
        described, _ = describe(LocalTable(table.schema, readers, CSV), Settings(**settings), stack)
    return described.features[0]


@pytest.mark.parametrize("pieces", [1, 3, 100])
@pytest.mark.parametrize("rows", [80, 2200])
def test_a_few_words_among_many_numbers_are_refused_in_any_share(pieces, rows):
    texts = [f"{n}.5" for n in range(3000)] + ["unknown", " unknown", "missing"] * rows
    with pytest.raises(UserError, match=r"'x' .*'missing', 'unknown'.*--null-values"):
        in_pieces(texts, pieces)
    column = in_pieces(texts, pieces, null_values="unknown,missing")
    assert (column.kind, column.counts[0]) == ("numeric", 3 * rows)


@pytest.mark.parametrize("pieces", [1, 3, 100])
def test_the_distinct_words_of_all_pieces_count(pieces):
    texts = MANY * 5 + [f"V{n}" for n in range(10)] * 9
    with pytest.raises(UserError, match=r"'V0'.*'V9'"):
        in_pieces(texts, pieces)
    assert len(in_pieces([*texts, "W"], pieces).values) == 112


@pytest.mark.parametrize("pieces", [1, 7])
@pytest.mark.parametrize(
    ("form", "unit"),
    [("${:,}.50", "$"), ("{}%", "%"), ("-{},5 €", "€"), ("{} kg", "kg"), ("(USD {})", "USD")],
)
@pytest.mark.parametrize("others", [[], ["N/A"] * 900, ["free"] * 900, ["£5", "12", "3 lb"]])
def test_amounts_with_one_unit_are_refused(pieces, form, unit, others):
    texts = [form.format(37 * n) for n in range(200)] + others
    with pytest.raises(UserError, match=rf"'x' has numbers with the unit '{re.escape(unit)}'"):
        in_pieces(texts, pieces)
    assert len(in_pieces(texts, pieces, categorical="x", features="x").values) == len(set(texts))


def test_amounts_that_are_too_many_to_list_are_refused(monkeypatch):
    monkeypatch.setattr(summary, "MAX_VALUES", 100)
    with pytest.raises(UserError, match=r"the unit '\$', such as '\$0'"):
        column_of([f"${n}" for n in range(200)])


@pytest.mark.parametrize("spelling", [CSV, None])
def test_padded_numbers_can_be_made_numeric(spelling):
    column = column_of([f"{n:02}" for n in range(1, 13)], spelling, numeric="x")
    assert (column.kind, list(column.edges)) == ("numeric", list(range(1, 13)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("finite", [[], [1.0, 2.0, 3.0]])
def test_infinite_values_get_finite_edges_without_a_warning(finite):
    table = pa.table({"x": [-np.inf, *finite, np.inf], "y": ["a"] * (len(finite) + 2)})
    with ExitStack() as stack:
        [column] = describe(LocalTable.of(table), Settings(), stack)[0].profiled()
    assert np.isfinite(column.edges).all()
    assert list(column.counts) == [0] + [1] * len(table)


@pytest.mark.parametrize("pieces", [1, 5, 40])
@pytest.mark.parametrize("distinct", [3, 64, 65, 300])
def test_short_and_long_dictionaries_are_counted_and_coded_alike(pieces, distinct):
    drawn = np.random.default_rng(distinct).integers(distinct + 1, size=1500)
    words = [f"w{n}" if n else None for n in drawn]
    texts = [word and word + " " * (i % 7 == 0) for i, word in enumerate(words)]
    column = in_pieces(texts, pieces)
    assert dict(zip((None, *column.values), column.counts, strict=True)) == Counter(words)
    assert branches(column, [*texts[:30], "new"], CSV) == [*words[:30], "unseen"]
    assert branches(column, texts, CSV) == words

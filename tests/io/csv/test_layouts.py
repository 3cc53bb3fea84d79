"""Aligned columns, short and blank rows, and text that is not CSV."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.errors import UserError
from id3spark.io.csv import reader
from id3spark.io.source import BLANK_ROW, Source
from id3spark.io.tables.opening import open_table
from tests.io.reading import SAMPLES, read, rows_of

TABLE = [["city", "size", "play"], ["New York", "1.5", "yes"], ["Oslo", "12.5", "no"]]
TABLE += [["Rome", "7.5", "no"], ["San Jose", "3.5", "yes"]]


def lines(form, rows=TABLE):
    return "".join(form.format(*row) + "\n" for row in rows)


def test_the_aligned_sample():
    names, *rows = read(SAMPLES / "aligned.txt")
    assert names == ["size", "colour", "weight", "ripe"]
    assert (len(rows), rows[2]) == (6, ["7", "yellow", "1010", "yes"])


@pytest.mark.parametrize(
    "text",
    [
        lines("{:12}{:6}{:6}"),
        lines("{:>12}{:>6}{:>6}").replace("\n", "\r\n"),
        lines('"{}" {:5} {}'),
        lines('"{}"   {}\t{}'),
        "Games by city\n\n"
        + lines("{:12}{:6}{}", [TABLE[0], ["-----", "----", "----"], *TABLE[1:]]),
        lines("{}\t\t{}\t{}", TABLE[:3]) + lines("{}\t{}\t{}", TABLE[3:]),
    ],
    ids=["left", "right", "quoted", "a last tab", "title and rule", "several tabs"],
)
def test_aligned_columns(tmp_path, text):
    assert read(tmp_path / "t.txt", text) == TABLE


def test_what_pandas_prints_has_a_column_without_a_name(tmp_path):
    frame = pd.DataFrame({"size": [1.5, 12.5, 7.5], "play": ["yes", "no", "no"]})
    names, *rows = read(tmp_path / "t.txt", frame.to_string())
    assert (names, rows[1]) == (["c1", "size", "play"], ["1", "12.5", "no"])


def test_commas_in_aligned_cells(tmp_path):
    text = "name        age\nSmith, Jo   31\nLee, Ann    45\nRoy, Sam    28\n"
    assert read(tmp_path / "t", text)[:2] == [["name", "age"], ["Smith, Jo", "31"]]


def test_aligned_numbers_with_decimal_commas(tmp_path):
    assert read(tmp_path / "t", " 1,5   2,5  a\n10,5   3,5  a\n")[1] == ["1,5", "2,5", "a"]


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
def test_an_empty_cell_between_two_delimiters_is_no_gap(tmp_path, delimiter):
    text = "a,b,c\n" + "1,2,x\n" * 5 + "3,,y\n"
    assert read(tmp_path / "t", text.replace(",", delimiter))[-1] == ["3", None, "y"]


@pytest.mark.parametrize("text", ["{}\t {}\n", "My  report\n\n{}\t{}\n"])
def test_spaces_in_the_cells_of_tab_separated_text_stay(tmp_path, text):
    text = text.format("sold at", "n") + "2024-01-31 10:00\t 5\n" * 9
    assert read(tmp_path / "t", text)[:2] == [["sold at", "n"], ["2024-01-31 10:00", " 5"]]


def test_an_empty_cell_in_aligned_columns_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 6: the row has 2 cells.*aligned columns"):
        read(tmp_path / "t.txt", lines("{:12}{:6}{}", [*TABLE, ["Bern", "", "no"]]))


cells = st.from_regex(r"[aé1]([aé1 \t]{0,4}[aé1])?", fullmatch=True)


@given(st.lists(st.tuples(cells, cells, st.integers(1, 4)), min_size=1), st.integers(40, 90))
def test_blocks_of_aligned_text_may_end_anywhere(tmp_path_factory, rows, block_bytes):
    def cell(text):
        return text if text.isalnum() else f'"{text}"'

    text = "p q\n" + "".join(" " * (n - 1) + f"{cell(a)}{' ' * n}{cell(b)}\n" for a, b, n in rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_BYTES", block_bytes)
        found = read(tmp_path_factory.mktemp("t") / "t", text, delimiter="spaces", header="yes")
    assert found[1:] == [[a, b] for a, b, _ in rows]


def test_short_rows_name_their_flag():
    with pytest.raises(UserError, match=r"line 4: .*--short-rows"):
        read(SAMPLES / "short_rows.csv")
    assert read(SAMPLES / "short_rows.csv", short_rows=True)[2:] == [
        ["2", "41", "n", None],
        ["1", "25", "y", None],
        ["2", "50", "n", None],
    ]


def test_short_rows_keep_their_order_and_long_ones_are_still_refused(tmp_path):
    text = '1,x\r\n2,"two\nlines"\r\n\r\n3,y,7\r\n4\r\n'
    assert read(tmp_path / "t.csv", text, short_rows=True, header="no")[1:] == [
        ["1", "x", None],
        ["2", "two\nlines", None],
        ["3", "y", "7"],
        ["4", None, None],
    ]
    with pytest.raises(UserError, match="line 4: the row has 4 cells, but the table has 3"):
        read(tmp_path / "t.csv", "a,b,c\n1,x\n2,y,p\n3,z,q,r\n4,x,p\n", short_rows=True)


def test_blank_rows_can_be_marked(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,x\n , \n\n2,y\n,\n")
    source = Source(str(tmp_path / "t.csv"))
    assert [row[0] for row in rows_of(open_table(source))] == ["1", "2"]
    marked = rows_of(open_table(source.marking_blank_rows()))
    assert [row[0] for row in marked] == ["1", BLANK_ROW, "2", BLANK_ROW]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ((SAMPLES / "sparse.libsvm").read_bytes(), "LibSVM"),
        ("# made by hand\n+1 qid:3 1:0.5 7:-1e-3 # one\n-1 qid:3 2:1\n+1\n", "LibSVM"),
        (("1 " + " ".join(f"{n}:0.25" for n in range(5000)) + "\n") * 2, "LibSVM"),
        ((SAMPLES / "picnic.arff").read_bytes(), "--input-format arff"),
        ((SAMPLES / "orders.xlsx").read_bytes(), "not a text file .*spreadsheet"),
        ('[\n  {"a": 1, "b": 2}\n]\n', "--input-format json"),
        ("<html><table><tr><td>a, b</td></tr></table></html>", "HTML"),
        (b"PAR1\x15\x04\x15\x00\x00", "not a text file .*parquet"),
        (b"SQLite format 3\x00\x10\x00", "not a text file .*sqlite"),
    ],
    ids=range(9),
)
def test_another_format_is_refused_by_its_name(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path / "t.txt", content)


@pytest.mark.parametrize("text", ["1 10:30\n2 11:45\n", "ID3,né\n1,2\n", "<5,x\n<5,y\n"])
def test_csv_that_resembles_another_format(tmp_path, text):
    assert len(read(tmp_path / "t.txt", text, header="no")) == 3

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import arff as scipy_arff

from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.io.tables import arff
from id3spark.io.tables.opening import open_table
from tests.io.reading import SAMPLES, read

HEADER = "@relation r\n@attribute n real\n@attribute k {no,yes}\n@data\n"


def test_the_sample_and_its_kinds():
    names, *rows = read(SAMPLES / "picnic.arff")
    assert names == ["sky now", "guests", "park", "held"]
    assert len(rows) == 8
    assert rows[1:3] == [["clear", None, "2", "yes"], ["light rain", "3", "3", "yes"]]
    declared = open_table(Source(str(SAMPLES / "picnic.arff"))).spelling.declared
    assert list(declared.values()) == ["text", "numeric", "categorical", "text"]


def test_scipy_reads_the_same(tmp_path):
    rows = read(tmp_path / "t.arff", HEADER + "1.5,no\n?,yes\n-2e3,?\n")[1:]
    theirs = scipy_arff.loadarff(tmp_path / "t.arff")[0].tolist()
    assert [(str(float(n or "nan")), k or "?") for n, k in rows] == [
        (str(n), k.decode()) for n, k in theirs
    ]


def test_a_sparse_row_lacks_zeros_and_first_values(tmp_path):
    text = HEADER + "{0 2.5, 1 yes}\n{}\n7,no\n{ 1 'yes' }\n{0 ?}"
    assert read(tmp_path / "t.arff", text)[1:] == [
        ["2.5", "yes"],
        ["0", "no"],
        ["7", "no"],
        ["0", "yes"],
        [None, "no"],
    ]


def test_files_as_people_type_them(tmp_path):
    text = (
        "\ufeff% it's a comment\r\n@RELATION 'a b'\r\n  @Attribute\t\"it's\"\tINTEGER [1,9] % n\r\n"
        "@attribute k{ 50%, O'Neil,\r\n '?', 'a, {b}' }\r\n@DATA\r\n"
        "1 , 50%, % why\r\n\r\n2\tO'Neil\r\n3,'?'\r\n4,\"a, {b}\"\r\n"
    )
    assert read(tmp_path / "t.arff.gz", gzip.compress(text.encode())) == [
        ["it's", "k"],
        *(["1", "50%"], ["2", "O'Neil"], ["3", "?"], ["4", "a, {b}"]),
    ]


def test_dates_follow_their_declared_form(tmp_path):
    text = "@relation r\n@attribute a date\n@attribute b date \"dd/MM/yyyy 'at' HH:mm\"\n@data\n"
    rows = read(tmp_path / "t.arff", text + "2024-01-31T10:00:00,'01/02/2024 at 09:30'\n")
    assert rows[1] == ["2024-01-31T10:00:00", "2024-02-01 09:30:00"]


@given(st.lists(st.text("a é,%{}'\"\\\n?", max_size=6), min_size=1, max_size=9), st.booleans())
def test_any_quoted_text_comes_back(tmp_path_factory, texts, sparse):
    escaped = [t.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") for t in texts]
    rows = "".join(f"{{0 '{t}',1 1}}\n" if sparse else f"'{t}',1\n" for t in escaped)
    header = "@relation r\n@attribute s string\n@attribute n numeric\n@data\n"
    found = read(tmp_path_factory.mktemp("t") / "t.arff", header + rows)
    assert found[1:] == [[text, "1"] for text in texts]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "not ARFF"),
        (HEADER + "1,no\n% c\n2\n", "line 7: the row has 1 values, not 2"),
        (HEADER + "1,no\n2,maybe\n", "line 6: 'k' has the value 'maybe', not one that it declares"),
        (HEADER + "one,no\n", "line 5: 'n' has the value 'one', not a number"),
        (HEADER + "{2 no}\n", "line 5: '2' is no position from 0 to 1"),
        (HEADER + "1,no,{5}\n", "line 5: a weight in braces"),
        (HEADER.replace("real", "relational"), "the type 'relational'"),
        (HEADER.replace(" k ", " n "), "two columns named 'n'"),
        (HEADER + "{}\n" * 51, "the limit is 100 cells"),
    ],
    ids=range(9),
)
def test_refusals(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(arff, "MOST_CELLS", 100)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "t.arff", text)


def test_lines_are_counted_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(arff, "_BLOCK_CHARACTERS", 20)
    monkeypatch.setattr(arff, "_COLUMN_CHARACTERS", 1)
    text = HEADER + "".join(f"{n},no\n\n" for n in range(30))
    assert read(tmp_path / "t.arff", text)[1:] == [[str(n), "no"] for n in range(30)]
    with pytest.raises(UserError, match="line 65: "):
        read(tmp_path / "t.arff", text + "x,no")


def test_several_files(tmp_path):
    (tmp_path / "1.arff").write_text(HEADER)
    (tmp_path / "2.arff").write_text(HEADER + "2,yes")
    assert read(tmp_path)[1:] == [["2", "yes"]]
    (tmp_path / "3.arff").write_text(HEADER.replace("real", "string"))
    with pytest.raises(UserError, match=r"3\.arff declares other attributes"):
        read(tmp_path)

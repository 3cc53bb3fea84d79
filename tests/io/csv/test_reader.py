import bz2
import csv
import gzip
import io
import pickle
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.core.columns.spelling import Spelling
from id3spark.errors import UserError
from id3spark.io.csv import reader
from id3spark.io.source import Source
from id3spark.io.tables import opening
from id3spark.io.tables.opening import open_table
from tests.io.reading import rows_of

NAMES = ["city", "size", "play"]
ROWS = [
    [city, str(size), play]
    for size, (city, play) in enumerate(
        [("Köln", "yes"), ("São Paulo, SP", "no"), (None, "no")] * 4
    )
]
BODY = "".join(f"{f'{chr(34)}{c}{chr(34)}' if c else ''},{s},{p}\n" for c, s, p in ROWS)
CLEAN = "city,size,play\n" + BODY


def written(delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows([NAMES, *ROWS])
    return text.getvalue()


@pytest.fixture
def opened(tmp_path):
    def open_(content, name="t.csv", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(Source(str(tmp_path / name), **settings))

    return open_


SAME = {
    "clean": CLEAN,
    "semicolons": written(";"),
    "tabs": written("\t"),
    "bars": written("|"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": written("\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "title": "Games, by city\n\n" + CLEAN,
    "padded title": "Games,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nBy,me\n" + CLEAN,
    "group names": "Place,,Result\n" + CLEAN,
    "rule under the header": "city,size,play\n----,----,-\n" + BODY,
    "separator line": "sep=;\n" + written(";"),
    "blank rows": CLEAN.replace("yes\n", 'yes\n\n  \n,,\n , ,\n,\n""\n'),
    "spaces in the header": " city , size ,play \n" + BODY,
    "spaces around quotes": CLEAN.replace('"Köln"', '  "Köln" '),
    "delimiter after each row": CLEAN.replace("\n", ",\n"),
    "delimiter after the header": "city,size,play,\n" + BODY,
    "delimiter after the data": "city,size,play\n" + BODY.replace("\n", ",\n"),
}


@pytest.mark.parametrize("case", SAME)
def test_a_file_saved_another_way_gives_the_same_table(opened, case):
    table = opened(SAME[case])
    assert (table.schema.names, table.header, rows_of(table)) == (NAMES, True, ROWS)


@pytest.mark.parametrize(("name", "pack"), [("t.csv.gz", gzip), ("T.TXT.BZ2", bz2)])
def test_compressed(opened, name, pack):
    assert rows_of(opened(pack.compress(CLEAN.encode()), name)) == ROWS
    with pytest.raises(UserError, match=f"Cannot read .*{name}"):
        rows_of(opened(pack.compress(CLEAN.encode())[:-20], name))


def test_files_joined_end_to_end(opened):
    assert rows_of(opened(CLEAN + BODY * 20 + CLEAN)) == ROWS * 22
    assert rows_of(opened(CLEAN * 2, header="yes")) == ROWS * 2
    assert len(rows_of(opened("x,y\nx,y\nx,n\n", header="yes"))) == 2


def test_gbk(opened):
    table = opened("年龄段,有工作,给贷款\n0,0,0\n1,1,1\n".encode("gbk"))
    assert table.schema.names == ["年龄段", "有工作", "给贷款"]


def test_the_encoding_is_told_from_text_after_the_sample(opened):
    table = opened(("word,n\n" + "plain,1\n" * 300_000 + "北京,2\n上海,3\n" * 99_999).encode("gbk"))
    assert rows_of(table)[-1] == ["上海", "3"]


def test_cells_come_as_they_were_written(opened):
    table = opened('a,b\n007, x \n"",\n"two\r\nlines","say ""hi"""\n5" disk,\\\nnull,NA\n')
    assert rows_of(table) == [
        ["007", " x "],
        ["two\r\nlines", 'say "hi"'],
        ['5" disk', "\\"],
        ["null", "NA"],
    ]
    assert rows_of(opened('a,b,c\n"",,1\n')) == [["", None, "1"]]


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("outlook,play\nsunny,no\nrain,yes\n", True),
        ("a,b\n", True),
        (",a,b\n0,x,y\n1,x,z\n", True),
        ("0,1,2,label\n" + "0.5,0.7,0.1,yes\n" * 50, True),
        ("sunny,hot,no\nsunny,mild,no\nrain,hot,yes\n", False),
        ("0,0,1,2,1\n1,1,0,1,1\n", False),
        ("0 0 1\n1 1 0\n", False),
        ("5.1,3.5,rare\n4.9,3.0,common\n4.7,3.2,common\n", False),
        ("1.5,2.5\n", False),
    ],
)
def test_whether_there_is_a_header(opened, text, header):
    table = opened(text)
    assert table.header == header
    assert len(rows_of(table)) == text.count("\n") - header
    assert header or table.schema.names[:2] == ["c1", "c2"]


def test_public_sets_have_headers_and_can_do_without(reference_data, opened):
    for file in sorted(reference_data.glob("*.csv*")):
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        header, body = data.split(b"\n", 1)
        assert open_table(Source(str(file))).schema.names == header.decode().split(","), file
        assert not opened(body).header, file


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("a;b\n1,5;x\n1.234;y\n", Spelling(",")),
        ("1,5;2,5\n3,5;4,5\n", Spelling(",")),
        ('a,b\n"1,5",x\n', Spelling(",")),
        ("a;b\n1.5;x\n1,234;y\n", Spelling(".")),
        ('a,b\n"1,234",x\n', Spelling(".")),
        ("a,b\n01/02/2024,x\n31/01/2024 10:00,y\n", Spelling(".", True)),
        ("a,b\n01/02/2024,x\n1/31/24,y\n", Spelling(".", False)),
        ("a,b\n01/02/2024,x\n", Spelling(".", None)),
    ],
)
def test_spelling(opened, text, spelling):
    assert opened(text).spelling == spelling


@pytest.mark.parametrize(
    ("content", "message", "cure"),
    [
        ("a;b\n1,234;x\n", "'1,234' may be.*--decimal", {"decimal": "comma"}),
        ("a;b\n1,5;2.5\n", "both '2.5' and '1,5'.*--decimal", {"decimal": "point"}),
        ("a;b,c\nd;e,f\n", "--delimiter", {"delimiter": ";"}),
        ("name,2019,2020\n" + "x,1,2\ny,3,4\n" * 20, "line 1: .*--header", {"header": "yes"}),
        (CLEAN.replace("\n", "\n,km,\n", 1), "line 2: .*units", {"header": "yes"}),
        ("By,me\n\nsize,play\n" + "1,no\n2,yes\n" * 9, "--skip-lines 2", {"skip_lines": 2}),
        (CLEAN * 2, "line 1: .*--header", {"header": "yes"}),
        (CLEAN + "Total,66,\n", "line 14: .*--skip-footer 1", {"skip_footer": 0}),
        (CLEAN + "12 rows\n", "line 14: the row has 1 cell, ", {"skip_footer": 1}),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quoted cell is not closed", {"quote": "none"}),
        ('a,b\n1,"x\n2,y\n3,"z\n', "line 2: a quoted cell", {"quote": "none"}),
        (b"a,b\n1,x\n2,\xe9\n", None, {"encoding": "cp1252"}),
    ],
)
def test_doubt_is_a_message_and_a_flag_settles_it(opened, content, message, cure):
    settings = {} if message else {"encoding": "utf-8"}
    with pytest.raises(UserError, match=message or "line 3: .*--encoding"):
        rows_of(opened(content, **settings))
    assert rows_of(opened(content, **cure))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "t.csv is empty"),
        ("a,b,a\n1,2,3\n", "two columns named 'a'"),
        ('a,b\n1,"x\ny"\n\n2\n3,z\n', "t.csv, line 5: the row has 1 cell, but the table has 2"),
        ("a,b\n1,x\n2,y,z\n3,z\n", "line 3: the row has 3 cells"),
        ("a,b\n1,x,p\n2,y,q\n3,z,p\n", "line 2: the row has 3 cells"),
        ("a,b,\n" + "1,x,\n" * 300 + "2,y,late\n", "line 302: the row has 3 cells"),
        (b"PK\x03\x04\x14\0\x06\0\x08\0\0\0" * 9, "not a text file"),
        ("a,b\n1,x\n2," + "y" * 1_100_000, "line 3: the cell of 'b' is longer than .* 1 MiB"),
        ("x," * 20_001 + "x\n", "20,002 columns"),
    ],
    ids=range(9),
)
def test_refusals(opened, content, message):
    with pytest.raises(UserError, match=message):
        rows_of(opened(content))


def test_files_are_matched_by_name(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,x\n")
    (tmp_path / "2.csv").write_text("Title\nB;A\ny;2\n")
    (tmp_path / "3.csv").write_text("")
    assert rows_of(open_table(Source(str(tmp_path)))) == [["1", "x"], ["2", "y"]]
    (tmp_path / "3.csv").write_text("a,c\n3,z\n")
    with pytest.raises(UserError, match=r"3\.csv lacks the column 'b'"):
        open_table(Source(str(tmp_path)))


def test_a_big_file_is_cut_between_rows(opened, monkeypatch):
    monkeypatch.setattr(opening, "_PIECE_BYTES", (1, 1 << 20))
    rows = [[str(i), f"{i},a\n" * (i % 40)] for i in range(1, 120_000)]
    text = "n,lines\n" + "".join(f'{n},"{lines}"\n' for n, lines in rows)
    table = pickle.loads(pickle.dumps(opened(text)))
    assert len(table.pieces) > 2
    assert rows_of(table) == rows
    with pytest.raises(UserError, match=f"line {text.count(chr(10)) + 1}: the row has 3"):
        rows_of(opened(text + "1,2,3\n"))


cells = st.text(' ,"\r\nab\\é', max_size=5).map(lambda text: text + "x")


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=30), st.integers(40, 90))
def test_blocks_may_end_anywhere(tmp_path_factory, rows, block_bytes):
    file = tmp_path_factory.mktemp("blocks") / "t.csv"
    with file.open("w", newline="", encoding="utf-8") as out:
        csv.writer(out).writerows([("p", "q"), *rows])
    table = open_table(Source(str(file), delimiter=",", header="yes", encoding="utf-8"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_BYTES", block_bytes)
        assert rows_of(table) == list(map(list, rows))


@pytest.mark.parametrize(
    "settings",
    [{"delimiter": "::"}, {"quote": ""}, {"encoding": "zip"}, {"input_options": "a"}],
)
def test_bad_settings_name_their_flag(settings):
    with pytest.raises(UserError, match=re.escape(next(iter(settings)).replace("_", "-"))):
        Source("t.csv", **settings)


def as_spark_writes(rows, delimiter=","):
    def cell(text):
        if not set(text) & set(delimiter + '"\r\n'):
            return text
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "".join(delimiter.join(map(cell, row)) + "\n" for row in rows)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("text", ['say "hi"', '"', 'a",b', '{"a":1,"b":"\\n"}', 'two\n"lines"\\'])
def test_a_backslash_escape_is_detected(opened, delimiter, text):
    rows = [["1", text, "x"], ["2", "C:\\dir\\", "x"], ["3", f"a{delimiter}\\", "y"]]
    assert rows_of(opened(as_spark_writes([NAMES, *rows], delimiter))) == rows


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
@pytest.mark.parametrize("text", ["C:\\dir\\", "a,b\\", "\\\\host,\\", 'a\\"b', '\\",'])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_backslash_before_a_closing_quote_is_text(opened, quoting, text, count):
    rows, out = [[str(n), text, text] for n in range(count)], io.StringIO()
    csv.writer(out, quoting=quoting).writerows([NAMES, *rows])
    assert rows_of(opened(out.getvalue())) == rows


def test_a_part_that_spark_wrote_has_the_backslash_escape_without_any_quote(opened):
    rows = [["1", "a,\\b", "x"], ["2", "c", "y"]]
    name = "part-00000-5f0c6e0a-8c1d-4a57-9d3e-2b7a41c09e11-c000.csv"
    assert rows_of(opened(as_spark_writes([NAMES, *rows]), name)) == rows


@pytest.mark.parametrize("late", ['say "hi"', 'a",b'])
def test_a_late_backslash_escape_names_its_flag(opened, late):
    rows = [["1", "x" * 100]] * 11_000 + [["2", late]]
    text = as_spark_writes([["n", "t"], *rows])
    with pytest.raises(UserError, match=r"line 11002: .*--escape backslash"):
        rows_of(opened(text))
    assert rows_of(opened(text, escape="backslash")) == rows


def test_the_escape_can_be_set_to_a_quote(opened):
    with pytest.raises(UserError, match="line 2: a quoted cell"):
        rows_of(opened('n,t\n1,"a\\"b"\n', escape="quote"))


def test_part_files_share_their_escape_and_delimiter(tmp_path):
    rows = [["1", "a,\\"], ["2", '"'], ["3", "b,\\"], ["4", "a;b"]]
    for n, part in enumerate([[], *([row] for row in rows)]):
        (tmp_path / f"part-{n}.csv").write_text(as_spark_writes(part))
    assert rows_of(open_table(Source(str(tmp_path)))) == rows


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=30), st.integers(40, 90))
def test_blocks_of_escaped_text_may_end_anywhere(tmp_path_factory, rows, block_bytes):
    rows = [['"', "x"], *([cell.strip() for cell in row] for row in rows)]
    file = tmp_path_factory.mktemp("blocks") / "t.csv"
    file.write_bytes(as_spark_writes([["p", "q"], *rows]).encode())
    table = open_table(Source(str(file), delimiter=",", header="yes", encoding="utf-8"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_BYTES", block_bytes)
        assert rows_of(table) == rows


@pytest.mark.parametrize(
    "top", ["Orders,,\n", "# Exported: 2022-02-21\n", "sep=,\n", "Sizes,,Fate\n"]
)
def test_a_header_below_a_title_may_share_a_word_with_its_column(tmp_path, top):
    rows = "".join(f"{n},{n / 4},{'late' if n % 2 else 'early'}\n" for n in range(30))
    (path := tmp_path / "orders.csv").write_text(f"{top}days,weight,late\n{rows}")
    assert open_table(Source(str(path))).schema.names == ["days", "weight", "late"]

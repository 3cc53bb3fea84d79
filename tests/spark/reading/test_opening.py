import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from id3spark.errors import EmptyInputError, UserError
from id3spark.io.source import Source
from id3spark.spark.engine.cluster import Cluster
from id3spark.spark.reading import files
from id3spark.spark.reading.opening import open_frame
from tests.spark.reading.support import from_batches, from_frame, from_local, in_order


@pytest.fixture
def untidy_csv(tmp_path):
    root = tmp_path / "my [files] 100%"
    contents = {
        "k=007/1.csv": 'Title\r\n\r\na.b;`c`\r\n1,5;"crème; brûlée"\r\n;\r\n2;\r\n'.encode(
            "cp1252"
        ),
        "k=a%2Fb/2.csv.gz": gzip.compress('\ufeff`c`,A.B\n"two\nlines",3\n"",4'.encode()),
        "k=c/3.csv": b"",
    }
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_bytes(content)
    return Source(str(root))


def test_csv_within_reach(spark, untidy_csv):
    opened = open_frame(spark, untidy_csv)
    expected = from_local(untidy_csv)
    assert len(expected) == 4
    assert from_frame(opened.frame) == from_batches(opened) == expected
    assert opened.spelling.decimal == ","


def test_csv_out_of_reach(spark, untidy_csv, far):
    opened = open_frame(spark, untidy_csv)
    assert from_frame(opened.frame) == from_local(untidy_csv)
    assert opened.spelling.decimal == ","


def test_utf16_without_a_header_out_of_reach(spark, tmp_path, far):
    (tmp_path / "t.txt").write_text("1\t上\n2\t上\n", "utf-16")
    opened = open_frame(spark, Source(str(tmp_path)))
    assert not opened.header
    assert from_frame(opened.frame) == [{"c1": "1", "c2": "上"}, {"c1": "2", "c2": "上"}]


def test_another_file_system(spark, tmp_path):
    (tmp_path / "t.csv").write_text("id\n1\n")
    pq.write_table(pa.table({"id": ["1"]}), tmp_path / "t.parquet")
    mount = f"fs.viewfs.mounttable.reading.link./data={tmp_path.as_uri()}"
    for name in ("t.csv", "t.parquet"):
        opened = open_frame(spark, Source(f"viewfs://reading/data/{name}", input_options=mount))
        assert from_batches(opened) == [{"id": "1"}]


def test_a_file_that_spark_cuts_up(spark, tmp_path, far, monkeypatch):
    monkeypatch.setattr(Cluster, "heap_per_task", 0)
    text = "n,word\n" + "".join(f"{n},{'x' * 100}\n" for n in range(100_000))
    (tmp_path / "t.csv").write_text(text)
    frame = open_frame(spark, Source(str(tmp_path))).frame
    parts = "count(DISTINCT part)", "count(*)", "sum(int(n))"
    found = frame.selectExpr("spark_partition_id() AS part", "n").selectExpr(*parts).first()
    assert tuple(found) == (2, 100_000, sum(range(100_000)))
    (tmp_path / "t.csv").write_text(text + "1,2,3\n")
    with pytest.raises(UserError, match=r"t\.csv, line \d+ after byte .* has 3 cells"):
        from_batches(open_frame(spark, Source(str(tmp_path))))


def test_a_csv_file_too_large_to_fetch_is_checked_afterwards(spark, tmp_path, far, monkeypatch):
    monkeypatch.setattr(Cluster, "heap_per_task", 0)
    (tmp_path / "t.csv").write_text("n,word\n1,a\n2,b\n")
    opened = open_frame(spark, Source(str(tmp_path)))
    (tmp_path / "t.csv").write_text("n,word\n1,a\n")
    with pytest.raises(UserError, match=r"t\.csv changed while"):
        from_batches(opened)


def test_a_format_that_spark_lacks_is_read_on_the_driver(spark, tmp_path, far):
    (tmp_path / "k=a%2Fb").mkdir()
    (file := tmp_path / "k=a%2Fb" / "t.arff").write_text(
        "@relation r\n@attribute x {u,v}\n@data\nu\n"
    )
    opened = open_frame(spark, Source(str(tmp_path)))
    assert from_batches(opened) == [{"x": "u", "k": "a/b"}]
    file.write_text("@relation r\n@attribute x {u,v}\n@data\nu,v\n")
    with pytest.raises(UserError, match=r"^t\.arff"):
        open_frame(spark, Source(str(tmp_path)))


def test_json_keeps_the_order_of_its_keys(spark, tmp_path):
    (tmp_path / "t.jsonl").write_text(
        '{"z.z": 1, "day": "2024-01-31"}\n{"z.z": 1.5, "b": true, "day": null}\n'
    )
    frame = open_frame(spark, Source(str(tmp_path))).frame
    assert frame.columns == ["z.z", "b", "day"]
    assert from_frame(frame) == from_local(Source(str(tmp_path)))


def test_orc_catalog_tables_and_other_sources(spark, tmp_path):
    expected = [{"id": 0}, {"id": 1}]
    spark.range(2).write.orc(str(tmp_path / "orc"))
    spark.range(2).createOrReplaceTempView("two_rows")
    (tmp_path / "t.xml").write_text("<all><r><id>0</id></r><r><id>1</id></r></all>")
    for source in (
        Source(str(tmp_path / "orc")),
        Source(table="two_rows"),
        Source(str(tmp_path / "t.xml"), input_format="xml", input_options="rowTag=r"),
    ):
        assert from_frame(open_frame(spark, source).frame) == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input": "/no/such/file.csv"}, "/no/such/file.csv"),
        ({"table": "no_such_table"}, "no_such_table"),
        ({"input": "x", "input_format": "no-such-format"}, "no-such-format"),
        ({"input": "nosuch://bucket/x.csv"}, "nosuch"),
    ],
)
def test_what_spark_cannot_open_is_one_line(spark, settings, message):
    with pytest.raises(UserError, match=message) as caught:
        open_frame(spark, Source(**settings))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("header", [True, False])
def test_csv_as_spark_writes_it(spark, tmp_path, far, header):
    texts = ['say "hi"', "C:\\dir\\", "a,b\\", "", None, "two\nlines\\n", '"', 'a\\"b', 'a",b']
    rows = [(str(n), text) for n, text in enumerate(texts * 2)]
    frame = spark.createDataFrame(rows, "n string, t string").coalesce(1)
    source = Source(str(tmp_path / "t"))
    for part in (frame.limit(0), frame, frame):
        part.write.csv(source.path, mode="append", header=header)
    names = ["n", "t"] if header else ["c1", "c2"]
    expected = in_order(dict(zip(names, row, strict=True)) for row in rows * 2)
    assert from_local(source) == expected
    assert from_frame(open_frame(spark, source).frame) == expected


def test_an_empty_day_is_told_from_a_folder_of_folders(spark, tmp_path, far):
    (tmp_path / "_SUCCESS").touch()
    for _ in range(2):
        with pytest.raises(EmptyInputError, match="is empty"):
            open_frame(spark, Source(str(tmp_path)))
        (tmp_path / "part-0.csv").touch()
    (tmp_path / "part-0.csv").unlink()
    (tmp_path / "below").mkdir()
    (tmp_path / "below/t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(UserError, match="give a glob"):
        open_frame(spark, Source(str(tmp_path)))


def test_the_head_of_a_file_of_long_lines_is_bounded_in_bytes(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_HEAD_BYTES", 250)
    (tmp_path / "t.csv").write_text(("x" * 100 + "\n") * 10)
    head = files.StoredFiles(spark, str(tmp_path), {}).head(str(tmp_path / "t.csv"))
    assert head.splitlines() == [b"x" * 100] * 2


@pytest.mark.parametrize("length", [0, 1024, 1025, 3000])
def test_the_head_of_a_file_has_its_lines_whole(spark, tmp_path, length):
    (file := tmp_path / "t.csv").write_bytes(text := b"a\n" + b"\xe9" * length + b"\nb")
    assert files.StoredFiles(spark, str(tmp_path), {}).head(str(file)) == text

import datetime
import gzip
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PythonException

from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table
from id3spark.spark.reading import opening
from id3spark.spark.reading.direct import direct_pieces
from id3spark.spark.reading.opening import open_frame


def in_order(rows):
    return sorted(rows, key=lambda row: str(list(row.values())))


def from_pieces(pieces, columns):
    return in_order(row for p in pieces for batch in p(columns) for row in batch.to_pylist())


def from_frame(frame):
    table = frame.toArrow()
    utc = pa.timestamp("us", "UTC")
    types = [utc if getattr(type, "tz", None) else type for type in table.schema.types]
    return in_order(table.cast(pa.schema(zip(table.column_names, types, strict=True))).to_pylist())


def from_local(source):
    table = open_table(source)
    return from_pieces(table.pieces, table.schema.names)


@pytest.fixture
def far(monkeypatch):
    """As on a cluster, where only Spark reaches the files."""
    monkeypatch.setattr(opening, "near_files", lambda spark, uris: None)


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
    assert from_frame(opened.frame) == from_pieces(opened.pieces, opened.frame.columns) == expected
    assert opened.spelling.decimal == ","


def test_csv_out_of_reach(spark, untidy_csv, far):
    opened = open_frame(spark, untidy_csv)
    assert opened.pieces is None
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
        assert (opened.pieces, from_frame(opened.frame)) == (None, [{"id": "1"}])


def test_a_file_that_spark_cuts_up(spark, tmp_path, far):
    text = "n,word\n" + "".join(f"{n},{'x' * 100}\n" for n in range(100_000))
    (tmp_path / "t.csv").write_text(text)
    frame = open_frame(spark, Source(str(tmp_path))).frame
    parts = "count(DISTINCT part)", "count(*)", "sum(int(n))"
    found = frame.selectExpr("spark_partition_id() AS part", "n").selectExpr(*parts).first()
    assert tuple(found) == (2, 100_000, sum(range(100_000)))
    (tmp_path / "t.csv").write_text(text + "1,2,3\n")
    with pytest.raises(PythonException, match=r"t\.csv, line \d+ after byte .* has 3 cells"):
        open_frame(spark, Source(str(tmp_path))).frame.count()


def test_direct_reading_gives_sparks_values(spark, tmp_path):
    path = str(tmp_path / "t")
    spark.sql(
        """SELECT * FROM VALUES
        ('a', 1.25, TIMESTAMP'1500-03-01 01:02:03.000004Z', TIMESTAMP_NTZ'2024-03-31 02:30:00',
         DATE'1000-01-01', float('nan'), array(1), 7, 'x/y'),
        (NULL, -2.50, TIMESTAMP'9999-01-01 00:00:00+02:00', NULL, NULL, float(0.1), NULL, 8, NULL)
        AS t(`a.b`, price, at, wall, day, f, list, n, k)"""
    ).write.partitionBy("n", "k").parquet(path)
    frame = spark.read.parquet(path)
    expected = str(from_frame(frame))
    assert str(from_pieces(direct_pieces(frame), frame.columns)) == expected
    assert str(from_pieces(open_frame(spark, Source(path)).pieces, frame.columns)) == expected
    assert str(from_local(Source(path))) == expected
    assert from_pieces(direct_pieces(frame.select("price")), ["price"])[1]["price"] == Decimal(
        "1.25"
    )


def test_anything_more_than_a_scan_is_not_direct(spark, tmp_path):
    pq.write_table(pa.table({"a": [1, 2], "b": [3, 4]}), tmp_path / "t.parquet")
    frame = spark.read.parquet(str(tmp_path))
    assert direct_pieces(frame)
    others = [
        *(frame.filter("a > 1"), frame.limit(1), frame.sample(0.5), frame.distinct()),
        *(frame.toDF("b", "a"), frame.withColumn("a", frame.a + 1), frame.union(frame)),
        *(frame.select("_metadata"), spark.range(3)),
        spark.read.parquet(str(tmp_path), str(tmp_path)),
        spark.read.schema("A long").parquet(str(tmp_path)),
        spark.read.schema("a string").parquet(str(tmp_path)),
    ]
    assert [direct_pieces(other) for other in others] == [None] * len(others)
    assert direct_pieces(frame.cache()) is None
    assert frame.storageLevel.useMemory
    frame.unpersist()


def test_a_calendar_in_doubt_is_left_to_spark(spark, tmp_path):
    old, new = (str(tmp_path / name) for name in ("old.parquet", "new.parquet"))
    legacy = {"org.apache.spark.version": "2.4.8"}
    pq.write_table(pa.table({"day": [datetime.date(1500, 1, 1)]}, metadata=legacy), old)
    pq.write_table(pa.table({"day": [datetime.date(2000, 1, 1)]}, metadata=legacy), new)
    assert open_frame(spark, Source(old)).pieces is None
    assert open_frame(spark, Source(new)).pieces


def test_files_with_differing_schemas_are_merged(spark, tmp_path):
    pq.write_table(pa.table({"n": pa.array([1], pa.int32())}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"word": ["x"], "n": [2]}), tmp_path / "2.parquet")
    source = Source(str(tmp_path / "*.parquet"))
    assert from_frame(open_frame(spark, source).frame) == from_local(source)


def test_json_keeps_the_order_of_its_keys(spark, tmp_path):
    (tmp_path / "t.jsonl").write_text('{"z.z": 1, "day": "2024-01-31"}\n{"z.z": 1.5, "b": true}\n')
    frame = open_frame(spark, Source(str(tmp_path))).frame
    assert frame.columns == ["z.z", "day", "b"]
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
def test_csv_as_spark_writes_it(spark, tmp_path, monkeypatch, header):
    texts = ['say "hi"', "C:\\dir\\", "a,b\\", "", None, "two\nlines\\n", '"', 'a\\"b', 'a",b']
    rows = [(str(n), text) for n, text in enumerate(texts * 2)]
    frame = spark.createDataFrame(rows, "n string, t string").coalesce(1)
    source = Source(str(tmp_path / "t"))
    for part in (frame.limit(0), frame, frame):
        part.write.csv(source.path, mode="append", header=header)
    names = ["n", "t"] if header else ["c1", "c2"]
    expected = in_order(dict(zip(names, row, strict=True)) for row in rows * 2)
    assert from_local(source) == expected
    monkeypatch.setattr(opening, "near_files", lambda spark, uris: None)
    assert from_frame(open_frame(spark, source).frame) == expected

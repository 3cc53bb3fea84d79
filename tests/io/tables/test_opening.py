import datetime
import gzip
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.io.tables import parquet
from id3spark.io.tables.opening import open_table


def read(path, columns=None, **settings):
    table = open_table(Source(str(path), **settings))
    columns = columns or table.schema.names
    return [row for piece in table.pieces for batch in piece(columns) for row in batch.to_pylist()]


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    (orc if path.suffix == ".orc" else pq).write_table(pa.table(columns), path)


def test_threads_get_equal_shares_of_one_file(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "local_threads", lambda: 2)
    whole = pa.table({"n": range(450_000), "word": ["a", "b", None] * 150_000})
    pq.write_table(whole, tmp_path / "t.parquet", row_group_size=200_000)
    table = open_table(Source(str(tmp_path / "t.parquet")))
    parts = [list(piece(["word", "n"])) for piece in table.pieces]
    assert [sum(map(len, batches)) for batches in parts] == [225_000, 225_000]
    batches = parts[0] + parts[1]
    assert max(map(len, batches)) == 100_000
    assert pa.types.is_dictionary(batches[0].column(0).type)
    assert pa.Table.from_batches(batches).select(["n", "word"]).cast(whole.schema) == whole
    assert sum(len(batch) for piece in table.pieces for batch in piece([])) == 450_000


@pytest.mark.parametrize("suffix", ["parquet", "orc"])
def test_partitions_hidden_files_and_differing_schemas(tmp_path, suffix):
    root = tmp_path / "outer=1"
    write(root / "day=2024-01-31" / "to=a%2Fb" / f"1.{suffix}", n=pa.array([1], pa.int32()))
    null = "to=__HIVE_DEFAULT_PARTITION__"
    write(root / "day=2024-02-01" / null / f"2.{suffix}", **{"a.b": ["x"], "n": [2**40]})
    (root / "_SUCCESS").touch()
    (root / ".1.crc").touch()
    assert read(root) == [
        {"n": 1, "a.b": None, "day": datetime.date(2024, 1, 31), "to": "a/b"},
        {"n": 2**40, "a.b": "x", "day": datetime.date(2024, 2, 1), "to": None},
    ]
    assert read(root, ["to"]) == [{"to": "a/b"}, {"to": None}]
    assert read(root / "day=2024-{01,03}-*") == [{"n": 1, "to": "a/b"}]


def test_partitions_of_csv_are_text(tmp_path):
    (tmp_path / "[a]" / "agent=007").mkdir(parents=True)
    (tmp_path / "[a]" / "agent=007" / "part").write_text("n\n1\n")
    assert read(tmp_path / "[a]") == [{"n": "1", "agent": "007"}]


def test_int96_is_an_instant_in_any_century(tmp_path):
    moments = [datetime.datetime(year, 1, 1, tzinfo=datetime.UTC) for year in (1500, 9999)]
    file = tmp_path / "t.parquet"
    pq.write_table(pa.table({"at": moments}), file, use_deprecated_int96_timestamps=True)
    assert [row["at"] for row in read(file)] == moments


def test_json_types_come_from_every_line(tmp_path):
    lines = '{"n": 1, "day": "2024-01-31"}\n' * 300_000 + '{"n": 1.5, "late": true}'
    (tmp_path / "t.jsonl.gz").write_bytes(gzip.compress(lines.encode(), 1))
    rows = read(tmp_path / "t.jsonl.gz")
    assert rows[0] == {"n": 1.0, "day": "2024-01-31", "late": None}
    assert rows[300_000:] == [{"n": 1.5, "day": None, "late": True}]


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        (["train.csv"], "trian.csv", "No file matches .*Did you mean 'train.csv'"),
        (["sub/a.csv"], "", "holds no files"),
        (["a.csv", "b.parquet"], "", "different formats"),
        (["j=1/a.csv", "k=1/b.csv"], "", "different kinds of partition"),
        (["_delta_log/0.json", "a.parquet"], "", "Cannot read the Delta table"),
        (["a.parquet"], "", "Cannot read .*a.parquet as Parquet"),
        (["a.orc"], "", "Cannot read .*a.orc as ORC"),
        (["a.json"], "", "Cannot read .*a.json as JSON Lines"),
        (["a.avro"], "", "avro needs --engine spark"),
    ],
)
def test_refusals(tmp_path, files, path, message):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(UserError, match=message):
        read(tmp_path / path)


def test_a_column_of_two_types_names_the_file(tmp_path):
    write(tmp_path / "1.parquet", n=[1])
    write(tmp_path / "2.parquet", n=["one"])
    with pytest.raises(UserError, match=r"2\.parquet does not match.*Field n"):
        read(tmp_path)


def test_a_parquet_file_that_changes_between_two_readings_is_refused(tmp_path):
    write(tmp_path / "t.parquet", n=[1.5, 2.5])
    batches = open_table(Source(str(tmp_path / "t.parquet"))).batches(["n"])
    assert batches.collect("read")[0][1]["n"].to_pylist() == [1.5, 2.5]
    write(tmp_path / "t.parquet", n=[1.5, 3.5])
    with pytest.raises(UserError, match=r"t\.parquet changed while"):
        batches.collect("read")


def test_reading_imports_nothing_heavy(tmp_path):
    write(tmp_path / "t.parquet", word=["a"])
    (tmp_path / "t.csv").write_text('word,n\n"a",1\n,\nb,2\nc,3\n')
    program = """
import sys
from id3spark.io.source import Source
assert "pyarrow" not in sys.modules
from id3spark.io.tables.opening import open_table
for path in sys.argv[1:]:
    assert open_table(Source(path)).batches(["word"]).collect("read")
assert not {"pandas", "pyspark"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, *map(str, tmp_path.iterdir())], check=True)


@pytest.mark.parametrize(
    ("name", "text"), [("t.csv", "n,k\n1,a\n2,b\n"), ("t.json", '{"n": 1}\n{"n": 2}\n')]
)
def test_a_text_file_that_is_cut_after_opening_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    table = open_table(Source(str(tmp_path / name)))
    (tmp_path / name).write_text("".join(text.splitlines(True)[:-1]))
    with pytest.raises(UserError, match=f"{name} changed while"):
        table.batches(["n"]).collect("read")

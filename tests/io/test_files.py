"""Which files make a table. tests/spark/reading holds Spark's reader to the same answers."""

import json
import os

import pytest

from id3spark.errors import TransientError, UserError
from id3spark.io.files import list_files
from id3spark.io.source import Source
from id3spark.io.table_formats import LoggedTable, find_table
from id3spark.io.tables.opening import open_table


def listed(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("" if "empty" in name else "n\n1\n")
    return [os.path.relpath(file, folder) for file in list_files(str(folder)).files]


def test_hidden_unfinished_and_empty_files_and_plain_subfolders_are_skipped(tmp_path):
    others = "b.csv._COPYING_", "_metadata", ".a.csv.crc", "~$a.xlsx", "empty.csv", "old/a.csv"
    assert listed(tmp_path, "a.csv", *others) == ["a.csv"]


def test_a_partitioned_table_is_all_below_its_folders(tmp_path, caplog):
    inside = ["day=1/a.csv", "day=1/backup/a.csv"]
    assert listed(tmp_path, *inside, "stray.csv", "day=1/_temporary/b.csv") == inside
    assert "stray.csv: outside" in caplog.text
    with pytest.raises(UserError, match="different kinds of partition folders"):
        listed(tmp_path, "copy/day=1/a.csv")


def test_a_sinks_log_is_read_from_its_last_compaction(tmp_path):
    (log := tmp_path / "_spark_metadata").mkdir()
    for batch, names in {
        "8": ["gone"],
        "9.compact": ["a"],
        "10": ["b c"],
        ".11.tmp": ["d"],
    }.items():
        lines = [json.dumps({"path": (tmp_path / name).as_uri()}) for name in names]
        (log / batch).write_text("\n".join(["v1", *lines]))
    assert listed(tmp_path, "a", "b c", "d") == ["a", "b c"]
    (tmp_path / "a").unlink()
    with pytest.raises(UserError, match=r"lists .*/a, which is not there"):
        listed(tmp_path)


def test_a_table_is_found_above_a_uri_past_closed_folders():
    def names(folder):
        if folder.startswith("s3a://lake/t/day=1"):
            raise PermissionError(folder)
        return ["v1.metadata.json"] if folder == "s3a://lake/t/metadata" else []

    assert find_table(["s3a://lake/t/day=1/new"], names) == LoggedTable("iceberg", "s3a://lake/t")
    assert find_table(["s3a://lake/other"], names) is None


@pytest.mark.parametrize(("name", "row"), [("t.csv", "1,2\n"), ("t.jsonl", '{"a": 1}\n')])
@pytest.mark.parametrize("rows", [0, 5, 20])
def test_a_text_file_that_is_cut_or_grows_is_refused(tmp_path, name, row, rows):
    (tmp_path / name).write_text(row * 10)
    table = open_table(Source(str(tmp_path)))
    (tmp_path / name).write_text(row * rows)
    with pytest.raises(TransientError, match=f"{name} changed while"):
        table.batches(table.schema.names).collect("read")

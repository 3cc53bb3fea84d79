import datetime
import json
import os
import subprocess
import sys

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table
from tests.io.reading import read, rows_of

NAMES = ["n.b", "City"]
VERSIONS = [[[1, "München"], [2, "a/b"]], [[3, "München"], [4, None]], [[4, None]]]


@pytest.fixture
def lake(tmp_path):
    """Written, overwritten, and deleted from, on the first three days of 2024."""
    root = tmp_path / "my lake"
    for rows in VERSIONS[:2]:
        table = pa.table(list(map(list, zip(*rows, strict=True))), NAMES)
        write_deltalake(root, table, partition_by="City", mode="overwrite")
    DeltaTable(root).delete('"n.b" = 3')
    for day, commit in enumerate(sorted(root.glob("_delta_log/*.json")), 1):
        seconds = int(datetime.datetime(2024, 1, day, tzinfo=datetime.UTC).timestamp())
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        for action in actions:
            action.get("commitInfo", {})["timestamp"] = seconds * 1000
        commit.write_text("\n".join(map(json.dumps, actions)))
        os.utime(commit, (seconds, seconds))
    return root


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ((), 2),
        ("versionAsOf=0", 0),
        ("versionasof=1", 1),
        ("timestampAsOf=2024-01-02", 1),
        ("timestampAsOf=2024-01-02 00:30:00+01:00", 0),
    ],
)
def test_only_the_rows_of_one_version_are_read(lake, options, version):
    names, *rows = read(lake, input_options=options)
    assert (names, sorted(rows)) == (NAMES, VERSIONS[version])


def test_a_later_write_does_not_change_an_open_table(lake):
    table = open_table(Source(f"file:{lake}/", input_format="delta"))
    write_deltalake(lake, pa.table([[9], ["Oslo"]], NAMES), mode="overwrite")
    assert rows_of(table) == VERSIONS[2]
    assert [batch.to_pydict() for batch in table.pieces[0](NAMES[::-1])] == [
        {"City": [None], "n.b": [4]}
    ]


@pytest.mark.parametrize(
    ("path", "settings", "message"),
    [
        ("", {"input_options": "versionAsOf=7"}, "Cannot read the Delta table"),
        ("", {"input_options": "versionAsOf=last"}, "whole number"),
        ("", {"input_options": "timestampAsOf=2023-12-31"}, "the oldest is of 2024-01-01"),
        ("", {"input_options": "timestampAsOf=yesterday"}, "takes a time"),
        ("", {"input_options": "readChangeFeed=true"}, "not readChangeFeed"),
        ("", {"input_format": "parquet"}, "deleted rows"),
        ("City=*", {}, "deleted rows"),
        ("City=*", {"input_options": "versionAsOf=0"}, "deleted rows"),
    ],
)
def test_refusals(lake, path, settings, message):
    with pytest.raises(UserError, match=message):
        read(lake / path, **settings)


def test_a_vacuumed_version_is_refused(lake):
    DeltaTable(lake).vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(UserError, match="Cannot read the Delta table"):
        read(lake, input_options="versionAsOf=0")


def test_without_the_library_the_message_says_what_to_install(lake):
    program = "import sys; sys.modules['deltalake'] = None\n"
    program += "from id3spark.cli.main import main; main()"
    flags = ["gains", "--engine", "local", "--input", str(lake)]
    done = subprocess.run([sys.executable, "-c", program, *flags], capture_output=True, text=True)
    assert 'pip install "id3spark[delta]"' in done.stderr

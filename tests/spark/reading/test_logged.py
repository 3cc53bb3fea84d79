"""Delta, Iceberg and Hudi tables are never read as loose files, on either engine."""

import pytest

from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table
from id3spark.spark.reading.opening import open_frame
from tests.spark.reading.support import from_batches, write

LOGS = {
    "delta": "_delta_log/00000000000000000000.json",
    "hudi": ".hoodie/hoodie.properties",
    "iceberg": "metadata/00001-a.metadata.json",
}


def lake(folder, log):
    write(folder / "my, t" / "data" / "day=1" / "dead.parquet", n=[1])
    (file := folder / "my, t" / log).parent.mkdir()
    file.write_text("{}")
    return f"fs.viewfs.mounttable.{folder.name.replace('_', '-')}.link./lake={folder.as_uri()}"


def far_source(folder, mount, part):
    host = folder.name.replace("_", "-")
    return Source(f"viewfs://{host}/lake/my, t{part}", input_options=(mount,))


@pytest.mark.parametrize("format", LOGS)
def test_a_part_is_refused_and_the_root_needs_the_connector(spark, tmp_path, format):
    mount = lake(tmp_path, LOGS[format])
    for part in ("/data/day=1", "/*/*/*.parquet"):
        near = Source(f"{tmp_path}/my, t{part}")
        for source in (near, far_source(tmp_path, mount, part)):
            with pytest.raises(UserError, match=f"the {format.title()} table .*/my, t, and"):
                open_frame(spark, source)
        with pytest.raises(UserError, match=f"the {format.title()} table"):
            open_table(near)
    for source in (Source(f"{tmp_path}/my, t"), far_source(tmp_path, mount, "/")):
        with pytest.raises(UserError, match=f"no connector.*{format}-spark.*spark.jars.packages"):
            open_frame(spark, source)


def test_a_folder_that_is_only_named_metadata_is_no_table(spark, tmp_path):
    mount = lake(tmp_path, "metadata/notes.json")
    opened = open_frame(spark, far_source(tmp_path, mount, "/data"))
    assert from_batches(opened) == [{"n": 1, "day": 1}]

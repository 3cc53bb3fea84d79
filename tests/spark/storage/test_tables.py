"""`score --output-table`."""

import uuid
from contextlib import suppress
from unittest import mock

import pyarrow.parquet as pq
import pytest

from id3spark.cli.command import LimitError
from id3spark.cli.score import score
from id3spark.errors import UserError
from id3spark.io.models import save_model
from id3spark.spark.storage.catalog import Slice
from id3spark.spark.storage.tables import TableDestination
from tests.core.scoring.samples import TODAY, TODAY_PREDICTIONS, WEATHER, fit


class Death(BaseException):
    pass


@pytest.fixture
def space(spark, tmp_path):
    """A database of its own."""
    name = f"d{uuid.uuid4().hex}"
    spark.sql(f"CREATE DATABASE {name} LOCATION '{tmp_path}/a base'")
    yield name
    spark.sql(f"DROP DATABASE {name} CASCADE")


def tables(spark, space):
    return [row.tableName for row in spark.sql(f"SHOW TABLES IN {space}").collect() if row[0]]


def publish(spark, name, numbers, overwrite=True, **partition):
    rows = spark.range(*numbers, 1, 1)
    destination = TableDestination(spark, name, partition, overwrite)
    destination.check(rows, None)
    with destination.stage() as save:
        save(rows)


def held(spark, name):
    return sorted(map(tuple, spark.table(name).collect()))


def test_the_command_writes_a_partition_and_a_rerun_replaces_only_that(spark, space, tmp_path):
    save_model(fit(WEATHER), tmp_path / "model")

    def run(rows, day, **more):
        pq.write_table(rows, source := tmp_path / f"{uuid.uuid4().hex}.parquet")
        given = {"model": str(tmp_path / "model"), "input": str(source), "keep": "id"}
        return score(**given, output_table=f"{space}.scores", partition=f"day={day}", **more)

    odd = "it's 1/2 \\ 100%"
    assert run(TODAY, "1")["rows_out"] == run(TODAY, odd)["rows_out"] == 6
    with pytest.raises(UserError, match="already holds rows"):
        run(TODAY, odd)
    with pytest.raises(LimitError, match="fewer than"):
        run(TODAY[:3], "1", overwrite=True, min_rows=4)
    run(TODAY[:2], odd, overwrite=True)
    expected = [("1", *row) for row in enumerate(TODAY_PREDICTIONS, 1)]
    expected += [(odd, *row[1:]) for row in expected[:2]]
    for table in spark.table(f"{space}.scores"), spark.read.parquet(f"{tmp_path}/a base/scores"):
        assert sorted(map(tuple, table.select("day", "id", "prediction").collect())) == expected
    assert tables(spark, space) == ["scores"]


def test_a_day_without_columns_empties_only_its_partition_and_only_if_allowed(
    spark, space, tmp_path
):
    save_model(fit(WEATHER), tmp_path / "model")
    (source := tmp_path / "day.csv").touch()
    given = {"model": str(tmp_path / "model"), "input": str(source), "overwrite": True}
    given |= {"output_table": f"{space}.t", "partition": "day=1"}
    assert score(**given, min_rows=0)["rows_out"] == len(tables(spark, space)) == 0
    spark.sql(f"CREATE TABLE {space}.t PARTITIONED BY (day) AS SELECT id, id day FROM range(1, 3)")
    with pytest.raises(LimitError, match="no rows"):
        score(**given)
    assert held(spark, f"{space}.t") == [(1, 1), (2, 2)]
    score(**given, min_rows=0)
    assert held(spark, f"{space}.t") == [(2, 2)]


@pytest.mark.parametrize("partition", [{}, {"day": "01"}], ids=str)
def test_a_table_of_files_stays_whole_when_a_run_dies_while_copying(
    spark, space, tmp_path, partition
):
    name, day = f"{space}.t", (1,) * len(partition)
    layout = ", day int) USING orc PARTITIONED BY (day)" if partition else ") USING orc"
    spark.sql(f"CREATE TABLE {name} (id int{layout} LOCATION '{tmp_path}/ours'")
    spark.sql(f"INSERT INTO {name} VALUES (7{', 1' * len(partition)})")

    def die(home, staging):
        """As Spark's overwrite does first."""
        for file in tmp_path.glob("ours/**/*.orc"):
            file.unlink()
        raise Death

    dying = mock.patch.object(Slice, "overwrite_from", die)
    with dying, mock.patch.object(TableDestination, "_clear"), suppress(Death):
        publish(spark, name, (0, 2), **partition)
    assert held(spark, name) == [(0, *day), (1, *day)]
    publish(spark, name, (5, 6), **dict.fromkeys(partition, "2"))  # a rerun, or the next day's
    expected = [(0, 1), (1, 1), (5, 2)] if partition else [(5,)]
    assert held(spark, name) == expected
    assert sorted(map(tuple, spark.read.orc(f"{tmp_path}/ours").collect())) == expected
    assert tables(spark, space) == ["t"]


def test_a_table_that_does_not_fit_the_scores_is_refused(spark, space):
    for name, columns, partition, message in [
        ("a", "(id long, name string)", {}, "has a column 'name'"),
        ("b", "(key long)", {}, "lacks the column 'id'"),
        ("c", "(id float)", {}, "is float in the table c, and bigint in the scores"),
        ("d", "(id long)", {"day": "1"}, "not partitioned"),
        ("e", "(id long) PARTITIONED BY (day date)", {}, "partitioned by day"),
        ("f", "(id long) PARTITIONED BY (day date)", {"day": "x"}, "day is date"),
    ]:
        spark.sql(f"CREATE TABLE {space}.{name} {columns}")
        with pytest.raises(UserError, match=message):
            publish(spark, f"{space}.{name}", (0, 1), **partition)
    with pytest.raises(UserError, match="is the input"):
        TableDestination(spark, f"{space}.a", {}, True).check(spark.range(1), f"{space}.A")
    for name, message in [("t; drop table a", "takes a name"), ("nowhere.t", "cannot write")]:
        with pytest.raises(UserError, match=message):
            publish(spark, name, (0, 1))
    assert tables(spark, space) == [*"abcdef"]


@pytest.mark.classic
def test_a_table_that_is_no_folder_of_files_takes_one_overwrite(spark, tmp_path, monkeypatch):
    """A JDBC table stands in for Delta and Iceberg, whose connectors do not come with Spark."""
    spark._jvm.System.setProperty("derby.stream.error.file", str(tmp_path / "derby.log"))
    catalog = f"spark.sql.catalog.{(name := f'c{uuid.uuid4().hex}')}"
    spark.conf.set(catalog, "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog")
    spark.conf.set(f"{catalog}.url", f"jdbc:derby:memory:{name};create=true")
    with pytest.raises(UserError, match="cannot be replaced all or nothing"):
        publish(spark, f"{name}.APP.scores", (0, 1))
    monkeypatch.setattr(Slice, "replaceable", lambda table: True)
    for numbers in (0, 3), (5, 7):
        publish(spark, f"{name}.APP.scores", numbers)
    assert held(spark, f"{name}.APP.scores") == [(5,), (6,)]
    assert len(tables(spark, f"{name}.APP")) == 1

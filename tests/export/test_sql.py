"""The SQL runs in real databases, and predicts what we predict."""

import dataclasses
import datetime as dt
import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import sqlglot

from id3spark.errors import UserError
from id3spark.export.render import render
from id3spark.export.sql_terms import DIALECTS
from tests.export.support import (
    AWKWARD,
    assert_agrees,
    awkward_case,
    balanced,
    chain,
    example,
    fit,
    reference_cases,
)

UTC = pa.timestamp("us", "UTC")
TYPED = {
    "float32": pa.array([0.1, 0.25, 1e-7], pa.float32()),
    "double": pa.array([0.1, 1e-7, 3.0]),
    "decimal": pa.array([Decimal("1.10"), Decimal("2.25"), Decimal("0.07")]),
    "integer": pa.array([-1, 0, 2**62 + 1]),
    "date": pa.array([dt.date(2024, 1, day) for day in (1, 2, 3)]),
    "zoned": pa.array([0, 1, 3_600_000_000], UTC),
}


def numbered(table):
    return table.append_column("_row", pa.array(range(len(table))))


def in_duckdb(model, table):
    with duckdb.connect() as database:
        database.register("arrow", numbered(table))
        database.execute("SET TimeZone = 'Asia/Tokyo'; CREATE TABLE t AS SELECT * FROM arrow")
        query = f"SELECT {render(model, 'sql', dialect='duckdb')} FROM t ORDER BY _row"
        return database.sql(query).to_arrow_table().column(0).to_pylist()


def in_spark(spark, model, table):
    spark.createDataFrame(numbered(table)).createOrReplaceTempView("exported")
    found = spark.sql(f"SELECT {render(model, 'sql')} AS found, _row FROM exported").toArrow()
    return found.sort_by("_row")["found"].to_pylist()


def in_sqlite(model, table):
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in table.column_names)
    rows = [
        [str(cell) if isinstance(cell, dt.date) else cell for cell in row.values()]
        for row in table.to_pylist()
    ]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({names})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", rows)
        query = f"SELECT {render(model, 'sql', dialect='sqlite')} FROM t ORDER BY rowid"
        return [found for (found,) in database.execute(query)]


def test_a_small_tree_reads_as_its_rules():
    assert render(example("weather8.csv"), "sql") == (
        "CASE\n"
        "  WHEN `outlook` = 'overcast' THEN 'yes'\n"
        "  WHEN `outlook` = 'rain' THEN CASE\n"
        "    WHEN `wind` = 'strong' THEN 'no'\n"
        "    WHEN `wind` = 'weak' THEN 'yes'\n"
        "    ELSE 'yes'\n"
        "  END\n"
        "  WHEN `outlook` = 'sunny' THEN 'no'\n"
        "  ELSE 'no'\n"
        "END\n"
    )


@pytest.mark.parametrize("run", [in_duckdb, in_sqlite])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_rows(run, name):
    model, rows = awkward_case(name)
    assert_agrees(run(model, rows), model, rows)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n == "id3" else pytest.mark.slow) for n in AWKWARD]
)
def test_awkward_rows_in_spark(spark, name):
    model, rows = awkward_case(name)
    assert_agrees(in_spark(spark, model, rows), model, rows)


def typed_cases(values):
    """The type as a category, as a number and as the label of a tree and of a forest."""
    table = pa.table({"x": pa.concat_arrays([values] * 8), "y": ["a", "b", "c"] * 8})
    yield fit(table, categorical=("x",)), table
    yield fit(table, numeric=("x",)), table
    yield fit(table, label="x"), table
    yield fit(table, label="x", trees=3), table


def comparable(found, values):
    return pa.array(found).cast(values.type, safe=False).to_pylist()


@pytest.mark.parametrize("type", TYPED)
def test_other_types(type):
    for model, table in typed_cases(TYPED[type]):
        found = comparable(in_duckdb(model, table), table[model.label.name])
        assert_agrees(found, model, table)


@pytest.mark.slow
@pytest.mark.parametrize("type", TYPED)
def test_other_types_in_spark(spark, type):
    for model, table in typed_cases(TYPED[type]):
        found = comparable(in_spark(spark, model, table), table[model.label.name])
        assert_agrees(found, model, table)


def test_a_deep_chain_does_not_nest():
    model, rows = chain(1200), pa.table({"x": [*np.arange(-1, 1202, 0.5), None, np.nan]})
    assert render(model, "sql").count("CASE") < 10
    assert_agrees(in_sqlite(model, rows), model, rows)


@pytest.mark.slow
def test_a_deep_chain_in_spark_and_duckdb(spark):
    model, rows = chain(1200), pa.table({"x": [*np.arange(-1, 1202, 0.5), None, np.nan]})
    assert_agrees(in_duckdb(model, rows), model, rows)
    assert_agrees(in_spark(spark, model, rows), model, rows)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_as_one_expression_with_the_texts_intact(dialect):
    model, _ = awkward_case("forest")
    if dialect == "bigquery":
        with pytest.raises(UserError, match="cannot name the column"):
            render(model, "sql", dialect=dialect)
        plain = dataclasses.replace(model.features[0], name="two words")
        model = dataclasses.replace(model, features=(plain, *model.features[1:]))
    [parsed] = sqlglot.parse(render(model, "sql", dialect=dialect), dialect)
    assert {"back\\slash", "it's"} <= {text.this for text in parsed.find_all(sqlglot.exp.Literal)}
    names = {column.name for column in parsed.find_all(sqlglot.exp.Column)}
    assert names == set(model.importance)


def test_refusals():
    with pytest.raises(UserError, match=r"131,071 nodes .* limit for bigquery, 1,000,000"):
        render(balanced(16), "sql", dialect="bigquery")
    with pytest.raises(UserError, match=r"32,767 nodes .* limit for trino"):
        render(balanced(14), "sql", dialect="trino")
    with pytest.raises(UserError, match="Did you mean 'postgres'"):
        render(chain(1), "sql", dialect="postgresql")
    with pytest.raises(UserError, match="takes no --max-depth"):
        render(chain(1), "sql", max_depth=1)
    with pytest.raises(UserError, match="NUL"):
        render(fit({"x": ["\0", "b"], "y": ["a", "b"]}), "sql")
    with pytest.raises(UserError, match="cannot name the column"):
        render(fit({"${x}": ["a", "b"], "y": ["a", "b"]}), "sql")


@pytest.mark.slow
def test_every_public_test_row(spark, reference_data):
    cases = list(reference_cases(reference_data))
    assert len(cases) == 14
    for _, training, test in cases:
        model = fit(training, null_values=("?",))
        assert_agrees(in_duckdb(model, test), model, test)
        assert_agrees(in_spark(spark, model, test), model, test)
        for settings in ({"algorithm": "cart", "alpha": 1e-4}, {"trees": 4, "max_depth": 6}):
            model = fit(training, **settings)
            assert_agrees(in_duckdb(model, test), model, test)

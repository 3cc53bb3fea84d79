"""Scoring DataFrames, and the scoring UDF as a SQL function."""

import datetime
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from chispa import assert_approx_df_equality, assert_column_equality, assert_df_equality

from id3spark.errors import UserError
from id3spark.export.reasons import scorer_for
from id3spark.outputs import Outputs
from id3spark.spark.scoring import scoring_udf, transform
from id3spark.spark.scoring.arguments import larger_batches
from id3spark.spark.session import broadcast
from tests.core.scoring import samples
from tests.core.scoring.samples import TODAY, WEATHER, fit, mixed

UTC = datetime.UTC


@pytest.fixture
def configure(spark):
    before = {}

    def change(key, value):
        before.setdefault(key, spark.conf.get(key))
        spark.conf.set(key, value)

    yield change
    for key, value in before.items():
        spark.conf.set(key, value)


def assert_as_in_python(spark, model, table, explain=True):
    expected = spark.createDataFrame(scorer_for(model, Outputs(explain=explain)).table(table))
    scored = transform(model, spark.createDataFrame(table).coalesce(1), explain=explain)
    assert_df_equality(scored, expected, ignore_nullable=True, allow_nan_equality=True)


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_rows_keep_their_columns_and_gain_two(spark, configure, ansi):
    configure("spark.sql.ansi.enabled", ansi)
    scored = transform(fit(WEATHER), spark.createDataFrame(TODAY).coalesce(1))
    expected = TODAY.append_column("prediction", [samples.TODAY_PREDICTIONS])
    expected = expected.append_column("probability", [samples.TODAY_SHARES])
    assert_approx_df_equality(scored, spark.createDataFrame(expected), 1e-12, ignore_nullable=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"exclude": ["amount"], "trees": 3},
        {"label": "amount", "task": "regression", "max_depth": 4},
        {"max_depth": 0},
    ],
    ids=["forest", "regression", "one leaf"],
)
def test_every_kind_of_model_scores_as_in_plain_python(spark, settings):
    assert_as_in_python(spark, fit(mixed(300, 0), **settings), mixed(40, 1, colours=6))


def test_awkward_values_of_every_type_reach_their_own_leaves(spark, configure):
    configure("spark.sql.session.timeZone", "America/New_York")
    # New York's clocks show 01:30 at both of these instants.
    twice = [datetime.datetime(2024, 11, 3, hour, 30, tzinfo=UTC) for hour in (5, 6)]
    values = {
        "a.b": pa.array(["", "null", "\\\"'\n<script>", "天"]),
        "a b": pa.array([2**53, 2**53 + 1]),
        "a`b": pa.array([1e-7, 1.1e-7, float("inf"), -float("inf")]),
        "天气": pa.array(twice, pa.timestamp("us", "UTC")),
        "A.B": pa.array([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)]),
        "*": pa.array([0.1, 0.2], pa.float32()),
        "flag": pa.array([True, False]),
        "money": pa.array([Decimal("0.10"), Decimal("0.11")]),
    }
    blocks = [pa.table({name: column}) for name, column in values.items()]
    table = pa.concat_tables(blocks, promote_options="default")
    table = table.append_column("y", pa.array(range(len(table)), pa.int32()))
    scored = transform(fit(table), spark.createDataFrame(table).coalesce(1))
    assert scored.columns[:-2] == table.column_names
    assert_column_equality(scored, "y", "prediction")


@pytest.mark.parametrize(
    "labels",
    [
        pa.array([True, False]),
        pa.array([200, 1], pa.uint8()),
        pa.array([datetime.datetime(2024, m, 1, tzinfo=UTC) for m in (1, 7)]),
    ],
    ids=lambda labels: str(labels.type),
)
def test_the_prediction_has_the_labels_type(spark, configure, labels):
    configure("spark.sql.session.timeZone", "Asia/Tokyo")
    model = fit(pa.table({"x": ["a", "b"], "y": labels}))
    frame = spark.createDataFrame(pa.table({"x": ["a", "b"]})).coalesce(1)
    found = transform(model, frame).toArrow()["prediction"].to_pylist()
    assert list(map(type, found)) == list(map(type, labels.to_pylist()))
    assert found == labels.to_pylist()


def test_the_udf_runs_once_and_only_used_columns_are_read(spark, tmp_path, capsys):
    spark.createDataFrame(TODAY).write.parquet(path := str(tmp_path / "today"))
    scored = transform(fit(WEATHER, max_depth=1), spark.read.parquet(path), explain=True)
    scored.select("prediction", "probability", "rule").explain()
    plan = capsys.readouterr().out
    assert plan.count("ArrowEvalPython") == 1
    assert not re.search(r"ArrowEvalPython.*concat", plan), "the packing is a step of its own"
    assert "ReadSchema: struct<outlook:string>" in plan


def test_small_batches_are_joined_in_order():
    numbers = pa.array(range(200_000))
    batches = [[numbers[start : start + 10_000]] for start in range(0, 200_000, 10_000)]
    joined = [array for (array,) in larger_batches(batches)]
    assert list(map(len, joined)) == [50_000] * 4
    assert pa.chunked_array(joined) == pa.chunked_array([numbers])


def test_mistakes_are_refused_before_any_job(spark):
    frame, model = spark.createDataFrame(TODAY), fit(WEATHER)
    for broken, message in [
        (frame.drop("windy"), "lacks the column 'windy'"),
        (frame.withColumnRenamed("id", "prediction"), "already has a column 'prediction'"),
        (frame.select("*", "windy"), "two columns named 'windy'"),
        (frame.selectExpr("outlook", "humidity", "array(windy) windy"), "'windy' holds list"),
    ]:
        with pytest.raises(UserError, match=message):
            transform(model, broken)


def test_a_stream_is_scored(spark, tmp_path):
    frame = spark.createDataFrame(TODAY).coalesce(1)
    frame.write.parquet(source := str(tmp_path / "in"))
    scored = transform(fit(WEATHER), spark.readStream.schema(frame.schema).parquet(source))
    writer = scored.writeStream.trigger(availableNow=True).format("parquet")
    writer.start(str(tmp_path / "out"), checkpointLocation=str(tmp_path / "at")).awaitTermination()
    found = spark.read.parquet(str(tmp_path / "out"))
    assert_df_equality(found, transform(fit(WEATHER), frame), ignore_nullable=True)


def test_a_model_too_large_for_a_message_still_reaches_the_tasks(spark, monkeypatch):
    monkeypatch.setattr(broadcast, "INLINE_BYTES", 0)
    model = fit(WEATHER, seed=77)
    for _ in range(2):
        assert_as_in_python(spark, model, TODAY, explain=False)


@pytest.mark.slow
def test_2500_used_columns(spark):
    random = np.random.default_rng(0)
    columns = {f"t{i}": random.choice(["a", "b"], 600) for i in range(2000)}
    columns |= {f"n{i}": random.integers(2, size=600) + 0.5 for i in range(500)}
    table = pa.table(columns | {"y": random.integers(2, size=600)})
    model = fit(table, trees=200)
    assert len(model.used) > 2400
    assert_as_in_python(spark, model, table[:20], explain=False)


def test_the_sql_function_takes_columns_in_order_or_a_struct(spark):
    spark.udf.register("play", scoring_udf(fit(WEATHER), spark))
    calls = ["play(outlook, humidity, windy).prediction", "play(struct(*)).prediction"]
    rows = spark.createDataFrame(TODAY).coalesce(1).selectExpr(*calls).collect()
    assert list(map(tuple, rows)) == [(label, label) for label in samples.TODAY_PREDICTIONS]


def test_the_sql_function_reads_instants_alike_in_any_time_zone(spark, configure):
    configure("spark.sql.session.timeZone", "Asia/Tokyo")
    hours = [datetime.datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (1, 2)]
    table = pa.table({"at": hours, "y": ["early", "late"]})
    spark.udf.register("hour_of", scoring_udf(fit(table), spark))
    frame = spark.createDataFrame(table).coalesce(1).selectExpr("y", "hour_of(at).prediction p")
    assert_column_equality(frame, "y", "p")

"""Spark gives the model that the local engine gives."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from id3spark.core.fitting.training import train
from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.settings import Execution, Settings
from id3spark.spark.engine.table import FrameTable
from id3spark.spark.reading.opening import open_frame
from tests.core.support import assert_same_trees, fit, mixed_table

CLASSES = {"label": "label", "exclude": ["amount", "weight"]}


def on_spark(frame, execution=None, **settings):
    table = FrameTable(frame)
    return train(table, Settings(**settings), Execution(**(execution or {})))


@pytest.mark.parametrize(
    ("partitions", "execution", "settings"),
    [
        (1, {}, CLASSES),
        (3, {"level_by_level": True}, CLASSES | {"max_depth": 3}),
        (17, {}, CLASSES | {"trees": 4, "weight": "weight"}),
        (3, {}, {"label": "amount", "task": "regression", "algorithm": "cart", "holdout": 0.2}),
        (2, {}, CLASSES | {"window": 100, "window_rounds": 2, "class_weights": "balanced"}),
        (
            3,
            {},
            CLASSES
            | {"max_leaves": 6, "group": "age", "holdout_by": "size", "costs": {"class 0": 4}},
        ),
        (2, {}, {"label": "flag", "trees": 3, "categorical": ["age"], "monotone": "size=up"}),
    ],
)
def test_any_partitioning_gives_the_local_model(spark, partitions, execution, settings):
    table = mixed_table(800)
    frame = spark.createDataFrame(table).repartition(partitions)
    model, expected = on_spark(frame, execution, **settings), fit(table, **settings)
    assert_same_trees(model, expected)
    assert model.training == expected.training


def test_five_rows_in_fifty_partitions(spark):
    table = mixed_table(5)
    frame = spark.createDataFrame(table).repartition(50)
    assert_same_trees(on_spark(frame, **CLASSES), fit(table, **CLASSES))


def test_passes_then_subtrees_from_the_frame_and_from_its_files(spark, tmp_path, caplog):
    table = mixed_table(70_000)
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=20_000)
    frame, settings = spark.read.parquet(str(tmp_path)), CLASSES | {"split": "binary"}
    expected = fit(table, **settings)
    for opened in (FrameTable(frame), open_frame(spark, Source(str(tmp_path)))):
        with caplog.at_level("INFO", "id3spark"):
            model = train(opened, Settings(**settings), Execution(memory_mb=2))
        assert_same_trees(model, expected)
        assert model.training == expected.training
    assert "bytes of counts" in caplog.text and "subtrees finished" in caplog.text


def test_every_type_and_odd_text_crosses_whole(spark):
    texts = ["", None, "null", "a\0b", "ÿþ", "8 bytes!", "8 bytes!x", "中文\n'\"\\", "x" * 999, " "]
    numbers = [None, *range(9)]
    noon = datetime.datetime(2024, 3, 31, 12, tzinfo=datetime.UTC)
    columns = {
        "a.b `c`": texts,
        "名": texts[::-1],
        "long": [n and 2**60 + n % 3 for n in numbers],
        "byte": pa.array(numbers, pa.int8()),
        "float": pa.array([n and n / 10 for n in numbers], pa.float32()),
        "double": [np.nan, -0.0, np.inf, *range(7)],
        "decimal": [n and decimal.Decimal(n) / 10 for n in numbers],
        "flag": [None] + [True, False, False] * 3,
        "date": [None] + [datetime.date(2024, 1, n) for n in range(1, 10)],
        "time": [None] + [noon + datetime.timedelta(hours=n) for n in range(9)],
        "list": [[1]] * 10,
        "label": list("abcabcabca"),
    }
    table = pa.concat_tables([pa.table(columns)] * 2)  # so that no column is an identifier
    model, expected = on_spark(spark.createDataFrame(table)), fit(table)
    assert_same_trees(model, expected)
    assert model.features[0].values == tuple(sorted(filter(lambda t: t is not None, texts)))
    for ours, theirs in zip(model.features, expected.features, strict=True):
        np.testing.assert_array_equal(ours.counts, theirs.counts)
    assert list(model.training["left_out"]) == ["list"]


@pytest.mark.parametrize("garbage", ["61ff62", "e9"])
def test_bytes_that_are_not_text_are_refused(spark, garbage):
    frame = spark.range(3).selectExpr(f"cast(X'{garbage}' as string) a", "'y' label")
    with pytest.raises(UserError, match="not UTF-8"):
        on_spark(frame)


def test_an_empty_frame_is_refused(spark):
    with pytest.raises(UserError, match="no rows"):
        on_spark(spark.range(0).selectExpr("id", "id as label"))


def test_each_key_gets_a_task_of_its_own(spark):
    source = FrameTable(spark.range(0, 2, 1, 2)).batches(["id"])
    shuffled = source.map(lambda items: [(key, None) for key in range(5)]).shuffle(5)
    seen = shuffled.map(lambda items: [(0, [key for key, _ in items])]).collect("list the keys")
    assert sorted(keys for _, keys in seen) == [[key, key] for key in range(5)]


def test_an_item_larger_than_a_fragment_is_cached_and_shuffled_whole(spark):
    def large(items):
        return [(number, np.arange(2_000_000) * number) for number in (0, 1)]

    source = FrameTable(spark.range(0, 2, 1, 2)).batches(["id"])
    with source.map(large).cached() as cached:
        sums = cached.reduce(sum, 2, "add")
    assert not sums[0].any() and (sums[1] == np.arange(2_000_000) * 2).all()

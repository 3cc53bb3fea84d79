"""How many tasks and jobs the work takes, and that fewer give the same rows."""

import pyarrow as pa
import pytest

from id3spark.spark.engine import stage
from id3spark.spark.engine.table import FrameTable
from id3spark.spark.scoring import transform
from tests.core.support import fit


def test_tiny_partitions_share_tasks_and_keep_their_random_numbers(spark):
    frame = spark.range(0, 600, 1, 200).selectExpr("rand(7) AS x").sample(0.5, seed=1)
    batches = FrameTable(frame).batches(["x"])
    by_task = batches.map(lambda items: [(0, [x for _, b in items for x in b[0].to_pylist()])])
    found = [numbers for _, numbers in by_task.collect("read")]
    assert len(found) <= 4 * batches.parallelism
    assert sorted(sum(found, [])) == sorted(frame.toArrow()[0].to_pylist())  # noqa: RUF017


@pytest.mark.classic
def test_small_items_are_merged_without_a_shuffle(spark):
    source = FrameTable(spark.range(0, 10, 1, 2)).batches(["id"])
    sums = source.map(lambda items: [(n % 2, n) for _, b in items for n in b[0].to_pylist()])
    context, jobs = spark.sparkContext, []
    for most_bytes in (8, 1 << 40):
        context.setLocalProperty("spark.jobGroup.id", group := f"merge {most_bytes}")
        assert sums.reduce(sum, 2, "add", most_bytes) == {0: 20, 1: 25}
        jobs.append(len(context.statusTracker().getJobIdsForGroup(group)))
    context.setLocalProperty("spark.jobGroup.id", None)
    assert jobs == [1, 2]


def test_a_filter_on_the_prediction_scores_each_row_once(spark, capsys):
    model = fit({"x": ["a", "b"], "label": ["y", "n"]})
    frame = spark.range(4).selectExpr("if(id = 0, 'a', 'b') AS x")
    chosen = transform(model, frame).filter("prediction = 'y'")
    chosen.explain()
    assert capsys.readouterr().out.count("ArrowEvalPython") == 1
    assert [row.x for row in chosen.collect()] == ["a"]


def test_answers_wait_in_order_until_the_input_has_ended(monkeypatch):
    monkeypatch.setattr(stage, "_HELD_BYTES", 20)  # so that most go through the file
    monkeypatch.setattr(stage, "_freeze", lambda _: None)
    given = [pa.record_batch({"n": [n, n]}) for n in range(6)]
    arriving = iter(given)
    echo = stage.Stage(enumerate, (), lambda items: (batch for _, batch in items), "")
    answers = echo.run(arriving)
    first = next(answers)
    assert next(arriving, None) is None
    assert [first, *answers] == given

"""Reported scores agree with fresh rows, whatever the table's shape."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

from id3spark.errors import UserError
from tests.core.support import assert_same_trees, fit, fresh_score

METHODS = {
    "holdout": {"holdout": 0.4},
    "cross-validation": {"cross_validate": 4},
    "chosen": {"algorithm": "cart", "folds": 3, "cross_validate": 4},
    "out of bag": {"trees": 25},
}


def shaped(rows, seed, columns, values, signal):
    """Features of so many values each, or floats for 0, and a label that follows the first."""
    random = np.random.default_rng(seed)
    x = random.integers(values, size=(columns, rows)) if values else random.random((columns, rows))
    chance = 0.5 + signal * np.where(x[0] >= (values or 1) / 2, 1, -1)
    table = {f"x{i}": np.char.add("v", c.astype(str)) if values else c for i, c in enumerate(x)}
    return pa.table(table | {"y": random.random(rows) < chance})


def reported(model):
    return (model.training.get("validation") or model.training["out_of_bag"])["accuracy"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("signal", [0, 0.15])
@pytest.mark.parametrize(("columns", "values"), [(2, 3), (5, 4), (4, 8), (12, 2), (1, 0), (3, 0)])
def test_the_reported_score_is_that_of_fresh_rows(method, signal, columns, values):
    model = fit(shaped(6000, 0, columns, values, signal), **METHODS[method])
    fresh = fresh_score(model, shaped(20_000, 1, columns, values, signal))
    assert reported(model) == pytest.approx(fresh, abs=0.03)
    assert "rows_repeated" not in model.training


def test_a_coin_flip_gives_next_to_no_leaves():
    model = fit(shaped(20_000, 0, 5, 4, 0), algorithm="cart", cross_validate=5)
    assert reported(model) == pytest.approx(0.5, abs=0.015)
    assert len(model.trees[0].leaves) < 10


@pytest.mark.parametrize("method", METHODS)
def test_a_weighted_row_stays_whole(method):
    weights = np.random.default_rng(1).integers(1, 11, 3000)
    table = shaped(3000, 0, 3, 0, 0).append_column("w", [weights])
    assert reported(fit(table, weight="w", **METHODS[method])) == pytest.approx(0.5, abs=0.05)


LOADS = {
    "twice": np.tile(np.arange(3000), 2),
    "three times": np.tile(np.arange(3000), 3),
    "partly twice": np.r_[np.arange(3000), np.arange(1500)],
}


@pytest.mark.parametrize("method", ["holdout", "out of bag"])
@pytest.mark.parametrize("load", LOADS)
@pytest.mark.parametrize(("columns", "values"), [(3, 0), (9, 4)])
def test_rows_that_were_loaded_twice_stay_together(method, load, columns, values):
    model = fit(shaped(3000, 0, columns, values, 0).take(LOADS[load]), **METHODS[method])
    assert reported(model) == pytest.approx(0.5, abs=0.05)
    assert model.training["rows_repeated"] == pytest.approx(len(LOADS[load]) - 3000, rel=0.02)
    assert "loaded twice" in model.training["notes"][-1]


def test_resampled_measurements_stay_together():
    table = shaped(3000, 0, 3, 0, 0).take(np.random.default_rng(0).integers(3000, size=9000))
    assert reported(fit(table, holdout=0.4)) == pytest.approx(0.5, abs=0.05)


def test_tallies_are_spread_over_the_folds():
    table = {"a": list("xxyy"), "n": [800, 200, 100, 900], "y": [0, 1, 0, 1]}
    report = fit(table, frequency="n", cross_validate=5).training["validation"]
    assert (report["rows"], report["accuracy"]) == (2000, 0.85)
    with pytest.raises(UserError, match=r"counts observations.*--weight"):
        fit(table | {"n": [0.5, 1, 1, 1]}, frequency="n")


def patients():
    """Ten visits each. The label belongs to the patient, and the features only recognise one."""
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(600), 10)
    traits = random.random((2, 600))[:, who] + random.normal(size=(2, 6000)) * 1e-4
    return {"who": who, "a": traits[0], "b": traits[1], "y": (random.random(600) < 0.5)[who]}


@pytest.mark.parametrize("method", METHODS)
def test_a_group_stays_in_one_fold(method):
    assert reported(fit(patients(), exclude=["who"], **METHODS[method])) > 0.9
    model = fit(patients(), group="who", **METHODS[method])
    assert reported(model) == pytest.approx(0.5, abs=0.08)
    assert [column.name for column in model.features] == ["a", "b"]


def test_groups_are_drawn_alike_in_any_order_and_type():
    table = pa.table(patients())
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    shuffled = shuffled.set_column(0, "who", shuffled["who"].cast(pa.string()))
    assert_same_trees(fit(table, group="who", trees=3), fit(shuffled, 7, group="who", trees=3))


DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in range(100)]


@pytest.mark.parametrize("days", [DAYS, list(map(str, DAYS)), list(range(100))])
def test_the_latest_rows_are_held_out(days):
    """The rule turns round for the last fifth of the days."""
    day, x = np.repeat(np.arange(100), 20), np.tile([0, 1], 1000)
    table = {"day": pa.array(days).take(day), "x": x, "y": x ^ (day >= 80)}
    model = fit(table, 3, holdout_by="day")
    report = model.training["validation"]
    assert (report["rows"], report["accuracy"], model.trees[0].rows[0]) == (400, 0, 1600)
    assert list(model.training["left_out"]) == ["day"]
    assert fit(table, holdout_by="day", holdout=0.5).training["validation"]["accuracy"] == 0.6


def test_texts_without_an_order_are_refused_as_times():
    table = {"month": ["Jan", "Feb", "Mar"] * 10, "x": [0, 1] * 15, "y": [0, 1] * 15}
    with pytest.raises(UserError, match="no order in time"):
        fit(table, holdout_by="month")
    model = fit(table, holdout_by="month", ordered="month=Jan<Feb<Mar")
    assert model.training["validation"]["rows"] == 10


def test_rows_that_lack_their_measurement_may_be_equal():
    table = shaped(3000, 0, 3, 4, 0)
    sizes = pa.array(np.random.default_rng(0).random(3000), mask=np.arange(3000) % 12 == 0)
    assert "rows_repeated" not in fit(table.add_column(0, "size", sizes), holdout=0.3).training

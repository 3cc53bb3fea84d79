"""Holdouts, forests and windows."""

import numpy as np
import pytest

from benchmarks.reference import accuracy, data_sets
from id3spark.core.fitting.forest import OUT_OF_BAG
from id3spark.errors import UserError
from tests.core.support import fit, mixed_table, predict

CLASSES = {"label": "label", "exclude": ["amount", "weight"]}
# Four distinct rows, in thousands of copies.
REPEATS = {
    "a": ["x"] * 5000 + ["y"] * 5000,
    "label": ([0] * 4 + [1]) * 1000 + ([1] * 4 + [0]) * 1000,
}


def test_a_holdout_takes_its_share_of_repeated_rows():
    model = fit(REPEATS, holdout=0.25)
    report = model.training["validation"]
    assert model.trees[0].rows[0] + report["rows"] == 10_000
    assert (report["rows"], report["accuracy"]) == pytest.approx((2500, 0.8), rel=0.05)


def test_cross_validation_scores_each_row_once_and_leaks_nothing():
    random = np.random.default_rng(0)
    model = fit({"x": random.random(2000), "label": random.random(2000) < 0.5}, cross_validate=7)
    assert model.trees[0].rows[0] == model.training["validation"]["rows"] == 2000
    assert model.training["validation"]["accuracy"] == pytest.approx(0.5, abs=0.05)


def test_too_few_rows_to_hold_out():
    with pytest.raises(UserError, match="too few rows"):
        fit({"a": ["x"], "label": ["y"]}, holdout=0.5)


@pytest.mark.parametrize("copies", [1, 8, 60, 4000])
def test_a_bag_draws_each_copy_on_its_own(copies):
    table = {"a": ["x"] * copies + ["y"] * 100, "label": [0] * copies + [1] * 100}
    drawn = np.array([tree.counts[0, 0] for tree in fit(table, trees=600, shrinkage=0).trees])
    mean, variance = copies * (1 - OUT_OF_BAG), copies * OUT_OF_BAG * (1 - OUT_OF_BAG)
    assert drawn.mean() == pytest.approx(mean, abs=4 * np.sqrt(variance / 600))
    assert drawn.var() == pytest.approx(variance, rel=0.25)


def test_a_forest_beats_a_tree_and_knows_its_error():
    seen, fresh = mixed_table(2000), mixed_table(4000, seed=1)
    forest = fit(seen, trees=40, **CLASSES)
    assert accuracy(forest, fresh) > accuracy(fit(seen, **CLASSES), fresh) + 0.02
    estimate = forest.training["out_of_bag"]["accuracy"]
    assert estimate == pytest.approx(accuracy(forest, fresh), abs=0.03)
    np.testing.assert_allclose(predict(forest, fresh)[1].outputs.sum(axis=1), 1)
    assert next(iter(forest.importance)) in ("city", "size")
    other = fit(seen, trees=2, seed=1, **CLASSES)
    assert other.trees[0].rows[0] != forest.trees[0].rows[0]


def test_a_forests_node_tries_all_features_when_its_own_are_constant():
    table = {f"c{index}": ["same"] * 40 for index in range(30)}
    table |= {"x": list("ab" * 20), "label": list("ab" * 20)}
    assert all(len(tree) == 3 for tree in fit(table, trees=10).trees)


def test_a_forest_on_one_row_has_all_its_trees():
    model = fit({"a": ["x"], "label": ["y"]}, trees=20)
    assert len(model.trees) == 20 and predict(model, {"a": ["x"]})[0] == ["y"]


def test_a_window_learns_mushroom_from_few_rows(reference_data):
    [data] = [data for data in data_sets(reference_data) if data.name == "mushroom"]
    table = data.table("train")
    model = fit(table, window=100)
    assert accuracy(model, table) == 1
    assert model.training["window"][-1]["rows"] == model.trees[0].rows[0] < len(table) / 8


@pytest.mark.parametrize("table", [REPEATS, mixed_table(1500).drop(["amount", "weight"])])
def test_windowing_ends_on_noise_and_keeps_the_best_tree(table):
    model = fit(table, window=1, window_rounds=30, max_depth=3)
    errors = [entry["error"] for entry in model.training["window"]]
    assert len(errors) < 30
    assert np.mean(np.array(predict(model, table)[0]) != table["label"]) == min(errors)


def test_fractional_weights_leak_no_row_into_its_own_fold():
    random = np.random.default_rng(0)
    table = {"x": random.random(2000), "w": random.random(2000) * 5, "y": random.random(2000) < 0.5}
    training = fit(table, weight="w", trees=15, cross_validate=3).training
    for estimate in ("validation", "out_of_bag"):
        assert training[estimate]["accuracy"] == pytest.approx(0.5, abs=0.05)
    halves = fit({"w": [0.5] * 10_000} | REPEATS, weight="w", holdout=0.25)
    assert halves.trees[0].counts[0] == pytest.approx([1875, 1875], rel=0.03)

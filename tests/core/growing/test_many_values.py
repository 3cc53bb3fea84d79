"""Columns of many values must beat chance, and their rare values go on down the tree."""

import functools

import numpy as np
import pytest
from sklearn.metrics import log_loss

from tests.core.support import assert_same_trees, fit, fresh_score, noisy_table, predict

SLOW = pytest.mark.slow
LEARNERS = {
    "c45": {"algorithm": "c45"},
    "cart": {"algorithm": "cart", "folds": 3},
    "auto": {"algorithm": "auto", "folds": 3},
    "forest": {"trees": 12},
    "small": {"max_leaves": 8},
}
TASKS = [(name, False) for name in LEARNERS] + [("cart", True), ("forest", True)]


@functools.cache
def score_of(name, number, values, effect, exclude=()):
    seen, fresh = (noisy_table(n, n, values, effect, number) for n in (10_000, 20_000))
    task = "regression" if number else "classification"
    model = fit(seen, exclude=exclude, task=task, **LEARNERS[name])
    return fresh_score(model, fresh), model


def scores(name, number, values, effect):
    """On fresh rows, without the column and with it; and the second model."""
    without, _ = score_of(name, number, values if effect else 2, effect, ("code",))
    return without, *score_of(name, number, values, effect)


@pytest.mark.parametrize("values", [2500, *(pytest.param(n, marks=SLOW) for n in (50, 25_000))])
@pytest.mark.parametrize(("name", "number"), TASKS)
def test_a_noise_column_costs_next_to_nothing(name, number, values):
    without, score, model = scores(name, number, values, 0)
    assert not model.training["left_out"]
    assert model.importance.get("code", 0) < 0.02
    assert score > without - 0.005


@pytest.mark.parametrize(("values", "effect"), [(1000, 1.5), pytest.param(100, 1, marks=SLOW)])
@pytest.mark.parametrize(("name", "number"), TASKS)
def test_a_column_with_signal_beats_leaving_it_out(name, number, values, effect):
    without, score, _ = scores(name, number, values, effect)
    assert score > without + 0.01


@pytest.mark.parametrize(("values", "effect"), [(1000, 0.5), (200, 0.5), (1000, 1)])
def test_a_small_tree_spends_no_leaves_on_luck(values, effect):
    without, score, _ = scores("small", False, values, effect)
    assert score >= without


def test_luck_is_taken_out_of_the_probabilities():
    seen, fresh = (noisy_table(10_000, seed, 1500, 1.5) for seed in (0, 1))
    model = fit(seen, algorithm="cart", max_depth=3, alpha=0)
    [tree], prediction = model.trees, predict(model, fresh)[1]
    raw = tree.counts[prediction.nodes] / tree.rows[prediction.nodes, None]
    assert log_loss(fresh["y"], prediction.outputs) < log_loss(fresh["y"], raw) - 0.01


@pytest.mark.parametrize("cities", [40, 5000])
@pytest.mark.parametrize("name", ["c45", "cart", "forest"])
def test_cities_that_decide_the_label_make_one_short_rule(name, cities):
    city = np.tile(np.arange(cities), 12)
    table = {"city": np.char.add("c", city.astype(str)), "label": city % 10 == 0}
    model = fit(table, **LEARNERS[name])
    assert fresh_score(model, table) == 1
    tree = model.trees[0]
    assert len(tree) == 3 and tree.codes.sizes.sum() == cities // 10
    labels, prediction = predict(model, {"city": ["new", None]})
    assert labels == [False, False] and not prediction.stops.any()


def test_a_number_that_the_values_decide_is_not_shrunk():
    code = np.tile(np.arange(30), 8)
    table = {"code": code.astype(str), "y": code % 3 * 10.0}
    model = fit(table, task="regression", algorithm="cart", alpha=0, categorical=["code"])
    assert predict(model, table)[0] == pytest.approx(table["y"])


def test_many_classes_give_a_shallow_tree():
    value = np.tile(np.arange(640), 6)
    table = {"value": np.char.add("v", value.astype(str)), "label": value * 7 % 32}
    model = fit(table, algorithm="c45")
    assert fresh_score(model, table) == 1 and model.depth <= 7


def test_large_weights_are_not_taken_for_much_evidence():
    table = noisy_table(5000, 0, 1000) | {"w": np.random.default_rng(0).integers(200, 2000, 5000)}
    assert "code" not in fit(table, label="y", weight="w", algorithm="c45", max_depth=4).importance


@pytest.mark.parametrize("number", [False, True])
def test_passes_and_tasks_agree(number):
    table = noisy_table(3000, 0, 60, 1.5, number)
    settings = {"algorithm": "cart", "alpha": 0.001, "task": "regression" if number else None}
    model = fit(table, **settings)
    assert model.trees[0].doubted
    assert_same_trees(model, fit(table, 5, {"level_by_level": True}, **settings))

"""The best tree of at most so many leaves, and trees that are held to directions."""

import functools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from id3spark.core.fitting import small_trees
from id3spark.errors import UserError
from tests.core.support import (
    assert_same_trees,
    fit,
    fresh_score,
    mixed_table,
    noisy_table,
    predict,
)


def fewest_errors(x, y, leaves):
    """By trying every tree."""

    @functools.cache
    def best(rows, leaves):
        found = min(sum(y[r] for r in rows), sum(not y[r] for r in rows))
        for column in x if leaves > 1 and found else ():
            sides = [tuple(r for r in rows if column[r] == side) for side in (False, True)]
            for left in range(1, leaves) if all(sides) else ():
                found = min(found, best(sides[0], left) + best(sides[1], leaves - left))
        return found

    return best(tuple(range(len(y))), leaves)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("leaves", [3, 5])
def test_the_search_finds_the_best_tree_of_a_small_table(seed, leaves):
    random = np.random.default_rng(seed)
    x = random.random((4, 200)) < 0.5
    y = random.random(200) < random.random(16)[2 ** np.arange(4) @ x]
    table = {f"x{place}": column for place, column in enumerate(x)} | {"y": y}
    model = fit(table, max_leaves=leaves, metric="accuracy")
    assert len(model.trees[0].leaves) <= leaves
    assert round(200 * (1 - fresh_score(model, table))) == fewest_errors(x, y, leaves)


def test_the_first_splits_are_not_the_best_tree():
    """A decoy gains most at the root, and the label is the exclusive or of two other columns."""
    random = np.random.default_rng(0)
    a, b = random.random((2, 2000)) < 0.5
    table = {"decoy": (a ^ b) ^ (random.random(2000) < 0.3), "a": a, "b": b, "y": a ^ b}
    model = fit(table, max_leaves=4, algorithm="auto")
    assert fresh_score(model, table) == 1
    assert [point["leaves"] for point in model.training["sizes"]["points"]] == [1, 2, 3, 4]
    assert model.training["sizes"]["points"][-1]["score"] == 1


@pytest.mark.parametrize("number", [False, True])
@pytest.mark.parametrize("leaves", [6, 40])
def test_it_fits_numbers_better_than_best_first_growth(number, leaves):
    x = np.random.default_rng(0).normal(size=(3000, 5)).round(2)
    y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + 0.3 * x[:, 3]
    y, peer = (y, DecisionTreeRegressor) if number else (y > 0, DecisionTreeClassifier)
    table = {f"x{place}": column for place, column in enumerate(x.T)} | {"y": y}
    model = fit(table, max_leaves=leaves, task="regression" if number else None)
    assert fresh_score(model, table) > peer(max_leaf_nodes=leaves).fit(x, y).score(x, y)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"split": "multiway"},
        {"trees": 3},
        {"algorithm": "c45"},
        {"max_depth": 2},
        {"holdout": 0.3},
    ],
)
@pytest.mark.parametrize("leaves", [1, 2, 13])
def test_the_limit_is_hard_on_any_partitioning(more, leaves):
    table = mixed_table(600).drop(["amount", "weight"])
    model = fit(table, max_leaves=leaves, **more)
    assert all(len(tree.leaves) <= leaves for tree in model.trees)
    assert model.depth <= more.get("max_depth", 99)
    shuffled = table.take(np.random.default_rng(0).permutation(600))
    assert_same_trees(model, fit(shuffled, 5, max_leaves=leaves, **more))


def test_noise_gets_a_smaller_tree_than_the_limit():
    table = noisy_table(2000, 0) | {"y": np.random.default_rng(5).random(2000) < 0.3}
    assert len(fit(table, max_leaves=16, algorithm="auto").trees[0].leaves) < 4


@pytest.mark.parametrize("number", [False, True])
def test_a_tree_from_an_excerpt_holds_the_counts_of_all_rows(monkeypatch, number):
    monkeypatch.setattr(small_trees, "_ROWS", 500)
    monkeypatch.setattr(small_trees, "_ROWS_PER_LEAF", 1)
    table = noisy_table(8000, 0, 80, 2, number)
    table["kind0"][:3] = "k9"
    table["x0"][3:6] = np.nan
    task = "regression" if number else None
    model = fit(table, max_leaves=10, task=task)
    [tree], nodes = model.trees, predict(model, table)[1].nodes
    np.testing.assert_array_equal(np.bincount(nodes)[tree.leaves], tree.rows[tree.leaves])
    assert tree.rows[tree.leaves].sum() == tree.rows[0] == 8000
    assert_same_trees(model, fit(table, 3, max_leaves=10, task=task))


LEARNERS = [
    {},
    {"algorithm": "c45"},
    {"algorithm": "cart", "smoothing": 30, "alpha": 0},
    {"algorithm": "auto", "folds": 2},
    {"trees": 4},
    {"max_leaves": 7},
]
GRADES = ["low", "fair", "good", "top"]


@settings(max_examples=40)
@given(
    st.integers(0, 99), st.sampled_from(LEARNERS), st.booleans(), st.sampled_from(["up", "down"])
)
def test_directions_hold_for_every_input(seed, learner, number, direction):
    random = np.random.default_rng(seed)

    def rows(size):
        gaps = random.random((2, size)) < 0.1
        return {
            "debt": pa.array(random.integers(12, size=size), mask=gaps[0]),
            "grade": pa.array(random.choice(GRADES, size), mask=gaps[1]),
            "town": random.integers(25, size=size).astype(str),
            "age": random.integers(9, size=size) / 2,
            "kind": random.integers(4 if size == 400 else 5, size=size).astype(str),
        }

    table = rows(400)
    wave = np.sin(table["debt"].fill_null(3).to_numpy() + table["age"]) + random.normal(size=400)
    wave += table["town"].astype(int) % 3
    model = fit(
        table | {"y": wave if number else wave > 1},
        monotone={"debt": direction, "grade": "down"},
        ordered={"grade": GRADES},
        task="regression" if number else None,
        **learner,
    )
    fresh = rows(300)
    fresh["age"][:20] = np.nan
    for name, values, sign in (
        ("debt", range(-1, 14), 1 if direction == "up" else -1),
        ("grade", GRADES, -1),
    ):
        outputs = [predict(model, fresh | {name: [v] * 300})[1].outputs[:, -1] for v in values]
        assert (sign * np.diff(outputs, axis=0)).min() >= -1e-12


def test_a_direction_leaves_a_risky_segment_its_rate():
    """Risk falls with age in both segments, yet old risky rows are worse than young safe ones."""
    random = np.random.default_rng(0)
    age, risky = random.integers(2, size=20_000) * 10.5, random.random(20_000) < 0.01
    chance = np.where(risky, 0.5 - age / 50, 0.2 - age / 60)
    table = {"age": age, "risky": risky, "y": random.random(20_000) < chance}
    model = fit(table, monotone="age=down")
    assert model.features[model.trees[0].feature[0]].name == "age"
    np.testing.assert_allclose(predict(model, table)[1].outputs[:, 1], chance, atol=0.1)


def test_a_direction_that_the_rows_agree_with_costs_nothing():
    seen, fresh = noisy_table(4000, 0), noisy_table(10_000, 1)
    free, held, against = (
        fit(seen, algorithm="cart", folds=3, monotone=m) for m in (None, "x0=up", "x0=down")
    )
    assert fresh_score(held, fresh) > fresh_score(free, fresh) - 0.01
    assert against.importance.get("x0", 0) < 0.05
    other = fit(seen, algorithm="cart", folds=3, monotone="x0=down", positive="false")
    assert_same_trees(held, other)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"monotone": "kind0=up"}, "no order.*--ordered"),
        ({"monotone": "x0=up", "label": "kind1"}, "two classes"),
        ({"monotone": "x0=up", "exclude": "x0"}, "no feature"),
        ({"monotone": "x0=sideways"}, "up or down"),
    ],
)
def test_directions_that_cannot_hold_are_refused(more, message):
    with pytest.raises(UserError, match=message):
        fit(noisy_table(100, 0), **more)


@pytest.mark.parametrize("number", [False, True])
def test_the_search_avoids_a_tree_that_a_direction_would_spoil(number):
    """Split on the amount first, large safe payments would be pooled with small risky ones."""
    random = np.random.default_rng(0)
    large, web, new = random.random((3, 40_000)) < [[0.05], [0.3], [0.03]]
    chance = np.select([large & web, new], [0.3, 0.1], 0.003)
    label = random.random(40_000) < chance
    table = {"amount": large * 9.5, "web": web, "new": new, "y": label * 1.0 if number else label}
    model = fit(table, max_leaves=4, monotone="amount=up", task="regression" if number else None)
    assert predict(model, table)[1].outputs[large & ~web & ~new, -1].max() < 0.02

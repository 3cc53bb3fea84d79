import itertools
from math import log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.core import naive
from tests.core.support import fit, predict


def numbers(rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4)).astype(np.float32).astype(float)
    return x, x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + random.normal(size=rows) * 0.3


def named(x):
    return {f"x{index}": column for index, column in enumerate(x.T)}


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("alpha", [0.0, 0.004])
def test_cart_predicts_as_scikit_learn(criterion, alpha):
    (x, signal), (fresh, _) = numbers(3000, 1), numbers(500, 2)
    y = np.digitize(signal, [-0.7, 0.7])
    theirs = DecisionTreeClassifier(
        criterion=criterion, max_depth=5, min_samples_leaf=30, ccp_alpha=alpha, random_state=0
    ).fit(x, y)
    limits = {"max_depth": 5, "min_rows_leaf": 30, "alpha": alpha, "smoothing": 0}
    model = fit(named(x) | {"y": y}, algorithm="cart", criterion=criterion, **limits)
    assert len(model.trees[0].leaves) == theirs.get_n_leaves()
    labels, prediction = predict(model, named(fresh))
    assert labels == list(theirs.predict(fresh))
    np.testing.assert_allclose(prediction.outputs, theirs.predict_proba(fresh))
    ours = [model.importance.get(name, 0) for name in named(x)]
    np.testing.assert_allclose(ours, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_regressor_predicts_as_scikit_learn(weighted):
    (x, y), (fresh, _) = numbers(3000, 3), numbers(500, 4)
    weights = np.random.default_rng(5).random(3000) + 0.1 if weighted else np.ones(3000)
    theirs = DecisionTreeRegressor(max_depth=6, min_weight_fraction_leaf=0.0051).fit(x, y, weights)
    table = named(x) | {"w": weights, "y": y}
    model = fit(
        table, task="regression", max_depth=6, min_rows_leaf=0.0051 * weights.sum(), weight="w"
    )
    np.testing.assert_allclose(predict(model, named(fresh))[0], theirs.predict(fresh), atol=1e-6)


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (-1e15, 1), (0, 2.0**-60), (0, 2.0**90)])
def test_the_offset_and_scale_of_a_target_change_nothing(offset, scale):
    x, y = numbers(500, 6)
    y = np.round(y * 8) / 8
    plain = fit(named(x) | {"y": y}, task="regression")
    moved = fit(named(x) | {"y": y * scale + offset}, task="regression")
    np.testing.assert_array_equal(plain.trees[0].threshold, moved.trees[0].threshold)
    assert predict(moved, named(x))[0] == list(y * scale + offset)


def test_an_outlier_in_the_target_hides_no_small_difference():
    table = {"a": list("pqr"), "y": [1e9, 0.001, 0.002]}
    model = fit(table, task="regression", split="binary")
    assert predict(model, table)[0] == pytest.approx(table["y"], rel=1e-6)


def test_regression_learns_xor_and_stops_at_equal_targets():
    table = {"a": list("00110011"), "b": list("01010101"), "c": list("00001111")}
    model = fit(table | {"y": [0.1, 0.7, 0.7, 0.1] * 2}, task="regression")
    assert len(model.trees[0].leaves) == 4
    assert predict(model, table)[0] == pytest.approx([0.1, 0.7, 0.7, 0.1] * 2)


def pairs(values, labels):
    return st.lists(st.tuples(values, labels), min_size=2, max_size=40)


def best_gain(rows, sides, impurity):
    splits = [[[y for x, y in rows if (x in left) == side] for side in (0, 1)] for left in sides]
    return max((naive.gain(split, impurity) for split in splits if all(split)), default=0)


IMPURITIES = {"entropy": naive.entropy, "gini": naive.gini, "variance": np.var}


def stump(rows, criterion, **settings):
    task = "regression" if criterion == "variance" else "classification"
    table = {"x": [x for x, _ in rows], "y": [y for _, y in rows]}
    return fit(table, task=task, criterion=criterion, max_depth=1, **settings).trees[0]


@given(pairs(st.sampled_from("abcdefg"), st.integers(0, 3)), st.sampled_from(list(IMPURITIES)))
def test_the_best_set_of_values_is_found(rows, criterion):
    sets = [left for size in (1, 2, 3) for left in itertools.combinations("abcdefg", size)]
    expected = best_gain(rows, sets, IMPURITIES[criterion])
    assert stump(rows, criterion, split="binary").gain[0] == pytest.approx(expected, abs=1e-9)


@given(
    pairs(st.sampled_from([None, -1.5, 0.0, 2.0, 7.0, np.inf]), st.integers(0, 2)),
    st.sampled_from(list(IMPURITIES)),
)
def test_the_best_threshold_and_side_for_missing_values_are_found(rows, criterion):
    rows = [(0.0, 0), *rows]
    values = sorted({x for x, _ in rows} - {None})
    sides = [values[:cut] + extra for cut in range(len(values) + 1) for extra in ([], [None])]
    expected = best_gain(rows, sides, IMPURITIES[criterion])
    assert stump(rows, criterion).gain[0] == pytest.approx(expected, abs=1e-9)


def test_thousands_of_values_and_many_classes_give_a_shallow_tree():
    value = np.tile(np.arange(3000), 4)
    table = {"value": value.astype(str), "label": value * 7 % 32}
    model = fit(table, split="binary")
    assert predict(model, table)[0] == list(table["label"])
    assert (len(model.trees[0].leaves), model.trees[0].depth.max()) == (32, 5)


def c45_choice(columns, labels):
    """Quinlan's rule, spelled out."""
    found = {}
    for name, column in columns.items():
        values = sorted(set(column))
        if name == "number":
            splits = [[x <= value for x in column] for value in values[:-1]]
        else:
            splits = [column] * (len(values) > 1)
        groups = [
            [[y for x, y in zip(split, labels, strict=True) if x == side] for side in set(split)]
            for split in splits
        ]
        if groups:
            gains = [naive.gain(group) for group in groups]
            best = next(i for i, gain in enumerate(gains) if gain >= max(gains) - 1e-9)
            gain = gains[best] - log2(len(splits)) / len(labels)
            if gain >= -1e-12:
                found[name] = gain, gain / naive.entropy(splits[best])
    mean = np.mean([gain for gain, _ in found.values()])
    ratios = {name: ratio for name, (gain, ratio) in found.items() if gain >= mean - 1e-3}
    return next(name for name, ratio in ratios.items() if ratio >= max(ratios.values()) - 1e-9)


@pytest.mark.parametrize("seed", range(25))
def test_gain_ratio_has_the_guard_and_the_correction_of_c45(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=40)
    columns = {
        "many": list(random.integers(12, size=40).astype(str)),
        "rare": list((random.random(40) < 0.06).astype(str)),
        "two": list((labels ^ (random.random(40) < 0.35)).astype(str)),
        "number": list(np.round(labels * 0.8 + random.normal(size=40), 1)),
    }
    model = fit(columns | {"label": labels}, criterion="gain-ratio", max_depth=1)
    assert model.features[model.trees[0].feature[0]].name == c45_choice(columns, list(labels))


def test_regression_parts_missing_from_present_without_gain():
    table = {"x": [1.5, 1.5, None], "z": ["p", "q", "p"], "y": [0.1, 0.3, 0.2]}
    assert len(fit({"x": table["x"], "y": table["y"]}, task="regression").trees[0]) == 1
    assert predict(fit(table, task="regression"), table)[0] == pytest.approx(table["y"])


@pytest.mark.parametrize("seed", range(4))
def test_each_regression_leaf_holds_the_rows_that_reach_it(seed):
    random = np.random.default_rng(seed)
    x = np.where(random.random((3000, 3)) < 0.2, np.nan, random.integers(10, size=(3000, 3)))
    model = fit(named(x) | {"y": random.integers(50, size=3000) / 10}, task="regression")
    [tree], nodes = model.trees, predict(model, named(x))[1].nodes
    reached = np.bincount(nodes, minlength=len(tree))
    np.testing.assert_array_equal(reached[tree.leaves], tree.rows[tree.leaves])


def test_auto_settles_a_tie_by_the_parents_runners_up():
    # Under c=x, a and b part the rows alike. On all rows, b tells more than a.
    rows = ["p p x 0", "q q x 1"] * 2 + ["p p y 2"] * 6 + ["q p y 2"] * 6 + ["p q y 2"]
    table = dict(
        zip(["a", "b", "c", "label"], zip(*map(str.split, rows), strict=True), strict=True)
    )
    for algorithm, expected in (("cart", "a"), ("auto", "b")):
        model = fit(table, algorithm=algorithm, split="binary", criterion="entropy", prune="none")
        [tree] = model.trees
        assert [model.features[f].name for f in tree.feature if f >= 0] == ["c", expected]

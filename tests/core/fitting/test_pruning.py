import numpy as np
import pytest

from id3spark.core.fitting import selection
from id3spark.core.fitting.pruning import _upper_errors
from id3spark.core.growing.grower import Plan
from tests.core.support import assert_same_trees, fit, leaves, mixed_table, predict

CLASSES = {"label": "label", "exclude": ["amount", "weight"]}


def test_the_error_estimates_are_those_of_quinlans_book():
    rows, errors = np.array([[6.0], [9], [1]]), np.zeros((3, 1))
    rates = _upper_errors(rows, errors, np.array([0.25])) / rows
    assert rates.ravel() == pytest.approx([0.206, 0.143, 0.75], abs=1e-3)


def test_the_books_subtree_is_pruned_and_keeps_its_counts():
    table = {"spending": ["n"] * 6 + ["y"] * 9 + ["u"], "party": ["democrat"] * 15 + ["republican"]}
    assert len(leaves(fit(table))) == 3
    model = fit(table, prune="pessimistic")
    assert leaves(model) == {(): "democrat"}
    assert model.trees[0].counts.tolist() == [[15, 1]]


@pytest.mark.parametrize("algorithm", ["c45", "cart", "auto"])
def test_pruned_trees_are_smaller_and_better_on_noise(algorithm):
    seen, fresh = mixed_table(2000), mixed_table(3000, seed=1)
    full, model = fit(seen, **CLASSES), fit(seen, algorithm=algorithm, **CLASSES)
    right = [np.mean(np.array(predict(m, fresh)[0]) == fresh["label"]) for m in (full, model)]
    assert right[1] > max(right[0] + 0.03, 0.82)
    assert len(model.trees[0].leaves) < len(full.trees[0].leaves) / 3
    assert ("chosen" in model.training) == (algorithm != "c45")


def test_a_single_setting_overrides_its_preset():
    table = mixed_table(300)
    model = fit(table, algorithm="auto", split="multiway", prune="none", **CLASSES)
    assert (model.settings.split, model.settings.prune) == ("multiway", "none")
    assert fit(table, algorithm="cart", criterion="entropy", **CLASSES).settings.split == "binary"


def test_regression_is_pruned_to_its_signal():
    random = np.random.default_rng(0)
    x = random.random(2000)
    table = {"x": x, "y": 1e9 + (x > 0.5) * 3 + random.normal(size=2000)}
    assert len(fit(table, task="regression", algorithm="cart").trees[0].leaves) == 2


def test_smoothing_lowers_the_log_loss_and_changes_no_prediction():
    table = mixed_table(2000)
    model = fit(table, smoothing=5, holdout=0.3, **CLASSES)
    report = model.training["validation"]
    assert report["log_loss"] < report["log_loss_unsmoothed"] / 2
    [tree] = model.trees
    probabilities = model.outputs(tree)
    assert probabilities.min() > 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), tree.counts.argmax(axis=1))


def test_auto_keeps_a_given_confidence():
    model = fit(mixed_table(300), algorithm="auto", prune="pessimistic", confidence=0.1, **CLASSES)
    assert model.settings.confidence == 0.1


@pytest.mark.parametrize(
    "settings",
    [{"criterion": "gini"}, {"criterion": "entropy"}, {"task": "regression", "label": "amount"}],
)
def test_not_growing_what_alpha_prunes_changes_no_tree(monkeypatch, settings):
    table = mixed_table(60_000).drop(["weight", "label" if "task" in settings else "amount"])
    model = fit(table, algorithm="cart", alpha=1e-4, **settings)
    monkeypatch.setattr(
        selection, "_plan", lambda _, settings, sample, alpha: Plan(settings, sample)
    )
    assert_same_trees(model, fit(table, algorithm="cart", alpha=1e-4, **settings))
    assert len(model.trees[0]) > 20

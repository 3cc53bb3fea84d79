"""Choices see rare classes, and aim at the metric, the costs or the threshold."""

import numpy as np
import pyarrow.csv
import pytest
from sklearn import metrics

from id3spark.errors import UserError
from id3spark.settings import CLASS_METRICS, NUMBER_METRICS
from tests.core.support import SAMPLES, fit, fit_sample, fresh_score, noisy_table, predict


def rare(rows, seed, rate):
    """One segment in sixteen has twelve times the others' rate."""
    random = np.random.default_rng(seed)
    kind, size = random.integers(4, size=rows), random.integers(100, size=rows)
    chance = np.where((kind == 0) & (size < 25), 12, 1) * rate * 16 / 27
    noise = random.integers(200, size=rows)
    return {
        "kind": kind.astype(str),
        "size": size,
        "noise": noise,
        "y": random.random(rows) < chance,
    }


@pytest.mark.parametrize(
    "settings", [{"algorithm": "cart"}, {"algorithm": "auto"}, {"max_leaves": 4}]
)
@pytest.mark.parametrize(("rows", "rate"), [(10_000, 0.02), (100_000, 0.001)])
def test_the_segment_of_a_rare_class_is_found(settings, rows, rate):
    model, fresh = fit(rare(rows, 0, rate), **settings), rare(300_000, 1, rate)
    chances = predict(model, fresh)[1].outputs[:, 1]
    assert metrics.roc_auc_score(fresh["y"], chances) > 0.65
    constant = metrics.log_loss(fresh["y"], np.full(len(chances), rate))
    assert metrics.log_loss(fresh["y"], chances) < 0.97 * constant


@pytest.mark.parametrize("algorithm", ["cart", "auto"])
def test_the_sample_with_a_rare_class(algorithm):
    report = fit_sample("rare_class.csv", algorithm=algorithm, cross_validate=3).training[
        "validation"
    ]
    assert report["auc"] > 0.6 and report["log_loss"] < report["constant"]["log_loss"]


@pytest.mark.parametrize("metric", [*CLASS_METRICS, *NUMBER_METRICS])
def test_each_metric_prunes_to_a_tree_that_beats_a_constant(metric):
    number = metric in NUMBER_METRICS
    settings = {"task": "regression" if number else None, "algorithm": "cart", "folds": 3}
    model = fit(noisy_table(3000, 0, number=number), metric=metric, **settings)
    assert model.training["metric"] == metric and 2 < len(model.trees[0].leaves) < 150
    assert fresh_score(model, noisy_table(5000, 1, number=number)) > (0.2 if number else 0.65)


@pytest.mark.parametrize("metric", ["balanced-accuracy", "f1"])
def test_auto_also_decides_for_its_metric(metric):
    scorer = metrics.f1_score if metric == "f1" else metrics.balanced_accuracy_score
    seen, fresh = rare(10_000, 0, 0.02), rare(50_000, 1, 0.02)
    usual, aimed = (
        scorer(fresh["y"], predict(fit(seen, algorithm="auto", folds=3, metric=m), fresh)[0])
        for m in (None, metric)
    )
    assert aimed > usual + 0.1


@pytest.mark.parametrize(
    "settings",
    [{"algorithm": "c45"}, {"algorithm": "cart"}, {"trees": 20}, {"max_leaves": 4}],
)
@pytest.mark.parametrize("decision", [{"costs": "true=19"}, {"threshold": 0.05}])
def test_costs_change_the_class_and_leave_probabilities_calibrated(settings, decision):
    seen, fresh = rare(10_000, 0, 0.02), rare(50_000, 1, 0.02)
    labels, prediction = predict(fit(seen, **settings, **decision), fresh)
    chances, labels, truth = prediction.outputs[:, 1], np.array(labels), fresh["y"]
    np.testing.assert_array_equal(labels, chances >= 0.05)
    assert chances.mean() == pytest.approx(0.02, rel=0.15)
    assert 19 * (truth & ~labels).sum() + (labels & ~truth).sum() < 0.85 * 19 * truth.sum()


def test_a_matrix_of_costs_picks_the_cheapest_class():
    table = {"a": ["x"] * 10, "y": list("aaaaabbbcc")}
    costs = {"a": {"b": 9, "c": 1}, "b": {"a": 9, "c": 1}}
    assert predict(fit(table, costs=costs), table)[0][0] == "c"
    with pytest.raises(UserError, match="--positive"):
        fit(table, threshold=0.2)
    assert predict(fit(table, threshold=0.3, positive="b"), table)[0][0] == "b"


def test_class_weights_change_what_a_forest_predicts():
    fresh = pyarrow.csv.read_csv(SAMPLES / "class_weights_test.csv")
    plain, weighted = (
        sum(predict(fit_sample("class_weights.csv", trees=100, class_weights=w), fresh)[0])
        for w in (None, "1=10000")
    )
    assert weighted > 1.5 * plain


def test_a_forest_shrinks_on_noise_and_not_on_a_clean_rule():
    seen, fresh = noisy_table(4000, 0), noisy_table(10_000, 1)
    chosen, unshrunk = fit(seen, trees=30), fit(seen, trees=30, shrinkage=0)
    ours, theirs = (
        metrics.log_loss(fresh["y"], predict(m, fresh)[1].outputs) for m in (chosen, unshrunk)
    )
    assert chosen.settings.shrinkage >= 10 and ours < theirs - 0.02
    assert fit(seen | {"y": seen["x0"] * seen["x1"] > 0}, trees=30).settings.shrinkage <= 1


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
def test_a_confidence_takes_effect_under_any_preset(algorithm):
    table = noisy_table(2000, 0, 3)
    strong, mild = (fit(table, algorithm=algorithm, confidence=c) for c in (0.001, 0.5))
    assert strong.settings.prune == "pessimistic"
    assert len(strong.trees[0]) < len(mild.trees[0]) / 2

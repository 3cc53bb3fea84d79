"""Every measure against scikit-learn and SciPy, on made-up probabilities."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from id3spark.core.columns.column import Column
from id3spark.core.scoring.metrics import merge_scores, scores
from id3spark.core.scoring.predicting import Prediction
from id3spark.core.trees.model import Model
from id3spark.settings import Settings

REGRESSION = Model(Column("y", "numeric", "float"), (), (), Settings(task="regression"))


def classifier(classes=2, **settings):
    label = Column("y", "categorical", "text", tuple(f"c{code:03}" for code in range(classes)))
    return Model(label, (), (), Settings(**settings))


def report(model, outputs, labels, weights=None, parts=1, nodes=None):
    weights = np.ones(len(labels)) if weights is None else weights
    winners = labels * 0 if model.regression else model.decision.classes(outputs)
    found = [
        scores(
            model,
            Prediction(outputs[rows], winners[rows], None if nodes is None else nodes[rows], None),
            labels[rows],
            weights[rows],
        )
        for rows in np.array_split(np.random.default_rng(parts).permutation(len(labels)), parts)
    ]
    merged = merge_scores([merge_scores(found[::2]), *found[1::2]])
    assert len(pickle.dumps(merged)) < 4 << 20
    return json.loads(json.dumps(merged.report(model), allow_nan=False))


def drawn(seed, rows, classes, leaves):
    """The probabilities of a tree with many zeros, labels that follow them, weights and nodes."""
    random = np.random.default_rng(seed)
    shares = (
        random.integers(4, size=(leaves, classes)) + np.eye(classes)[np.arange(leaves) % classes]
    )
    nodes = random.integers(leaves, size=rows)
    outputs = (shares / shares.sum(axis=1, keepdims=True))[nodes]
    labels = (outputs + random.random((rows, classes)) * 0.8).argmax(axis=1)
    return outputs, labels, random.random(rows) * 3, nodes


def rare(rows, scale):
    random = np.random.default_rng(0)
    chance = (np.exp(random.normal(size=rows) * 1.5) * 3e-4).clip(0, 1)
    labels = (random.random(rows) < chance).astype(int)
    return np.column_stack([1 - chance * scale, chance * scale]), labels


@pytest.mark.parametrize("by_node", [False, True])
@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (4, 2), (4, None)])
def test_class_measures_equal_scikit_learns(classes, positive, by_node):
    outputs, labels, weights, nodes = drawn(classes, 900, classes, 40)
    model = classifier(classes, positive=None if positive is None else f"c{positive:03}")
    found = report(model, outputs, labels, weights, 3, nodes if by_node else None)
    about, w = range(classes) if positive is None else [positive], {"sample_weight": weights}

    def expected(outputs):
        said, pairs = outputs.argmax(axis=1), [(labels == c, outputs[:, c]) for c in about]
        curves = [metrics.roc_curve(*pair, **w) for pair in pairs]
        return {
            "accuracy": metrics.accuracy_score(labels, said, **w),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, said, **w),
            "log_loss": metrics.log_loss(labels, outputs.clip(1e-15), **w),
            "f1": metrics.f1_score(labels, said, labels=about, average="macro", **w),
            "auc": np.mean([metrics.roc_auc_score(*pair, **w) for pair in pairs]),
            "average_precision": np.mean([metrics.average_precision_score(*p, **w) for p in pairs]),
            "ks": np.mean([np.abs(true - false).max() for false, true, _ in curves]),
        }

    ours = expected(outputs)
    assert {key: found[key] for key in ours} == pytest.approx(ours)
    constants = [np.bincount(labels, weights) / weights.sum(), *np.eye(classes)]
    tried = [expected(np.tile(shares, (len(labels), 1))) for shares in constants]
    best = {key: (min if key == "log_loss" else max)(t[key] for t in tried) for key in ours}
    assert found["constant"] == pytest.approx(best)
    assert ("curve" in found) == (positive is not None)


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_a_rare_class_keeps_its_ranking_in_a_report_of_bounded_size(scale):
    outputs, labels = rare(150_000, scale)
    found, chance = report(classifier(), outputs, labels), outputs[:, 1]
    assert found == report(classifier(), outputs, labels, parts=7)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, chance), abs=1e-5)
    precision = metrics.average_precision_score(labels, chance)
    assert found["average_precision"] == pytest.approx(precision, rel=1e-3)
    ks = stats.ks_2samp(chance[labels == 1], chance[labels == 0]).statistic
    assert found["ks"] == pytest.approx(ks, abs=1e-3)
    curve = found["curve"]
    assert 100 < len(curve["threshold"]) <= 200
    for threshold, true, false in zip(*curve.values(), strict=True):
        assert np.bincount(labels[chance >= threshold], minlength=2).tolist() == [false, true]
    assert sum(band["observed"] > 0 for band in found["calibration"]) >= 7
    thresholds = [row["threshold"] for row in found["thresholds"]]
    assert sum(float(f"{threshold:.2g}") == threshold for threshold in thresholds) >= 8


@pytest.mark.parametrize("seed", range(6))
def test_a_row_of_the_threshold_table_is_what_that_threshold_gives(seed):
    outputs, labels, weights, _ = drawn(seed, 300, 2, 3 + 9 * seed)
    settings = {"positive": f"c00{seed % 2}", "costs": {"c000": 4.0}}
    found = report(classifier(**settings), outputs, labels, weights)
    for row in found["thresholds"]:
        at = report(classifier(**settings, threshold=row["threshold"]), outputs, labels, weights)
        own = at["per_class"][at["positive"]] | {"expected_cost": at["expected_cost"]}
        for key in ("precision", "recall", "f1", "expected_cost"):
            assert row[key] == pytest.approx(own[key])
    for band in found["calibration"]:
        chance = outputs[:, seed % 2]
        inside = (chance > band["from"] - 1e-9) & (chance < band["to"] + 1e-9)
        pair = [chance[inside], labels[inside] == seed % 2]
        expected = [weights[inside].sum(), *np.average(pair, axis=1, weights=weights[inside])]
        assert [band["rows"], band["predicted"], band["observed"]] == pytest.approx(expected)
    assert sum(band["rows"] for band in found["calibration"]) == pytest.approx(weights.sum())


def test_expected_cost_stands_beside_that_of_the_cheapest_constant_decision():
    outputs = np.array([[0.95, 0.05]] * 6 + [[0.7, 0.3]] * 4)
    labels = np.array([0, 0, 0, 0, 0, 1, 0, 0, 0, 1])
    found = report(classifier(costs={"c001": 10.0}), outputs, labels)
    assert (found["expected_cost"], found["constant"]["expected_cost"]) == (1.3, 0.8)


@pytest.mark.parametrize("labels", [[], [0, 0], [2, 2], [1]])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_measure_that_the_rows_do_not_define_is_null(labels, classes):
    outputs = np.full((len(labels), classes), 1 / classes)
    found = report(classifier(classes), outputs, np.array(labels, int))
    assert found["auc"] is found["constant"]["auc"] is found["ks"] is None
    assert found["rows"] == len(labels)


@pytest.mark.parametrize(("rows", "offset"), [(501, 0), (60_001, 0), (60_001, -1e9)])
def test_the_constant_of_a_regression_is_the_mean_or_the_median(rows, offset):
    labels = np.random.default_rng(0).lognormal(size=rows) - 1 + offset
    outputs = labels[:, None] * 0 + labels.mean()
    found = report(REGRESSION, outputs, labels)
    median = np.abs(labels - np.median(labels)).mean()
    assert found["constant"] == pytest.approx({"rmse": labels.std(), "mae": median, "r2": 0})
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(labels, outputs))
    assert report(REGRESSION, outputs, labels, parts=5)["constant"] == pytest.approx(
        found["constant"], rel=1e-8
    )


def test_the_mean_over_many_classes_is_close_on_a_grid():
    random, classes = np.random.default_rng(0), 80
    outputs = random.dirichlet(np.full(classes, 0.1), 3000)
    labels = (outputs.cumsum(axis=1) > random.random((3000, 1))).argmax(axis=1)
    found = report(classifier(classes), outputs, labels)
    assert found == report(classifier(classes), outputs, labels, parts=4)
    auc = metrics.roc_auc_score(labels, outputs, multi_class="ovr")
    assert found["auc"] == pytest.approx(auc, abs=1e-4)
    precision = metrics.average_precision_score(np.eye(classes)[labels], outputs)
    assert found["average_precision"] == pytest.approx(precision, abs=0.005)

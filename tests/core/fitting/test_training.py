"""Labels, weights, and what is refused."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from id3spark.core.fitting import validation
from id3spark.errors import UserError
from id3spark.settings import Settings
from tests.core.support import fit, leaves, mixed_table, predict

SKEWED = {"a": list("xxxxxxyyyy"), "label": ["no"] * 4 + ["yes"] * 2 + ["no"] * 4}


def test_rows_without_a_label_are_skipped_and_counted():
    model = fit({"a": ["x", None, "y", "y"], "label": [1.0, 2.0, None, np.nan]})
    assert (model.training["rows"], model.training["rows_skipped"]) == (2, 2)
    assert leaves(model) == {(("a", None),): "2", (("a", "x"),): "1"}


def test_a_value_without_a_branch_stops_at_its_node():
    model = fit({"a": list("xxxyy"), "b": list("ppqrp"), "label": list("00122")})
    _, prediction = predict(model, {"a": ["new", "x", "x", "x"], "b": ["p", "r", None, "q"]})
    third = [2 / 3, 1 / 3, 0]
    np.testing.assert_allclose(prediction.outputs, [[0.4, 0.2, 0.4], third, third, [0, 1, 0]])
    assert prediction.stops.tolist() == [1, 2]


def test_an_identifier_is_left_out_unless_it_is_listed():
    table = {"id": [f"row {n}" for n in range(200)], "a": list("xy" * 100), "label": [0, 1] * 100}
    assert list(fit(table).training["left_out"]) == ["id"]
    assert len(leaves(fit(table, features=["id"]))) == 200


def test_classes_sort_as_their_type_whatever_their_share():
    assert fit({"a": list("xyz"), "label": [10, 9, 10]}).classes.to_pylist() == [9, 10]
    assert fit({"a": list("xyz"), "label": [True, True, False]}).classes.to_pylist() == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("settings", "root"),
    [
        ({"class_weights": "yes=3"}, [8, 6]),
        ({"class_weights": "balanced"}, [5, 5]),
        ({"class_priors": {"yes": 0.9, "no": 0.1}}, [1, 9]),
    ],
)
def test_class_weights_and_priors_move_the_decision(settings, root):
    assert set(leaves(fit(SKEWED)).values()) == {"no"}
    model = fit(SKEWED, **settings)
    assert model.trees[0].counts[0] == pytest.approx(root)
    assert leaves(model)[(("a", "x"),)] == "yes"


@pytest.mark.parametrize("scale", [1e-9, 0.1, 1e10])
def test_the_scale_of_the_weights_changes_no_split(scale):
    table = mixed_table(300).drop(["amount"])
    scaled = table.set_column(4, "weight", [table["weight"].to_numpy() * scale])
    one, other = (fit(t, weight="weight", max_depth=4).trees[0] for t in (table, scaled))
    np.testing.assert_array_equal(one.feature, other.feature)
    np.testing.assert_allclose(one.counts * scale, other.counts)


def test_scores_agree_with_scikit_learn():
    seen, fresh = mixed_table(800, classes=2), mixed_table(600, 1, classes=2)
    weights = fresh["weight"].to_numpy()
    model = fit(seen, algorithm="c45", exclude=["amount", "weight"])
    labels, prediction = predict(model, fresh)
    truth = fresh["label"].to_numpy()
    report = validation.scores(model, prediction, truth == "class 1", weights).report(model)
    given = {"sample_weight": weights}
    assert [report[name] for name in ("accuracy", "log_loss", "auc")] == pytest.approx(
        [
            metrics.accuracy_score(truth, labels, **given),
            metrics.log_loss(truth, prediction.outputs, **given),
            metrics.roc_auc_score(truth, prediction.outputs[:, 1], **given),
        ]
    )
    f1 = [scores["f1"] for scores in report["per_class"].values()]
    assert f1 == pytest.approx(metrics.f1_score(truth, labels, average=None, **given))

    model = fit(seen, label="amount", task="regression", max_depth=3)
    numbers, prediction = predict(model, fresh)
    truth = fresh["amount"].to_numpy()
    report = validation.scores(model, prediction, truth, weights).report(model)
    scorers = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [scorer(truth, numbers, **given) for scorer in scorers]
    assert [report[name] for name in ("rmse", "mae", "r2")] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (pa.table(SKEWED).slice(0, 0), {}, "no rows"),
        ({"label": [1]}, {}, "no feature"),
        ({"a": [[1]], "label": [1]}, {}, "no feature"),
        (pa.table([[1], [2], [3]], ["a", "a", "label"]), {}, "two columns named 'a'"),
        (SKEWED, {"label": "Lable"}, "Did you mean 'label'"),
        (SKEWED, {"class_weights": "yess=2"}, "Did you mean 'yes'"),
        (SKEWED, {"class_priors": "yes=1"}, "lacks the class 'no'"),
        (SKEWED, {"task": "regression"}, "'label'"),
        ({"a": [1, 2], "w": [1, -1], "label": [1, 2]}, {"weight": "w"}, "'w'.*-1"),
        ({"a": [1, 2], "w": [1, None], "label": [1, 2]}, {"weight": "w"}, "'w'.*missing"),
        ({"a": [1, 2], "label": [1, np.inf]}, {"task": "regression"}, "infinite"),
        ({"a": np.zeros(10**6), "label": np.arange(10**6)}, {}, "--task regression"),
        ({"a": np.zeros(99), "label": np.arange(99) / 7}, {}, "--task regression"),
    ],
)
def test_mistakes_are_named(table, settings, message):
    with pytest.raises(UserError, match=message):
        fit(table, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "c4.5"}, "Did you mean 'c45'"),
        ({"max_depth": -1}, "--max-depth must be at least 0"),
        ({"max_depth": 2.5}, "--max-depth takes a whole number"),
        ({"criterion": "variance"}, "--task regression"),
        ({"holdout": 0.2, "cross_validate": 3}, "not both"),
        ({"trees": 5, "window": 10}, "leave out --trees"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        Settings(**settings)


def test_a_tree_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr("id3spark.core.growing.grower.MAX_MODEL_BYTES", 10_000)
    with pytest.raises(UserError, match="--max-depth"):
        fit(mixed_table(2000), exclude=["amount"])

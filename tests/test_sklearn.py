"""The scikit-learn estimators."""

import dataclasses
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from id3spark import TrainingWarning, UserError
from id3spark.settings import Settings
from id3spark.sklearn import ID3Classifier, ID3Regressor
from tests.core.scoring.samples import mixed


@parametrize_with_checks([ID3Classifier(), ID3Regressor()])
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def xor():
    table = pd.DataFrame({"colour": ["red", "red", "blue", None] * 15, "size": [0.5, 1.5] * 30})
    return table, pd.Series(["yes", "no", "no", "yes"] * 15, name="sold")


def test_the_parameters_are_the_settings():
    defaults = {field.name: field.default for field in dataclasses.fields(Settings)}
    for given_otherwise in ("label", "weight", "task"):
        del defaults[given_otherwise]
    assert ID3Classifier().get_params() == defaults
    assert ID3Regressor().get_params().items() < defaults.items()


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.astype({"colour": "category", "size": "Float64"}),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.to_numpy(),
        lambda table: table.to_numpy().tolist(),
        pa.Table.from_pandas,
    ],
)
def test_every_kind_of_table_in_cross_validation(xor, convert):
    table, labels = xor
    assert cross_val_score(ID3Classifier(), convert(table), labels, cv=3).tolist() == [1, 1, 1]


def test_a_grid_search(xor):
    search = GridSearchCV(ID3Classifier(), {"max_depth": [1, 2]}, scoring="neg_log_loss", cv=3)
    assert search.fit(*xor).best_params_ == {"max_depth": 2}
    assert search.classes_.tolist() == ["no", "yes"]


def test_columns_are_matched_by_name(xor):
    table, labels = xor
    tree = ID3Classifier().fit(table, labels)
    assert (tree.predict(table.assign(other=1).iloc[:, ::-1]) == labels).all()
    with pytest.raises(UserError, match="lacks the column 'size'"):
        tree.predict(table[["colour"]])


def test_a_feature_may_be_named_like_the_label_or_the_weight():
    table = pd.DataFrame({"label": ["a", "a", "a"], "weight": [1.0, 1.0, 1.0]})
    tree = ID3Classifier().fit(table, ["x", "x", "y"], sample_weight=[1, 1, 6])
    assert tree.predict_proba(table)[0].tolist() == [0.25, 0.75]


def test_rows_with_no_label_are_skipped():
    tree = ID3Classifier().fit([["a"], ["b"], ["b"]], pd.Series([1, None, 2], dtype="Int64"))
    assert (tree.classes_.tolist(), tree.model_.training["rows_skipped"]) == ([1, 2], 1)


def test_regression_agrees_with_scikit_learns_tree():
    numbers = load_iris().data
    rows, labels, weights = numbers[:, 1:], numbers[:, 0], np.arange(150) % 3 + 1
    ours = ID3Regressor(max_depth=2).fit(rows, labels, weights)
    theirs = DecisionTreeRegressor(max_depth=2).fit(rows, labels, weights)
    assert ours.predict(rows) == pytest.approx(theirs.predict(rows))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=1e-6)


def test_mistakes_name_parameters(xor):
    with pytest.raises(UserError, match=r"^max_depth must be at least 0"):
        ID3Classifier(max_depth=-1).fit(*xor)
    with pytest.raises(UserError, match="This model is for classification"):
        ID3Regressor.from_model(ID3Classifier().fit(*xor).model_)


WITHOUT_SPARK = """
import sys
import warnings
sys.modules["pyspark"] = sys.modules["py4j"] = None
import pandas as pd
from id3spark.sklearn import ID3Classifier
table = pd.read_parquet("rows.parquet")
print(*ID3Classifier.load("from-spark").predict(table))
ID3Classifier().fit(table.drop(columns="sold"), table["sold"]).save("from-python")
"""


def test_models_pass_between_spark_and_a_process_without_it(spark, xor, tmp_path):
    import id3spark

    table, labels = xor
    table.assign(sold=labels).to_parquet(tmp_path / "rows.parquet")
    frame = spark.read.parquet(str(tmp_path / "rows.parquet"))
    id3spark.ID3Classifier().fit(frame).save(tmp_path / "from-spark")
    printed = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_SPARK], cwd=tmp_path, text=True
    )
    assert printed.split() == labels.tolist()
    scored = id3spark.ID3Model.load(tmp_path / "from-python").transform(frame)
    assert [row.prediction for row in scored.collect()] == labels.tolist()


def test_the_json_export_is_a_model_file(xor, tmp_path):
    table, labels = xor
    (tmp_path / "model.json").write_text(ID3Classifier().fit(table, labels).export("json"))
    assert (ID3Classifier.load(tmp_path / "model.json").predict(table) == labels).all()


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.to_dict("list"),
        lambda table: table.to_dict("series"),
        lambda table: table.to_dict("records"),
        lambda table: [row.dropna().to_dict() for _, row in table.iterrows()],
        pl.from_pandas,
        lambda table: pl.from_pandas(table).cast({"colour": pl.Categorical}),
    ],
)
def test_dicts_and_polars_frames_give_the_model_of_pandas(xor, convert):
    table, labels = xor
    tree = ID3Classifier().fit(convert(table), pl.from_pandas(labels))
    assert tree.export() == ID3Classifier().fit(table, labels).export()
    assert (tree.predict(convert(table)) == labels).all()
    assert tree.predict(convert(table[1:2])).tolist() == ["no"]


def test_what_is_no_table_is_refused(xor):
    with pytest.raises(UserError, match="columns of one length"):
        ID3Classifier().fit({"a": [1, 2], "b": [1]}, [0, 1])
    with pytest.raises(UserError, match="LazyFrame whose rows are not in memory"):
        ID3Classifier().fit(pl.from_pandas(xor[0]).lazy(), xor[1])
    with pytest.raises(UserError, match="the limit is 20,000"):
        ID3Classifier().fit(sparse.csr_array((2, 1 << 20)), [0, 1])
    with pytest.raises(UserError, match="zeros included"):
        ID3Classifier().fit(sparse.csr_array((10**6, 10**4)), np.zeros(10**6))


@pytest.mark.parametrize("type", [np.float64, np.float32, np.int64, bool])
def test_a_sparse_matrix_gives_the_model_of_the_dense_one(type):
    random = np.random.default_rng(0)
    dense = (random.normal(size=(400, 6)) * 200 * (random.random((400, 6)) < 0.5)).astype(type)
    labels = (dense[:, 0] > 0) ^ (dense[:, 3] != 0)
    tree = ID3Classifier().fit(sparse.csr_matrix(dense), labels)
    assert tree.export() == ID3Classifier().fit(dense, labels).export()
    assert (tree.predict(sparse.coo_array(dense)) == labels).all()
    frame = pd.DataFrame(dense).astype(pd.SparseDtype(type, type(0)))
    assert ID3Classifier().fit(frame, labels).export() == tree.export()


@pytest.mark.parametrize("settings", [{}, {"trees": 3}, {"null_values": ["c1", "2"]}])
def test_single_rows_are_predicted_as_in_a_table(settings):
    rows, fresh = mixed(300, 0).drop_columns("amount"), mixed(60, 1, colours=6).to_pylist()
    tree = ID3Classifier(**settings).fit(rows.drop_columns("kind"), rows["kind"])
    cut = tree.model_.trees[0].threshold
    odd = [float("nan"), float("inf"), -(2**62), True, cut[np.isfinite(cut)][0].item(), "1.5", "x"]
    for value in odd:
        row = fresh[0] | {"size": value}
        assert (tree.predict_proba(row) == tree.predict_proba([row, row])[0]).all()
    expected, frame = tree.predict_proba(fresh), pd.DataFrame(fresh)
    assert (np.vstack([tree.predict_proba(row) for row in fresh]) == expected).all()
    assert (np.vstack([tree.predict_proba(frame[n : n + 1]) for n in range(60)]) == expected).all()
    assert tree.predict_proba(frame[:0]).shape == (0, 3)
    with pytest.raises(UserError, match="lacks the column 'size'"):
        tree.predict({"colour": "c1", "grade": 1, "sise": 1.0})


SIZES = ["small", "medium", "large", "huge"]


@pytest.mark.parametrize(
    "column",
    [
        lambda grade: pd.DataFrame({"x": pd.cut(grade * 7, [-1, 5, 10, 15, 100])}),
        lambda grade: pa.table(pd.DataFrame({"x": pd.cut(grade * 7, [-1, 5, 10, 15, 100])})),
        lambda grade: {"x": list(pd.cut(grade * 7, [-1, 5, 10, 15, 100]))},
        lambda grade: pd.DataFrame({"x": pd.Categorical.from_codes(grade, SIZES, ordered=True)}),
        lambda grade: pl.DataFrame({"x": pl.Series(np.take(SIZES, grade), dtype=pl.Enum(SIZES))}),
        lambda grade: pd.DataFrame({"x": pd.period_range("2023-11", periods=4, freq="M")[grade]}),
        lambda grade: pd.DataFrame({"x": pd.period_range("2024", periods=4, freq="h")[grade]}),
    ],
    ids=["cut", "cut in Arrow", "intervals", "ordered", "Enum", "months", "hours"],
)
def test_ordered_columns_are_cut_in_their_order(column):
    grade = np.array([3, 0, 2, 1] * 10 + [0, 0, 0])
    labels = np.isin(grade, [0, 2])
    stump = ID3Classifier(max_depth=1, split="binary").fit(column(grade), labels)
    assert stump.predict(column(np.arange(4))).tolist() == [True, False, False, False]
    tree = ID3Classifier().fit(column(grade), labels)
    assert [tree.predict(column(np.array([n])))[0] for n in range(4)] == [True, False] * 2


def test_a_column_that_is_left_out_is_a_warning_at_the_callers_line(xor):
    table = xor[0].assign(ticket=[f"t{n}" for n in range(60)], tags=[["a"]] * 60)
    with pytest.warns(TrainingWarning) as caught:
        tree = ID3Classifier().fit(table, xor[1])
    left_out = tree.model_.training["left_out"]
    assert left_out.keys() == {"ticket", "tags"}
    wanted = {f"Column {name!r} was left out: {why}." for name, why in left_out.items()}
    assert wanted <= {str(warning.message) for warning in caught}
    assert {warning.filename for warning in caught} == {__file__}


def test_the_threshold_of_a_fitted_classifier_can_be_changed(tmp_path):
    rows, labels = [["a"]] * 10 + [["b"]] * 10, [0] * 9 + [1] * 4 + [0] * 7
    tree = ID3Classifier(threshold=0.2).fit(rows, labels)
    shares = tree.predict_proba([["a"], ["b"]])
    for threshold, wanted in [(0.2, [0, 1]), (None, [0, 0]), (0.05, [1, 1])]:
        assert tree.set_params(threshold=threshold).predict([["a"], ["b"]]).tolist() == wanted
        assert (tree.predict_proba([["a"], ["b"]]) == shares).all()
    tree.save(tmp_path / "model")
    for copy in (ID3Classifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(tree))):
        assert (copy.threshold, copy.predict([["a"]]).tolist()) == (0.05, [1])
    with pytest.raises(UserError, match="threshold must be"):
        tree.set_params(threshold=2).predict([["a"]])


@pytest.mark.parametrize("kind", [ID3Classifier, ID3Regressor])
def test_shapley_values_equal_the_shap_librarys_on_scikit_learns_tree(kind):
    import shap

    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(500, 5)), random.integers(1, 4, 500)
    rows[:, 1] = 0.5
    labels = np.digitize(rows[:, 0] * rows[:, 2] + rows[:, 0] + rows[:, 4], [-1, 1])
    theirs = DecisionTreeRegressor(max_depth=3)
    if kind is ID3Classifier:
        theirs = DecisionTreeClassifier(max_depth=3, criterion="entropy")
    explainer = shap.TreeExplainer(theirs.fit(rows, labels, weights))
    ours = kind(max_depth=3).fit(rows, labels, weights)
    np.testing.assert_allclose(ours.shap_values(rows), explainer.shap_values(rows), atol=1e-9)
    np.testing.assert_allclose(ours.expected_value_, explainer.expected_value, atol=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {"frequency": "n", "group": "shop", "holdout": 0.3, "metric": "auc", "algorithm": "cart"},
        {"holdout_by": "day", "max_leaves": 4, "positive": 0, "costs": {0: 3, 1: {0: 1}}},
        {"monotone": {"size": "up"}, "ordered": {"n": [3, 1, 2]}, "threshold": 0.3},
    ],
)
def test_settings_reach_the_model_and_survive_saving(settings, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(1, [4, 30, 50, 90], (300, 4)))
    table.columns = ["n", "shop", "day", "size"]
    labels = (table["size"] + random.integers(40, size=300) > 60).astype(int)
    with warnings.catch_warnings(record=True) as caught:
        tree = clone(ID3Classifier(**settings)).fit(table, labels)
    assert not [warning for warning in caught if "left out" in str(warning.message)]
    tree.save(tmp_path / "model")
    loaded, wanted = ID3Classifier.load(tmp_path / "model"), Settings(**settings)
    for name in settings:
        assert getattr(tree.model_.settings, name) == getattr(loaded, name) == getattr(wanted, name)
    assert (loaded.predict(table) == tree.predict(table)).all()
    assert tree.score(table, labels) > 0.75

"""The scikit-learn estimators."""

import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from id3spark import UserError
from id3spark.settings import Settings
from id3spark.sklearn import ID3Classifier, ID3Regressor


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

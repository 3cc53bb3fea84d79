"""Our evaluator and Spark's own, held against scikit-learn's metrics."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from sklearn import metrics

from id3spark import ID3Evaluator, ID3Model, UserError, sklearn


def scored(spark, classes, **params):
    """Noisy rows scored on Spark, with their labels, predictions and probabilities."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.integers(0, 4, 200)})
    table["label"] = np.array(classes)[
        (table["a"] + random.integers(0, 9, 200)) // 4 % len(classes)
    ]
    table["w"] = random.integers(1, 4, 200)
    local = sklearn.ID3Classifier(smoothing=2).fit(table[["a"]], table["label"])
    frame = spark.createDataFrame(pa.Table.from_pandas(table)).coalesce(1)
    frame = ID3Model(local.model_).setParams(**params).transform(frame)
    return frame, table, local.predict(table), local.predict_proba(table)


def test_text_labels(spark):
    frame, table, guess, shares = scored(spark, ["b", "a", "it's"])
    truth, weights = table["label"], {"sample_weight": table["w"]}
    expected = {
        "f1": metrics.f1_score(truth, guess, average="weighted", **weights),
        "recallByLabel": metrics.recall_score(truth == "a", guess == "a", **weights),
        "logLoss": metrics.log_loss(truth, shares, **weights),
        "areaUnderROC": metrics.roc_auc_score(truth == "a", shares[:, 0], **weights),
    }
    for name, value in expected.items():
        evaluator = ID3Evaluator(metricName=name, metricLabel="a", weightCol="w")
        assert evaluator.evaluate(frame) == pytest.approx(value), name
        assert evaluator.isLargerBetter() == (name != "logLoss")
    with pytest.raises(UserError, match="Did you mean 'a'"):
        ID3Evaluator(metricLabel="A").evaluate(frame)


def test_rows_from_elsewhere_with_missing_and_unknown_labels(spark):
    frame = spark.sql(
        "select * from values ('a', 'a'), ('b', 'a'), (null, 'a'), ('new', 'b'), ('b', 'b') "
        "t(`my.label`, prediction)"
    )
    assert ID3Evaluator(labelCol="my.label").evaluate(frame) == 0.5
    with pytest.raises(UserError, match="lacks the column 'label'"):
        ID3Evaluator().evaluate(frame)


def test_text_labels_meet_numeric_predictions(spark):
    frame = spark.sql(
        "select * from values ('1', 1), ('2', 1), ('x', 2), ('2', 2) t(label, prediction)"
    )
    assert ID3Evaluator().evaluate(frame) == 0.5
    with pytest.raises(UserError, match="use RegressionEvaluator"):
        ID3Evaluator().evaluate(spark.range(10_001).selectExpr("id label", "id prediction"))


@pytest.mark.parametrize("classes", [[0.0, 1.0], [0, 1]])
def test_the_stock_evaluators_take_numeric_labels(spark, classes):
    frame, table, guess, shares = scored(spark, classes)
    for evaluator, expected in [
        (
            MulticlassClassificationEvaluator(metricName="accuracy"),
            np.mean(guess == table["label"]),
        ),
        (
            MulticlassClassificationEvaluator(metricName="logLoss"),
            metrics.log_loss(table["label"], shares),
        ),
        (BinaryClassificationEvaluator(), metrics.roc_auc_score(table["label"], shares[:, 1])),
    ]:
        assert evaluator.evaluate(frame) == pytest.approx(expected)


def test_two_classes_get_a_raw_prediction_only_where_the_stock_area_is_right(spark):
    frame, table, _, shares = scored(spark, [-1, 1])
    area = metrics.roc_auc_score(table["label"], shares[:, 1])
    assert BinaryClassificationEvaluator().evaluate(frame) == pytest.approx(area)
    assert "rawPrediction" not in scored(spark, [1, 2])[0].columns


def test_numbers_are_predicted_as_doubles_where_those_hold_them(spark):
    for classes, params, type in [
        ([3, 7], {}, "double"),
        ([Decimal("0.1"), Decimal("0.3")], {}, "double"),
        ([3, 7], {"doublePrediction": False}, "bigint"),
        ([1, 2**60 + 1], {}, "bigint"),
        ([False, True], {}, "boolean"),
    ]:
        assert dict(scored(spark, classes, **params)[0].dtypes)["prediction"] == type
    for classes in (["no", "yes"], [1, 2**60 + 1]):
        with pytest.raises(UserError, match="doublePrediction needs"):
            scored(spark, classes, doublePrediction=True)

"""Programs that were written for MLlib's trees, held against MLlib and scikit-learn's metrics."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml import Pipeline, PipelineModel, classification, feature, regression
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.linalg import DenseVector, Vectors
from sklearn import metrics

import id3spark
from id3spark import ID3Classifier, ID3Evaluator, TrainingWarning, UserError

PARAMS = {"maxDepth": 3, "impurity": "entropy", "minInstancesPerNode": 12, "minInfoGain": 0.01}


@pytest.fixture(scope="module")
def raw(spark):
    random = np.random.default_rng(0)
    city, size, kind = random.integers([5, 6, 9], size=(400, 3)).T
    amount = (city % 2) * 2 + size / 2 + (kind == 3) * 3 + random.normal(size=400)
    table = pd.DataFrame(
        {
            "city": np.array(["Bern", "Graz", "Kiel", "Lyon", "Oslo"])[city],
            "kind": np.char.add("k", kind.astype(str)),
            "size": size * 1.5,
            "amount": amount,
            "late": np.where(amount > 3, "yes", "no"),
        }
    )
    return spark.createDataFrame(pa.Table.from_pandas(table)).coalesce(1)


@pytest.fixture(scope="module")
def preparing(raw):
    indexed = ["city_index", "kind_index", "label"]
    stages = [
        feature.StringIndexer(
            inputCols=["city", "kind", "late"], outputCols=indexed, handleInvalid="keep"
        ),
        feature.OneHotEncoder(inputCol="kind_index", outputCol="kind_is"),
        feature.VectorAssembler(inputCols=["city_index", "size", "kind_is"], outputCol="features"),
    ]
    return Pipeline(stages=stages).fit(raw)


@pytest.fixture(scope="module")
def rows(raw, preparing):
    return preparing.transform(raw)


@pytest.fixture(scope="module")
def model(rows):
    return id3spark.DecisionTreeClassifier(**PARAMS).fit(rows)


def test_the_tree_is_mllibs_and_reads_in_words(rows, model):
    theirs = classification.DecisionTreeClassifier(**PARAMS, pruneTree=False).fit(rows)
    for ours, wanted in zip(*(m.transform(rows).collect() for m in (model, theirs)), strict=True):
        assert ours.prediction == wanted.prediction == model.predict(ours.features)
        assert isinstance(ours.probability, DenseVector)
        assert ours.probability == model.predictProbability(ours)
        np.testing.assert_allclose(ours.probability, wanted.probability)
    np.testing.assert_allclose(
        model.featureImportances.toArray(), theirs.featureImportances.toArray()
    )
    for name in ("numFeatures", "numClasses", "numNodes", "depth"):
        assert getattr(model, name) == getattr(theirs, name)
    assert "city_index in {" in (rules := model.export("rules"))
    assert "Graz" in rules and "-> yes" in rules


def test_a_regression_tree_is_mllibs(rows):
    ours, theirs = (
        module.DecisionTreeRegressor(labelCol="amount", maxDepth=3).fit(rows).transform(rows)
        for module in (id3spark, regression)
    )
    assert ours.columns == theirs.columns
    np.testing.assert_allclose(*(f.select("prediction").toPandas() for f in (ours, theirs)))


def test_the_vector_is_the_features_of_any_estimator(rows):
    model = ID3Classifier(maxDepth=2, exclude=["late", "size"]).fit(rows)
    assert {column.name for column in model.core.features} == {*model.featureNames} - {"size"}
    found = model.transform(rows, {model.shap: True, model.explain: True}).first()
    assert found.shap_base_value + sum(found.shap_values) == pytest.approx(found.probability[1])
    with pytest.warns(TrainingWarning, match="'features' was left out: it is a vector"):
        ID3Classifier(featuresCol="", maxDepth=0).fit(rows)
    with pytest.raises(UserError, match="'kind_is' is a vector of features"):
        ID3Classifier().fit(rows.drop("features"))
    with pytest.raises(UserError, match="featuresCol names the column 'features', which the table"):
        id3spark.DecisionTreeClassifier().fit(rows.drop("features"))


def test_a_label_inside_the_vector_is_not_learned_from(rows):
    assembler = feature.VectorAssembler(inputCols=["label", "size"], outputCol="all")
    with pytest.warns(TrainingWarning, match="'label' was left out: .* also labelCol"):
        assert ID3Classifier(featuresCol="all").fit(assembler.transform(rows)).usedColumns == [
            "size"
        ]


def test_a_saved_pipeline_predicts_words_and_keeps_its_thresholds(raw, preparing, rows, tmp_path):
    forest = id3spark.RandomForestClassifier(numTrees=3, featureSubsetStrategy="all", seed=1)
    model = forest.fit(rows).setThresholds([0.8, 0.2, 1.0])
    words = feature.IndexToString(inputCol="prediction", outputCol="word")
    PipelineModel([*preparing.stages, model, words]).save(str(tmp_path / "saved"))
    loaded = PipelineModel.load(str(tmp_path / "saved"))
    assert type(loaded.stages[3]) is id3spark.RandomForestClassificationModel
    assert (loaded.stages[3].getNumTrees, model.getFeaturesPerNode()) == (3, 11)
    scored = loaded.transform(raw)
    found = scored.collect()
    shares = [row.probability[1] for row in found]
    assert [row.word == "yes" for row in found] == [share > 0.2 + 1e-9 for share in shares]
    votes = [tree.predictProbability(found[0].features)[1] for tree in model.trees]
    assert np.mean(votes) == pytest.approx(shares[0])
    area = metrics.roc_auc_score([row.label for row in found], shares)
    assert BinaryClassificationEvaluator().evaluate(scored) == pytest.approx(area)


def test_an_indexer_with_another_order_changes_no_prediction(raw, rows, model, preparing):
    indexer = feature.StringIndexer(
        inputCols=["city", "kind"],
        outputCols=["city_index", "kind_index"],
        stringOrderType="alphabetDesc",
        handleInvalid="keep",
    )
    other = Pipeline(stages=[indexer, *preparing.stages[1:]]).fit(raw).transform(raw)
    before, after = (model.transform(f).select("probability").collect() for f in (rows, other))
    assert before == after


@pytest.mark.parametrize("classes", [(1, 2, 5), (0, 3), (-1, 1)])
def test_vectors_without_metadata_and_any_numeric_label(spark, classes):
    random = np.random.default_rng(0)
    numbers = random.integers(3, size=90)
    labels = np.take(classes, (numbers + (random.random(90) < 0.3)) % len(classes)).tolist()
    vectors = [Vectors.dense(7, n) if n else Vectors.sparse(2, {0: 7}) for n in numbers]
    rows = spark.createDataFrame(list(zip(labels, vectors, strict=True)), ["label", "features"])
    scored = ID3Classifier(smoothing=1).fit(rows.coalesce(1)).transform(rows.coalesce(1)).cache()
    found = scored.toPandas()
    accuracy = MulticlassClassificationEvaluator(metricName="accuracy").evaluate(scored)
    assert accuracy == pytest.approx(np.mean(found["prediction"] == labels))
    shares = np.array([vector.toArray() for vector in found["probability"]])
    evaluators = [ID3Evaluator(metricName="logLoss")]
    if classes[0] >= 0:
        shares = shares[:, classes]
        evaluators.append(MulticlassClassificationEvaluator(metricName="logLoss"))
    for evaluator in evaluators:
        assert evaluator.evaluate(scored) == pytest.approx(metrics.log_loss(labels, shares))
    if len(classes) == 2:
        area = metrics.roc_auc_score(labels, shares[:, 1])
        assert BinaryClassificationEvaluator().evaluate(scored) == pytest.approx(area)
    scored.unpersist()


def test_buckets_keep_their_order_and_a_vector_indexer_keeps_the_words(rows):
    stages = [
        feature.Bucketizer(splits=[0, 2, 4, 6, 8], inputCol="size", outputCol="band"),
        feature.VectorAssembler(inputCols=["band", "city_index"], outputCol="both"),
        feature.VectorIndexer(inputCol="both", outputCol="indexed"),
    ]
    rows = Pipeline(stages=stages).fit(rows).transform(rows)
    plain, indexed = (ID3Classifier(featuresCol=name).fit(rows) for name in ("both", "indexed"))
    assert plain.getOrdered() == {"band": ["0", "1", "2", "3"]}
    assert "city_index=Oslo" in indexed.export("rules")

"""Saving and loading, alone and inside Spark's pipelines and tuners."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel, tuning
from pyspark.ml.feature import Bucketizer

from id3spark import ID3Classifier, ID3Evaluator, ID3Model, UserError, sklearn
from id3spark.io.models import load_model, model_hash
from tests.deployment.processes import scenario


@pytest.fixture(scope="module")
def rows(spark):
    """The label is the exclusive or of two questions, so depth 1 cannot learn it."""
    return spark.range(0, 40, 1, 1).selectExpr(
        "cast(id % 4 as double) size",
        "if(id % 8 < 4, 'red', 'blue') colour",
        "if(id % 4 < 2 != (id % 8 < 4), 'yes', 'no') label",
    )


@pytest.fixture
def model():
    local = sklearn.ID3Classifier(max_depth=3).fit(pd.DataFrame({"a": ["x", "y"]}), [True, False])
    return ID3Model(local.model_)


def test_a_model_keeps_its_params_and_the_commands_read_it(spark, model, tmp_path):
    model.setPredictionCol("guess").save(tmp_path / "model")
    loaded = ID3Model.load(tmp_path / "model")
    assert (loaded.uid, loaded.getMaxDepth()) == (model.uid, 3)
    assert loaded.transform(spark.sql("select 'x' a")).first().guess is True
    assert model_hash(load_model(tmp_path / "model")) == model_hash(model.core)


@pytest.mark.parametrize("name", ["model", "model.json"])
def test_overwriting_is_asked_for(spark, model, tmp_path, name):
    path = str(tmp_path / name)
    sklearn.ID3Classifier().fit([["x"]], ["old"]).save(path)
    assert ID3Model.load(path).classes == ["old"]
    with pytest.raises(UserError, match=r"exists. Add write\(\).overwrite\(\)"):
        model.save(path)
    for _ in range(2):
        model.write().overwrite().save(path)
    assert ID3Model.load(path).classes == [False, True]


@pytest.mark.parametrize("name", ["thesis.txt", "metadata"])
def test_overwriting_spares_what_is_no_model(spark, model, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match="never replaced"):
        model.write().overwrite().save(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_an_estimator_keeps_its_params(spark, tmp_path):
    estimator = ID3Classifier(exclude=["a,b"], classWeights={True: 2}, maxDepth=1)
    estimator.save(str(tmp_path))
    estimator.setMaxDepth(2).write().overwrite().save(str(tmp_path))
    assert ID3Classifier.load(str(tmp_path)).extractParamMap() == estimator.extractParamMap()


def pipeline():
    buckets = Bucketizer(splits=[0, 2, 4], inputCol="size", outputCol="bucket")
    return Pipeline(stages=[buckets, ID3Classifier(exclude=["size"], predictionCol="guess")])


def test_a_pipeline_with_a_jvm_stage(rows, tmp_path):
    pipeline().fit(rows).save(str(tmp_path / "fitted"))
    loaded = PipelineModel.load(str(tmp_path / "fitted"))
    assert loaded.stages[1].usedColumns == ["colour", "bucket"]
    assert loaded.transform(rows).where("guess = label").count() == 40


@pytest.mark.slow
def test_a_pipeline_loads_in_a_new_process(rows, tmp_path):
    pipeline().save(str(tmp_path / "unfitted"))
    Pipeline.load(str(tmp_path / "unfitted")).fit(rows).save(str(tmp_path / "fitted"))
    rows.withColumnRenamed("label", "expected").write.parquet(str(tmp_path / "rows"))
    scenario("pipeline", "fitted", "rows", cwd=tmp_path)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("CrossValidator", {"numFolds": 2, "parallelism": 2}),
        pytest.param("TrainValidationSplit", {}, marks=pytest.mark.slow),
    ],
)
def test_tuning(rows, tmp_path, kind, options):
    tree = ID3Classifier()
    grid = tuning.ParamGridBuilder().addGrid(tree.maxDepth, [0, 4]).build()
    tuner = getattr(tuning, kind)(
        estimator=tree, estimatorParamMaps=grid, evaluator=ID3Evaluator(), seed=1, **options
    )
    tuned = tuner.setCollectSubModels(True).fit(rows)
    tried = tuned.subModels[0][0] if kind == "CrossValidator" else tuned.subModels[0]
    assert [feature.name for feature in tried.core.features] == ["size", "colour"]
    tuned.write().option("persistSubModels", "false").save(str(tmp_path / "tuned"))
    loaded = type(tuned).load(str(tmp_path / "tuned"))
    assert loaded.bestModel.getMaxDepth() == 4
    assert loaded.getEstimatorParamMaps() == grid
    assert loaded.getEvaluator().evaluate(loaded.transform(rows)) == 1


FROZEN = Path(__file__).with_name("frozen")


def test_a_pipeline_of_release_0_1_predicts_as_it_did(spark):
    """It holds a JVM stage, a weighted tree, a weighted forest and a regression tree."""
    expected = list(map(json.loads, (FROZEN / "expected.jsonl").read_text().splitlines()))
    frame = spark.createDataFrame(
        [(row["size"], row["colour"], row["rooms"]) for row in expected],
        "size double, colour string, rooms long",
    )
    scored = PipelineModel.load(str(FROZEN / "fitted")).transform(frame.coalesce(1)).collect()
    assert set(scored[0].asDict()) <= set(expected[0])
    for name in ("prediction", "probability", "vote", "votes", "guess"):
        assert [row[name] for row in scored] == [pytest.approx(row[name]) for row in expected]


def test_an_unfitted_pipeline_of_release_0_1_keeps_its_params(spark):
    _, tree, forest, regressor = Pipeline.load(str(FROZEN / "unfitted")).getStages()
    assert (tree.getAlgorithm(), tree.getClassWeights()) == ("cart", "balanced")
    assert (forest.getNumTrees(), regressor.getLabelCol()) == (3, "price")

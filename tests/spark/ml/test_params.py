"""The Params, held against the declaration of the settings. No session is needed."""

import dataclasses
import inspect
import pickle

import numpy as np
import pytest
from pyspark.ml import classification, regression
from pyspark.sql import Row

import id3spark
from id3spark import ID3Classifier, ID3Evaluator, ID3Model, ID3Regressor, UserError, sklearn
from id3spark.outputs import Outputs
from id3spark.settings import Execution, Settings
from id3spark.spark.ml.aliases import MllibParams
from id3spark.spark.ml.params import param_name


def test_every_setting_is_a_param_with_its_default():
    estimator = ID3Classifier()
    for group in (Settings, Execution, Outputs):
        for field in dataclasses.fields(group):
            if field.name != "task":
                default = list(field.default) if field.default == () else field.default
                assert estimator.getOrDefault(param_name(field.name)) == default


@pytest.mark.parametrize("kind", [ID3Classifier, ID3Regressor, ID3Evaluator])
def test_each_getter_and_setter_belongs_to_the_param_of_its_name(kind):
    stage = kind()
    for param in stage.params:
        suffix = param.name[0].upper() + param.name[1:]
        assert getattr(kind, param.name).name == param.name
        stage._paramMap[param] = mark = object()
        assert getattr(stage, "get" + suffix)() is mark
        assert not getattr(stage, "set" + suffix)(None).isSet(param)


def test_values_are_checked_when_they_are_set():
    estimator = ID3Classifier(maxDepth=np.int64(3)).setExclude("a,b").setNumTrees(5)
    assert (estimator.getMaxDepth(), estimator.getExclude()) == (3, ["a", "b"])
    with pytest.raises(UserError, match=r"^maxDepth must be at least 0"):
        estimator.setMaxDepth(-1)
    with pytest.raises(UserError, match=r"^algorithm takes .* not '--cart'"):
        estimator.setAlgorithm("--cart")
    with pytest.raises(UserError, match="Did you mean 'maxDepth'"):
        ID3Classifier(max_depth=3)
    with pytest.raises(UserError, match="ID3Regressor has no Param 'classWeights'"):
        ID3Regressor(classWeights="balanced")


def test_a_copy_is_independent():
    estimator = ID3Classifier(maxDepth=3)
    copy = estimator.copy({estimator.maxDepth: 5}).setSeed(7)
    assert (copy.getMaxDepth(), estimator.getMaxDepth(), estimator.getSeed()) == (5, 3, 0)


def test_an_empty_model_says_so():
    with pytest.raises(UserError, match="empty"):
        ID3Model().export()


@pytest.mark.parametrize(
    "name",
    [
        "DecisionTreeClassifier",
        "DecisionTreeRegressor",
        "RandomForestClassifier",
        "RandomForestRegressor",
    ],
)
def test_every_param_of_mllibs_estimator_is_known(name):
    theirs = getattr(classification if "Classifier" in name else regression, name)
    ours = getattr(id3spark, name)()
    assert not [own for own in inspect.signature(theirs).parameters if not ours.hasParam(own)]


def test_a_param_of_mllibs_with_no_equal_names_ours():
    assert ID3Classifier(subsamplingRate=1, bootstrap=True, cacheNodeIds=True).getBootstrap()
    with pytest.raises(UserError, match=r"minWeightFractionPerNode=0\.1 .* minRowsLeaf"):
        ID3Classifier(minWeightFractionPerNode=0.1)
    with pytest.raises(UserError, match="explain=True"):
        ID3Model().setLeafCol("leaf")


@pytest.mark.parametrize(
    ("strategy", "tries"),
    {
        "auto": None,
        "ALL": 10,
        "sqrt": 4,
        "log2": 4,
        "onethird": 4,
        "1": 1,
        "1.0": 10,
        ".25": 3,
    }.items(),
)
def test_feature_subset_strategies(strategy, tries):
    meant = MllibParams(feature_subset_strategy=strategy).settings(10, trees=2, weighted=False)
    assert meant["features_per_node"] == tries


def test_the_threshold_of_a_model_can_be_changed_and_is_saved(tmp_path):
    table = {"kind": ["a"] * 10 + ["b"] * 10}
    local = sklearn.ID3Classifier(threshold=0.2).fit(table, [0] * 9 + [1] * 4 + [0] * 7)
    model = ID3Model(local.model_)
    for threshold, wanted in [(0.2, [0, 1]), (None, [0, 0]), (0.05, [1, 1])]:
        assert [model.setThreshold(threshold).predict({"kind": k}) for k in "ab"] == wanted
    assert model.copy({model.threshold: 0.9}).predict(Row(kind="b")) == 0
    assert model.predictProbability(Row(other=1, KIND="b")) == pytest.approx([0.7, 0.3])
    with pytest.raises(UserError, match="positive names '2'"):
        model.setPositive(2)
    model.save(tmp_path / "model")
    assert ID3Model.load(tmp_path / "model").getThreshold() == 0.05
    assert pickle.loads(pickle.dumps(model)).predict({"kind": "a"}) == 1
    assert sklearn.ID3Classifier.load(tmp_path / "model").predict({"kind": "a"}) == [1]

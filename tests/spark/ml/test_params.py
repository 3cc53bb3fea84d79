"""The Params, held against the declaration of the settings. No session is needed."""

import dataclasses

import numpy as np
import pytest

from id3spark import ID3Classifier, ID3Evaluator, ID3Model, ID3Regressor, UserError
from id3spark.outputs import Outputs
from id3spark.settings import Execution, Settings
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

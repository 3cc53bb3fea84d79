"""The settings as Params. Each takes its name, help, default and checks from its declaration."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeVar

from pyspark.ml.param import Param, Params

from id3spark.core.outputs import Outputs
from id3spark.errors import UserError, suggestion
from id3spark.options import Option, Options, option
from id3spark.settings import Execution, Settings
from id3spark.wording import settings_named

G = TypeVar("G", bound=Options)


@dataclasses.dataclass(frozen=True)
class StockColumns(Options):
    """What Spark's own evaluators need."""

    double_prediction: bool = option(
        False, "bool", "Give an integer or boolean label's prediction as a double, as MLlib does."
    )
    raw_prediction_col: str = option(
        "rawPrediction",
        "text",
        "Where the classes are the numbers 0 and 1: a column with the probability of 1, "
        "for BinaryClassificationEvaluator; '' leaves it out.",
    )


_OPTIONS = {
    name: declared
    for group in (Settings, Execution, Outputs, StockColumns)
    for name, declared in group.declared().items()
}


def param_name(setting: str) -> str:
    first, *rest = setting.split("_")
    own = _OPTIONS[setting].param if setting in _OPTIONS else None
    return own or first + "".join(word.title() for word in rest)


TRAINED = frozenset(map(param_name, Settings.declared()))  # the Params that a model holds itself


def declare(
    setting: str, declared: Option | None = None
) -> tuple[Param[Any], Callable[[Any], Any], Callable[[Any, Any], Any]]:
    """A setting's Param, getter and setter."""
    name, declared = param_name(setting), declared or _OPTIONS[setting]

    def getter(self: "Declared") -> Any:
        return self.getOrDefault(name)

    def setter(self: "Declared", value: Any) -> "Declared":
        return self.setParams(**{name: value})

    getter.__doc__ = setter.__doc__ = declared.help
    convert = partial(_checked, declared, setting)
    return Param(Params._dummy(), name, declared.help, convert), getter, setter


def _checked(declared: Option, setting: str, value: Any) -> Any:
    with settings_named(param_name):
        value = None if value is None else declared.check(setting, value)
    return list(value) if isinstance(value, tuple) else value


class Declared(Params):
    """Params that stand for the settings of `_groups`."""

    _groups: tuple[type[Options], ...]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        for group in self._groups:
            defaults = {param_name(f.name): f.default for f in dataclasses.fields(group)}
            self._setDefault(**{name: v for name, v in defaults.items() if self.hasParam(name)})
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        """Set Params by name. None stands for the default."""
        for name, value in params.items():
            if not self.hasParam(name):
                known = (param.name for param in self.params)
                raise UserError(
                    f"{type(self).__name__} has no Param {name!r}." + suggestion(name, known)
                )
            if value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def _group(self, group: type[G], **fixed: Any) -> G:
        names = {s: param_name(s) for s in group.declared() if self.hasParam(param_name(s))}
        return group(**{setting: self.getOrDefault(n) for setting, n in names.items()} | fixed)


class TreeParams(Declared):
    """Those of both the estimators and the model."""

    _groups = (Settings, Execution, Outputs, StockColumns)

    labelCol, getLabelCol, setLabelCol = declare("label")
    weightCol, getWeightCol, setWeightCol = declare("weight")
    features, getFeatures, setFeatures = declare("features")
    exclude, getExclude, setExclude = declare("exclude")
    categorical, getCategorical, setCategorical = declare("categorical")
    numeric, getNumeric, setNumeric = declare("numeric")
    nullValues, getNullValues, setNullValues = declare("null_values")
    algorithm, getAlgorithm, setAlgorithm = declare("algorithm")
    split, getSplit, setSplit = declare("split")
    criterion, getCriterion, setCriterion = declare("criterion")
    prune, getPrune, setPrune = declare("prune")
    alpha, getAlpha, setAlpha = declare("alpha")
    maxDepth, getMaxDepth, setMaxDepth = declare("max_depth")
    minRowsSplit, getMinRowsSplit, setMinRowsSplit = declare("min_rows_split")
    minRowsLeaf, getMinRowsLeaf, setMinRowsLeaf = declare("min_rows_leaf")
    minRowsTwoBranches, getMinRowsTwoBranches, setMinRowsTwoBranches = declare(
        "min_rows_two_branches"
    )
    minGain, getMinGain, setMinGain = declare("min_gain")
    maxBins, getMaxBins, setMaxBins = declare("max_bins")
    numTrees, getNumTrees, setNumTrees = declare("trees")
    featuresPerNode, getFeaturesPerNode, setFeaturesPerNode = declare("features_per_node")
    seed, getSeed, setSeed = declare("seed")
    folds, getFolds, setFolds = declare("folds")
    holdout, getHoldout, setHoldout = declare("holdout")
    crossValidate, getCrossValidate, setCrossValidate = declare("cross_validate")
    displayNames, getDisplayNames, setDisplayNames = declare("display_names")
    memoryMb, getMemoryMb, setMemoryMb = declare("memory_mb")
    levelByLevel, getLevelByLevel, setLevelByLevel = declare("level_by_level")
    checkpoint, getCheckpoint, setCheckpoint = declare("checkpoint")
    scratch, getScratch, setScratch = declare("scratch")
    predictionCol, getPredictionCol, setPredictionCol = declare("prediction_col")
    explain, getExplain, setExplain = declare("explain")
    explainPrefix, getExplainPrefix, setExplainPrefix = declare("explain_prefix")


class ClassParams(TreeParams):
    """Those that only make sense with classes."""

    confidence, getConfidence, setConfidence = declare("confidence")
    smoothing, getSmoothing, setSmoothing = declare("smoothing")
    classWeights, getClassWeights, setClassWeights = declare("class_weights")
    classPriors, getClassPriors, setClassPriors = declare("class_priors")
    window, getWindow, setWindow = declare("window")
    windowAccuracy, getWindowAccuracy, setWindowAccuracy = declare("window_accuracy")
    windowRounds, getWindowRounds, setWindowRounds = declare("window_rounds")
    probabilityCol, getProbabilityCol, setProbabilityCol = declare("probability_col")
    doublePrediction, getDoublePrediction, setDoublePrediction = declare("double_prediction")
    rawPredictionCol, getRawPredictionCol, setRawPredictionCol = declare("raw_prediction_col")

"""The estimators and models under MLlib's names and with its defaults, for programs that were
written for it. They learn from the vector `featuresCol`."""

from copy import replace
from typing import Any, ClassVar

from pyspark.ml.linalg import SparseVector

from id3spark.settings import Settings
from id3spark.spark.ml.estimators import ID3Classifier, ID3Regressor, _Trainer
from id3spark.spark.ml.model import ID3Model


class _MllibModel(ID3Model):
    @property
    def featureImportances(self) -> SparseVector:  # type: ignore[override]
        """Each slot's share of the whole fall in impurity."""
        importance = self.core.importance
        shares = {at: importance[n] for at, n in enumerate(self.featureNames) if n in importance}
        return SparseVector(self.numFeatures, shares)


class DecisionTreeClassificationModel(_MllibModel):
    """The model of a `DecisionTreeClassifier`."""


class DecisionTreeRegressionModel(_MllibModel):
    """The model of a `DecisionTreeRegressor`."""


class _ForestModel(_MllibModel):
    @property
    def getNumTrees(self) -> int:
        """A property, as it is in MLlib."""
        return len(self.core.trees)

    @property
    def totalNumNodes(self) -> int:
        return self.numNodes

    @property
    def treeWeights(self) -> list[float]:
        return [1.0] * self.getNumTrees

    @property
    def trees(self) -> list[ID3Model]:
        model = self.core
        kind = DecisionTreeRegressionModel if model.regression else DecisionTreeClassificationModel
        settings = replace(model.settings, trees=1, features_per_node=None)
        training = {key: value for key, value in model.training.items() if key != "out_of_bag"}
        alone = replace(model, settings=settings, training=training)
        return [kind(replace(alone, trees=(tree,))) for tree in model.trees]


class RandomForestClassificationModel(_ForestModel):
    """The model of a `RandomForestClassifier`."""


class RandomForestRegressionModel(_ForestModel):
    """The model of a `RandomForestRegressor`."""


class _MllibDefaults(_Trainer):
    _trees: ClassVar[int] = 1

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        impurity = "variance" if self._task == "regression" else "gini"
        self._setDefault(
            featuresCol="features",
            labelCol="label",
            maxDepth=5,
            impurity=impurity,
            numTrees=self._trees,
        )

    def _settings(self) -> Settings:
        """MLlib's splits, unless an algorithm of ours is named."""
        settings = super()._settings()
        if self.isSet("algorithm"):
            return settings
        criterion = settings.criterion or self.getImpurity()
        return replace(settings, split=settings.split or "binary", criterion=criterion)


class DecisionTreeClassifier(_MllibDefaults, ID3Classifier):
    """An `ID3Classifier` that grows a binary tree by Gini to depth 5, unless told otherwise."""

    _model_class = DecisionTreeClassificationModel


class DecisionTreeRegressor(_MllibDefaults, ID3Regressor):
    """An `ID3Regressor` that grows a binary tree to depth 5, unless told otherwise."""

    _model_class = DecisionTreeRegressionModel


class RandomForestClassifier(_MllibDefaults, ID3Classifier):
    """An `ID3Classifier` that grows 20 binary trees by Gini to depth 5, unless told otherwise."""

    _model_class, _trees = RandomForestClassificationModel, 20


class RandomForestRegressor(_MllibDefaults, ID3Regressor):
    """An `ID3Regressor` that grows 20 binary trees to depth 5, unless told otherwise."""

    _model_class, _trees = RandomForestRegressionModel, 20

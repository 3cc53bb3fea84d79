"""Decision trees on PySpark: raw table in, readable tree out."""

from id3spark.version import __version__ as __version__

# isort: split
# Imported on first use: pyspark and numba take seconds, and many uses need neither.
lazy from id3spark.core.inspection.impurity import entropy, gain_ratio, gini, information_gain
lazy from id3spark.errors import UserError
lazy from id3spark.io.source import Source
lazy from id3spark.notes import TrainingWarning
lazy from id3spark.spark.ml.estimators import ID3Classifier, ID3Regressor
lazy from id3spark.spark.ml.evaluator import ID3Evaluator
lazy from id3spark.spark.ml.mllib import (
    DecisionTreeClassificationModel,
    DecisionTreeClassifier,
    DecisionTreeRegressionModel,
    DecisionTreeRegressor,
    RandomForestClassificationModel,
    RandomForestClassifier,
    RandomForestRegressionModel,
    RandomForestRegressor,
)
lazy from id3spark.spark.ml.model import ID3Model

__all__ = [
    "DecisionTreeClassificationModel",
    "DecisionTreeClassifier",
    "DecisionTreeRegressionModel",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "ID3Evaluator",
    "ID3Model",
    "ID3Regressor",
    "RandomForestClassificationModel",
    "RandomForestClassifier",
    "RandomForestRegressionModel",
    "RandomForestRegressor",
    "Source",
    "TrainingWarning",
    "UserError",
    "entropy",
    "gain_ratio",
    "gini",
    "information_gain",
]

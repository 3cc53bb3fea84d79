"""Decision trees on PySpark: raw table in, readable tree out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from id3spark.core.impurity import entropy, gain_ratio, gini, information_gain
    from id3spark.errors import UserError
    from id3spark.io.source import Source
    from id3spark.spark.ml.estimators import ID3Classifier, ID3Regressor
    from id3spark.spark.ml.evaluator import ID3Evaluator
    from id3spark.spark.ml.model import ID3Model

__version__ = "0.1.0"
__all__ = [
    "ID3Classifier",
    "ID3Evaluator",
    "ID3Model",
    "ID3Regressor",
    "Source",
    "UserError",
    "entropy",
    "gain_ratio",
    "gini",
    "information_gain",
]

# Imported on first use: pyspark and numba take seconds, and many uses need neither.
_HOMES = {
    "ID3Classifier": "spark.ml.estimators",
    "ID3Evaluator": "spark.ml.evaluator",
    "ID3Model": "spark.ml.model",
    "ID3Regressor": "spark.ml.estimators",
    "Source": "io.source",
    "UserError": "errors",
} | dict.fromkeys(("entropy", "gain_ratio", "gini", "information_gain"), "core.impurity")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

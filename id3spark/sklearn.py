"""scikit-learn estimators on the local engine. Nothing here imports pyspark."""

import os
from collections.abc import Sequence
from dataclasses import make_dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from id3spark.core.arrays import Floats
from id3spark.core.fitting.training import train
from id3spark.core.scoring.matching import match_columns
from id3spark.core.scoring.predicting import Prediction, Predictor
from id3spark.core.table import LocalTable
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.exporting import export
from id3spark.io.models import load_model, save_model
from id3spark.settings import Settings
from id3spark.wording import ESTIMATOR_CLASSES, Interface, using

__all__ = ["ID3Classifier", "ID3Regressor"]


_KEYWORDS = Interface(names={"label": "y", "weight": "sample_weight"}, phrases=ESTIMATOR_CLASSES)
_GIVEN_OTHERWISE = ("label", "weight", "task")  # by the arguments of `fit`, and by the class


def _parameters(classes: bool) -> Any:
    """A base class whose constructor takes the training settings, with their defaults."""
    fields = Settings.fields(
        lambda name, own: name not in _GIVEN_OTHERWISE and own.classes <= classes
    )
    return make_dataclass("Parameters", fields, kw_only=True, repr=False, eq=False)


class _Tree(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    _task: ClassVar[str]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a pandas, Polars or Arrow table, or an array, whose columns are x0, x1, ..."""
        if y is None:
            raise UserError("The estimator requires y to be passed, but the target y is None.")
        table, named = _table(X, self)
        names = table.column_names
        own = getattr(y, "name", None)
        label, weight = _unused(own if isinstance(own, str) and own else "label", names), None
        labels = _labels(y, self._task)
        check_consistent_length(table, labels)
        table = table.append_column(label, labels)
        if sample_weight is not None:
            weight = _unused("weight", table.column_names)
            table = table.append_column(weight, _weights(sample_weight, len(table)))
        with using(_KEYWORDS):
            settings = Settings(label=label, weight=weight, task=self._task, **self.get_params())
            return self._hold(train(LocalTable.of(table), settings), names, named)

    def export(
        self,
        format: str = "text",
        *,
        tree: int | None = None,
        max_depth: int | None = None,
        dialect: str = "spark",
    ) -> Any:
        """The model in a format of `id3spark show`. `tree` picks one of a forest, from 0."""
        check_is_fitted(self)
        with using(_KEYWORDS):
            return export(self.model_, format, tree, max_depth, dialect)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model in the format that Spark's estimators and the commands read."""
        check_is_fitted(self)
        with using(_KEYWORDS):
            save_model(self.model_, os.fspath(path), overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted estimator from a saved model, whichever engine trained it."""
        return cls.from_model(load_model(os.fspath(path)))

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """A fitted estimator from a model in memory, such as an `ID3Model`'s `core`."""
        settings = model.settings
        if settings.task != cls._task:
            raise UserError(f"This model is for {settings.task}, and {cls.__name__} is not.")
        names = [n for n in model.training["columns"] if n not in (settings.label, settings.weight)]
        estimator = cls(**{name: getattr(settings, name) for name in cls._get_param_names()})
        return estimator._hold(model, names, named=True)

    @property
    def feature_importances_(self) -> Floats:
        """Each input column's share of the whole fall in impurity."""
        check_is_fitted(self)
        return np.array([self.model_.importance.get(name, 0.0) for name in self._names])

    def _hold(self, model: Model, names: list[str], named: bool) -> Self:
        self.model_, self._predictor, self._names = model, Predictor(model), names
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _prediction(self, X: Any) -> Prediction:
        """Columns are matched by name where both sides have names, else by position."""
        check_is_fitted(self)
        table, named = _table(X, self)
        if not (named and hasattr(self, "feature_names_in_")):
            if table.num_columns != self.n_features_in_:
                raise UserError(
                    f"X has {table.num_columns} features, but {type(self).__name__} "
                    f"is expecting {self.n_features_in_} features as input."
                )
            table = table.rename_columns(self._names)
        arrays = [table[name] for name in match_columns(self.model_, table.schema)]
        return self._predictor.predict(self._predictor.encode(arrays, len(table)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class ID3Classifier(ClassifierMixin, _parameters(classes=True), _Tree):  # type: ignore[misc]
    """A decision tree or forest that predicts a class from raw columns, text included."""

    _task = "classification"

    @property
    def classes_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.classes.to_numpy(zero_copy_only=False)

    def predict(self, X: Any) -> np.ndarray:
        winners = self._prediction(X).winners
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        """[row, class] probabilities, in the order of `classes_`."""
        return self._prediction(X).outputs


class ID3Regressor(RegressorMixin, _parameters(classes=False), _Tree):  # type: ignore[misc]
    """A decision tree or forest that predicts a number from raw columns, text included."""

    _task = "regression"

    def predict(self, X: Any) -> Floats:
        return self._prediction(X).outputs[:, 0]


def _table(X: Any, estimator: _Tree) -> tuple[pa.Table, bool]:
    """The rows as Arrow, and whether the columns' names are the caller's."""
    if isinstance(X, pd.DataFrame):
        columns = [values for _, values in X.items()]
        if all(isinstance(name, str) for name in X.columns):
            return pa.table([_column(values) for values in columns], list(X.columns)), True
    elif hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):
        return pa.table(X), True
    else:
        # NumPy would turn the numbers of a list that also holds text into text.
        rows = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
        columns = check_array(rows, dtype=None, ensure_all_finite=False, estimator=estimator).T
    return pa.table({f"x{at}": _column(values) for at, values in enumerate(columns)}), False


def _column(values: Any) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowInvalid, pa.ArrowTypeError:  # values of several types
        return pa.array(pd.Series(values).astype("string"), pa.string())


def _labels(y: Any, task: str) -> pa.Array:
    typed = isinstance(y, pd.Series | pa.Array | pa.ChunkedArray)
    labels = _column(y if typed else column_or_1d(y, warn=True))
    if task == "classification" and pa.types.is_floating(labels.type):
        check_classification_targets(labels.drop_null().to_numpy(zero_copy_only=False))
    return labels


def _weights(weights: Any, rows: int) -> pa.Array:
    weights = np.asarray(weights, dtype=float)
    if weights.shape not in ((), (rows,)):
        raise UserError(f"sample_weight has the shape {weights.shape}, and X has {rows} rows.")
    if not weights.any():
        raise UserError("Every weight in sample_weight is zero.")
    return pa.array(np.broadcast_to(weights, rows))


def _unused(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name += "_"
    return name

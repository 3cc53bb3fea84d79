"""scikit-learn estimators on the local engine. Nothing here imports pyspark."""

import os
from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import make_dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from id3spark.core.arrays import Floats, Ints
from id3spark.core.fitting.training import train
from id3spark.core.scoring.matching import match_columns
from id3spark.core.scoring.predicting import Prediction
from id3spark.core.scoring.single import HeldModel, RowScorer
from id3spark.core.table import LocalTable
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.exporting import export
from id3spark.io.in_memory import InMemory, arrow_column, is_table, orders_of
from id3spark.io.models import load_model, save_model
from id3spark.notes import warn_of_training
from id3spark.settings import Settings
from id3spark.wording import ESTIMATOR_CLASSES, Interface, using

__all__ = ["ID3Classifier", "ID3Regressor"]


_KEYWORDS = Interface(names={"label": "y", "weight": "sample_weight"}, phrases=ESTIMATOR_CLASSES)
_GIVEN_OTHERWISE = ("label", "weight", "task")  # by the arguments of `fit`, and by the class
_DECIDING = ("positive", "threshold")  # these take effect on a fitted classifier too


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
        """Learn from a pandas, Polars or Arrow table, a dict of columns or a list of dicts; or
        from an array or a sparse matrix, whose columns are x0, x1, ..."""
        if y is None:
            raise UserError("The estimator requires y to be passed, but the target y is None.")
        given = InMemory.of(X, self)
        table = given.table()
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
            orders = orders_of(table.select(names), but=settings.numeric) | (settings.ordered or {})
            model = train(LocalTable.of(table), replace(settings, ordered=orders or None))
        warn_of_training(model, sklearn.__path__[0])
        return self._hold(model, names, given.named)

    @property
    def model_(self) -> Model:
        """The model as flat arrays."""
        return self._scorer().model

    def export(
        self,
        format: str = "text",
        *,
        tree: int | None = None,
        max_depth: int | None = None,
        dialect: str = "spark",
        probability: Any = None,
    ) -> Any:
        """The model in a format of `id3spark show`. `tree` picks one of a forest, from 0."""
        with using(_KEYWORDS):
            return export(self.model_, format, tree, max_depth, dialect, probability=probability)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model in the format that Spark's estimators and the commands read."""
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
        importance = self.model_.importance
        return np.array([importance.get(name, 0.0) for name in self._names])

    def shap_values(self, X: Any) -> Floats:
        """Shapley values, as the shap library lays them out: [row, column] in regression, and
        [row, column, class] of the probabilities. With `expected_value_` they sum to the output."""
        scorer = self._scorer()
        shapley, used = scorer.shapley, scorer.predictor.columns
        own = np.concatenate([shapley.of(codes) for codes, _ in self._runs(X)], axis=2)
        values = np.zeros((own.shape[2], self.n_features_in_, own.shape[1]))
        values[:, [self._names.index(column.name) for column in used]] = own.transpose(2, 0, 1)
        return values[:, :, 0] if scorer.model.regression else values

    @property
    def expected_value_(self) -> Floats | float:
        """The base of `shap_values`: the mean output on the training rows."""
        base = self._scorer().shapley.base
        return base.item() if self.model_.regression else base

    def _hold(self, model: Model, names: list[str], named: bool) -> Self:
        self._held, self._names = HeldModel(model, self._decision()), names
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _decision(self) -> dict[str, Any]:
        return {name: getattr(self, name, None) for name in _DECIDING}

    def _scorer(self) -> RowScorer:
        if not hasattr(self, "_held"):
            check_is_fitted(self)
        return self._held.scorer(self._decision())

    def _runs(self, X: Any) -> Iterator[tuple[Ints, Prediction]]:
        """The codes and the prediction of some rows at a time, and at least of one such run.

        Columns are matched by name where both sides have names, else by position.
        """
        scorer, given = self._scorer(), InMemory.of(X, self)
        by_name = given.named and hasattr(self, "feature_names_in_")
        if not by_name and len(given.names) != self.n_features_in_:
            raise UserError(
                f"X has {len(given.names)} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input."
            )
        places = scorer.places(given.names, by_name)
        if (row := given.single_row(places)) is not None:
            codes = scorer.encode_row(row)
            yield codes, scorer.predictor.predict(codes)
            return
        names = [column.name for column in scorer.predictor.columns]
        table = pa.table(list(map(given.column, places)), names)
        arrays = [table[name] for name in match_columns(scorer.model, table.schema)]
        if not given.rows:
            codes = scorer.predictor.encode(arrays, 0)
            yield codes, scorer.predictor.predict(codes)
        yield from ((run.codes, run.prediction) for run in scorer.score(arrays, given.rows))

    def _outputs(self, X: Any) -> Floats:
        return np.concatenate([prediction.outputs for _, prediction in self._runs(X)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


class ID3Classifier(ClassifierMixin, _parameters(classes=True), _Tree):  # type: ignore[misc]
    """A decision tree or forest that predicts a class from raw columns, text included."""

    _task = "classification"

    @property
    def classes_(self) -> np.ndarray:
        return self.model_.classes.to_numpy(zero_copy_only=False)

    def predict(self, X: Any) -> np.ndarray:
        winners = np.concatenate([prediction.winners for _, prediction in self._runs(X)])
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        """[row, class] probabilities, in the order of `classes_`."""
        return self._outputs(X)

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class ID3Regressor(RegressorMixin, _parameters(classes=False), _Tree):  # type: ignore[misc]
    """A decision tree or forest that predicts a number from raw columns, text included."""

    _task = "regression"

    def predict(self, X: Any) -> Floats:
        return self._outputs(X)[:, 0]


def _labels(y: Any, task: str) -> pa.Array:
    typed = isinstance(y, pa.Array) or (hasattr(y, "__arrow_c_stream__") and not is_table(y))
    labels = arrow_column(y if typed else column_or_1d(y, warn=True))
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

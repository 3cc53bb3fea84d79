"""The pyspark.ml model."""

import dataclasses
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self

from pyspark import ml
from pyspark.ml.linalg import DenseVector
from pyspark.ml.param import Params
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import DataFrame, Row, SparkSession

from id3spark.core.scoring.matching import find_columns, in_zone
from id3spark.core.scoring.predicting import Prediction
from id3spark.core.scoring.single import HeldModel, RowScorer
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.export.pictures import notebook_html
from id3spark.export.reasons import scorer_for
from id3spark.exporting import export
from id3spark.outputs import Outputs
from id3spark.spark.ml.aliases import SAME_MEANING, costs_of_thresholds
from id3spark.spark.ml.inputs import Data, opened
from id3spark.spark.ml.params import PARAMS, TRAINED, ClassParams, param_name
from id3spark.spark.ml.persistence import ModelReader, ModelWriter
from id3spark.spark.ml.slots import Slots
from id3spark.spark.ml.stock import StockForms
from id3spark.spark.ml.vectors import scored_vectors
from id3spark.spark.scoring import scored_frame, scoring_udf
from id3spark.spark.session.pandas_warning import without_pandas_warning
from id3spark.wording import using

_DECIDING = ("positive", "threshold")
_FIXED = TRAINED.union(map(param_name, SAME_MEANING)).difference(_DECIDING)


class ID3Model(ClassParams, ml.Model, MLReadable["ID3Model"], MLWritable):
    """A trained tree or forest, of classes or of numbers.

    Its training Params say how it was grown, with what cross-validation chose filled in. Of them,
    `positive` and `threshold` can still be set.
    """

    def __init__(self, model: Model | None = None, parent: Params | None = None) -> None:
        super().__init__()
        self._held: HeldModel | None = None
        if parent is not None:  # a Pipeline's param maps find a model by its estimator's uid
            parent._copyValues(self._resetUid(parent.uid))
        if model is None:
            return
        self._held = HeldModel(model, {name: getattr(model.settings, name) for name in _DECIDING})
        self._slots, self._forms = Slots.saved_in(model), StockForms(model, None)
        settings = {param_name(k): v for k, v in dataclasses.asdict(model.settings).items()}
        self._set(**{name: value for name, value in settings.items() if self.hasParam(name)})
        if self._slots:
            self._setDefault(featuresCol=self._slots.column)
            self._reader = self._slots.reader(self.usedColumns)

    def setParams(self, **params: Any) -> Self:
        if fixed := _FIXED.intersection(params):
            raise UserError(f"{min(fixed)} is fixed by training: set it on the estimator.")
        if params and self._held:
            ClassParams.setParams(self.copy(), **params)._scorer()  # a mistake changes nothing
        return super().setParams(**params)

    @property
    def core(self) -> Model:
        """The model as flat arrays, which needs no Spark."""
        return self._scorer().model

    @property
    def classes(self) -> list[Any]:
        """The classes in the order of the probabilities. Empty in regression."""
        return [] if self.core.regression else self.core.classes.to_pylist()

    @property
    def featureImportances(self) -> dict[str, float]:
        """Each used feature's share of the whole fall in impurity, largest first."""
        return dict(self.core.importance)

    @property
    def usedColumns(self) -> list[str]:
        """The only columns that scoring needs, in the order that a SQL function takes them."""
        return [used.name for used in self.core.used_columns]

    @property
    def featureNames(self) -> list[str]:
        """The names of the vector's slots, in order; without a vector, those of the features."""
        features = self.core.features
        return list(self._slots.names) if self._slots else [column.name for column in features]

    @property
    def numFeatures(self) -> int:
        return len(self.featureNames)

    @property
    def numClasses(self) -> int:
        """How many probabilities a row gets."""
        return 0 if self.core.regression else self._forms.size

    @property
    def training(self) -> dict[str, Any]:
        """Notes from training: rows read and skipped, columns left out, validation scores."""
        return self.core.training

    @property
    def depth(self) -> int:
        return self.core.depth

    @property
    def numNodes(self) -> int:
        return sum(map(len, self.core.trees))

    @property
    def toDebugString(self) -> str:
        return self.export()

    def predict(self, row: Any) -> Any:
        """The prediction for one row, made on the driver: a dict or `Row`, or a feature vector."""
        prediction = self._predict(row)
        if self._forms.model.regression:
            return prediction.outputs.item()
        return self._stock().classes[prediction.winners[0]].as_py()

    def predictProbability(self, row: Any) -> DenseVector | list[float]:
        """The probabilities for one row, as `transform` gives them."""
        if self.core.regression:
            raise UserError("This model predicts a number, so it has no probabilities.")
        placed = self._forms.placed(self._predict(row).outputs[0])
        return DenseVector(placed) if self._slots else placed.tolist()

    def export(
        self,
        format: str = "text",
        *,
        tree: int | None = None,
        maxDepth: int | None = None,
        dialect: str = "spark",
        probability: Any = None,
    ) -> Any:
        """The model in a format of `id3spark show`. `tree` picks one of a forest, from 0."""
        with using(PARAMS):
            return export(self.core, format, tree, maxDepth, dialect, probability=probability)

    def register(self, name: str, spark: SparkSession | None = None) -> None:
        """Make `name(struct(*))` or `name(<usedColumns>)` a SQL function of the session.

        It gives a struct of the prediction and the probabilities.
        """
        if Slots.saved_in(self.core):
            raise UserError("This model reads a feature vector, so score with transform.")
        spark = spark or SparkSession.active()
        with using(PARAMS), without_pandas_warning():
            spark.udf.register(name, scoring_udf(self.core, spark, self._group(Outputs)))

    def write(self) -> ModelWriter:
        return ModelWriter(self, self.core)

    @classmethod
    def read(cls) -> ModelReader[Self]:
        return ModelReader(cls)

    def __repr__(self) -> str:
        if self._held is None:
            return self.uid
        return (
            f"{type(self).__name__}: uid={self.uid}, labelCol={self.getLabelCol()}, "
            f"numTrees={len(self.core.trees)}, depth={self.depth}, numNodes={self.numNodes}"
        )

    def _repr_html_(self) -> str:
        return notebook_html(self.core)

    def _transform(self, dataset: Data) -> DataFrame:
        with using(PARAMS):
            source, outputs = opened(dataset), self._group(Outputs)
            scorer = scorer_for(in_zone(self.core, source.zone), outputs, source.spelling)
            if self._slots:
                scored = scored_vectors(source, self._vector_name(), self._slots, scorer)
            else:
                names = scorer.columns_in(source.schema, source.header)
                scored = scored_frame(source.frame, scorer, names)
            if scorer.model.regression:
                return scored
            return self._stock().frame(scored, outputs, self.getRawPredictionCol())

    def _vector_name(self) -> str:
        return self.getFeaturesCol() or self._reader.column

    def _scorer(self) -> RowScorer:
        """The scorer of the model as the Params that decide a class now have it."""
        if self._held is None:
            raise UserError("This ID3Model is empty. Get one from fit or from ID3Model.load.")
        decision = {name: self.getOrDefault(name) for name in _DECIDING}
        if self.isSet(self.thresholds):
            forms = self._forms
            if forms.model.regression or decision["threshold"] is not None:
                raise UserError("thresholds needs classes, and does not go with threshold.")
            places = dict(zip(forms.model.label.values, forms.places, strict=True))
            decision["costs"] = costs_of_thresholds(self.getThresholds(), places, forms.size)
        with using(PARAMS):
            return self._held.scorer(decision)

    def _stock(self) -> StockForms:
        if self._forms.double_prediction != (wanted := self.getDoublePrediction()):
            self._forms = StockForms(self._forms.model, wanted)
        return self._forms

    def _predict(self, row: Any) -> Prediction:
        scorer = self._scorer()
        row = row.asDict() if isinstance(row, Row) and hasattr(row, "__fields__") else row
        values: list[Any]
        if self._slots:
            if isinstance(row, Mapping):
                row = row[find_columns([self._vector_name()], list(row))[0]]
            values = self._reader.row(row)
        elif isinstance(row, Mapping):
            given = list(row.values())
            values = [given[place] for place in scorer.places(tuple(row))]
            for place, column in enumerate(scorer.predictor.columns):
                # A Row gives an instant on this machine's clock, without saying so.
                if isinstance(values[place], datetime) and "tz=" in column.storage:
                    values[place] = values[place].astimezone()
        else:
            raise UserError(f"predict takes a dict or a Row, not a {type(row).__name__}.")
        return scorer.predictor.predict(scorer.encode_row(values))

"""The pyspark.ml model."""

import dataclasses
from typing import Any, Self

import pyarrow as pa
from pyspark import ml
from pyspark.ml.param import Params
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from id3spark.core.scoring.matching import refuse_clashes
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.export.pictures import notebook_html
from id3spark.exporting import export
from id3spark.outputs import Outputs
from id3spark.spark.engine.crossing import column
from id3spark.spark.ml.inputs import Data, opened
from id3spark.spark.ml.params import PARAMS, TRAINED, ClassParams, StockColumns, param_name
from id3spark.spark.ml.persistence import ModelReader, ModelWriter
from id3spark.spark.scoring import scoring_udf, transform
from id3spark.spark.session.pandas_warning import without_pandas_warning
from id3spark.wording import using

CLASSES = "id3spark.classes"  # in the metadata of the prediction's column
_PLAIN_NAME = "_id3spark_prediction"  # `withMetadata` trips on dots and backticks


class ID3Model(ClassParams, ml.Model, MLReadable["ID3Model"], MLWritable):
    """A trained tree or forest, of classes or of numbers.

    Its training Params say how it was grown, with what cross-validation chose filled in.
    """

    def __init__(self, model: Model | None = None, parent: Params | None = None) -> None:
        super().__init__()
        self._model = model
        if parent is not None:  # a Pipeline's param maps find a model by its estimator's uid
            parent._copyValues(self._resetUid(parent.uid))
        if model is not None:
            settings = {param_name(k): v for k, v in dataclasses.asdict(model.settings).items()}
            self._set(**{name: value for name, value in settings.items() if self.hasParam(name)})

    def setParams(self, **params: Any) -> Self:
        if fixed := TRAINED.intersection(params):
            raise UserError(f"{min(fixed)} is fixed by training: set it on the estimator.")
        return super().setParams(**params)

    @property
    def core(self) -> Model:
        """The model as flat arrays, which needs no Spark."""
        if self._model is None:
            raise UserError("This ID3Model is empty. Get one from fit or from ID3Model.load.")
        return self._model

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

    def export(
        self,
        format: str = "text",
        *,
        tree: int | None = None,
        maxDepth: int | None = None,
        dialect: str = "spark",
    ) -> Any:
        """The model in a format of `id3spark show`. `tree` picks one of a forest, from 0."""
        with using(PARAMS):
            return export(self.core, format, tree, maxDepth, dialect)

    def register(self, name: str, spark: SparkSession | None = None) -> None:
        """Make `name(struct(*))` or `name(<usedColumns>)` a SQL function of the session.

        It gives a struct of the prediction and the probabilities.
        """
        spark = spark or SparkSession.active()
        with using(PARAMS), without_pandas_warning():
            spark.udf.register(name, scoring_udf(self.core, spark, self._group(Outputs)))

    def write(self) -> ModelWriter:
        return ModelWriter(self, self.core)

    @classmethod
    def read(cls) -> ModelReader[Self]:
        return ModelReader(cls)

    def __repr__(self) -> str:
        if self._model is None:
            return self.uid
        return (
            f"ID3Model: uid={self.uid}, labelCol={self.getLabelCol()}, "
            f"numTrees={len(self.core.trees)}, depth={self.depth}, numNodes={self.numNodes}"
        )

    def _repr_html_(self) -> str:
        return notebook_html(self.core)

    def _transform(self, dataset: Data) -> DataFrame:
        with using(PARAMS):
            source, outputs = opened(dataset), self._group(Outputs)
            scored = transform(
                self.core,
                source.frame,
                spelling=source.spelling,
                header=source.header,
                **dataclasses.asdict(outputs),
            )
            return scored if self.core.regression else self._for_evaluators(scored, outputs)

    def _for_evaluators(self, scored: DataFrame, outputs: Outputs) -> DataFrame:
        stock, classes = self._group(StockColumns), self.core.classes
        scored = scored.withColumnRenamed(outputs.prediction_col, _PLAIN_NAME)
        if stock.double_prediction:
            classes = _as_doubles(classes)
            scored = scored.withColumn(_PLAIN_NAME, F.col(_PLAIN_NAME).cast("double"))
        texts = classes.cast(pa.string()).to_pylist()
        scored = scored.withMetadata(_PLAIN_NAME, {CLASSES: texts})
        scored = scored.withColumnRenamed(_PLAIN_NAME, outputs.prediction_col)
        numbers = pa.types.is_integer(classes.type) or pa.types.is_floating(classes.type)
        if (
            numbers
            and {*texts} <= {"0", "1"}
            and outputs.probability_col
            and stock.raw_prediction_col
        ):
            refuse_clashes(scored.columns, [stock.raw_prediction_col])
            one = column(outputs.probability_col)[texts.index("1")] if "1" in texts else F.lit(0.0)
            scored = scored.withColumn(stock.raw_prediction_col, one)
        return scored


def _as_doubles(classes: pa.Array) -> pa.Array:
    try:
        return classes.cast(pa.float64())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        raise UserError(
            "doublePrediction needs classes that a double holds exactly. "
            "ID3Evaluator takes labels of any type."
        ) from None

"""An evaluator for labels of any type. It numbers the classes, and Spark's own do the rest."""

from dataclasses import dataclass
from typing import Any

from pyspark.ml.evaluation import (
    BinaryClassificationEvaluator,
    Evaluator,
    MulticlassClassificationEvaluator,
)
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from id3spark.core.scoring.matching import find_columns
from id3spark.errors import UserError, suggestion
from id3spark.options import Options, option
from id3spark.spark.engine.crossing import column
from id3spark.spark.ml.params import params_of
from id3spark.spark.ml.persistence import SavedParams
from id3spark.spark.ml.stock import CLASSES, PLACES

_OF_ALL = ("accuracy", "f1", "weightedPrecision", "weightedRecall")
_OF_ONE = ("precisionByLabel", "recallByLabel", "fMeasureByLabel")
_CLASS_ROLES = ("label", "prediction")
_MOST_CLASSES = 10_000
_AREAS = ("areaUnderROC", "areaUnderPR")


@dataclass(frozen=True)
class Metric(Options):
    metric_name: str = option(
        "accuracy", "text", "What to measure.", choices=(*_OF_ALL, *_OF_ONE, *_AREAS, "logLoss")
    )
    metric_label: str | None = option(
        None, "text", "The class, as text, that a ByLabel or area metric is of. Default: the last."
    )
    label_col: str = option("label", "text", "The column of true classes.")
    prediction_col: str = option("prediction", "text", "The column of predicted classes.")
    probability_col: str = option("probability", "text", "The column of probabilities.")
    weight_col: str | None = option(None, "text", "A column of row weights.")


class ID3Evaluator(SavedParams, params_of(Metric.declared()), Evaluator):  # type: ignore[misc]
    """Scores predicted classes against labels of any type. Rows with no label are skipped."""

    _groups = (Metric,)

    def isLargerBetter(self) -> bool:
        return self.getMetricName() != "logLoss"

    def _evaluate(self, dataset: DataFrame) -> float:
        metric = self._group(Metric)
        name: Any = metric.metric_name
        numbered, classes = _numbered(dataset, metric)
        if metric.metric_label not in (None, *classes):
            raise UserError(
                f"metricLabel is {metric.metric_label!r}, which is no class of the predictions."
                + suggestion(str(metric.metric_label), classes)
            )
        one = classes.index(metric.metric_label) if metric.metric_label else len(classes) - 1
        if name in _AREAS:
            binary = numbered.select(
                (F.col("label") == one).cast("double").alias("label"),
                F.col("probability")[one].alias("rawPrediction"),
                "weight",
            )
            return BinaryClassificationEvaluator(
                metricName=name, weightCol="weight", numBins=0
            ).evaluate(binary)
        if name == "logLoss":  # the last place is for labels that the model never saw
            shares = array_to_vector(F.array_append("probability", 0.0))
            numbered = numbered.withColumn("probability", shares)
        return MulticlassClassificationEvaluator(
            metricName=name, metricLabel=one, weightCol="weight"
        ).evaluate(numbered)


def _numbered(frame: DataFrame, metric: Metric) -> tuple[DataFrame, list[str]]:
    """Labelled rows under MLlib's column names, each class as its index; and the classes."""
    wanted = {"label": metric.label_col, "prediction": metric.prediction_col}
    if metric.metric_name in (*_AREAS, "logLoss"):
        wanted["probability"] = metric.probability_col
    if metric.weight_col is not None:
        wanted["weight"] = metric.weight_col
    names = dict(zip(wanted, find_columns(list(wanted.values()), frame.columns), strict=True))
    columns = {"weight": F.lit(1.0)} | {role: column(name) for role, name in names.items()}
    field = frame.schema[names["prediction"]]
    classes = field.metadata.get(CLASSES)
    if classes is None and "probability" in names:
        raise UserError(
            f"{metric.metric_name} needs the order of the classes, which only the rows from "
            "ID3Model.transform carry."
        )
    if "probability" in names and PLACES in field.metadata:
        placed = vector_to_array(columns["probability"])
        columns["probability"] = F.transform(F.lit(field.metadata[PLACES]), lambda at: placed[at])
    if StringType() in (field.dataType, frame.schema[names["label"]].dataType):
        columns["label"] = columns["label"].try_cast(field.dataType)  # as from a CSV file
    if classes is None:
        classes = _classes(frame, [columns[role].try_cast(field.dataType) for role in _CLASS_ROLES])
    known = F.lit(classes).cast(f"array<{field.dataType.simpleString()}>")
    labelled = _present(frame, names["label"]) & columns["weight"].isNotNull()
    for role in _CLASS_ROLES:
        place = F.array_position(known, columns[role])
        columns[role] = F.when(place > 0, place - 1).otherwise(len(classes)).cast("double")
    return frame.where(labelled).select([c.alias(role) for role, c in columns.items()]), classes


def _classes(frame: DataFrame, columns: list[Column]) -> list[str]:
    values = frame.select(F.explode(F.array(*columns)).alias("c")).dropna().distinct().sort("c")
    found = values.limit(_MOST_CLASSES + 1).select(F.col("c").cast("string")).collect()
    if len(found) > _MOST_CLASSES:
        raise UserError(
            f"There are over {_MOST_CLASSES:,} classes. For numbers, use RegressionEvaluator."
        )
    return [row[0] for row in found]


def _present(frame: DataFrame, name: str) -> Column:
    floating = frame.schema[name].dataType.typeName() in ("float", "double")
    return column(name).isNotNull() & (~F.isnan(column(name)) if floating else F.lit(True))

"""The added columns of a classifier, in the forms that Spark's own evaluators and stages read."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from id3spark.core.arrays import Floats
from id3spark.core.columns.values import type_of
from id3spark.core.scoring.matching import refuse_clashes
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.outputs import Outputs
from id3spark.spark.engine.crossing import column
from id3spark.spark.ml.slots import SAVED
from id3spark.spark.ml.vectors import ATTRIBUTES

CLASSES, PLACES = "id3spark.classes", "id3spark.places"  # in the prediction's metadata
_LONGEST_VECTOR = 10_000


@dataclass(frozen=True)
class StockForms:
    """A model that learned from a vector gives vectors, as MLlib's do."""

    model: Model
    double_prediction: bool | None

    @cached_property
    def classes(self) -> pa.Array:
        """The classes as predictions give them."""
        wanted = self.double_prediction
        if wanted is False or (wanted is None and self._numbers is None):
            return self.model.classes
        if (doubles := _as_doubles(self.model.classes)) is None:
            raise UserError(
                "doublePrediction needs classes that a double holds exactly. "
                "ID3Evaluator takes labels of any type."
            )
        return doubles

    @cached_property
    def places(self) -> list[int]:
        """Where each class's probability stands. MLlib looks for it at the label's own number."""
        numbers = self._numbers or [-1.0]
        if self.vectors and all(n.is_integer() and 0 <= n < _LONGEST_VECTOR for n in numbers):
            return list(map(int, numbers))
        return list(range(len(self.model.classes)))

    @property
    def size(self) -> int:
        """How many probabilities a row gets."""
        return max(self.places[-1] + 1, len(self._words))

    @property
    def vectors(self) -> bool:
        return SAVED in self.model.training

    def placed(self, probabilities: Floats) -> Floats:
        """One row's probabilities in their `places`."""
        placed = np.zeros(self.size)
        placed[self.places] = probabilities
        return placed

    def frame(self, scored: DataFrame, outputs: Outputs, raw_name: str) -> DataFrame:
        """`scored` has the columns of `outputs` as every scorer adds them."""
        name, prediction = outputs.prediction_col, column(outputs.prediction_col)
        if self.classes.type != self.model.classes.type:
            prediction = prediction.cast("double")
        changed = {name: prediction.alias(name, metadata=self._metadata())}
        if outputs.probability_col:
            probabilities = column(outputs.probability_col)
            if self.vectors:
                changed[outputs.probability_col] = self._vector(probabilities)
            if raw_name and (raw := self._raw(probabilities)) is not None:
                refuse_clashes(scored.columns, [raw_name])
                changed[raw_name] = raw
        # The input's columns may have names that Spark cannot tell apart, so they are not named.
        temporary = [f"_id3spark_stock{number}" for number in range(len(changed))]
        names = [*scored.columns, *(own for own in changed if own not in scored.columns)]
        aliases = {own: f"_id3spark_{place}" for place, own in enumerate(scored.columns)}
        both = scored.select("*", *changed.values()).toDF(*aliases.values(), *temporary)
        aliases.update(zip(changed, temporary, strict=True))
        return both.select([aliases[own] for own in names]).toDF(*names)

    @cached_property
    def _numbers(self) -> list[float] | None:
        """The classes, if they are numbers that doubles hold exactly."""
        classes = self.model.classes
        doubles = _as_doubles(classes) if type_of(classes.type) in ("integer", "float") else None
        return None if doubles is None else doubles.to_pylist()

    @property
    def _words(self) -> list[str]:
        """What a StringIndexer's labels stand for."""
        return self.model.training.get(SAVED, {}).get("words", {}).get(self.model.label.name, [])

    def _metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = {CLASSES: self.classes.cast(pa.string()).to_pylist()}
        if self.vectors:
            metadata[PLACES] = self.places
        if self._words:
            metadata[ATTRIBUTES] = {"type": "nominal", "vals": self._words}
        return metadata

    def _vector(self, probabilities: Column) -> Column:
        if self.size == len(self.places):
            return array_to_vector(probabilities)
        sources = np.full(self.size, -1)
        sources[self.places] = np.arange(len(self.places))
        indexes = F.expr(f"array({', '.join(map(str, sources))})")
        return array_to_vector(
            F.transform(indexes, lambda index: F.coalesce(F.get(probabilities, index), F.lit(0.0)))
        )

    def _raw(self, probabilities: Column) -> Column | None:
        """BinaryClassificationEvaluator ranks rows by this, and takes every label above 0.5 as
        positive. Of two classes on one side it would give a wrong area, so they get no column."""
        if self._numbers is None or len(self._numbers) > 2:
            return self._vector(probabilities) if self.vectors else None
        above = [number > 0.5 for number in self._numbers]
        if above.count(above[0]) == 2:
            return None
        positive = probabilities[above.index(True)] if any(above) else F.lit(0.0)
        return array_to_vector(F.array(1 - positive, positive)) if self.vectors else positive


def _as_doubles(classes: pa.Array) -> pa.Array | None:
    try:
        doubles = classes.cast(pa.float64())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None
    if pa.types.is_decimal(classes.type):  # whose cast rounds without a word
        exact = all(d == Decimal(repr(float(d))) for d in classes.to_pylist())
        return pa.array([float(d) for d in classes.to_pylist()]) if exact else None
    return doubles

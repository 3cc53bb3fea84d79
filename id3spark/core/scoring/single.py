"""A fitted estimator's model: its decision can change, and it predicts single rows quickly."""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from copy import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Ints
from id3spark.core.columns.blocks import code_type
from id3spark.core.columns.column import MISSING
from id3spark.core.columns.values import TIMES, ColumnValues
from id3spark.core.scoring import Scorer
from id3spark.core.scoring.matching import match_columns
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.outputs import Outputs
lazy from id3spark.core.scoring.shapley import Shapley

_REMEMBERED_VALUES, _REMEMBERED_HEADERS = 1 << 16, 16


class RowScorer(Scorer):
    """Also takes one row of Python values, for which Arrow's cost per column would be all."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, Outputs(probability_col=""))
        self.places = lru_cache(_REMEMBERED_HEADERS)(self._places)
        self._remembered = lru_cache(_REMEMBERED_VALUES, typed=True)(self._code)

    def encode_row(self, values: Sequence[Any]) -> Ints:
        """[1, column] codes of one value per used column."""
        codes = []
        for place, (value, edges) in enumerate(zip(values, self._edges, strict=True)):
            if edges is not None and isinstance(value, float | int):
                codes.append(bisect_left(edges, float(value)) + 1 if value == value else MISSING)
            elif isinstance(value, Hashable):
                codes.append(self._remembered(place, value))
            else:
                name = self.predictor.columns[place].name
                raise UserError(f"Column {name!r} holds a {type(value).__name__}, not one value.")
        return np.array([codes], self._code_type)

    @cached_property
    def shapley(self) -> Shapley:
        return Shapley(self.predictor)

    def _places(self, names: tuple[str, ...], header: bool = True) -> list[int]:
        """Where each used column stands among columns of these names."""
        schema = pa.schema([(name, pa.null()) for name in names])
        return list(map(schema.get_field_index, match_columns(self.model, schema, header)))

    def _code(self, place: int, value: Any) -> int:
        array, nulls = pa.array([value], from_pandas=True), self.model.settings.null_values
        return int(
            self.predictor.encoder.column(place, ColumnValues.of(array, nulls, None), None)[0]
        )

    @cached_property
    def _code_type(self) -> Any:
        return code_type(self.predictor.columns)

    @cached_property
    def _edges(self) -> list[list[float] | None]:
        """The edges of the columns in which a number stands for itself and nothing else."""
        nulls = self.model.settings.null_values
        return [
            column.edges.tolist()
            if column.numeric and column.type not in TIMES and not nulls
            else None
            for column in self.predictor.columns
        ]


class HeldModel:
    """A trained model, and its scorer under the decision that was last asked for.

    A decision is some of the settings `positive`, `threshold` and `costs`. `trained_with` is the
    one that stands for the model as it is.
    """

    def __init__(self, model: Model, trained_with: dict[str, Any]) -> None:
        self._model, self._trained_with = model, trained_with
        self._last: tuple[dict[str, Any], RowScorer] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldModel, (self._model, self._trained_with)

    def scorer(self, decision: dict[str, Any]) -> RowScorer:
        last = self._last
        if last is None or last[0] != decision:
            last = self._last = decision, RowScorer(self._deciding(decision))
        return last[1]

    def _deciding(self, decision: dict[str, Any]) -> Model:
        model = self._model
        if decision == self._trained_with:
            return model
        costs = decision.get("costs", model.settings.costs)
        plain = replace(model, settings=replace(model.settings, threshold=None, costs=costs))
        return plain.deciding(decision.get("positive"), decision.get("threshold"))

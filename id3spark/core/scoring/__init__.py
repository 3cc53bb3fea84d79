"""From Arrow arrays to the columns that scoring adds. Every engine and every path comes here."""

from collections.abc import Iterator, Sequence
from copy import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Ints
from id3spark.core.columns.spelling import Spelling
from id3spark.core.scoring.drift import RunCounter, RunCounts
from id3spark.core.scoring.matching import match_columns, refuse_clashes
from id3spark.core.scoring.predicting import Prediction, Predictor
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.outputs import Outputs

_BYTES_AT_ONCE = 32 << 20  # of added columns and codes
_MOST_ROWS = 1 << 17


class Scored(NamedTuple):
    """A run of rows. An added text column may be dictionary-encoded."""

    rows: slice
    added: pa.RecordBatch
    codes: Ints
    prediction: Prediction


class Scorer:
    """A model, and how its input is written. `export.reasons` extends it with explanations."""

    def __init__(
        self,
        model: Model,
        outputs: Outputs | None = None,
        spelling: Spelling | None = None,
        null_values: Sequence[str] = (),
    ) -> None:
        self.model, self.outputs = model, outputs or Outputs()
        self.spelling, self.null_values = spelling, tuple(null_values)
        self.schema = pa.schema(self._fields())
        if len({name.lower() for name in self.schema.names}) < len(self.schema):
            raise UserError(f"Two of the added columns share a name: {self.schema.names}.")

    def __reduce__(self) -> tuple[Any, ...]:
        """Tasks get neither the runners-up of each split nor anything that they can derive."""
        trees = tuple(
            replace(t, rivals=t.rivals[:, :0], rival_gains=t.rival_gains[:, :0])
            for t in self.model.trees
        )
        model = replace(self.model, trees=trees, training={})
        return type(self), (model, self.outputs, self.spelling, self.null_values)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.model)

    @cached_property
    def counter(self) -> RunCounter:
        return RunCounter(self.predictor)

    def score(self, arrays: Sequence[pa.Array | pa.ChunkedArray], rows: int) -> Iterator[Scored]:
        """Score one array per used column, in runs of rows that take bounded memory."""
        for start in range(0, rows, self._rows_at_once):
            run = slice(start, min(start + self._rows_at_once, rows))
            parts = [array[run] for array in arrays]
            codes = self.predictor.encode(parts, run.stop - start, self.spelling, self.null_values)
            prediction = self._predict(codes)
            added = pa.RecordBatch.from_arrays(self._arrays(codes, prediction), self.schema.names)
            yield Scored(run, added, codes, prediction)

    def count(self, scored: Scored) -> RunCounts:
        return self.counter.count(scored.codes, scored.prediction)

    def columns_in(self, schema: pa.Schema, header: bool = True) -> list[str]:
        """A table's names for the used columns. It must have room for the added ones."""
        names = match_columns(self.model, schema, header)
        refuse_clashes(schema.names, self.schema.names)
        return names

    def table(self, table: pa.Table, header: bool = True) -> pa.Table:
        """A table in memory, with the added columns after its own."""
        names = self.columns_in(table.schema, header)
        runs = self.score([table[name] for name in names], len(table))
        added = pa.Table.from_batches([run.added.cast(self.schema) for run in runs], self.schema)
        for field, column in zip(self.schema, added.columns, strict=True):
            table = table.append_column(field, column)
        return table

    @cached_property
    def _rows_at_once(self) -> int:
        return int(np.clip(_BYTES_AT_ONCE // self._row_bytes(), 256, _MOST_ROWS))

    def _predict(self, codes: Ints) -> Prediction:
        return self.predictor.predict(codes)

    def _row_bytes(self) -> int:
        return 8 * len(self.model.label.values) + len(self.model.used) + 8

    @property
    def _probabilities(self) -> bool:
        return bool(self.outputs.probability_col) and not self.model.regression

    def _fields(self) -> list[pa.Field]:
        type = pa.float64() if self.model.regression else self.model.classes.type
        fields = [pa.field(self.outputs.prediction_col, type)]
        if self._probabilities:
            fields.append(pa.field(self.outputs.probability_col, pa.list_(pa.float64())))
        return fields

    def _arrays(self, codes: Ints, prediction: Prediction) -> list[pa.Array]:
        arrays = [self.predictor.labels(prediction)]
        if self._probabilities:
            shares = prediction.outputs
            starts = np.arange(0, shares.size + 1, shares.shape[1], dtype=np.int32)
            arrays.append(pa.ListArray.from_arrays(starts, shares.ravel()))
        return arrays

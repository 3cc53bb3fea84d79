"""Comparing a model's predictions with the labels of a raw table, in one pass on any engine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats
from id3spark.core.dataset import Item
from id3spark.core.describing import in_tables, read_weights
from id3spark.core.evaluation import Scores, merge_scores
from id3spark.core.matching import find_columns, match_columns
from id3spark.core.model import Model
from id3spark.core.scoring import Scorer
from id3spark.core.table import Table
from id3spark.core.tally import Tally
from id3spark.core.validation import scores
from id3spark.core.values import Categories, Cells, as_numbers
from id3spark.errors import UserError


class Assessed(NamedTuple):
    """Of the rows that have a label."""

    scores: Scores | None
    tally: Tally
    skipped: int


@dataclass(frozen=True)
class Assessor:
    scorer: Scorer
    used: Sequence[str]  # the table's names for the model's columns
    label: str
    weight: str | None

    @staticmethod
    def of(
        model: Model,
        table: Table,
        header: bool = True,
        label: str | None = None,
        weight: str | None = None,
        null_values: Sequence[str] = (),
    ) -> "Assessor":
        names = table.schema.names
        if label is None or label == model.label.name:
            *used, label = match_columns(model, table.schema, header, label=True)
        else:
            used = match_columns(model, table.schema, header)
            [label] = find_columns([label], names)
        weight = find_columns([weight], names)[0] if weight else None
        return Assessor(Scorer(model, None, table.spelling, null_values), used, label, weight)

    def report(self, table: Table, fetch: Callable[[], "Assessor"]) -> dict[str, Any]:
        """JSON data. Tasks get this assessor from `fetch`."""
        found = table.batches(self._reads).map(partial(_task, fetch)).reduce(_merge, 1, "evaluate")
        if (assessed := found.get(0)) is None or assessed.scores is None:
            raise UserError(f"The input has no row with a label in {self.label!r}.")
        counts = self.scorer.tallier.report(assessed.tally)
        return assessed.scores.report(self.scorer.model.label.values) | {
            "rows_skipped": assessed.skipped,
            **{key: counts[key] for key in ("rows_unseen", "rows_stopped", "columns")},
        }

    @cached_property
    def _reads(self) -> list[str]:
        return list(dict.fromkeys([*self.used, self.label, self.weight or self.label]))

    def _assess(self, table: pa.Table) -> Iterator[Assessed]:
        scorer, table = self.scorer, table.rename_columns(self._reads)
        labels = self._labels(self._cells(table[self.label]))
        weights: Floats = np.ones(len(table))
        if self.weight:
            weights = read_weights(self._cells(table[self.weight]), self.weight, scorer.spelling)
        keep = ~np.isnan(labels) & (weights > 0)
        if not keep.all():
            yield Assessed(None, scorer.tallier.empty(), len(table) - int(keep.sum()))
            table, labels, weights = table.filter(keep), labels[keep], weights[keep]
        for run in scorer.score([table[name] for name in self.used], len(table)):
            scored = scores(scorer.model, run.prediction, labels[run.rows], weights[run.rows])
            yield Assessed(scored, scorer.tally(run), 0)

    def _cells(self, array: pa.ChunkedArray) -> Cells:
        nulls = (*self.scorer.model.settings.null_values, *self.scorer.null_values)
        return Cells.of(array, nulls, self.scorer.spelling)

    def _labels(self, cells: Cells) -> Floats:
        """Numbers, or indexes as `ClassScores.of` takes them; NaN where there is none."""
        model, spelling = self.scorer.model, self.scorer.spelling
        if not model.regression:
            codes = Categories(model.label).codes(cells.values, spelling)
            return cells.spread(np.where(codes > 0, codes - 1, np.nan))
        numbers, unread = as_numbers(cells.values, self.label, "float", spelling)
        if (bad := cells.spread(np.isinf(numbers) | (unread is not None and unread))).any():
            value = cells.values[cells.spread(np.arange(len(numbers)))[bad.argmax()]].as_py()
            raise UserError(f"The label {self.label!r} holds {value!r}, which is no finite number.")
        return cells.spread(numbers)


def _task(fetch: Callable[[], Assessor], items: Iterator[Item]) -> Iterable[Item]:
    assessor = fetch()
    held: list[Assessed] = []
    for table in in_tables(items, len(assessor.used) + 1):
        for assessed in assessor._assess(table):
            held = [_merge([*held, assessed])]
    return [(0, assessed) for assessed in held]


def _merge(parts: Sequence[Assessed]) -> Assessed:
    scored = [part.scores for part in parts if part.scores is not None]
    tally = sum((part.tally for part in parts[1:]), parts[0].tally)
    return Assessed(merge_scores(scored) if scored else None, tally, sum(p.skipped for p in parts))

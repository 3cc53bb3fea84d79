"""Comparing a model's predictions with the labels of a raw table, in one pass on any engine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats
from id3spark.core.batches import in_tables
from id3spark.core.columns.describing import read_weights
from id3spark.core.columns.values import Categories, ColumnValues, as_numbers
from id3spark.core.dataset import Item
from id3spark.core.scoring import Scorer
from id3spark.core.scoring.drift import RunCounts
from id3spark.core.scoring.matching import find_columns, match_columns
from id3spark.core.scoring.metrics import Scores, merge_scores, scores
from id3spark.core.table import Table
from id3spark.core.trees.model import Model
from id3spark.errors import UserError


class Totals(NamedTuple):
    """Of the rows that have a label."""

    scores: Scores | None
    run_counts: RunCounts
    skipped: int


@dataclass(frozen=True)
class Evaluator:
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
    ) -> Evaluator:
        names = table.schema.names
        if label is None or label == model.label.name:
            *used, label = match_columns(model, table.schema, header, label=True)
        else:
            used = match_columns(model, table.schema, header)
            [label] = find_columns([label], names)
        weight = find_columns([weight], names)[0] if weight else None
        return Evaluator(Scorer(model, None, table.spelling, null_values), used, label, weight)

    def report(self, table: Table, fetch: Callable[[], Evaluator]) -> dict[str, Any]:
        """JSON data. Tasks get this evaluator from `fetch`."""
        found = table.batches(self._reads).map(partial(_task, fetch)).reduce(_merge, 1, "evaluate")
        if (totals := found.get(0)) is None or totals.scores is None:
            raise UserError(f"The input has no row with a label in {self.label!r}.")
        counts = self.scorer.counter.report(totals.run_counts)
        return totals.scores.report(self.scorer.model) | {
            "rows_skipped": totals.skipped,
            **{key: counts[key] for key in ("rows_unseen", "rows_stopped", "columns")},
        }

    @cached_property
    def _reads(self) -> list[str]:
        return list(dict.fromkeys([*self.used, self.label, self.weight or self.label]))

    def _evaluate(self, table: pa.Table) -> Iterator[Totals]:
        scorer, table = self.scorer, table.rename_columns(self._reads)
        labels = self._labels(self._raw(table[self.label]))
        weights: Floats = np.ones(len(table))
        if self.weight:
            weights = read_weights(self._raw(table[self.weight]), self.weight, scorer.spelling)
        keep = ~np.isnan(labels) & (weights > 0)
        if not keep.all():
            yield Totals(None, scorer.counter.empty(), len(table) - int(keep.sum()))
            table, labels, weights = table.filter(keep), labels[keep], weights[keep]
        for run in scorer.score([table[name] for name in self.used], len(table)):
            scored = scores(scorer.model, run.prediction, labels[run.rows], weights[run.rows])
            yield Totals(scored, scorer.count(run), 0)

    def _raw(self, array: pa.ChunkedArray) -> ColumnValues:
        nulls = (*self.scorer.model.settings.null_values, *self.scorer.null_values)
        return ColumnValues.of(array, nulls, self.scorer.spelling)

    def _labels(self, raw: ColumnValues) -> Floats:
        """Numbers, or indexes as `ClassScores.of` takes them; NaN where there is none."""
        model, spelling = self.scorer.model, self.scorer.spelling
        if not model.regression:
            codes = Categories(model.label).codes(raw.values, spelling)
            return raw.spread(np.where(codes > 0, codes - 1, np.nan))
        numbers, unread = as_numbers(raw.values, self.label, "float", spelling)
        if (bad := raw.spread(np.isinf(numbers) | (unread is not None and unread))).any():
            value = raw.values[raw.spread(np.arange(len(numbers)))[bad.argmax()]].as_py()
            raise UserError(f"The label {self.label!r} holds {value!r}, which is no finite number.")
        return raw.spread(numbers)


def _task(fetch: Callable[[], Evaluator], items: Iterator[Item]) -> Iterable[Item]:
    evaluator = fetch()
    held: list[Totals] = []
    for table in in_tables(items, len(evaluator.used) + 1):
        for totals in evaluator._evaluate(table):
            held = [_merge([*held, totals])]
    return [(0, totals) for totals in held]


def _merge(parts: Sequence[Totals]) -> Totals:
    scored = [part.scores for part in parts if part.scores is not None]
    run_counts = sum((part.run_counts for part in parts[1:]), parts[0].run_counts)
    return Totals(
        merge_scores(scored) if scored else None, run_counts, sum(p.skipped for p in parts)
    )

"""Comparing a model's predictions with the labels of a raw table, in one pass on any engine."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import replace
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats
from id3spark.core.batches import in_tables
from id3spark.core.columns.labels import label_codes
from id3spark.core.columns.values import ColumnValues, as_numbers
from id3spark.core.columns.weights import read_frequencies, read_weights
from id3spark.core.dataset import Item
from id3spark.core.inspection.nodes import NodeSums
from id3spark.core.scoring import Scored, Scorer
from id3spark.core.scoring.drift import RunCounts
from id3spark.core.scoring.matching import find_columns, in_zone, match_columns
from id3spark.core.scoring.metrics import Scores, merge_scores, scores
from id3spark.core.table import Table
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.outputs import Outputs


class Labelled(NamedTuple):
    """A run of rows that have a label and a weight, with their predictions."""

    scored: Scored
    labels: Floats  # as `metrics.scores` takes them
    weights: Floats  # the weight times the frequency
    squared_weights: Floats  # the squared weight times the frequency


class _Totals(NamedTuple):
    """What a task has summed over its labelled rows."""

    scores: Scores
    run_counts: RunCounts
    nodes: NodeSums | None

    @staticmethod
    def merge(parts: Sequence[_Totals]) -> _Totals:
        nodes = [part.nodes for part in parts if part.nodes is not None]
        return _Totals(
            merge_scores([part.scores for part in parts]),
            sum((part.run_counts for part in parts[1:]), parts[0].run_counts),
            NodeSums.merge(nodes) if nodes else None,
        )


@dataclass(frozen=True)
class Evaluator:
    """A model, and the columns of a table that its evaluation reads."""

    scorer: Scorer
    used: Sequence[str]  # the table's names for the model's columns
    label: str
    weight: str | None
    frequency: str | None
    costs: Mapping[str, Any] | None  # they price the predictions, and change none
    by_node: bool  # whether the report of a single tree has `nodes`, for the table of leaves

    @staticmethod
    def of(
        model: Model,
        table: Table,
        header: bool = True,
        label: str | None = None,
        weight: str | None = None,
        null_values: Sequence[str] = (),
        *,
        frequency: str | None = None,
        costs: Mapping[str, Any] | None = None,
        by_node: bool = False,
    ) -> Evaluator:
        """Find the columns in a table. `frequency` is by default training's, if it is there."""
        model, names = in_zone(model, table.zone), table.schema.names
        if label is None or label == model.label.name:
            *used, label = match_columns(model, table.schema, header, label=True)
        else:
            used = match_columns(model, table.schema, header)
            [label] = find_columns([label], names)
        weight, frequency = (
            find_columns([name], names)[0] if name else None for name in (weight, frequency)
        )
        if frequency is None and model.settings.frequency is not None:
            with suppress(UserError):
                [frequency] = find_columns([model.settings.frequency], names)
        weight = None if weight == frequency else weight
        scorer = Scorer(model, Outputs(probability_col=""), table.spelling, null_values)
        by_node = by_node and len(model.trees) == 1
        evaluator = Evaluator(scorer, used, label, weight, frequency, costs, by_node)
        _ = evaluator.judged.decision  # a class that is misnamed shows before the table is read
        return evaluator

    @property
    def judged(self) -> Model:
        """The model with the costs that the report goes by."""
        model = self.scorer.model
        if self.costs is None:
            return model
        return replace(model, settings=replace(model.settings, costs=dict(self.costs)))

    @cached_property
    def reads(self) -> list[str]:
        """The table's columns that tasks need."""
        weights = [name for name in (self.weight, self.frequency) if name is not None]
        return list(dict.fromkeys([*self.used, self.label, *weights]))

    def report(self, table: Table, fetch: Callable[[], Evaluator]) -> dict[str, Any]:
        """The scores and the counts of odd rows, as JSON data. Tasks get `self` from `fetch`."""
        found = table.batches(self.reads).map(partial(_task, fetch)).reduce(_merge, 1, "evaluate")
        skipped, totals = found.get(0, (0, []))
        if not totals:
            raise UserError(f"The input has no row with a label in {self.label!r}.")
        [total], model = totals, self.judged
        counts = self.scorer.counter.report(total.run_counts)
        report = total.scores.report(model) | {
            "rows_skipped": skipped,
            **{key: counts[key] for key in ("rows_unseen", "rows_stopped", "columns")},
        }
        return report if total.nodes is None else report | {"nodes": total.nodes.report(model)}

    def labelled(
        self, items: Iterable[Item], skipped: list[int] | None = None
    ) -> Iterator[Labelled]:
        """Score a task's batches of `reads`. Rows with no label or no weight are left out, and
        their number in each batch is added to `skipped`."""
        for table in in_tables(items, len(self.reads)):
            table = table.rename_columns(self.reads)
            labels = self._labels(self._raw(table[self.label]))
            each = self._weights(table, self.weight, read_weights)
            weights = each * self._weights(table, self.frequency, read_frequencies)
            figures = [labels, weights, weights * each]
            if not (keep := ~np.isnan(labels) & (weights > 0)).all():
                table, figures = table.filter(keep), [values[keep] for values in figures]
            if skipped is not None:
                skipped.append(len(keep) - len(table))
            for run in self.scorer.score([table[name] for name in self.used], len(table)):
                yield Labelled(run, *(values[run.rows] for values in figures))

    def totals(self, rows: Labelled) -> _Totals:
        model, prediction = self.scorer.model, rows.scored.prediction
        nodes = None
        if self.by_node and prediction.nodes is not None:
            nodes = NodeSums.of(model, prediction.nodes, *rows[1:])
        scored = scores(model, prediction, rows.labels, rows.weights)
        return _Totals(scored, self.scorer.count(rows.scored), nodes)

    def _weights(self, table: pa.Table, name: str | None, read: Callable[..., Any]) -> Floats:
        if name is None:
            return np.ones(len(table))
        return read(self._raw(table[name]), name, self.scorer.spelling)

    def _raw(self, array: pa.ChunkedArray) -> ColumnValues:
        nulls = (*self.scorer.model.settings.null_values, *self.scorer.null_values)
        return ColumnValues.of(array, nulls, self.scorer.spelling)

    def _labels(self, raw: ColumnValues) -> Floats:
        """Numbers, or indexes as `ClassScores.of` takes them; NaN where there is none."""
        model, spelling = self.scorer.model, self.scorer.spelling
        if not model.regression:
            codes = label_codes(model.label, raw.values, spelling)
            return raw.spread(np.where(codes > 0, codes - 1, np.nan))
        numbers, unread = as_numbers(raw.values, self.label, "float", spelling)
        if (bad := raw.spread(np.isinf(numbers) | (unread is not None and unread))).any():
            value = raw.values[raw.spread(np.arange(len(numbers)))[bad.argmax()]].as_py()
            raise UserError(f"The label {self.label!r} holds {value!r}, which is no finite number.")
        return raw.spread(numbers)


def _task(fetch: Callable[[], Evaluator], items: Iterator[Item]) -> Iterable[Item]:
    """One item: the number of skipped rows, and the totals of the others if there are any."""
    evaluator, skipped, held = fetch(), list[int](), list[_Totals]()
    for rows in evaluator.labelled(items, skipped):
        held = [_Totals.merge([*held, evaluator.totals(rows)])]
    return [(0, (sum(skipped), held))]


def _merge(parts: Sequence[tuple[int, list[_Totals]]]) -> tuple[int, list[_Totals]]:
    totals = [total for _, own in parts for total in own]
    return sum(skipped for skipped, _ in parts), [_Totals.merge(totals)] if totals else []

"""Permutation importance: how much worse a model scores when a column tells nothing.

Shuffling a column across partitions would depend on how the table is cut. So a first pass counts
each column's values, and a second gives every row values drawn from those counts. The draws follow
from a hash of the row. A row that holds much of the table's weight, or has many copies, is divided
among several evenly spread draws, so a small table gives a steady result.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints, runs, spans
from id3spark.core.dataset import Item
from id3spark.core.growing.sampling import mix
from id3spark.core.inspection.evaluate import Evaluator, Labelled
from id3spark.core.plain import plain
from id3spark.core.scoring.metrics import LOWER_IS_BETTER, Scores, merge_scores, scores
from id3spark.core.table import Table

_HASH_BINS = 1 << 18  # rows whose hashes share a bin count as copies of one row
_DRAWS, _MOST_DRAWS = 1 << 16, 1024  # for the whole table at least, and for one row at most
_BYTES_PER_PASS, _SCORE_BYTES = 256 << 20, 12 << 20
_CELLS_AT_ONCE = 1 << 22


class _Counts(NamedTuple):
    """A table's weight by the hash of its rows, and by each code of each column."""

    bins: Floats
    columns: list[Floats]

    @staticmethod
    def merge(parts: Sequence[_Counts]) -> _Counts:
        columns = zip(*(part.columns for part in parts), strict=True)
        return _Counts(
            np.sum([part.bins for part in parts], axis=0), [np.sum(own, axis=0) for own in columns]
        )


def permutation_importance(
    evaluator: Evaluator, table: Table, fetch: Callable[[], Evaluator], report: dict[str, Any]
) -> dict[str, dict[str, float]]:
    """For each column that the model uses, how much worse each measure of `report` gets."""
    model, columns = evaluator.judged, evaluator.scorer.predictor.columns
    if not columns:
        return {}
    batches = table.batches(evaluator.reads)
    counts = batches.map(partial(_count, fetch)).reduce(_Counts.merge, 1, "count values")[0]
    draws = np.ceil((counts.bins / counts.bins.sum() * _DRAWS).round(6)).clip(1, _MOST_DRAWS)
    measures = [key for key in report["constant"] if report[key] is not None]
    importance = {}
    costs = np.full(len(columns), _SCORE_BYTES + 8 * len(model.label.values) ** 2)
    for run in runs(costs, _BYTES_PER_PASS):
        shares = [np.cumsum(own) / own.sum() for own in counts.columns[run]]
        task = partial(_score, fetch, draws.astype(np.int16), run.start, shares)
        found = batches.map(task).reduce(merge_scores, len(shares), "permute columns")
        for key, column in enumerate(columns[run]):
            permuted = found[key].measures(model)
            importance[column.name] = {m: _worsening(m, report[m], permuted[m]) for m in measures}
    return importance


def _worsening(measure: str, before: float, after: float) -> float:
    if abs(after - before) <= 2e-9 * max(abs(before), abs(after)):  # both are rounded
        return 0.0
    return float(plain(after - before if measure in LOWER_IS_BETTER else before - after))


def _hashes(rows: Labelled) -> Ints:
    hashes = mix((rows.labels + 0.0).view(np.uint64))
    for codes in rows.scored.codes.T:
        hashes = mix(hashes ^ codes.astype(np.uint64))
    return hashes


def _count(fetch: Callable[[], Evaluator], items: Iterator[Item]) -> Iterable[Item]:
    evaluator, total = fetch(), list[_Counts]()
    sizes = [column.size + 1 for column in evaluator.scorer.predictor.columns]
    for rows in evaluator.labelled(items):
        bins = np.bincount((_hashes(rows) % _HASH_BINS).astype(np.int64), rows.weights, _HASH_BINS)
        pairs = zip(rows.scored.codes.T, sizes, strict=True)
        columns = [np.bincount(codes, rows.weights, size) for codes, size in pairs]
        total = [_Counts.merge([*total, _Counts(bins, list(columns))])]
    return [(0, counts) for counts in total]


def _score(
    fetch: Callable[[], Evaluator],
    draws: Ints,
    first: int,
    shares: Sequence[Floats],
    items: Iterator[Item],
) -> Iterable[Item]:
    """`shares` are the cumulative shares of the codes of each column from `first` on."""
    evaluator, totals = fetch(), dict[int, list[Scores]]()
    model, predictor = evaluator.scorer.model, evaluator.scorer.predictor
    for rows in evaluator.labelled(items):
        hashes, examples, copies = np.unique(_hashes(rows), return_index=True, return_inverse=True)
        weights, own = np.bincount(copies, rows.weights), draws[hashes % _HASH_BINS].astype(int)
        for run in runs(own, _CELLS_AT_ONCE // (len(predictor.columns) + model.label.size + 16)):
            row = np.repeat(np.arange(run.start, run.stop), own[run])
            turn = spans(np.zeros_like(own[run]), own[run])
            codes, labels = rows.scored.codes[examples[row]], rows.labels[examples[row]]
            for key, cumulative in enumerate(shares):
                column, kept = first + key, codes[:, first + key].copy()
                offset = (mix(hashes[row] + np.uint64(column)) >> np.uint64(24)) * 2.0**-40
                drawn = np.searchsorted(cumulative[:-1], (turn + offset) / own[row], "right")
                codes[:, column] = drawn
                scored = scores(model, predictor.predict(codes), labels, weights[row] / own[row])
                totals[key] = [merge_scores([*totals.get(key, ()), scored])]
                codes[:, column] = kept
    return [(key, total) for key, [total] in totals.items()]

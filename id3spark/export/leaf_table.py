"""The table of leaves, as aligned text and as an Arrow table for CSV."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats
from id3spark.core.plain import plain_list
from id3spark.export.conditions import MISSING_WORD, OTHER_WORD, Rules
from id3spark.export.facts import facts
from id3spark.export.grid import grid
from id3spark.export.leaves import Figures, Leaves
from id3spark.export.view import View, amount, check_length, counted, percent, pick, rounder
from id3spark.wording import named

_CLASS_NAMES = {"rate": "event_rate", "low": "event_rate_low", "high": "event_rate_high"}
_NUMBER_NAMES = {"events": "sum", "rate": "mean", "low": "mean_low", "high": "mean_high"}


def leaf_text(view: View, evaluation: dict[str, Any] | None = None) -> str:
    """A table for the training rows, and one for the rows of `evaluation` if it is given."""
    leaves = Leaves.of(view, evaluation)
    rules = _rules(leaves, brief=True)
    lines = [view.title, *facts(view.model), "", *_table(leaves, leaves.training, rules)]
    if leaves.input is not None:
        lines += ["", *_table(leaves, leaves.input, rules)]
    notes = list(filter(None, (view.shrinkage_note, view.cut_note)))
    if evaluation and (skipped := evaluation.get("rows_skipped")):
        notes.append(f"Skipped {counted(skipped, 'row')} of the input with no label or no weight.")
    if leaves.stopped.any():
        notes.append("* No branch of this node takes these rows, so they get its prediction.")
    if any(" more}" in rule for rule in rules):
        notes.append(f"Long sets of values are cut short; {named('format', 'csv')} has them whole.")
    return "\n".join([*lines, *([""] if notes else []), *notes, ""])


def leaf_table(view: View, evaluation: dict[str, Any] | None = None) -> pa.Table:
    """Every figure, to ten digits, and every rule in full."""
    leaves, regression = Leaves.of(view, evaluation), view.model.regression
    columns: dict[str, Any] = {
        "leaf": leaves.nodes,
        "stopped": leaves.stopped,
        "rule": _rules(leaves, brief=False),
    }
    if regression:
        columns["prediction"] = leaves.outputs
    else:
        classes = list(view.words.shown(view.model.label))
        columns["prediction"] = pick(classes, view.winners[leaves.nodes])
        columns["event"] = pick(classes, leaves.event)
        columns["probability"] = _numbers(leaves.outputs)
    names = _NUMBER_NAMES if regression else _CLASS_NAMES
    for prefix, figures in (("", leaves.training), ("input_", leaves.input)):
        for name, values in figures._asdict().items() if figures else ():
            exact = regression and name in names  # a label's digits may all count
            written = pa.array(values, from_pandas=True) if exact else _numbers(values)
            columns[prefix + names.get(name, name)] = written
    return pa.table(columns)


def _numbers(values: Floats) -> pa.Array:
    return pa.array(plain_list(np.nan_to_num(values)), mask=~np.isfinite(values))


def _rules(leaves: Leaves, brief: bool) -> list[str]:
    view = leaves.view
    rules = Rules(view.model, view.top, brief, shortest=True, ranges=True)
    check_length(2 * int((rules.lengths()[leaves.nodes] + 100).sum()), "The table of leaves")
    texts = rules.of(leaves.nodes).to_pylist()
    for place in np.flatnonzero(leaves.stopped).tolist():
        node = leaves.nodes[place]
        column = view.model.features[view.tree.feature[node]]
        untaken = f"{view.words.name(column)}={MISSING_WORD if column.numeric else OTHER_WORD}"
        texts[place] = f"{texts[place]} & {untaken}" if node else untaken
    return texts


def _table(leaves: Leaves, figures: Figures, rules: list[str]) -> list[str]:
    view, trained = leaves.view, figures is leaves.training
    number = rounder(view.tree.mean) if view.model.regression else percent
    lows, highs = _cells(figures.low, number), _cells(figures.high, number)
    marks = ["*" * stopped for stopped in leaves.stopped.tolist()]
    rate = "mean" if view.model.regression else "rate"
    apart = (view.event_class or view.tree.doubted) and not view.model.regression
    columns = {
        "leaf": [f"{node}{mark}" for node, mark in zip(leaves.nodes.tolist(), marks, strict=True)],
        "predicts": pick(view.predictions, leaves.nodes),
        "probability": _cells(leaves.outputs, percent) if trained and apart else [],
        "rows": _cells(figures.rows, amount),
        "share": _cells(figures.share, percent),
        "events": [] if view.model.regression else _cells(figures.events, amount),
        rate: _cells(figures.rate, number),
        "95% interval": [low and f"{low} to {high}" for low, high in zip(lows, highs, strict=True)],
        "in training": [] if trained else _cells(leaves.training.rate, number),
        "lift": _cells(figures.lift, "{:.2f}".format),
        "cum. share": _cells(figures.cumulative_share, percent),
        "capture": _cells(figures.capture, percent),
        "rule": rules,
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    listed = (~leaves.stopped | (figures.rows > 0)).tolist()
    rows = [
        row for row, kept in zip(zip(*columns.values(), strict=True), listed, strict=True) if kept
    ]
    whole = f"{'Training' if trained else 'Input'}: {_whole(leaves, figures, number)}"
    return [whole, *grid([list(columns), *rows], left=(0, 1, len(columns) - 1))]


def _whole(leaves: Leaves, figures: Figures, number: Callable[[float], str]) -> str:
    """The size and the rate of the whole table, and what an event is."""
    view, rows, events = leaves.view, float(figures.rows.sum()), float(figures.events.sum())
    size, rate = counted(rows, "row"), number(events / rows)
    if view.model.regression:
        return f"{size}, mean {rate}"
    if (positive := view.model.decision.positive) is None:
        return f"{size}. An event is a row of the class that its leaf predicts: {rate} are"
    return f"{size}, {counted(events, 'event')} ({rate}) of the class {view.classes[positive]}"


def _cells(values: Floats, write: Callable[[float], str]) -> list[str]:
    """Many leaves share a figure, so each distinct one is written once."""
    distinct, index = np.unique(values, return_inverse=True)
    known = zip(distinct.tolist(), np.isfinite(distinct).tolist(), strict=True)
    return pick([write(value) if finite else "" for value, finite in known], index)

"""The figures of each leaf: its rows, its event rate with an interval, its lift and its capture.

An event is a row of the positive class. Where there is none, it is a row of the class that the leaf
predicts. In regression the label's sum stands for the events, and its mean for their rate.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints, run_starts
from id3spark.core.trees.tallies import node_runs
from id3spark.export.view import View, whole_if_near

_Z = 1.959963984540054  # of a two-sided 95% interval
_FEWEST_FOR_MEAN = 5  # rows that give a mean its interval


class Figures(NamedTuple):
    """One table's figures for each entry of `Leaves`. NaN stands for one that is not defined."""

    rows: Floats
    share: Floats
    events: Floats
    rate: Floats
    low: Floats  # the ends of the rate's 95% interval
    high: Floats
    lift: Floats  # the rate over that of the whole table
    cumulative_share: Floats
    capture: Floats  # the share of all events that this entry and those above it hold


class _Sums(NamedTuple):
    """Sums by visible node, over the rows that end there."""

    rows: Floats
    events: Floats  # in regression: the sum of the labels' distances from the node's mean
    sample: Floats  # the rows of equal weight that would be as precise
    squares: Floats  # in regression on an input: the sum of those distances' squares; else NaN
    classes: Floats  # [class] the whole table's rows


@dataclass(frozen=True, eq=False)
class Leaves:
    """An entry for each visible leaf, and one for each split at which rows stop.

    Entries fall by their event rate in training. With no positive class they go class by class.
    """

    view: View
    nodes: Ints
    stopped: Bools  # whether the entry is of the rows that no branch of a split takes
    event: Ints  # the class that counts as an event
    outputs: Floats  # the probability that the model gives that class, or the number it predicts
    training: Figures
    input: Figures | None

    @staticmethod
    def of(view: View, evaluation: dict[str, Any] | None = None) -> Leaves:
        """`evaluation` is the report of this one tree by an `Evaluator` with `by_node`."""
        model, positive = view.model, view.model.decision.positive
        event = view.winners if positive is None else np.full(view.size, positive)
        rate, trained = _in_training(view, event)
        tables = [trained]
        if evaluation is not None and "nodes" in evaluation:
            tables.append(_on_input(view, event, evaluation["nodes"]))
        nodes = np.flatnonzero(view.ends | (sum(sums.rows for sums in tables) > 0))
        ranks = rate[nodes] if model.regression else rate[nodes].round(12)
        nodes = nodes[np.lexsort((-trained.rows[nodes], -ranks, event[nodes]))]
        event = event[nodes]
        outputs = np.concatenate(
            [
                _pick(model.outputs(view.top, nodes[run]), event[run])
                for run in _runs(view, len(nodes))
            ]
        )
        training, *given = (_figures(view, sums, nodes, event) for sums in tables)
        stopped = ~view.ends[nodes]
        return Leaves(view, nodes, stopped, event, outputs, training, given[0] if given else None)


def wilson(events: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """Wilson's 95% interval of a rate. Unlike the normal one, it holds for few or no events."""
    with np.errstate(invalid="ignore", divide="ignore"):
        middle = (events + _Z**2 / 2) / (rows + _Z**2)
        reach = _Z * np.sqrt((events * (rows - events) / rows).clip(0) + _Z**2 / 4) / (rows + _Z**2)
    return (middle - reach) * (events > 0), np.where(events == rows, 1 + 0 * reach, middle + reach)


def _runs(view: View, nodes: int) -> list[slice]:
    return node_runs(nodes, view.tree.tallies.width)


def _pick(by_class: Floats, classes: Ints) -> Floats:
    return by_class[np.arange(len(classes)), classes]


def _in_training(view: View, event: Ints) -> tuple[Floats, _Sums]:
    """Each node's rate over all rows that pass it, and the sums of those that go no further."""
    model, size, rows = view.model, view.size, view.rows
    parent = view.top.parent.clip(0)
    events: Floats
    if model.regression:
        rate, events = view.top.mean, np.zeros(size)
        of_parent = rows * (rate - rate[parent])
    else:
        picks = [
            (_pick(counts, event[run]), _pick(counts, event[parent[run]]))
            for run, counts in zip(_runs(view, size), view.count_runs(), strict=True)
        ]
        events, of_parent = map(np.concatenate, zip(*picks, strict=True))
        rate = events / rows
    ending: Floats = rows - np.bincount(parent[1:], rows[1:], size)
    stays = ending > 1e-9 * rows
    events = (events - np.bincount(parent[1:], of_parent[1:], size)) * stays
    ending, classes = whole_if_near(ending * stays), view.counts(slice(1))[0]
    if not model.regression:
        events = whole_if_near(events)
    return rate, _Sums(ending, events, ending / _mean_weight(view), np.full(size, np.nan), classes)


def _mean_weight(view: View) -> float:
    """A model keeps no sums of squared weights, so training's rows count as equally heavy."""
    settings = view.model.settings
    if settings.weight is None:
        return 1.0
    return float(view.rows[0] / (view.model.training["rows"] * (1 - (settings.holdout or 0))))


def _on_input(view: View, event: Ints, entries: dict[str, list[float]]) -> _Sums:
    tree, size = view.tree, view.size
    visible = np.arange(len(tree))  # each node, or the one at the cut above it
    for level in tree.levels[len(view.levels) :]:
        visible[level] = visible[tree.parent[level]]
    ends, weights = np.array(entries["node"]), np.array(entries["rows"], float)
    nodes = visible[ends]

    def total(amounts: Any) -> Floats:
        return np.bincount(nodes, amounts, size).astype(float)

    rows, squared_weights = total(weights), total(entries["squared_weights"])
    sample = rows**2 / np.where(rows > 0, squared_weights, 1)
    if view.model.regression:
        shift, own = tree.mean[ends] - tree.mean[nodes], np.array(entries["deviations"], float)
        squares = entries["squared_deviations"] + shift * (2 * own + weights * shift)
        return _Sums(rows, total(own + weights * shift), sample, total(squares), np.zeros(0))
    labels = np.array(entries["class"])
    classes: Any = np.bincount(labels, weights, view.model.label.size)
    events = total(weights * (labels == event[nodes]))
    return _Sums(rows, events, sample, np.full(size, np.nan), classes)


@np.errstate(invalid="ignore", divide="ignore")
def _figures(view: View, sums: _Sums, nodes: Ints, event: Ints) -> Figures:
    rows, events, sample, squares = (array[nodes] for array in sums[:4])
    rate = events / rows
    if view.model.regression:
        reach = _student(sample - 1) * np.sqrt((squares / rows - rate**2).clip(0) / (sample - 1))
        rate = rate + view.tree.mean[nodes]
        low, high, events = rate - reach, rate + reach, np.nan_to_num(rate * rows)
        # Shares of a sum mean something only where no leaf takes from it.
        every = np.full(len(nodes), events.sum() if (events >= 0).all() else np.nan)
    else:
        (low, high), every = wilson(rate * sample, sample), sums.classes[event]
    share, starts = rows / rows.sum(), run_starts(event)
    cumulative_share, captured = (
        np.concatenate([np.cumsum(part) for part in np.split(amounts, starts[1:])])
        for amounts in (share, events)
    )
    lift = rate / (every / rows.sum())
    return Figures(rows, share, events, rate, low, high, lift, cumulative_share, captured / every)


def _student(freedom: Floats) -> Floats:
    """The 97.5% point of Student's t, by its series in 1 / freedom: within 0.3% from 4 up."""
    point = np.polyval([2.556, 2.822, 2.372, _Z], 1 / freedom)
    return np.where(freedom >= _FEWEST_FOR_MEAN - 1 - 1e-6, point, np.nan)

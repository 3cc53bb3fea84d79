"""Every feature's best split of one node, found by the counting and search that training uses."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from copy import replace
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Bools
from id3spark.core.columns.blocks import Block, Layout, joined
from id3spark.core.columns.column import Column
from id3spark.core.dataset import Item
from id3spark.core.fitting.training import prepare
from id3spark.core.growing.checkpoint import Checkpoint
from id3spark.core.growing.counting import Counter, Counts
from id3spark.core.growing.grower import Growth, Open, Plan
from id3spark.core.growing.passes import Grower
from id3spark.core.growing.sampling import Sample
from id3spark.core.inspection.where import Where
from id3spark.core.scoring.metrics import NumberScores
from id3spark.core.scoring.predicting import Prediction
from id3spark.core.table import Table
from id3spark.core.trees.routing import every_row
from id3spark.core.trees.tree import Tree
from id3spark.errors import UserError
from id3spark.settings import Execution, Settings
from id3spark.wording import named

_ROWS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Gains:
    """One node, split on each feature in turn.

    Root `i` of `stumps` is the node split on `features[i]`, or a leaf if that parts no rows.
    """

    label: Column
    features: tuple[Column, ...]
    stumps: Tree
    variance: float  # of the label in regression, else 0
    left_out: dict[str, str]


def gains(table: Table, settings: Settings, where: Sequence[str] = ()) -> Gains:
    """Each feature's best split of all rows, or of those that meet all of `where`.

    Columns are described from all rows, so their kinds and bins are those of a trained tree.
    """
    clauses = Where.parse(where, table.schema.names)
    settings = settings.resolved()
    tested = {clause.name for clause in clauses}
    unwanted = {
        n for n in tested if n in settings.exclude or n not in (settings.features or tested)
    }
    reading = replace(
        settings,
        features=settings.features and (*settings.features, *unwanted),
        exclude=tuple(set(settings.exclude) - tested),
    )
    with ExitStack() as stack:
        description, encoded = prepare(table, reading, Grower(Execution(), Checkpoint()), stack)
        layout = encoded.layout
        tests = [clause.test(layout.features, settings) for clause in clauses]
        counted = encoded.blocks.map(partial(_count, layout, tests))
        node = counted.reduce(_Node.merge, 1, "count").get(0)
    if node is None:
        raise UserError(f"No row has {' and '.join(where)}.")
    wanted = [i for i, column in enumerate(layout.features) if column.name not in unwanted]
    if not wanted:
        raise UserError(f"There is no feature beside those that {named('where')} names.")
    return Gains(
        description.label,
        tuple(layout.features[feature] for feature in wanted),
        _stumps(layout, settings, _EachFeature(layout, node.counts, wanted)),
        float(node.labels.spread / node.labels.rows) if node.labels else 0.0,
        description.left_out,
    )


class _Node(NamedTuple):
    counts: Counts
    labels: NumberScores | None

    @staticmethod
    def of(layout: Layout, counter: Counter, block: Block) -> _Node:
        span = np.array([0]), np.array([block.size])
        draw = np.zeros(1, np.uint64), np.array([len(layout.features)])
        [counts] = counter.count(layout.weighted(block), every_row(block.size), *span, *draw)
        if not layout.regression:
            return _Node(counts, None)
        nothing = Prediction(np.zeros((block.size, 1)), block.labels, None, np.zeros(0))
        labels = block.targets[:, 0] * layout.step
        return _Node(counts, NumberScores.of(nothing, labels, block.weights / layout.unit))

    @staticmethod
    def merge(parts: Sequence[_Node]) -> _Node:
        labels = [part.labels for part in parts if part.labels]
        counts = Counts.merge([part.counts for part in parts])
        return _Node(counts, NumberScores.merge(labels) if labels else None)


def _count(
    layout: Layout, tests: Sequence[tuple[int, Bools]], items: Iterator[Item]
) -> Iterable[Item]:
    counter, total = Counter(layout), list[_Node]()
    for block in joined(items, _ROWS_AT_ONCE):
        for feature, passes in tests:
            block = block.take(np.flatnonzero(passes[block.codes[:, feature]]))
        if block.size:
            total = [_Node.merge([*total, _Node.of(layout, counter, block)])]
    return [(0, node) for node in total]


@dataclass(frozen=True)
class _EachFeature:
    """A source for the grower, in which each root has the counts of one feature alone."""

    layout: Layout
    node: Counts
    features: list[int]

    def counts(self, nodes: Open) -> Iterable[Counts]:
        node, starts = self.node, np.searchsorted(self.node.slots, self.layout.base)
        for feature in self.features:
            own = slice(starts[feature], starts[feature + 1])
            span = np.array([0, own.stop - own.start])
            yield node._replace(starts=span, slots=node.slots[own], sums=node.sums[own])


def _stumps(layout: Layout, settings: Settings, source: _EachFeature) -> Tree:
    plans = np.zeros(len(source.features), np.int64)
    roots = Open.roots(plans, len(layout.features), plans + 1)
    growth = Growth(layout, [Plan(settings, Sample())], roots)
    growth.extend(growth.find(source))
    return growth.tree()

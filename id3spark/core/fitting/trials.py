"""Trees that were grown without a fold, and their loss on that fold under each pruning."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints, sum_by_key
from id3spark.core.columns.blocks import Block, Encoded, Layout, joined
from id3spark.core.dataset import Item
from id3spark.core.fitting.objective import Objective, Truth, model_of
from id3spark.core.growing.sampling import Drawer, Sample
from id3spark.core.trees.routing import Router
from id3spark.core.trees.tallies import WIDE, node_runs
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import Tree

_AT_ONCE = 1 << 22  # nodes times prunings that are compared together
_JUDGED_CELLS = 1 << 21  # held-out rows times classes
Sums = tuple[Ints, Ints]  # keys of a node and a label's code, and [key, statistic] amounts
Pruning = Callable[[Tree, Floats], Bools]  # [node, strength]: whether the node becomes a leaf


@dataclass(frozen=True, eq=False)
class Trial:
    """A tree, and held-out rows summed by the node where they end and by their label."""

    tree: Tree
    nodes: Ints
    truth: Truth

    @staticmethod
    def of(layout: Layout, tree: Tree, sums: Sums) -> Trial:
        if (classes := len(layout.label.values)) > WIDE:  # an even part of them is enough
            step = max(len(sums[0]) * classes // _JUDGED_CELLS, 1)
            sums = sums[0][::step], sums[1][::step]
        nodes, codes = np.divmod(sums[0], layout.label.size)
        if not layout.regression:
            return Trial(tree, nodes, Truth(codes, sums[1][:, 0] / layout.unit))
        weights, means = layout.read(sums[1])
        return Trial(tree, nodes, Truth(means, weights[:, 0]))

    def ends(self, cuts: Bools) -> Ints:
        """[row, pruning] where the rows end, if the nodes that [node, pruning] marks are leaves."""
        tree = self.tree
        leaf = np.where(cuts, np.arange(len(tree), dtype=np.int32)[:, None], np.int32(len(tree)))
        for level in tree.levels[1:]:  # the highest cut on a path has the lowest number
            np.minimum(leaf[level], leaf[tree.parent[level]], out=leaf[level])
        return np.minimum(leaf[self.nodes], self.nodes[:, None])

    def predictions(self, objective: Objective, ends: Ints) -> tuple[Floats, Ints]:
        """The outputs and the classes of some nodes."""
        model = model_of(objective.layout, (self.tree,), objective.settings)
        return model.outputs(self.tree, ends), model.winners(self.tree)[ends]

    def losses(self, objective: Objective, ends: Ints) -> Floats:
        """The summed loss of each column of `ends`."""
        tree, labels = self.tree, self.truth.labels
        model = model_of(objective.layout, (tree,), objective.settings)
        own = np.zeros((len(ends), 1), np.intp) if model.regression else labels[:, None]
        if tree.tallies.width <= WIDE:
            return objective.summed(
                self.truth, model.outputs(tree)[ends, own], model.winners(tree)[ends]
            )
        given, winners = np.zeros(ends.shape), np.zeros(ends.shape, np.int64)
        for run in node_runs(len(ends), 8 * tree.tallies.width):
            nodes, places = np.unique(ends[run], return_inverse=True)
            outputs = model.outputs(tree, nodes)
            given[run], winners[run] = (
                outputs[places, own[run]],
                model.decision.classes(outputs)[places],
            )
        return objective.summed(self.truth, given, winners)


def pooled(
    objective: Objective, trials: Sequence[Trial], ends: Sequence[Ints]
) -> tuple[Truth, Floats, Ints]:
    """The labels, outputs and classes of all trials' rows, which end at these nodes."""
    found = [t.predictions(objective, own) for t, own in zip(trials, ends, strict=True)]
    truth = Truth(*map(np.concatenate, zip(*(trial.truth for trial in trials), strict=True)))
    outputs, winners = map(np.concatenate, zip(*found, strict=True))
    return truth, outputs, winners


def pruning_losses(
    objectives: Sequence[Objective], trials: Sequence[Trial], rule: Pruning, strengths: Floats
) -> Floats:
    """[objective, strength] the loss on all trials."""
    losses = np.zeros((len(objectives), len(strengths)))
    step = max(_AT_ONCE // max((len(trial.tree) for trial in trials), default=1), 1)
    for start in range(0, len(strengths) if trials else 0, step):
        part = slice(start, start + step)
        ends = [trial.ends(rule(trial.tree, strengths[part])) for trial in trials]
        for row, objective in zip(losses, objectives, strict=True):
            if objective.by_row:
                row[part] = sum(t.losses(objective, e) for t, e in zip(trials, ends, strict=True))
            else:
                columns = zip(*(own.T for own in ends), strict=True)
                row[part] = [objective.pooled(*pooled(objective, trials, c)) for c in columns]
    return losses


def held_out(
    table: Encoded, samples: Sequence[Sample], trees: Sequence[Tree], rows: int
) -> list[Trial]:
    """Each tree with the rows of its sample's last fold. A task takes so many `rows` at once."""
    edges = Edges(table.layout.features)
    routers = [Router.of(tree, edges) for tree in trees]
    task = partial(_sum_held_out, table.layout, samples, routers, rows)
    sums = table.blocks.map(task).reduce(_add, 1, "score the folds", 32 * sum(map(len, trees)))[0]
    return [Trial.of(table.layout, tree, own) for tree, own in zip(trees, sums, strict=True)]


def summed(layout: Layout, block: Block, nodes: Ints) -> Sums:
    """A weighted block's rows by node and label. A number's label is its bin."""
    codes = block.labels
    if layout.regression:
        codes = np.searchsorted(layout.label.edges, layout.numbers(block))
    amounts = block.amounts if block.amounts.shape[1] else block.weights[:, None]
    return sum_by_key(nodes.astype(np.int64) * layout.label.size + codes, amounts)


def _sum_held_out(
    layout: Layout,
    samples: Sequence[Sample],
    routers: list[Router],
    rows: int,
    items: Iterator[Item],
) -> Iterable[Item]:
    for whole in joined(items, rows):
        drawer, sums = Drawer(whole, layout), []
        for sample, router in zip(samples, routers, strict=True):
            block, held = drawer.held_out(sample)
            block = block.take(held)
            sums.append(summed(layout, block, router.route(block.codes)))
        yield 0, sums


def _add(parts: list[list[Sums]]) -> list[Sums]:
    if len(parts) == 1:
        return parts[0]
    by_tree = (zip(*sums, strict=True) for sums in zip(*parts, strict=True))
    return [sum_by_key(np.concatenate(keys), np.concatenate(sums)) for keys, sums in by_tree]

"""Choosing the best tree of each size from trees that offer other splits for each other's nodes."""

from collections.abc import Iterator
from copy import replace
from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.fitting.objective import Objective
from id3spark.core.kernels.arguments import MANY
from id3spark.core.kernels.sizes import Graph, Tables, count_leaves, fill_tables
from id3spark.core.trees.probabilities import without_luck
from id3spark.core.trees.tallies import WIDE, Tallies
from id3spark.core.trees.tree import LEAF, SPLIT_FIELDS, Tree

_LEAST_SAVING = 1e-12  # of the largest loss; a split that saves less is not made


class Subtree(NamedTuple):
    """A tree, and the node of the graph that each of its nodes is."""

    tree: Tree
    nodes: Ints


class Subtrees:
    """A graph of splits that begins with one tree, and its best subtrees of up to `most` leaves."""

    def __init__(self, tree: Tree, objective: Objective, most: int) -> None:
        self._objective, self._most, self._centre = objective, most, float(tree.mean[0])
        # [node + 1, output] as `without_luck` gives them; the first is no change
        self._changes: Floats = np.full((1, tree.tallies.width), 1.0 - objective.layout.regression)
        self._all, self._graph = tree, self._part(tree, np.array([-1]), 0)
        self._tables = self._solved(self._graph)

    def offer(self, trees: Tree, nodes: Ints, tolls: Floats) -> None:
        """Add trees whose roots have the rows of these nodes, and must save so much more."""
        part = self._part(trees, nodes, len(self._all))
        part.toll[: len(nodes)] += tolls
        parts = zip(self._graph, part, strict=True)
        self._all = Tree.concat([self._all, trees])
        self._graph = Graph._make(map(np.concatenate, parts))
        self._tables = self._solved(self._graph)

    def loss(self, leaves: int) -> float:
        """The least loss with at most so many leaves."""
        return float(self._tables.own[min(leaves, self._tables.room[0]) - 1])

    def best(self, leaves: int) -> Subtree:
        """The best tree of at most so many leaves."""
        return self._traced(self._tables, leaves)

    def by_root(self, leaves: int) -> Iterator[Tree]:
        """The best tree under each split that was offered for the root, from the best down."""
        tables, roots = self._tables, np.flatnonzero(self._graph.stands_for == 0)
        losses = tables.own[tables.starts[roots] + np.minimum(leaves, tables.room[roots]) - 1]
        for root in roots[np.argsort(losses, kind="stable")].tolist():
            yield self._traced(tables, leaves, root).tree

    def promising(self, hope: float) -> Subtree:
        """The best tree if each split for which no other was offered could do better, by this
        share of what is at stake at its node."""
        graph = self._graph
        stake = graph.loss.copy()
        if self._objective.layout.regression:  # its losses are known only up to a term
            stake = self._all.rows * (self.loss(1) - self.loss(self._most))
            stake /= self._all.rows[0] or 1
        offers = np.flatnonzero(graph.stands_for >= 0)
        stake[offers] = stake[graph.stands_for[offers]] = 0
        hopeful = graph._replace(toll=graph.toll - hope * stake)
        return self._traced(self._solved(hopeful), self._most)

    def _traced(self, tables: Tables, leaves: int, root: int = 0) -> Subtree:
        def cell(node: int, leaves: int) -> int:
            return tables.starts[node] + min(leaves, tables.room[node]) - 1

        graph, nodes, budgets, parents, splits = self._graph, [root], [leaves], [-1], []
        for place, node in enumerate(nodes):  # which grows as it is walked
            splits.append(split := int(tables.split[cell(node, left := budgets[place])]))
            child, more = graph.first_child[split], split >= 0
            while more:
                budgets.append(int(tables.share[cell(child, left)]))
                nodes.append(child)
                parents.append(place)
                left, more, child = left - budgets[-1], graph.has_sibling[child], child + 1
        own, leaf = np.array(nodes), np.array(splits) < 0
        tree = self._all.spliced(own, np.where(leaf, own, splits), np.array(parents))
        for name, blank in SPLIT_FIELDS.items():
            getattr(tree, name)[leaf] = blank
        return Subtree(tree, own)

    def _part(self, trees: Tree, nodes: Ints, base: int) -> Graph:
        parent, (loss, luck) = trees.parent, self._losses(trees, nodes)
        return Graph(
            np.where(trees.feature == LEAF, -1, base + trees.first_child[:-1]),
            np.r_[(parent[:-1] == parent[1:]) & (parent[1:] >= 0), False].astype(np.int8),
            np.r_[nodes, np.full(len(trees) - trees.roots, -1)].astype(np.int64),
            loss,
            luck + _LEAST_SAVING * np.abs(loss).max(),
        )

    def _losses(self, trees: Tree, nodes: Ints) -> tuple[Floats, Floats]:
        """Each node's loss as a leaf, and what is left of the luck in its split's saving.

        The luck of a split on a many-valued column flatters all nodes below it, so they are judged
        by their corrected outputs. With many classes those take too much memory.
        """
        layout = self._objective.layout
        if MANY not in layout.kinds or trees.tallies.width > WIDE:
            loss, below = self._objective.as_leaves(trees, self._centre), slice(trees.roots, None)
            saving = loss - np.bincount(trees.parent[below], loss[below], len(trees))
            return loss, saving.clip(0) * (1 - trees.trust.astype(float) ** 2)
        rows = trees.rows[:, None]
        raw = trees.mean[:, None] if layout.regression else trees.counts / rows.clip(1e-300)
        outputs, changes = without_luck(trees, raw, layout.regression, self._changes[nodes + 1])
        self._changes = np.concatenate([self._changes, changes])
        if layout.regression:
            trees = replace(trees, mean=outputs[:, 0])
        else:
            trees = replace(trees, tallies=Tallies.of(outputs * rows))
        return self._objective.as_leaves(trees, self._centre), np.zeros(len(trees))

    def _solved(self, graph: Graph) -> Tables:
        alone, room = np.ones((2, len(graph.loss)), np.int64)
        count_leaves(graph, self._most, alone, room)
        own: Floats = np.repeat(graph.loss, room)
        split, share = np.full((2, len(own)), -1, np.int32)
        tables = Tables(room, offsets(room), own, split, np.empty(len(own)), share)
        fill_tables(graph, alone, tables)
        return tables

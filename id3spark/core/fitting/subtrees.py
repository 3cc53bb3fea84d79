"""Choosing the best tree of each size from trees that offer other splits for each other's nodes."""

from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.fitting.objective import Objective
from id3spark.core.kernels.sizes import Graph, Tables, count_leaves, fill_tables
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
        self._all, self._graph = tree, self._part(tree, np.array([-1]), 0)
        self._solve()

    def offer(self, trees: Tree, nodes: Ints) -> Ints:
        """Add trees whose roots have the rows of these nodes. Returns the roots' own numbers."""
        base = len(self._all)
        parts = zip(self._graph, self._part(trees, nodes, base), strict=True)
        self._all, self._graph = Tree.concat([self._all, trees]), Graph(*map(np.concatenate, parts))
        self._solve()
        return base + np.arange(trees.roots)

    def loss(self, leaves: int, root: int = 0) -> float:
        """The least loss with at most so many leaves. For `root`, see `best`."""
        if root == 0 or (child := self._graph.first_child[root]) < 0:
            return float(self._tables.own[self._cell(root, leaves)])
        return float(self._tables.joint[self._cell(child, leaves)])

    def best(self, leaves: int, root: int = 0) -> Subtree:
        """The best tree of at most so many leaves, perhaps from a root that was offered for 0."""
        graph, tables = self._graph, self._tables
        nodes, budgets, parents, splits = [root], [leaves], [-1], []
        for place, node in enumerate(nodes):  # which grows as it is walked
            splits.append(split := int(tables.split[self._cell(node, left := budgets[place])]))
            child, more = graph.first_child[split], split >= 0
            while more:
                budgets.append(int(tables.share[self._cell(child, left)]))
                nodes.append(child)
                parents.append(place)
                left, more, child = left - budgets[-1], graph.has_sibling[child], child + 1
        own, leaf = np.array(nodes), np.array(splits) < 0
        tree = self._all.spliced(own, np.where(leaf, own, splits), np.array(parents))
        for name, blank in SPLIT_FIELDS.items():
            getattr(tree, name)[leaf] = blank
        return Subtree(tree, own)

    def _cell(self, node: int, leaves: int) -> int:
        return int(self._tables.starts[node] + min(leaves, self._tables.room[node]) - 1)

    def _part(self, trees: Tree, nodes: Ints, base: int) -> Graph:
        parent, loss = trees.parent, self._objective.as_leaves(trees, self._centre)
        saving = loss - np.bincount(parent[trees.roots :], loss[trees.roots :], len(trees))
        luck = saving.clip(0) * (1 - trees.trust.astype(float) ** 2)
        return Graph(
            np.where(trees.feature == LEAF, -1, base + trees.first_child[:-1]),
            np.r_[(parent[:-1] == parent[1:]) & (parent[1:] >= 0), False].astype(np.int8),
            np.r_[nodes, np.full(len(trees) - trees.roots, -1)].astype(np.int64),
            loss,
            luck + _LEAST_SAVING * np.abs(loss).max(),
        )

    def _solve(self) -> None:
        graph = self._graph
        alone, room = np.ones((2, len(graph.loss)), np.int64)
        count_leaves(graph, self._most, alone, room)
        own: Floats = np.repeat(graph.loss, room)
        split, share = np.full((2, len(own)), -1, np.int32)
        self._tables = Tables(room, offsets(room), own, split, np.empty(len(own)), share)
        fill_tables(graph, alone, self._tables)

"""Moving encoded rows down a tree: the one way, in training and in scoring."""

from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Ints, offsets
from id3spark.core.kernels.route import LISTED, TABLE, descend, group, part
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import LEAF, Tree

_TABLE_CODES = 64  # a split on a column with more codes lists them, in place of a look-up table


class Router(NamedTuple):
    """A tree's splits, laid out for the kernel."""

    # [node, 4]: feature and kind, then the range of its table or list; or, for a threshold, the
    # first child and the child for missing values
    splits: Ints
    table: Ints
    listed_codes: Ints
    listed_children: Ints
    sizes: Ints

    @staticmethod
    def of(tree: Tree, edges: Edges) -> Router:
        asks = tree.feature != LEAF
        feature = tree.feature[asks]
        numeric, room = np.zeros(len(tree), np.bool_), np.zeros(len(tree), np.int64)
        numeric[asks], room[asks] = edges.numeric[feature], edges.sizes[feature] + 1
        listed = ~numeric & (room > _TABLE_CODES)
        starts = offsets(room * ~(numeric | listed))
        splits = np.empty((len(tree), 4), np.int32)
        splits[:, 0], splits[:, 1], splits[:, 2], splits[:, 3] = (
            tree.feature,
            TABLE,
            starts[:-1],
            -1,
        )

        child = np.repeat(np.arange(len(tree), dtype=np.int32), tree.codes.sizes)
        parent, code = tree.parent[child], tree.codes.items
        below_root = parent >= 0
        others = np.full(len(tree), -1, np.int32)  # each split's child for unlisted values
        takers = np.flatnonzero(tree.rest & (tree.parent >= 0))
        others[tree.parent[takers]] = takers
        table = np.repeat(others, np.diff(starts))
        links = below_root & ~(numeric | listed)[parent]
        table[starts[parent[links]] + code[links]] = child[links]

        nodes = np.flatnonzero(numeric)
        splits[nodes, 1] = edges.last_codes(tree.feature[nodes], tree.threshold[nodes])
        splits[nodes, 2] = tree.first_child[nodes]
        links = below_root & numeric[parent]
        splits[parent[links], 3] = child[links]

        # A list begins with the code -1, which stands for every code that it lacks.
        nodes, links = np.flatnonzero(listed), below_root & listed[parent]
        parent, child = np.r_[nodes, parent[links]], np.r_[others[nodes], child[links]]
        code = np.r_[np.full(len(nodes), -1), code[links]]
        order = np.argsort((parent << 32) + code)
        splits[nodes, 1] = LISTED
        splits[nodes, 2] = np.searchsorted(parent[order], nodes)
        splits[nodes, 3] = np.searchsorted(parent[order], nodes, "right")
        return Router(splits, table, code[order].astype(np.int32), child[order], edges.sizes)

    def route(self, codes: Ints, rows: Ints | None = None, root: int = 0) -> Ints:
        """The node where each row ends: a leaf, or a split that has no branch for it."""
        rows = every_row(len(codes)) if rows is None else rows.astype(np.int32, copy=False)
        nodes = np.full(len(rows), root, np.int32)
        descend(codes, rows, nodes, self[:])
        return nodes

    def part(self, codes: Ints, rows: Ints, bounds: Ints, step: Tree) -> Ints:
        """For a tree of one level whose roots have these [root, 2] stretches of `rows`: sort the
        stretches by child in place, and return every node's."""
        result = np.zeros((len(step), 2), np.int64)
        result[: len(bounds)] = bounds
        spare = np.empty((2, int(np.diff(bounds).max())), np.int32)
        part(codes, rows, spare, step.first_child, result, self[:])
        return result


def every_row(size: int) -> Ints:
    return np.arange(size, dtype=np.int32)


def places_of(nodes: Ints, size: int) -> Ints:
    """For each of `size` nodes, its place in `nodes`, or -1."""
    places = np.full(size, -1, np.int32)
    places[nodes] = np.arange(len(nodes))
    return places


def grouped(rows: Ints, nodes: Ints, places: Ints, size: int) -> tuple[Ints, Ints]:
    """The rows whose node has one of the `size` places, in that order, and the places' offsets."""
    starts, result = np.zeros(size + 3, np.int64), np.empty(len(rows), np.int32)
    group(rows, nodes, places, starts, result)
    return result[starts[1] :], starts[1:-1] - starts[1]

"""A tree as flat arrays, and the ways to cut and join trees."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints, Ragged, offsets, spans

LEAF = -1
# The fields that describe a node's own split, with the value that they have in a leaf.
SPLIT_FIELDS = {"feature": LEAF, "threshold": np.nan, "gain": 0, "rivals": LEAF, "rival_gains": 0}


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in level order: the roots, their children, and so on, with siblings side by side.

    A tree in a model has one root, node 0. While growing, there may be several.

    A split on a numeric column has two children: `x <= threshold`, then `x > threshold`. An
    infinite threshold parts the present values from the missing ones. On a categorical column a
    child takes the values in its `codes`. Either way, missing values go to the child whose `codes`
    hold `MISSING`. A row that no child takes stops at the node.
    """

    parent: Ints  # int32; -1 for a root
    codes: Ragged  # the codes, ascending, that lead from the parent to each node
    counts: Floats  # [node, class] weighted rows; a single column in regression
    mean: Floats  # the mean label in regression, else 0
    feature: Ints  # int32; the index of the column asked about, or LEAF
    threshold: Floats  # NaN unless that column is numeric
    gain: Floats  # the fall in impurity per row: bits, Gini or variance
    rivals: Ints  # [node, rank] int32; the next best features, padded with LEAF; none in a forest
    rival_gains: Floats  # [node, rank] float32

    @staticmethod
    def of_leaves(parent: Ints, codes: Ragged, counts: Floats, mean: Floats, rivals: int) -> "Tree":
        size = len(parent)
        return Tree(
            parent.astype(np.int32),
            codes,
            counts,
            mean,
            feature=np.full(size, LEAF, np.int32),
            threshold=np.full(size, np.nan),
            gain=np.zeros(size),
            rivals=np.full((size, rivals), LEAF, np.int32),
            rival_gains=np.zeros((size, rivals), np.float32),
        )

    @staticmethod
    def concat(parts: Sequence["Tree"]) -> "Tree":
        """The parts' nodes end to end. Their parents must already refer to the whole."""
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS
        }
        return Tree(codes=Ragged.concat([part.codes for part in parts]), **joined)

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def roots(self) -> int:
        return int(np.searchsorted(self.parent, 0))

    @cached_property
    def first_child(self) -> Ints:
        """The children of node `i` are `first_child[i]` up to `first_child[i + 1]`."""
        return self.roots + offsets(np.bincount(self.parent[self.roots :], minlength=len(self)))

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes of each depth."""
        levels = [slice(0, self.roots)]
        while (start := levels[-1].stop) < len(self):
            levels.append(slice(start, int(self.first_child[start])))
        return levels

    @cached_property
    def depth(self) -> Ints:
        sizes = [level.stop - level.start for level in self.levels]
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @cached_property
    def rows(self) -> Floats:
        return self.counts.sum(axis=1)

    @cached_property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.feature == LEAF)

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node + 1])

    def path(self, node: int) -> list[int]:
        """The nodes from below the root down to `node`: one for each condition of its rule."""
        path = []
        while self.parent[node] >= 0:
            path.append(node)
            node = int(self.parent[node])
        return path[::-1]

    def take(self, nodes: Ints) -> "Tree":
        """These nodes, renumbered. One whose parent is not among them becomes a root."""
        place = np.full(len(self) + 1, -1, np.int32)
        place[nodes] = np.arange(len(nodes))
        taken: dict[str, Any] = {name: getattr(self, name).take(nodes, axis=0) for name in _ARRAYS}
        taken["parent"] = place[taken["parent"]]
        return Tree(codes=self.codes.take(nodes), **taken)

    def cut(self, ends: Bools) -> "Tree":
        """The tree in which the marked nodes are leaves. They keep their counts."""
        splits = (self.feature != LEAF) & ~ends
        if np.array_equal(splits, self.feature != LEAF):
            return self
        sizes = np.diff(self.first_child) * splits
        kept = _level_order(np.arange(self.roots), self.first_child, sizes)
        tree = self.take(kept)
        for name, blank in SPLIT_FIELDS.items():
            getattr(tree, name)[ends[kept]] = blank
        return tree

    def subtree(self, root: int) -> "Tree":
        starts = self.first_child
        return self.take(_level_order(np.array([root]), starts, np.diff(starts)))

    def grafted(self, scions: Sequence[tuple[Ints, "Tree"]]) -> list["Tree"]:
        """One tree per root, after each scion's roots have taken the place of the given leaves."""
        whole = Tree.concat([self, *(scion for _, scion in scions)])
        starts, sizes = np.zeros((2, len(whole)), np.int64)
        base = 0
        for leaves, part in [(np.arange(self.roots), self), *scions]:
            place = np.arange(base, base + len(part))
            place[: part.roots] = leaves
            starts[place], sizes[place] = base + part.first_child[:-1], np.diff(part.first_child)
            for name in SPLIT_FIELDS:
                getattr(whole, name)[leaves] = getattr(part, name)[: part.roots]
            base += len(part)
        trees = []
        for root in range(self.roots):
            nodes = _level_order(np.array([root]), starts, sizes)
            parent = np.repeat(np.arange(-1, len(nodes), dtype=np.int32), np.r_[1, sizes[nodes]])
            taken: dict[str, Any] = {n: getattr(whole, n).take(nodes, axis=0) for n in _ARRAYS}
            trees.append(Tree(codes=whole.codes.take(nodes), **taken | {"parent": parent}))
        return trees


_ARRAYS = [field.name for field in dataclasses.fields(Tree) if field.name != "codes"]


def _level_order(roots: Ints, first_child: Ints, children: Ints) -> Ints:
    levels = [roots]
    while len(level := levels[-1]):
        levels.append(spans(first_child[level], children[level]))
    return np.concatenate(levels)

"""A tree as flat arrays, and the ways to cut and join trees."""

import dataclasses
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints, Ragged, offsets, spans
from id3spark.core.trees.tallies import Tallies

LEAF = -1
# The fields that describe a node's own split, with the value that they have in a leaf.
SPLIT_FIELDS = {
    "feature": LEAF,
    "threshold": np.nan,
    "gain": 0,
    "trust": 1,
    "rivals": LEAF,
    "rival_gains": 0,
}


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in level order: the roots, their children, and so on, with siblings side by side.

    A tree in a model has one root, node 0. While growing, there may be several.

    A split on a numeric column has two children: `x <= threshold`, then `x > threshold`. An
    infinite threshold parts the present values from the missing ones. On a categorical column a
    child takes the values in its `codes`. Either way, missing values go to the child whose `codes`
    hold `MISSING`. A `rest` child has no codes, and takes every value that its siblings do not
    list, unseen and missing ones included. A row that no child takes stops at the node.
    """

    parent: Ints  # int32; -1 for a root
    codes: Ragged  # the codes, ascending, that lead from the parent to each node
    rest: Bools  # whether the node takes the values that its siblings do not list
    tallies: Tallies  # [node, class] weighted rows; a single column in regression
    mean: Floats  # the mean label in regression, else 0
    feature: Ints  # int32; the index of the column asked about, or LEAF
    threshold: Floats  # NaN unless that column is numeric
    gain: Floats  # the fall in impurity per row: bits, Gini or variance
    trust: Floats  # float32; the part of the children's distance from the node that is no chance
    rivals: Ints  # [node, rank] int32; the next best features, padded with LEAF; none in a forest
    rival_gains: Floats  # [node, rank] float32

    @staticmethod
    def of_leaves(
        parent: Ints, codes: Ragged, counts: Tallies | Floats, mean: Floats, rivals: int
    ) -> Tree:
        size = len(parent)
        return Tree(
            parent.astype(np.int32),
            codes,
            np.zeros(size, np.bool_),
            counts if isinstance(counts, Tallies) else Tallies.of(counts),
            mean,
            feature=np.full(size, LEAF, np.int32),
            threshold=np.full(size, np.nan),
            gain=np.zeros(size),
            trust=np.ones(size, np.float32),
            rivals=np.full((size, rivals), LEAF, np.int32),
            rival_gains=np.zeros((size, rivals), np.float32),
        )

    @staticmethod
    def concat(parts: Sequence[Tree]) -> Tree:
        """The parts' nodes end to end. Their parents must already refer to the whole."""
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in ARRAYS
        }
        tallies = Tallies.concat([part.tallies for part in parts])
        return Tree(codes=Ragged.concat([part.codes for part in parts]), tallies=tallies, **joined)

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

    @property
    def height(self) -> int:
        """The depth of the deepest node."""
        return len(self.levels) - 1

    @cached_property
    def depth(self) -> Ints:
        """How many questions lie above each node."""
        sizes = [level.stop - level.start for level in self.levels]
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @cached_property
    def counts(self) -> Floats:
        """All of `tallies`, dense. With many classes, prefer `tallies.dense(nodes)`."""
        return self.tallies.dense()

    @cached_property
    def rows(self) -> Floats:
        return self.tallies.totals()

    @cached_property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.feature == LEAF)

    @cached_property
    def doubted(self) -> bool:
        """Whether any split has less than full trust."""
        return bool((self.trust < 1).any())

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node + 1])

    def path(self, node: int) -> list[int]:
        """The nodes from below the root down to `node`: one for each condition of its rule."""
        path = []
        while self.parent[node] >= 0:
            path.append(node)
            node = int(self.parent[node])
        return path[::-1]

    def take(self, nodes: Ints, parent: Ints) -> Tree:
        """These nodes, with new parents."""
        taken: dict[str, Any] = {name: getattr(self, name).take(nodes, axis=0) for name in ARRAYS}
        taken["parent"] = parent.astype(np.int32)
        return Tree(codes=self.codes.take(nodes), tallies=self.tallies.take(nodes), **taken)

    def above(self, nodes: Ints) -> tuple[Tree, Ints]:
        """The part of the tree from the root to these nodes, and their places in it."""
        kept = np.zeros(len(self) + 1, np.bool_)
        kept[[0, -1]] = True
        climbing = np.unique(nodes)
        while len(climbing := climbing[~kept[climbing]]):
            kept[climbing] = True
            climbing = np.unique(self.parent[climbing])
        part = np.flatnonzero(kept[:-1])
        parent = np.r_[-1, np.searchsorted(part, self.parent[part[1:]])]
        return self.take(part, parent), np.searchsorted(part, nodes)

    def cut(self, ends: Bools) -> Tree:
        """A single tree in which the marked nodes are leaves. They keep their counts."""
        ends = ends & (self.feature != LEAF)
        if not ends.any():
            return self
        kept, parent = _level_order(0, self.first_child, np.diff(self.first_child) * ~ends)
        tree = self.take(kept, parent)
        for name, blank in SPLIT_FIELDS.items():
            getattr(tree, name)[ends[kept]] = blank
        return tree

    def grafted(self, scions: Sequence[tuple[Ints, Tree]]) -> list[Tree]:
        """One tree per root, after each scion's roots have taken the place of the given leaves."""
        whole = Tree.concat([self, *(scion for _, scion in scions)])
        starts, sizes = np.zeros((2, len(whole)), np.int32)
        source = np.arange(len(whole), dtype=np.int32)  # the node that stands in each one's place
        base = 0
        for leaves, part in [(np.arange(self.roots), self), *scions]:
            own, roots = slice(base, base + len(part)), np.arange(base, base + part.roots)
            starts[own], sizes[own] = base + part.first_child[:-1], np.diff(part.first_child)
            source[leaves], starts[leaves], sizes[leaves] = roots, starts[roots], sizes[roots]
            base += len(part)
        orders = (_level_order(root, starts, sizes) for root in range(self.roots))
        return [whole.spliced(nodes, source[nodes], parent) for nodes, parent in orders]

    def spliced(self, branches: Ints, nodes: Ints, parent: Ints) -> Tree:
        """These nodes with new parents, each reached by the branch that leads to another node."""
        taken = self.take(nodes, parent)
        return replace(taken, codes=self.codes.take(branches), rest=self.rest[branches])


ARRAYS = [f.name for f in dataclasses.fields(Tree) if f.name not in ("codes", "tallies")]


def _level_order(root: int, first_child: Ints, children: Ints) -> tuple[Ints, Ints]:
    """The nodes below a root, and the place of each one's parent among them."""
    levels: list[Ints] = [np.array([root])]
    while len(level := levels[-1]):
        levels.append(spans(first_child[level], children[level]))
    nodes = np.concatenate(levels)
    return nodes, np.repeat(np.arange(-1, len(nodes)), np.r_[1, children[nodes]])

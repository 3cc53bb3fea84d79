"""A model's trees laid end to end, so that one call of a kernel takes rows through all of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.kernels.scoring import vote
from id3spark.core.trees.routing import Router
from id3spark.core.trees.tree import Tree


class Forest(NamedTuple):
    """The arrays of the trees' `Router`s. Each tree keeps its own numbers for its nodes."""

    starts: Ints  # [tree, 3] where it begins in `splits`, in `table` and in the two listed arrays
    first_child: Ints  # each tree's `Tree.first_child`, which is one longer than its nodes
    splits: Ints
    table: Ints
    listed_codes: Ints
    listed_children: Ints
    sizes: Ints

    @staticmethod
    def of(trees: Sequence[Tree], routers: Sequence[Router]) -> Forest:
        *parts, sizes = zip(*routers, strict=True)
        starts = np.column_stack([offsets([len(own) for own in part]) for part in parts[:3]])
        first_child = np.concatenate([tree.first_child for tree in trees], dtype=np.int32)
        splits, table, listed_codes, listed_children = map(np.concatenate, parts)
        return Forest(starts, first_child, splits, table, listed_codes, listed_children, sizes[0])

    def router(self, tree: int) -> Router:
        nodes, entries, items = map(slice, *self.starts[tree : tree + 2], strict=True)
        listed = self.listed_codes[items], self.listed_children[items]
        return Router(self.splits[nodes], self.table[entries], *listed, self.sizes)

    def vote(
        self,
        trees: Ints,
        codes: Ints,
        rows: Ints,
        outputs: Floats,
        trails: Ints,
        totals: Floats,
        stops: Floats,
    ) -> None:
        """Take these rows through these trees. The kernel says what the other arguments get."""
        if len(rows):
            work = np.empty((4, len(rows)), np.int32)
            lookup = np.empty(self.sizes.max(initial=0) + 1, np.int32)
            vote(codes, rows, trees, self[:], outputs, work, lookup, trails, totals, stops)

"""What a model's nodes predict, held in memory that follows the model's size."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.trees.model import Model
from id3spark.core.trees.tallies import WIDE, node_runs
from id3spark.core.trees.tree import Tree

SMALL_TABLE = 1 << 24  # cells


class NodeOutputs:
    """`Model.outputs` of all nodes as one table where that is `small`, and else on demand."""

    def __init__(self, model: Model) -> None:
        self._model, self.width = model, max(len(model.label.values), 1)
        self._starts = offsets([len(tree) for tree in model.trees])
        self.small = self.width <= WIDE or self._starts[-1] * self.width <= SMALL_TABLE

    @cached_property
    def table(self) -> Floats:
        """[node, output] of all trees end to end."""
        table = np.empty((self._starts[-1], self.width))
        for number, tree in enumerate(self._model.trees):
            own = table[self._starts[number] : self._starts[number + 1]]
            if self.width <= WIDE:
                own[:] = self._model.outputs(tree)
            else:
                self._fill(own, tree, np.arange(len(tree)))
        return table

    def of_tree(self, tree: int) -> Floats:
        """A tree's part of the `table`."""
        return self.table[self._starts[tree] : self._starts[tree + 1]]

    def at(self, tree: int, nodes: Ints) -> Floats:
        """[row, output] for rows that end at these nodes of a tree."""
        if self.small:
            return self.of_tree(tree).take(nodes, axis=0)
        outputs = np.empty((len(nodes), self.width))
        self._fill(outputs, self._model.trees[tree], nodes)
        return outputs

    def runs(self, nodes: Ints) -> Iterator[Ints]:
        """Places in `nodes`, few enough at a time for their and their ancestors' outputs."""
        order = np.argsort(nodes)  # neighbours share their ancestors
        return (order[run] for run in node_runs(len(nodes), 4 * self.width))

    def _fill(self, outputs: Floats, tree: Tree, nodes: Ints) -> None:
        for run in self.runs(nodes):
            outputs[run] = self._model.outputs(tree, nodes[run])

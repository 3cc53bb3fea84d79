"""A trained model: trees, the columns that they ask about, and what their nodes predict."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.column import Column
from id3spark.core.columns.values import typed_values
from id3spark.core.trees.probabilities import first_largest, smoothed
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.settings import Settings


@dataclass(frozen=True, eq=False)
class Model:
    """One tree, or a forest whose trees' outputs are averaged.

    `settings` are resolved, with what cross-validation chose filled in. `training` is plain JSON
    data. It always holds `rows`, `rows_skipped`, `columns` (the table's names, in order) and
    `left_out` (a reason by column name). Where they apply it holds `chosen`, `window` (a list of
    rounds), and `validation` and `out_of_bag`, each as `evaluation` reports it.
    """

    label: Column
    features: tuple[Column, ...]
    trees: tuple[Tree, ...]
    settings: Settings
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def regression(self) -> bool:
        return self.label.numeric

    @cached_property
    def classes(self) -> pa.Array:
        """The classes in the label's own type, sorted: the order of counts and probabilities."""
        return typed_values(self.label)

    @cached_property
    def used(self) -> list[int]:
        """The features that some node asks about."""
        asked = np.zeros(len(self.features) + 1, np.bool_)
        for tree in self.trees:
            asked[tree.feature] = True
        return np.flatnonzero(asked[:LEAF]).tolist()

    @property
    def used_columns(self) -> list[Column]:
        """The columns of `used`, in the order in which scoring reads them."""
        return [self.features[feature] for feature in self.used]

    @property
    def depth(self) -> int:
        """The most questions on any path."""
        return max(tree.height for tree in self.trees)

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each used feature's share of the whole fall in impurity, largest first."""
        total = np.zeros(len(self.features))
        for tree in self.trees:
            total += np.bincount(tree.feature + 1, tree.gain * tree.rows, len(total) + 1)[1:]
        shares = total / (total.sum() or 1)
        ranked = sorted(self.used, key=lambda feature: -shares[feature])
        return {self.features[feature].name: float(shares[feature]) for feature in ranked}

    def outputs(self, tree: Tree) -> Floats:
        """[node, class] probabilities, or [node, 1] means, for a row that ends at each node."""
        if self.regression:
            return tree.mean[:, None]
        return smoothed(tree, self.settings.smoothing or 0)

    def winners(self, tree: Tree) -> Ints:
        """The index of the class that each node predicts."""
        return first_largest(tree.counts)

"""A trained model: trees, the columns that they ask about, and what their nodes predict."""

from copy import replace
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.column import Column
from id3spark.core.columns.values import typed_values
from id3spark.core.trees.decisions import Decision, class_places
from id3spark.core.trees.monotone import monotone
from id3spark.core.trees.probabilities import corrected, majorities, shrunk, smoothed
from id3spark.core.trees.tallies import WIDE, node_runs
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.errors import UserError
from id3spark.settings import Settings
from id3spark.wording import named


@dataclass(frozen=True, eq=False)
class Model:
    """One tree, or a forest whose trees' outputs are averaged.

    `settings` are resolved, with what cross-validation chose filled in. `training` is plain JSON
    data. It always holds `rows`, `rows_skipped`, `columns` (the table's names, in order) and
    `left_out` (a reason by column name). Where they apply it holds `chosen`, `window` (a list of
    rounds), and `validation` and `out_of_bag`, each as `metrics` reports it.
    """

    label: Column
    features: tuple[Column, ...]
    trees: tuple[Tree, ...]
    settings: Settings
    training: dict[str, Any] = field(default_factory=dict)
    class_weights: tuple[float, ...] = ()  # what each class's counts were multiplied by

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

    @cached_property
    def decision(self) -> Decision:
        """The positive class, the costs and the threshold."""
        return Decision.of(self.label, self.settings)

    def deciding(self, positive: str | None = None, threshold: float | None = None) -> Model:
        """The same trees with another positive class or threshold, where one is given."""
        settings = self.settings
        changed = replace(
            settings,
            positive=settings.positive if positive is None else positive,
            threshold=settings.threshold if threshold is None else threshold,
        )
        before, now = self.decision, Decision.of(self.label, changed)
        if now.positive != before.positive and (
            settings.monotone or settings.threshold is not None
        ):
            assert before.positive is not None
            raise UserError(
                f"This model's rules are about the class {self.label.values[before.positive]!r}, "
                f"so {named('positive')} cannot name another."
            )
        return replace(self, settings=changed)

    def true_counts(self, tree: Tree, nodes: Ints | slice = slice(None)) -> Floats:
        """[node, class] training rows with their own weights, but without the classes' weights."""
        counts = tree.tallies.dense(nodes)
        return counts / self._factors if self._weighted else counts

    def outputs(self, tree: Tree, nodes: Ints | None = None) -> Floats:
        """[node, class] probabilities, or [node, 1] numbers, for a row that ends at each node.

        With many classes, ask only for the `nodes` that are needed: the cost then follows them.
        """
        if nodes is not None:
            if tree.tallies.width > WIDE:
                tree, nodes = tree.above(nodes)
            return self.outputs(tree)[nodes]
        settings = self.settings
        if self.regression:
            outputs = tree.mean[:, None]
            if settings.shrinkage:
                outputs = shrunk(tree, outputs, tree.rows, settings.shrinkage)
        elif settings.shrinkage:
            counts = self.true_counts(tree)
            rows = counts.sum(axis=1)
            outputs = shrunk(tree, counts / rows[:, None], rows, settings.shrinkage)
            if self._weighted:
                outputs *= self._factors
                outputs /= outputs.sum(axis=1, keepdims=True)
        else:
            outputs = smoothed(tree, settings.smoothing or 0)
        if tree.doubted:
            outputs = corrected(tree, outputs, self.regression)
        return self._monotone(tree, outputs) if settings.monotone else outputs

    def winners(self, tree: Tree) -> Ints:
        """The index of the class that each node predicts."""
        if self.decision.plain and not (
            self.settings.monotone or self.settings.shrinkage or tree.doubted
        ):
            return majorities(tree)
        if self.regression:
            return np.zeros(len(tree), np.int64)
        width = tree.tallies.width
        if width <= WIDE:
            return self.decision.classes(self.outputs(tree))
        runs = (np.arange(run.start, run.stop) for run in node_runs(len(tree), width))
        return np.concatenate([self.decision.classes(self.outputs(tree, run)) for run in runs])

    def _monotone(self, tree: Tree, outputs: Floats) -> Floats:
        positive = self.decision.positive or 0
        held = monotone(tree, self.features, outputs[:, positive], self.settings)
        if outputs.shape[1] == 1:
            return held[:, None]
        return np.column_stack([1 - held, held] if positive else [held, 1 - held])

    @property
    def _weighted(self) -> bool:
        return bool((self._factors != 1).any())

    @cached_property
    def _factors(self) -> Floats:
        """The classes' weights. Format version 1 does not always hold them, but implies them."""
        if self.class_weights:
            return np.array(self.class_weights)
        given = self.settings.class_weights or self.settings.class_priors
        return (
            class_factors(self.label, self.settings, self.label.counts[1:]) if given else np.ones(1)
        )


def class_factors(label: Column, settings: Settings, totals: Floats | Ints) -> Floats:
    """What the settings multiply each class's rows by. `totals` are the classes' rows."""
    name = "class_weights" if settings.class_weights else "class_priors"
    given, wanted = getattr(settings, name), np.ones(len(label.values))
    if isinstance(given, dict):
        places = class_places(label, given, name)
        wanted[places] = list(given.values())
        if name == "class_weights":
            return wanted
        if absent := set(range(len(wanted))) - set(places):
            raise UserError(f"{named(name)} lacks the class {label.values[min(absent)]!r}.")
    return wanted / wanted.sum() * totals.sum() / totals

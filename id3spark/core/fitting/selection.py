"""Growing and pruning single trees. Cross-validation chooses what the settings leave open."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.blocks import Encoded, Layout, joined
from id3spark.core.dataset import Item
from id3spark.core.fitting import pruning
from id3spark.core.growing.grower import Plan
from id3spark.core.growing.passes import Grower
from id3spark.core.growing.sampling import Drawer, Fold, Sample, stream
from id3spark.core.trees.probabilities import TIE, first_largest
from id3spark.core.trees.routing import Router
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import Tree
from id3spark.settings import Settings

_HOLDOUT = 0.2  # of a large table, in place of folds
_SHAPES = [
    ("binary", "entropy"),
    ("binary", "gini"),
    ("binary", "gain-ratio"),
    ("multiway", "gain-ratio"),
]
_CONFIDENCES = (0.05, 0.25)
_ALPHA_STEP = 1.4
_AT_ONCE = 1 << 24  # nodes times prunings that are compared together


class Fitted(NamedTuple):
    trees: tuple[Tree, ...]
    plans: tuple[Plan, ...]
    notes: dict[str, Any]  # for `Model.training`


def needs_choice(settings: Settings) -> bool:
    strength = {"pessimistic": settings.confidence, "cost-complexity": settings.alpha}
    chosen = settings.split, settings.criterion, settings.prune
    return None in (*chosen, strength.get(str(settings.prune), 0))


def fit_trees(
    grower: Grower, table: Encoded, settings: Settings, samples: Sequence[Sample]
) -> list[Fitted]:
    """One pruned tree per sample."""
    choices: list[tuple[Settings, dict[str, Any]]] = [(settings, {})] * len(samples)
    if needs_choice(settings):
        choices = _choose(grower, table, settings, samples)
    plans = [Plan(chosen, sample) for (chosen, _), sample in zip(choices, samples, strict=True)]
    return [
        Fitted((pruning.pruned(tree, plan.settings) if tree.rows[0] else tree,), (plan,), notes)
        for tree, plan, (_, notes) in zip(grower.grow(table, plans), plans, choices, strict=True)
    ]


def _choose(
    grower: Grower, table: Encoded, settings: Settings, samples: Sequence[Sample]
) -> list[tuple[Settings, dict[str, Any]]]:
    seed = stream(settings.seed, 1)
    small = table.layout.small
    folds = Fold.partition(seed, settings.folds) if small else [Fold(seed, 0, _HOLDOUT)]
    shapes = [
        replace(settings, split=split, criterion=criterion)
        for split, criterion in dict.fromkeys(
            (settings.split or split, settings.criterion or criterion)
            for split, criterion in _SHAPES
        )
    ]
    plans = [
        Plan(shape, Sample((*sample.without, fold)))
        for sample, shape, fold in itertools.product(samples, shapes, folds)
    ]
    trees = grower.grow(table, plans)
    trials = iter(zip(trees, _held_out(grower, table, plans, trees), strict=True))
    choices = []
    for _ in samples:
        scored = []
        for shape in shapes:
            runs = [_Trial(table.layout, *trial) for trial in itertools.islice(trials, len(folds))]
            scored += _prunings(shape, [run for run in runs if run.tree.rows[0]])
        least = min(loss for loss, _ in scored)
        best = next(chosen for loss, chosen in scored if loss <= least + TIE * abs(least))
        names = ["split", "criterion", "prune"]
        names += {"pessimistic": ["confidence"], "cost-complexity": ["alpha"]}.get(
            str(best.prune), []
        )
        method = f"{len(folds)}-fold cross-validation" if small else f"a {_HOLDOUT:.0%} holdout"
        chosen = {name: getattr(best, name) for name in names} | {"by": method}
        choices.append((best, {"chosen": chosen}))
    return choices


@dataclass(frozen=True)
class _Trial:
    """A tree grown without a fold, and the sums of the fold's rows by the node where they end."""

    layout: Layout
    tree: Tree
    sums: Ints

    def losses(self, rule: Any, strengths: Floats) -> Floats:
        stopped = self._loss(self.sums)
        as_leaf = self._loss(pruning.reaching(self.tree, self.sums))
        parts = np.array_split(strengths, -(-len(strengths) * len(self.tree) // _AT_ONCE))
        return np.concatenate(
            [pruning.losses(self.tree, rule(self.tree, part), as_leaf, stopped) for part in parts]
        )

    def _loss(self, sums: Ints) -> Floats:
        counts, mean = self.layout.read(sums)
        if self.layout.regression:
            # The squared error, less that of predicting the root's mean: the squares cancel.
            guess, mean = self.tree.mean - self.tree.mean[0], mean - self.tree.mean[0]
            return counts[:, 0] * guess * (guess - 2 * mean)
        right = counts[np.arange(len(counts)), first_largest(self.tree.counts)]
        return counts.sum(axis=1) - right


def _prunings(shape: Settings, trials: list[_Trial]) -> list[tuple[float, Settings]]:
    """The held-out loss of each pruning that the settings allow, in the order of preference."""
    found: list[tuple[float, Settings]] = []

    def score(prune: str, rule: Any, name: str, strengths: Sequence[float]) -> None:
        total = sum((t.losses(rule, np.array(strengths)) for t in trials), np.zeros(len(strengths)))
        for loss, strength in zip(total, strengths, strict=True):
            chosen: dict[str, Any] = {"prune": prune, name: strength if prune != "none" else None}
            found.append((float(loss), replace(shape, **chosen)))

    if shape.prune in (None, "pessimistic") and not shape.regression:
        confidences = _CONFIDENCES if shape.confidence is None else [shape.confidence]
        score("pessimistic", pruning.pessimistic, "confidence", confidences)
    if shape.prune in (None, "cost-complexity"):
        alphas = _alphas([t.tree for t in trials]) if shape.alpha is None else [shape.alpha]
        score("cost-complexity", pruning.cost_complexity, "alpha", alphas)
    if shape.prune == "none":
        score("none", pruning.cost_complexity, "alpha", [0.0])
    return found


def _alphas(trees: list[Tree]) -> list[float]:
    """Falling steps from what prunes everything to what prunes nothing."""
    savings = np.concatenate([[], *(tree.gain * tree.rows / tree.rows[0] for tree in trees)])
    savings = savings[savings > 1e-9 * savings.max(initial=0)]
    if not len(savings):
        return [0.0]
    steps = np.arange(int(np.log(savings.max() / savings.min()) / np.log(_ALPHA_STEP)) + 1)
    return [float(f"{alpha:.2g}") for alpha in savings.max() * 1.1 / _ALPHA_STEP**steps] + [0.0]


def _held_out(grower: Grower, table: Encoded, plans: list[Plan], trees: list[Tree]) -> list[Ints]:
    edges = Edges(table.layout.features)
    routers = [Router.of(tree, edges) for tree in trees]
    task = partial(_sum_held_out, table.layout, plans, routers, grower.task_rows(table.layout))
    sums = table.blocks.map(task).reduce(_add, 1, "score the folds")
    return sums[0]


def _sum_held_out(
    layout: Layout, plans: list[Plan], routers: list[Router], rows: int, items: Iterator[Item]
) -> Iterable[Item]:
    for whole in joined(items, rows):
        drawer, sums = Drawer(whole, layout), []
        for plan, router in zip(plans, routers, strict=True):
            block, held = drawer.held_out(plan.sample)
            block = block.take(held)
            sums.append(layout.sum_by_group(block, router.route(block.codes), len(router.splits)))
        yield 0, sums


def _add(parts: list[list[Ints]]) -> list[Ints]:
    return [np.sum(arrays, axis=0) for arrays in zip(*parts, strict=True)]

"""Random forests: many roots in the same passes, shrunk as their out-of-bag rows advise."""

import itertools
import math
from collections.abc import Sequence
from copy import replace

import numpy as np

from id3spark.core.columns.blocks import Encoded, Layout
from id3spark.core.fitting.excerpt import Excerpt
from id3spark.core.fitting.objective import Objective, Truth, model_of
from id3spark.core.fitting.pruning import pruned
from id3spark.core.fitting.selection import Fitted
from id3spark.core.growing.grower import Plan
from id3spark.core.growing.passes import Grower
from id3spark.core.growing.sampling import Drawer, Fold, Sample, stream
from id3spark.core.trees.routing import Router
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import Tree
from id3spark.settings import Settings

OUT_OF_BAG = 0.3  # the share of the rows that each tree lacks
_ROUNDS = 40  # of drawing again; the bag of even one row is seldom empty
_LEAST_VISITS = 5  # bags that a row is in, on average
_FULLY_GROWN = 100_000  # rows, above which bags are smaller and leaves have a least size
_LEAF_STEP = 40  # in the square root of the rows, for each row of that size
_CHEAP_CELLS = 100_000  # rows times features
_CLEARLY = 0.8  # of the usual forest's loss; a smaller difference may be chance
_SHRINKAGES = (0, 0.3, 1, 3, 10, 30, 100, 300)  # rows
_JUDGES, _JUDGED_CELLS = 50_000, 2_000_000  # rows that judge them; and those times the classes


def fit_forests(
    grower: Grower, table: Encoded, settings: Settings, samples: Sequence[Sample]
) -> list[Fitted]:
    """One forest per sample."""
    layout, candidates = table.layout, _sized(table, settings)
    if settings.shrinkage is not None or settings.smoothing:
        return _grown(grower, table, candidates[0], samples)
    excerpt = Excerpt.of(
        table, min(_JUDGES, _JUDGED_CELLS // len(layout.class_weights)), settings.seed
    )
    judged = [
        [_shrunk(layout, forest, excerpt) for forest in _grown(grower, table, own, samples)]
        for own in candidates
    ]
    return [
        other if other_loss < _CLEARLY * loss else usual
        for (loss, usual), (other_loss, other) in zip(judged[0], judged[-1], strict=True)
    ]


def _grown(
    grower: Grower, table: Encoded, settings: Settings, samples: Sequence[Sample]
) -> list[Fitted]:
    forests: list[list[tuple[Tree, Plan]]] = [[] for _ in samples]
    out = 1 - _bag_share(table, settings)
    bags = (Fold.holdout(stream(settings.seed, 2, n), out) for n in itertools.count())
    # The bag of a tiny table can be empty. Another takes its place.
    for _ in range(_ROUNDS):
        owners = [i for i, trees in enumerate(forests) for _ in range(settings.trees - len(trees))]
        if not owners:
            break
        plans = [Plan(settings, samples[owner].less(next(bags))) for owner in owners]
        for owner, tree, plan in zip(owners, grower.grow(table, plans), plans, strict=True):
            if tree.rows[0]:
                forests[owner].append((pruned(table.layout, tree, settings), plan))
    return [Fitted(tuple(t for t, _ in own), tuple(p for _, p in own), {}) for own in forests]


def _bag_share(table: Encoded, settings: Settings) -> float:
    """On a large table bags are smaller, as long as the forest still sees each row a few times."""
    smaller = (1 - OUT_OF_BAG) * math.sqrt(_FULLY_GROWN / table.distinct)
    return min(max(smaller, _LEAST_VISITS / settings.trees), 1 - OUT_OF_BAG)


def _sized(table: Encoded, settings: Settings) -> list[Settings]:
    """The settings with the defaults that follow from the table's size. A small table can afford
    a second forest, whose nodes try twice the features."""
    layout, features = table.layout, len(table.layout.features)
    usual = features / 3 if settings.regression else math.sqrt(features)
    tries = settings.features_per_node or max(math.ceil(usual), min(features, 3))
    least = settings.min_rows_two_branches
    if least is None:  # a tree's leaves then grow in number as the square root of the rows
        rows = max(math.sqrt(table.distinct) - math.sqrt(_FULLY_GROWN), 0) / _LEAF_STEP
        least = float(f"{rows * layout.weight / table.distinct:.2g}")
    cheap = settings.features_per_node is None and table.distinct * features <= _CHEAP_CELLS
    counts = dict.fromkeys(min(count, features) for count in (tries, tries * (1 + cheap)))
    return [replace(settings, features_per_node=n, min_rows_two_branches=least) for n in counts]


def _shrunk(layout: Layout, forest: Fitted, excerpt: Excerpt) -> tuple[float, Fitted]:
    """The least loss out of bag, and the forest with the shrinkage that gives it."""
    if not forest.trees:
        return math.inf, forest
    settings, drawer = forest.plans[0].settings, Drawer(excerpt.block, layout)
    strengths = [float(f"{rows * layout.dispersion:.2g}") for rows in _SHRINKAGES]
    models = [model_of(layout, (), replace(settings, shrinkage=s)) for s in strengths]
    block, rows = drawer.sample(Sample(forest.plans[0].sample.without[:-1]))
    totals = np.zeros((block.size, len(models), len(layout.class_weights)))
    votes, edges = np.zeros(block.size), Edges(layout.features)
    for tree, plan in zip(forest.trees, forest.plans, strict=True):
        voters = rows[drawer.out_of_bag(plan.sample)[rows]]
        nodes = Router.of(tree, edges).route(block.codes, voters)
        totals[voters] += np.stack([model.outputs(tree, nodes) for model in models], axis=1)
        votes[voters] += 1
    if not len(judged := np.flatnonzero(votes)):
        return math.inf, forest
    block, outputs = block.take(judged), totals[judged] / votes[judged, None, None]
    labels = layout.numbers(block) if layout.regression else block.labels
    truth = Truth(labels, block.weights / layout.unit / excerpt.shares[block.labels])
    objective, decision = Objective(layout, settings), models[0].decision
    losses = [objective.pooled(truth, own, decision.classes(own)) for own in outputs.swapaxes(0, 1)]
    chosen = models[int(np.argmin(losses))].settings
    choice = {name: getattr(chosen, name) for name in ("features_per_node", "shrinkage")}
    plans = tuple(replace(plan, settings=chosen) for plan in forest.plans)
    return min(losses), Fitted(
        forest.trees, plans, {"chosen": choice | {"by": "the out-of-bag rows"}}
    )

"""Random forests: many roots in the same passes."""

import itertools
import math
from collections.abc import Sequence
from copy import replace

from id3spark.core.columns.blocks import Encoded
from id3spark.core.fitting.pruning import pruned
from id3spark.core.fitting.selection import Fitted
from id3spark.core.growing.grower import Plan
from id3spark.core.growing.passes import Grower
from id3spark.core.growing.sampling import Sample, stream
from id3spark.core.trees.tree import Tree
from id3spark.settings import Settings

_ROUNDS = 40  # of drawing again; a bootstrap of even one row is empty only 37% of the time


def fit_forests(
    grower: Grower, table: Encoded, settings: Settings, samples: Sequence[Sample]
) -> list[Fitted]:
    """One forest per sample."""
    features = len(table.layout.features)
    usual = features / 3 if settings.regression else math.sqrt(features)
    tries = settings.features_per_node or max(math.ceil(usual), min(features, 3))
    settings = replace(settings, features_per_node=min(tries, features))
    forests: list[list[tuple[Tree, Plan]]] = [[] for _ in samples]
    seeds = (stream(settings.seed, 2, number) for number in itertools.count())
    # The bootstrap of a tiny table can be empty. Another takes its place.
    for _ in range(_ROUNDS):
        owners = [i for i, trees in enumerate(forests) for _ in range(settings.trees - len(trees))]
        if not owners:
            break
        plans = [Plan(settings, Sample(samples[i].without, next(seeds))) for i in owners]
        for owner, tree, plan in zip(owners, grower.grow(table, plans), plans, strict=True):
            if tree.rows[0]:
                forests[owner].append((pruned(tree, settings), plan))
    return [
        Fitted(tuple(tree for tree, _ in forest), tuple(plan for _, plan in forest), {})
        for forest in forests
    ]

"""Models and evaluations for the tests of the report."""

from copy import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from id3spark.core.inspection.evaluate import Evaluator
from id3spark.core.table import LocalTable
from id3spark.core.trees.tree import Tree
from tests.export.support import balanced


def full(depth):
    """A full binary tree in which each split holds the rows of its two branches."""
    model = balanced(depth)
    [tree] = model.trees
    counts = tree.counts.copy()
    for above, level in reversed(list(pairwise(tree.levels))):
        counts[above] = counts[level].reshape(-1, 2, 2).sum(axis=1)
    leaves = Tree.of_leaves(tree.parent, tree.codes, counts, tree.mean, 0)
    return replace(model, trees=(replace(tree, tallies=leaves.tallies),))


def wordy(depth):
    """A full binary tree that asks about another column at each depth. Names differ in length."""
    model = full(depth)
    [tree], [column] = model.trees, model.features
    names = [f"x{level}" + " of a long name" * (level % 4 * 2) for level in range(depth)]
    tree.feature[:] = np.where(tree.feature < 0, -1, tree.depth)
    return replace(model, features=tuple(replace(column, name=name) for name in names))


def loans(rows, seed):
    """A table whose rarer class, `bad`, grows more likely with debt and in one region."""
    rng = np.random.default_rng(seed)
    debt, region = rng.integers(100, size=rows), rng.choice(list("NESW"), rows)
    bad = rng.random(rows) < debt / 200 + 0.2 * (region == "S")
    return pa.table({"debt": debt, "region": region, "loan": np.where(bad, "bad", "good")})


def evaluated(model, table):
    """What `show --input` hands to the report."""
    table = LocalTable.of(table)
    evaluator = Evaluator.of(model, table, by_node=len(model.trees) == 1)
    return evaluator.report(table, lambda: evaluator)

"""Holding a tree's predictions to the directions that the settings give its columns."""

from collections.abc import Sequence

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.trees.pooling import pooled
from id3spark.core.trees.tree import Tree
from id3spark.settings import Settings

MOST_POOLED = 2048  # nodes


def directions(features: Sequence[Column], settings: Settings) -> Ints:
    """For each feature: 1 if predictions may only rise with it, -1 if only fall, else 0."""
    given = settings.monotone or {}
    signs = {"up": 1, "down": -1, None: 0}
    return np.array([signs[given.get(column.name)] for column in features], np.int64)


def monotone(tree: Tree, features: Sequence[Column], values: Floats, settings: Settings) -> Floats:
    """Each node's value, changed so that no input can go against the settings' directions."""
    # A split that parts missing values from present ones orders nothing.
    sign = np.r_[directions(features, settings), 0][tree.feature] * ~np.isinf(tree.threshold)
    listed = np.flatnonzero((sign != 0) & np.isnan(tree.threshold))
    last_code = tree.codes.items[tree.codes.starts[tree.first_child[listed] + 2] - 1]
    sign[listed[last_code == MISSING]] = 0
    if settings.trees == 1 and len(tree) <= MOST_POOLED:
        return pooled(tree, features, values, sign)
    return _bounded(tree, values, sign)


def _bounded(tree: Tree, values: Floats, sign: Ints) -> Floats:
    """A split with a direction puts a bound between its two children's values, and all nodes
    below a child keep to its side of the bound. That is quick, but stricter than need be."""
    result = values.copy()
    low, high = np.full(len(tree), -np.inf), np.full(len(tree), np.inf)
    for above, level in zip(tree.levels, tree.levels[1:], strict=False):
        low[level], high[level] = low[tree.parent[level]], high[tree.parent[level]]
        splits = above.start + np.flatnonzero(sign[above])
        lesser = tree.first_child[splits] + (sign[splits] < 0)
        greater = tree.first_child[splits] + (sign[splits] > 0)
        ends = [values[side].clip(low[splits], high[splits]) for side in (lesser, greater)]
        high[lesser] = low[greater] = (ends[0] + ends[1]) / 2
        result[level] = values[level].clip(low[level], high[level])
    return result

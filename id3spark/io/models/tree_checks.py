"""What every saved or loaded tree must satisfy. The compiled kernels rely on it unchecked."""

from collections.abc import Sequence

import numpy as np

from id3spark.core.columns.column import Column
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.io.models.manifest import require


def check_tree(tree: Tree, label: Column, features: Sequence[Column]) -> None:
    parent = tree.parent[1:]
    require(
        tree.parent[0] == -1
        and ((parent >= 0) & (parent <= np.arange(len(parent)))).all()
        and (parent[:-1] <= parent[1:]).all(),
        "a tree's nodes are not in level order",
    )
    for asked in (tree.feature, tree.rivals):
        require(((asked >= LEAF) & (asked < len(features))).all(), "a feature is unknown")
    numeric = np.array([*(column.numeric for column in features), False])[tree.feature]
    children = np.bincount(parent, minlength=len(tree))
    require(
        np.where(numeric, children == 2, (children == 0) == (tree.feature == LEAF)).all(),
        "a node has the wrong number of children",
    )
    require((np.isnan(tree.threshold) != numeric).all(), "a threshold is absent or out of place")
    _check_branches(tree, features)
    require(
        tree.tallies.width == (1 if label.numeric else len(label.values))
        and (tree.tallies.amounts >= 0).all()
        and (tree.rows > 0).all(),
        "a node's counts are not valid",
    )
    require(((tree.trust > 0) & (tree.trust <= 1)).all(), "a split's trust is not valid")
    for numbers in (tree.rows, tree.mean, tree.gain, tree.rival_gains):
        require(np.isfinite(numbers).all(), "a node holds a number that is not finite")


def _check_branches(tree: Tree, features: Sequence[Column]) -> None:
    sizes, codes = tree.codes.sizes, tree.codes.items
    require(sizes[0] == 0, "a root has branch values")
    categorical = np.array([not column.numeric for column in features], np.bool_)
    named = categorical[tree.feature[tree.parent[1:]]]
    require((sizes + tree.rest)[1:][named].all(), "a branch has no value")
    takers = tree.parent[tree.rest]
    require(
        not (tree.rest[0] or tree.rest[1:][~named].any() or sizes[tree.rest].any())
        and (takers[:-1] < takers[1:]).all(),
        "a branch for all other values is out of place",
    )
    node = np.repeat(np.arange(len(tree)), sizes)
    parent = tree.parent[node].astype(np.int64)
    last_code = np.array([len(column.values) for column in features], np.int64)
    require(
        ((codes >= 0) & (codes <= last_code[tree.feature[parent]])).all()
        and ((codes[:-1] < codes[1:]) | (node[:-1] < node[1:])).all(),
        "a branch's values are unknown or out of order",
    )
    taken = np.sort((parent << 32) + codes)
    require((taken[:-1] < taken[1:]).all(), "two branches of a split take one value")

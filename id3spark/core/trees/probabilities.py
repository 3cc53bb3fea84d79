"""From a node's class counts to its class and probabilities."""

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.trees.tree import Tree

TIE = 1e-9
_TRACE = 1e-9  # of each class, so that a child that lacks it by luck can get it back


def first_largest(amounts: Floats) -> Ints:
    """The largest class of each row, and the first of those that differ only by rounding."""
    return np.argmax(amounts >= amounts.max(axis=1, keepdims=True) * (1 - TIE), axis=1)


def majorities(tree: Tree) -> Ints:
    """The largest class of each node."""
    return np.concatenate([first_largest(part) for part in tree.tallies.parts()])


def smoothed(tree: Tree, rows: float) -> Floats:
    """Class shares after each node has borrowed `rows` rows of its parent's smoothed shares."""
    counts = tree.tallies.dense()
    shares = counts / tree.rows[:, None]
    if not rows:
        return shares
    result = shares.copy()
    for level in tree.levels[1:]:
        borrowed = rows * result[tree.parent[level]]
        result[level] = (counts[level] + borrowed) / (tree.rows[level, None] + rows)
    # Smoothing never changes the predicted class. Classes that would overtake it share their
    # probability with it evenly, and a trace of the raw shares keeps it in front.
    winner = first_largest(counts)
    nodes = np.flatnonzero(first_largest(result) != winner)
    part = result[nodes]
    ahead = part >= result[nodes, winner[nodes], None] * (1 - TIE)
    even = (part * ahead).sum(axis=1, keepdims=True) / ahead.sum(axis=1, keepdims=True)
    result[nodes] = 0.999 * np.where(ahead, even, part) + 0.001 * shares[nodes]
    return result


def shrunk(tree: Tree, values: Floats, rows: Floats, strength: float) -> Floats:
    """[node, output] values of which each keeps rows / (rows + strength) of its step from its
    parent's shrunk value."""
    result = values.copy()
    for level in tree.levels[1:]:
        above = result[tree.parent[level]]
        kept = rows[level, None] / (rows[level, None] + strength)
        result[level] = above + (values[level] - above) * kept
    return result


def corrected(tree: Tree, outputs: Floats, regression: bool) -> Floats:
    """Outputs without the luck in splits on many-valued columns."""
    return without_luck(tree, outputs, regression, 0.0 if regression else 1.0)[0]


def without_luck(
    tree: Tree, outputs: Floats, regression: bool, at_roots: Floats | float
) -> tuple[Floats, Floats]:
    """[node, output] the corrected outputs, and the change that gives them.

    A many-valued split's values were picked for their labels, so its children lie too far from it.
    Each keeps the trusted part of its distance, and all nodes below it move along: by the same
    amount in regression, else by the same factor in each class. `at_roots` is that change so far.
    """
    outputs = outputs if regression else outputs + _TRACE * outputs[0]
    change = np.empty(outputs.shape)
    change[: tree.roots] = at_roots
    for level in tree.levels[1:]:
        parent, own = tree.parent[level], outputs[level]
        luck = (1 - tree.trust[parent, None]) * (own - outputs[parent])
        if regression:
            change[level] = change[parent] - luck
        else:
            change[level] = change[parent] * (1 - luck / np.where(own > 0, own, 1))
    if regression:
        return outputs + change, change
    outputs = outputs * change
    return outputs / outputs.sum(axis=1, keepdims=True).clip(1e-300), change

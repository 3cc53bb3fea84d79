"""Cutting a grown tree back. Each rule works from the leaves up, one level at a time."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints, run_starts
from id3spark.core.columns.blocks import Layout
from id3spark.core.fitting.objective import Objective, model_of
from id3spark.core.fitting.subtrees import Subtrees
from id3spark.core.trees.probabilities import TIE
from id3spark.core.trees.tallies import node_runs
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.settings import Settings


def pruned(layout: Layout, tree: Tree, settings: Settings) -> Tree:
    """The tree as resolved settings leave it."""
    if not tree.rows[0]:
        return tree
    if settings.prune == "pessimistic":
        tree = tree.cut(pessimistic(tree, np.array([settings.confidence]))[:, 0])
    elif settings.prune == "cost-complexity":
        tree = tree.cut(cost_complexity(tree, np.array([settings.alpha]))[:, 0])
    if settings.max_leaves and len(tree.leaves) > settings.max_leaves:
        subtrees = Subtrees(tree, Objective(layout, settings), settings.max_leaves)
        tree = subtrees.best(settings.max_leaves).tree
    if settings.monotone and settings.trees == 1:
        tree = tree.cut(_levelled(tree, model_of(layout, (), settings).outputs(tree)))
    return tree.cut(_uniform(tree))


def pessimistic(tree: Tree, confidences: Floats) -> Bools:
    """[node, confidence]: whether C4.5 expects a leaf to err no more than the node's subtree."""
    rows = tree.rows[:, None]
    errors = rows - tree.tallies.largest()[:, None]
    estimates = _upper_errors(rows, errors, confidences)
    ends = np.zeros(estimates.shape, np.bool_)
    for nodes, below in _upwards(tree, estimates):
        ends[nodes] = estimates[nodes] <= below + 0.1
        estimates[nodes] = np.where(ends[nodes], estimates[nodes], below)
    return ends


def cost_complexity(tree: Tree, alphas: Floats) -> Bools:
    """[node, alpha]: whether the node's best subtree saves no more than alpha per added leaf.

    The saving is in impurity, weighted by the share of all rows, as in scikit-learn.
    """
    savings = np.zeros((len(tree), len(alphas)))
    ends = np.zeros(savings.shape, np.bool_)
    own, added = tree.gain * tree.rows / tree.rows[0], np.diff(tree.first_child) - 1
    for nodes, below in _upwards(tree, savings):
        saving = below + own[nodes, None] - added[nodes, None] * alphas
        ends[nodes] = saving <= TIE * alphas
        savings[nodes] = saving.clip(0)
    return ends


def reaching(tree: Tree, stopped: np.ndarray) -> np.ndarray:
    """Sums over each node's subtree."""
    total = stopped.copy()
    for nodes, below in _upwards(tree, total):
        total[nodes] += below
    return total


def _levelled(tree: Tree, outputs: Floats) -> Bools:
    """The nodes whose leaves monotone directions have all given one output."""
    ends = np.where(tree.feature == LEAF, outputs[:, 0], np.nan)
    for level in reversed(tree.levels[1:]):
        starts = run_starts(parents := tree.parent[level])
        low, high = (f.reduceat(ends[level], starts) for f in (np.minimum, np.maximum))
        ends[parents[starts]] = np.where(low == high, low, np.nan)
    return ~np.isnan(ends)


def _uniform(tree: Tree) -> Bools:
    """The nodes below which every leaf has the node's own distribution."""
    differs = np.zeros((len(tree), 1), np.int64)
    # Only a split without gain can have such children, and those are few.
    flat = (tree.feature != LEAF) & (tree.gain <= 1e-12 * tree.gain.max(initial=1))
    if not flat.any():
        return flat
    nodes = np.flatnonzero(flat[tree.parent] & (tree.parent >= 0))
    above = tree.parent[nodes]
    apart = np.zeros(len(nodes))
    for run in node_runs(len(nodes), tree.tallies.width):
        own, theirs = (tree.tallies.dense(n[run]) / tree.rows[n[run], None] for n in (nodes, above))
        apart[run] = np.abs(own - theirs).max(axis=1, initial=0)
    moved = np.abs(tree.mean[nodes] - tree.mean[above]) > 4 * np.spacing(np.abs(tree.mean[above]))
    differs[above[(apart > 1e-12) | moved]] = 1
    differs[(tree.feature != LEAF) & ~flat] = 1
    return flat & (reaching(tree, differs)[:, 0] == 0)


def _upwards(tree: Tree, amounts: np.ndarray) -> Iterator[tuple[Ints, np.ndarray]]:
    """Each level's splits, deepest first, with their children's amounts summed as they then are."""
    for level in reversed(tree.levels[1:]):
        parents = tree.parent[level]
        starts = run_starts(parents)
        yield parents[starts], np.add.reduceat(amounts[level], starts)


def _upper_errors(rows: Floats, errors: Floats, confidences: Floats) -> Floats:
    """The upper end of the binomial confidence interval of the errors, in C4.5's approximation:
    exact for none, Wilson's bound with a continuity correction from one on, and linear between."""
    z = np.array([NormalDist().inv_cdf(1 - confidence) for confidence in confidences])
    none = rows * (1 - confidences ** (1 / rows))
    rate = np.minimum((np.maximum(errors, 1) + 0.5) / rows, 1)
    width = z * np.sqrt(rate * (1 - rate) / rows + (z / rows / 2) ** 2)
    some = rows * (rate + z * z / rows / 2 + width) / (1 + z * z / rows)
    return np.where(errors < 1, none + errors * (some - none), some)

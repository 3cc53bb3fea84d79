"""Giving a tree that was found on an excerpt the counts of the whole table."""

from collections.abc import Iterable, Iterator
from copy import replace
from functools import partial

import numpy as np

from id3spark.core.arrays import Floats, Ints, Ragged, offsets
from id3spark.core.columns.blocks import Encoded, Layout, joined
from id3spark.core.dataset import Item
from id3spark.core.fitting.pruning import reaching
from id3spark.core.growing.grower import Plan
from id3spark.core.growing.sampling import Drawer, Sample
from id3spark.core.trees.routing import Router
from id3spark.core.trees.tallies import Tallies
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import LEAF, Tree

_ROWS_AT_ONCE = 1 << 17


def recounted(table: Encoded, plan: Plan, tree: Tree, share: float) -> Tree:
    """The excerpt had this `share` of the rows. A value that it lacked at a node joins the node's
    largest branch."""
    layout, edges = table.layout, Edges(table.layout.features)
    size = 8 * len(tree) * (len(layout.factors) + 1)
    while True:
        task = partial(_count, layout, plan.sample, Router.of(tree, edges))
        sums, strays = table.blocks.map(task).reduce(_merge, 1, "count the tree's rows", size)[0]
        if not len(strays):
            break
        tree = _with_values(tree, strays >> 32, strays & 0xFFFFFFFF)
    counts, mean = layout.read(reaching(tree, sums))
    trust = tree.trust / (tree.trust + share * (1 - tree.trust))  # other rows have no luck
    tree = replace(tree, tallies=Tallies.of(counts), mean=mean, trust=trust.astype(np.float32))
    tree = replace(tree, gain=_gains(tree, str(plan.settings.criterion)) * trust)
    too_small = np.zeros(len(tree) + 1, np.bool_)
    too_small[tree.parent[tree.rows < plan.settings.min_rows_leaf]] = True
    return tree.cut(too_small[:-1])


def _count(layout: Layout, sample: Sample, router: Router, items: Iterator[Item]) -> Iterable[Item]:
    """Items of the sums by the node where rows end, and the (node, code) that stopped any."""
    for whole in joined(items, _ROWS_AT_ONCE):
        block, rows = Drawer(whole, layout).sample(sample)
        block = block.take(rows) if len(rows) < block.size else block
        nodes = router.route(block.codes).astype(np.int64)
        stopped = np.flatnonzero(router.splits[nodes, 0] != LEAF)
        codes = block.codes[stopped, router.splits[nodes[stopped], 0]]
        strays = np.unique((nodes[stopped] << 32) + codes)
        yield 0, (layout.sum_by_group(block, nodes, len(router.splits)), strays)


def _merge(parts: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    sums, strays = zip(*parts, strict=True)
    return np.sum(sums, axis=0), np.unique(np.concatenate(strays))


def _with_values(tree: Tree, nodes: Ints, codes: Ints) -> Tree:
    largest = [max(tree.children(node), key=lambda child: tree.rows[child]) for node in nodes]
    children = np.r_[np.repeat(np.arange(len(tree)), tree.codes.sizes), largest]
    codes = np.r_[tree.codes.items, codes].astype(tree.codes.items.dtype)
    starts = offsets(np.bincount(children, minlength=len(tree)))
    return replace(tree, codes=Ragged(starts, codes[np.lexsort((codes, children))]))


def _gains(tree: Tree, criterion: str) -> Floats:
    """Each split's fall in impurity, as the mean distance of its children from it."""
    parent, shares = tree.parent[1:], tree.counts / tree.rows[:, None]
    if criterion == "variance":
        distance = (tree.mean[1:] - tree.mean[parent]) ** 2
    elif criterion == "gini":
        distance = ((shares[1:] - shares[parent]) ** 2).sum(axis=1)
    else:
        ratios = np.divide(
            shares[1:], shares[parent], out=np.ones_like(shares[1:]), where=shares[1:] > 0
        )
        distance = (shares[1:] * np.log2(ratios)).sum(axis=1).clip(0)
    return np.bincount(parent, distance * tree.rows[1:], len(tree)) / tree.rows

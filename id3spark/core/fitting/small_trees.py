"""Searching for the best tree of at most `max_leaves` leaves.

The greedy tree comes first. Then each round takes the best tree so far and the most promising
ones, tries the next best splits at each of their nodes, all as roots of one growing, and lets
dynamic programming choose again. The search runs on the driver, on an excerpt of a large table,
whose tree is then counted on all rows.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import replace
from typing import Any, NamedTuple

import numpy as np

from id3spark.core.arrays import Ints, offsets, spans
from id3spark.core.columns.blocks import Block, Encoded, Layout
from id3spark.core.dataset import local_threads
from id3spark.core.fitting import pruning
from id3spark.core.fitting.excerpt import Excerpt
from id3spark.core.fitting.objective import Objective, Truth
from id3spark.core.fitting.recounting import recounted
from id3spark.core.fitting.selection import Fitted, choice_folds, needs_choice, smoothed
from id3spark.core.fitting.subtrees import Subtree, Subtrees
from id3spark.core.fitting.trials import Trial, pooled, summed
from id3spark.core.growing.grower import Open, Plan, grow_in_memory
from id3spark.core.growing.sampling import Drawer, Sample
from id3spark.core.trees.routing import Router, every_row
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import Tree
from id3spark.settings import Settings

_ROWS, _ROWS_PER_LEAF = 60_000, 1000  # of the excerpt
_FOLDS, _FOLD_EFFORT, _EFFORT_BESIDE_FOLDS = 5, 0.25, 3.0
_LEAF_TOLL = 1.0  # in rows, each with the loss of a constant prediction
_NEAR, _WORTH_A_LEAF = 0.75, 0.02  # of the limit on leaves; of what all splits save
_SIZES_SHOWN = 16
# Other ways to split a node, as a `Rule`'s rank and variant. Only the root tries them all.
_WAYS = [
    (0, 0),
    (1, 0),
    (2, 0),
    (0, 1),
    (1, 1),
    (3, 0),
    (2, 1),
    (0, 2),
]
_WAYS_BELOW_THE_ROOT = len(_WAYS)
_WAYS += [(4, 0), (5, 0), (3, 1), (1, 2), (6, 0), (7, 0)]
_SPARE_LEVELS = 2  # beyond those of a balanced subtree
_HOPES = 0.03, 0.12
_ROUNDS = 20
_DETOUR = 1.5  # mistakes that another split than the greedy one must save, or it may be luck
_EFFORT = 60  # times that each row may start from a root
_FREE_CELLS = 40_000_000  # rows times features that any search may spend
_WIDE_CELL = 8  # what a feature of many values counts as, since each is a place to cut


def fit_small_trees(table: Encoded, settings: Settings, samples: Sequence[Sample]) -> list[Fitted]:
    """One tree per sample. Where the settings leave pruning open, folds choose its size."""
    assert settings.max_leaves is not None
    excerpt = Excerpt.of(table, max(_ROWS, _ROWS_PER_LEAF * settings.max_leaves), settings.seed)
    folds, method = choice_folds(table.layout, settings, _FOLDS)
    if not needs_choice(settings):
        folds, method = [], "training rows"
    search = _Search(table.layout, excerpt, smoothed(settings))
    fits = []
    with ThreadPoolExecutor(local_threads()) as pool:
        for sample in samples:
            parts = [sample, *(sample.less(fold) for fold in folds)]
            efforts = [_EFFORT_BESIDE_FOLDS] + [_FOLD_EFFORT] * len(folds) if folds else [1.0]
            found = list(pool.map(search.run, parts, efforts))
            judged = list(zip(parts, found, strict=True))[bool(folds) :]
            size, points = search.by_size(judged, held=bool(folds))
            if not folds or _worth_the_limit(found[0], size, settings.max_leaves):
                size = settings.max_leaves
            tree = search.best(found[0], size)
            if not excerpt.whole:
                tree = recounted(
                    table, Plan(search.settings, sample), tree, float(excerpt.shares.max())
                )
            chosen = search.settings if not folds else replace(search.settings, prune="none")
            sizes = {"metric": search.objective.name, "by": method, "points": points}
            tree = pruning.pruned(table.layout, tree, chosen)
            notes: dict[str, Any] = {"sizes": sizes}
            if folds:
                notes["chosen"] = {"leaves": len(tree.leaves), "by": method}
            fits.append(Fitted((tree,), (Plan(chosen, sample),), notes))
    return fits


def _worth_the_limit(graph: Subtrees, size: int, limit: int) -> bool:
    """Folds cannot tell sizes near the limit apart, so there the tree's own rows decide."""
    saved, more = graph.loss(1) - graph.loss(limit), graph.loss(size) - graph.loss(limit)
    return size > _NEAR * limit and more > _WORTH_A_LEAF * saved * (limit - size)


class _Try(NamedTuple):
    """A subtree to grow for a node of the graph."""

    node: int
    start: int  # the range of the node's rows
    stop: int
    levels: int
    way: int  # its place in `_WAYS`


class _Search:
    """Searches on samples of one excerpt."""

    def __init__(self, layout: Layout, excerpt: Excerpt, settings: Settings) -> None:
        assert settings.max_leaves is not None
        self._excerpt, self._true, self._most = excerpt, layout, settings.max_leaves
        self._layout, self._edges = excerpt.scaled(layout), Edges(layout.features)
        deepest = self._most - 1 if settings.max_depth is None else settings.max_depth
        self._deepest = min(deepest, self._most - 1)
        self.settings, self.objective = settings, Objective(layout, settings)
        self._held = Objective(self._layout, settings)  # on the excerpt, with the directions
        self._free = Objective(self._layout, replace(settings, monotone=None))
        self._width = sum(_WIDE_CELL if column.size > 64 else 1 for column in layout.features)
        self._detour = _DETOUR * self._free.leaf_mistake * needs_choice(settings)
        shape = replace(settings, max_depth=self._deepest)
        self._plans = [Plan(shape, Sample(), *way) for way in _WAYS]

    def run(self, sample: Sample, effort: float) -> Subtrees:
        """The graph of all splits that were tried, with this multiple of the usual `effort`."""
        block, rows = Drawer(self._excerpt.block, self._layout).sample(sample)
        block = block.take(rows)
        greedy = [_Try(0, 0, block.size, self._deepest, 0)]
        graph = Subtrees(
            self._grown(block, every_row(block.size), greedy), self.objective, self._most
        )
        share = min(effort, 1)  # more is spent only on a table that is too large to exhaust
        budget = max(effort * _EFFORT * block.size, share * _FREE_CELLS / self._width)
        tried: set[int] = set()
        for _ in range(math.ceil(_ROUNDS * share)):
            rows, tries = np.zeros(0, np.int32), list[_Try]()
            for found in (graph.best(self._most), *map(graph.promising, _HOPES)):
                order, more = self._tries(block, found, len(rows), tried, budget)
                rows, tries = np.r_[rows, order], tries + more
                budget -= sum(each.stop - each.start for each in more)
                if tries and tries[0].node == 0:  # the root's other splits come first
                    break
            if not tries:
                break
            nodes, *_, ways = np.array(tries).T
            graph.offer(self._grown(block, rows, tries), nodes, self._detour * (ways > 0))
        return graph

    def _tries(
        self, block: Block, found: Subtree, offset: int, tried: set[int], budget: float
    ) -> tuple[Ints, list[_Try]]:
        """The block's rows by node, and other splits for the nodes that are not yet `tried`."""
        tree, tries = found.tree, list[_Try]()
        ends = Router.of(tree, self._edges).route(block.codes)
        order, bounds, leaves = _rows_by_node(tree, ends)
        for place, node in enumerate(found.nodes.tolist()):
            start, stop = (bounds[place] + offset).tolist()
            levels = math.ceil(math.log2(leaves[place])) + _SPARE_LEVELS
            levels = min(levels, self._deepest - int(tree.depth[place]))
            ways = range(_WAYS_BELOW_THE_ROOT if place else len(_WAYS))
            if node not in tried and levels > 0 and 0 < len(ways) * (stop - start) <= budget:
                tried.add(node)
                budget -= len(ways) * (stop - start)
                tries += [_Try(node, start, stop, levels, way) for way in ways]
                if not place:
                    break
        return order, tries

    def _grown(self, block: Block, rows: Ints, tries: list[_Try]) -> Tree:
        _, starts, stops, levels, ways = np.array(tries).T
        sizes = stops - starts
        roots = Open.roots(ways, len(self._layout.features), sizes)
        roots = roots._replace(depth=self._deepest - levels)
        own = block, rows[spans(starts, sizes)], offsets(sizes)
        return grow_in_memory(self._layout, self._plans, roots, lambda: own)

    def best(self, graph: Subtrees, size: int) -> Tree:
        """The best tree of a size. The graph's losses do not see what monotone directions pool,
        so where they pool anything, trees with other roots are judged as they would predict."""
        tree = graph.best(size).tree
        if not self.settings.monotone or not tree.rows[0]:
            return tree
        loss = self._own_loss(self._held, tree)
        if math.isclose(loss, self._own_loss(self._free, tree), abs_tol=1e-12):
            return tree
        others = ((self._own_loss(self._held, other), other) for other in graph.by_root(size))
        return min([(loss, tree), *others], key=lambda judged: judged[0])[1]

    def _own_loss(self, objective: Objective, tree: Tree) -> float:
        leaves = tree.leaves
        if self._layout.regression:
            errors = tree.rows * (tree.mean - tree.mean[0]) ** 2
            own = Trial(tree, leaves, Truth(tree.mean[leaves], tree.rows[leaves]))
            return float(own.losses(objective, leaves[:, None])[0] - errors[leaves].sum())
        places, labels = np.nonzero(counts := tree.counts[leaves] / self._layout.class_weights)
        own = Trial(tree, leaves[places], Truth(labels, counts[places, labels]))
        return float(own.losses(objective, own.nodes[:, None])[0])

    def by_size(
        self, searches: list[tuple[Sample, Subtrees]], held: bool
    ) -> tuple[int, list[dict[str, Any]]]:
        """The size with the least loss, and the score of each. The rows are those that were
        `held` out of each search, or else its own."""
        blocks, drawer = [], Drawer(self._excerpt.block, self._true)
        for sample, _ in searches:
            block, rows = drawer.held_out(sample) if held else drawer.sample(sample)
            blocks.append(block.take(rows))
        steps = np.geomspace(1, self._most, _SIZES_SHOWN).round().astype(int).tolist()
        sizes = range(1, self._most + 1) if self._most <= _SIZES_SHOWN else sorted(set(steps))
        losses, points, objective = [], [], self.objective
        for size in sizes:
            pairs = zip(searches, blocks, strict=True)
            trials = [self._trial(self.best(graph, size), block) for (_, graph), block in pairs]
            trials = [trial for trial in trials if trial.tree.rows[0] and len(trial.nodes)]
            if not trials:
                return self._most, []
            found = pooled(objective, trials, [trial.nodes for trial in trials])
            losses.append(objective.pooled(*found))
            points.append({"leaves": size, "score": objective.score(*found)})
        # The folds' shorter searches overfit less than the full one, so a leaf must earn a toll.
        toll = _LEAF_TOLL * losses[0] / self._true.observations if objective.by_row else 0
        return sizes[int(np.argmin(np.add(losses, np.multiply(toll, sizes))))], points

    def _trial(self, tree: Tree, block: Block) -> Trial:
        nodes = Router.of(tree, self._edges).route(block.codes)
        trial = Trial.of(self._true, tree, summed(self._true, block, nodes))
        labels, weights = trial.truth
        shares = self._excerpt.shares[0 if self._true.regression else labels]
        return replace(trial, truth=trial.truth._replace(weights=weights / shares))


def _rows_by_node(tree: Tree, ends: Ints) -> tuple[Ints, Ints, Ints]:
    """The rows in an order in which each node's lie together, [node, 2] the range of each, and
    the leaves below each."""
    own = np.column_stack([np.bincount(ends, minlength=len(tree)), tree.feature < 0])
    sizes, leaves = pruning.reaching(tree, own).T
    starts = np.zeros(len(tree), np.int64)
    for level in tree.levels[1:]:
        parent, before = tree.parent[level], np.cumsum(sizes[level]) - sizes[level]
        first = tree.first_child[parent] - level.start
        starts[level] = starts[parent] + own[parent, 0] + before - before[first]
    order = np.argsort(starts[ends].astype(np.int32), kind="stable").astype(np.int32)
    return order, np.column_stack([starts, starts + sizes]), leaves

"""Searching for the best tree of at most `max_leaves` leaves.

The greedy tree comes first. Then each round takes the best trees so far, tries the next best
splits at each of their nodes, all as roots of one growing, and lets dynamic programming choose
again. The search runs on the driver, on an excerpt of a large table, whose tree is then counted
on all rows.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import replace
from typing import Any

import numpy as np

from id3spark.core.arrays import Ints, spans
from id3spark.core.columns.blocks import Block, Encoded, Layout
from id3spark.core.dataset import local_threads
from id3spark.core.fitting import pruning
from id3spark.core.fitting.excerpt import Excerpt
from id3spark.core.fitting.objective import Objective
from id3spark.core.fitting.recounting import recounted
from id3spark.core.fitting.selection import Fitted, choice_folds, needs_choice, smoothed
from id3spark.core.fitting.subtrees import Subtree, Subtrees
from id3spark.core.fitting.trials import Trial, pooled, summed
from id3spark.core.growing.grower import Open, Plan, grow_in_memory
from id3spark.core.growing.sampling import Drawer, Sample
from id3spark.core.trees.routing import Router
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import Tree
from id3spark.settings import Settings

_ROWS, _ROWS_PER_LEAF = 60_000, 1000  # of the excerpt
_FOLDS, _FOLD_EFFORT = 5, 0.25
_CRITERIA = ["entropy", "gini"]
_SPARE_LEVELS = 2  # beyond those of a balanced subtree
_SIZES_SHOWN = 16
_ROOT_RANKS, _RANKS = 6, 3  # features that are tried by each criterion
_BEAM = 4  # splits of the root that are followed up
_ROUNDS = 8
_EFFORT = 40  # times that each row may start from a root
_FREE_CELLS = 4_000_000  # rows times features that cost less than the rounds' overhead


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
            found = list(pool.map(search.run, parts, [1.0] + [_FOLD_EFFORT] * len(folds)))
            judged = list(zip(parts, found, strict=True))[bool(folds) :]
            size, points = search.by_size(judged, held=bool(folds))
            tree = found[0].best(size if folds else settings.max_leaves).tree
            if not excerpt.whole:
                tree = recounted(table, Plan(search.shapes[0], sample), tree, excerpt.shares.max())
            chosen = search.shapes[0] if not folds else replace(search.shapes[0], prune="none")
            sizes = {"metric": search.objective.name, "by": method, "points": points}
            tree = pruning.pruned(table.layout, tree, chosen)
            notes: dict[str, Any] = {"sizes": sizes}
            if folds:
                notes["chosen"] = {"leaves": len(tree.leaves), "by": method}
            fits.append(Fitted((tree,), (Plan(chosen, sample),), notes))
    return fits


class _Search:
    """Searches on samples of one excerpt."""

    def __init__(self, layout: Layout, excerpt: Excerpt, settings: Settings) -> None:
        assert settings.max_leaves is not None
        self._excerpt, self._true, self._most = excerpt, layout, settings.max_leaves
        self._layout, self._edges = excerpt.scaled(layout), Edges(layout.features)
        deepest = self._most - 1 if settings.max_depth is None else settings.max_depth
        self._deepest = min(deepest, self._most - 1)
        criteria = [settings.criterion] if settings.criterion else _CRITERIA
        self.shapes = [replace(settings, criterion=criterion) for criterion in criteria]
        self.objective = Objective(layout, self.shapes[0])

    def run(self, sample: Sample, effort: float) -> Subtrees:
        block, rows = Drawer(self._excerpt.block, self._layout).sample(sample)
        block = block.take(rows)
        everything = np.arange(block.size, dtype=np.int32)
        greedy = self._grown(block, everything, np.array([[0, block.size, self._deepest, 0, 0]]))
        graph = Subtrees(greedy, self.objective, self._most)
        budget = effort * max(_EFFORT * block.size, _FREE_CELLS / len(self._layout.features))
        roots, tried = [0], set[int]()
        for _ in range(_ROUNDS):
            roots.sort(key=lambda root: graph.loss(self._most, root))
            beam = [graph.best(self._most, root) for root in roots[: _BEAM + 1]]
            nodes, rows, tries = self._tries(block, beam, tried, budget)
            if not len(nodes):
                break
            budget -= (tries[:, 1] - tries[:, 0]).sum()
            roots += graph.offer(self._grown(block, rows, tries), nodes)[nodes == 0].tolist()
        return graph

    def _tries(
        self, block: Block, beam: list[Subtree], tried: set[int], budget: float
    ) -> tuple[Ints, Ints, Ints]:
        """The graph's nodes to split in other ways, an array of rows, and for each way: its range
        in those rows, the levels to grow, its criterion and its rank."""
        nodes, rows, tries = [], [], []
        for tree, own in beam:
            order, bounds, leaves = _rows_by_node(
                tree, Router.of(tree, self._edges).route(block.codes)
            )
            bounds += block.size * len(rows)
            rows.append(order)
            for place, node in enumerate([0, *own[1:].tolist()]):
                levels = min(
                    math.ceil(math.log2(leaves[place])) + _SPARE_LEVELS,
                    self._deepest - tree.depth[place],
                )
                ranks = min(_RANKS if place else _ROOT_RANKS, len(self._layout.features))
                ways = [(c, rank) for rank in range(ranks) for c in range(len(self.shapes))]
                cost = len(ways) * (bounds[place, 1] - bounds[place, 0])
                if node in tried or levels < 1 or not 0 < cost <= budget:
                    continue
                tried.add(node)
                budget -= cost
                nodes += [node] * len(ways)
                tries += [(*bounds[place], levels, *way) for way in ways]
            if 0 in nodes:  # the root's other splits come before anything below it
                break
        return np.array(nodes), np.concatenate(rows), np.array(tries, np.int64)

    def _grown(self, block: Block, rows: Ints, tries: Ints) -> Tree:
        starts, stops, levels, criteria, ranks = tries.T
        shapes = [replace(shape, max_depth=self._deepest) for shape in self.shapes]
        plans = [Plan(shape, Sample(), rank) for rank in range(_ROOT_RANKS) for shape in shapes]
        sizes, features = stops - starts, len(self._layout.features)
        roots = Open.roots(ranks * len(shapes) + criteria, features, sizes)
        roots = roots._replace(depth=self._deepest - levels)
        own = block, rows[spans(starts, sizes)], np.r_[0, np.cumsum(sizes)]
        return grow_in_memory(self._layout, plans, roots, lambda: own)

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
            trials = [self._trial(graph.best(size).tree, block) for (_, graph), block in pairs]
            trials = [trial for trial in trials if trial.tree.rows[0] and len(trial.nodes)]
            if not trials:
                return self._most, []
            found = pooled(objective, trials, [trial.nodes for trial in trials])
            losses.append(objective.pooled(*found))
            points.append({"leaves": size, "score": objective.score(*found)})
        return sizes[int(np.argmin(losses))], points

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

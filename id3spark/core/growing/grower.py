"""The grower: level by level, it asks a source for counts and adds the children of each split."""

from collections.abc import Callable, Iterable, Sequence
from copy import replace
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints, Ragged, offsets, run_starts, spans, sum_by_key
from id3spark.core.columns.blocks import Block, Layout
from id3spark.core.growing.branches import Branches
from id3spark.core.growing.counting import Counter, Counts, Tables
from id3spark.core.growing.sampling import Sample, mix
from id3spark.core.growing.splitting import LEAST_IMPURITY, ONLY_FOR_ROOTS, Splits, Splitter, rule
from id3spark.core.trees.routing import Router, every_row
from id3spark.core.trees.tallies import WIDE, Tallies
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.errors import CHANGED_INPUT, UserError
from id3spark.settings import Settings
from id3spark.wording import named

RIVALS = 4
MAX_MODEL_BYTES = 16 << 30
_COPIES = 3  # of a model that are in memory while it is joined, pruned and saved
_COPY_EVERY = 4  # levels between copies that bring each node's rows together in memory
_CACHED_BYTES = 1 << 20


@dataclass(frozen=True)
class Plan:
    """What to grow from one root."""

    settings: Settings  # resolved
    sample: Sample
    rank: int = 0  # this and the next pick another split than the best for the root: see `Rule`
    variant: int = 0
    least_impurity: float = 0.0  # times its rows, that a node needs if pruning is to keep its split


class Open(NamedTuple):
    """Nodes that are still to be split."""

    node: Ints
    plan: Ints
    depth: Ints
    key: Ints  # follows from the seed and the path; draws the features of a forest's node
    tries: Ints  # how many features are counted
    rows: Floats  # an estimate from the weight, to plan memory by
    most: Ints  # rows that it cannot exceed
    weight: Ints  # the exact sum that counting must find again; -1 if unknown
    favoured: Ints  # [node, place] the runners-up at its parent, where those are to win its ties

    @staticmethod
    def roots(plan: Ints, tries: Ints | int, rows: Ints | Floats) -> Open:
        """Nodes that nobody has counted, with about so many rows."""
        zeros = np.zeros(len(plan), np.int64)
        most = np.ceil(rows).astype(np.int64)
        keys = zeros.astype(np.uint64)
        nodes, favoured = np.arange(len(plan)), np.zeros((len(plan), 0), np.int32)
        return Open(nodes, plan, zeros, keys, zeros + tries, most + 0.0, most, zeros - 1, favoured)

    @property
    def size(self) -> int:
        return len(self.node)

    def take(self, which: Ints | Bools | slice) -> Open:
        return Open._make(array[which] for array in self)

    @staticmethod
    def concat(parts: Sequence[Open]) -> Open:
        return Open(*map(np.concatenate, zip(*parts, strict=True)))


def check_size(nodes: int, layout: Layout) -> None:
    """Refuse trees that would outgrow the driver's memory."""
    if nodes * _COPIES * (80 + 8 * min(len(layout.class_weights), WIDE)) > MAX_MODEL_BYTES:
        raise UserError(
            f"The trees have reached {nodes:,} nodes, over the limit of {MAX_MODEL_BYTES >> 30} "
            f"GiB in memory. Bound them with {named('max_depth')} or {named('min_rows_leaf')}."
        )


class CountSource(Protocol):
    def counts(self, nodes: Open) -> Iterable[Counts]:
        """The counts of these nodes, in order, in runs that fit in memory."""


class _Sums(NamedTuple):
    """What the rows of some nodes add up to."""

    tallies: Tallies
    mean: Floats
    weight: Ints  # exact, without class weights


class Growth:
    """Trees in the making. `open` are the nodes of the last level that may split."""

    def __init__(self, layout: Layout, plans: Sequence[Plan], roots: Open) -> None:
        self.open = roots._replace(node=np.arange(roots.size))
        self.edges = Edges(layout.features)
        self._layout, self._settings = layout, plans[0].settings  # plans share their limits
        self._rules = np.array(
            [rule(p.settings, layout, p.least_impurity, p.rank, p.variant) for p in plans], float
        )
        self._splitter = Splitter(layout, RIVALS if self._settings.trees == 1 else 0)
        # Deep in a tree many features tie, and the parent's larger sample knows which is better.
        self._favours = self._splitter.rivals * (self._settings.algorithm == "auto")
        if not roots.favoured.shape[1]:
            none = np.full((roots.size, self._favours), LEAF, np.int32)
            self.open = self.open._replace(favoured=none)
        nothing = np.zeros(0, np.int64)
        blank = self._summed(nothing, nothing, nothing, roots.size)
        self._levels = [self._leaves(np.full(roots.size, -1), Ragged.empty(roots.size), blank)]
        self._start = 0  # the number of the last level's first node

    @property
    def levels_left(self) -> float:
        deepest = self._settings.max_depth
        return np.inf if deepest is None else deepest - int(self.open.depth.min())

    def tree(self) -> Tree:
        return Tree.concat(self._levels)

    def find(self, source: CountSource) -> Splits:
        """The best split of each open node."""
        splits = self._search(source, self.open)
        features = len(self._layout.features)
        failed = np.flatnonzero((splits.feature == LEAF) & (self.open.tries < features))
        if not len(failed):
            return splits
        # None of the features that a forest's node drew can split it, so it tries them all.
        again = self.open.take(failed)._replace(tries=np.full(len(failed), features))
        both = Splits.concat([splits, self._search(source, again)])
        nodes = np.arange(self.open.size)
        nodes[failed] = self.open.size + np.arange(len(failed))
        return both.take(nodes)

    def _search(self, source: CountSource, nodes: Open) -> Splits:
        parts, done = [], 0
        for counts in source.counts(nodes):
            run = slice(done, done := done + len(counts.rows))
            rules = self._rules[nodes.plan[run]]
            rules[:, ONLY_FOR_ROOTS] *= not self._start
            parts.append(self._splitter.split(counts, rules, nodes.favoured[run]))
        return Splits.concat(parts)

    def extend(self, splits: Splits) -> tuple[Tree, Ints]:
        """Add a level. Returns the open nodes as roots with their children, and the nodes in
        there that are open now."""
        nodes, level, layout = self.open, self._levels[-1], self._layout
        places = nodes.node - self._start
        owner = np.repeat(np.arange(nodes.size), splits.sizes)
        code, statistic = splits.slots >> layout.shift, splits.slots & (1 << layout.shift) - 1
        totals = self._summed(owner, statistic, splits.sums, nodes.size)
        weight = totals.weight
        if ((nodes.weight >= 0) & (nodes.weight != weight)).any():
            raise UserError(CHANGED_INPUT)
        if not self._start:  # nobody has counted the roots before
            roots = self._summed(places[owner], statistic, splits.sums, len(level))
            level = self._levels[0] = replace(level, tallies=roots.tallies, mean=roots.mean)
        splitting = (splits.feature != LEAF) & self._may_split(
            totals.tallies, nodes.depth, nodes.plan
        )
        parents = np.flatnonzero(splitting)
        # In a forest, averaging and shrinkage take out the luck.
        trust = ["trust"] * (self._settings.trees == 1)
        for name in ("feature", "gain", "rivals", "rival_gains", *trust):
            getattr(level, name)[places[parents]] = getattr(splits, name)[parents]

        kept = np.flatnonzero(splitting[owner])
        owner, code, branch = owner[kept], code[kept], splits.branches[kept]
        fans = np.zeros(nodes.size, np.int64)
        np.maximum.at(fans, owner, branch.astype(np.int64) + 1)
        first = offsets(fans)
        child = first[owner] + branch
        parent = np.repeat(np.arange(nodes.size), fans)
        check_size(self._start + len(level) + len(parent), layout)
        sums = self._summed(child, statistic[kept], splits.sums[kept], len(parent))

        values = run_starts((owner << 32) + code)
        asked = splits.feature[owner[values]]
        found = Branches.of(self._layout, self.edges, asked, code[values], child[values], parent)
        level.threshold[places[parents]] = found.thresholds[first[parents]]
        children = self._leaves(nodes.node[parent], found.codes, sums)
        children.rest[:] = found.rest
        step = Tree.concat([level.take(places, np.full(nodes.size, -1)), children])
        step.parent[nodes.size :] = parent
        depth, plan = nodes.depth[parent] + 1, nodes.plan[parent]
        opened = np.flatnonzero(self._may_split(children.tallies, depth, plan))
        above, weights = parent[opened], sums.weight[opened]
        self._start += len(level)
        self._levels.append(children)
        self.open = Open(
            self._start + opened,
            plan[opened],
            depth[opened],
            mix(nodes.key[above] + (opened - first[above]).astype(np.uint64)),
            nodes.tries[above],
            np.ceil(splits.rows[above] * (weights / weight[above])),
            np.minimum(splits.rows[above], weights),
            weights,
            splits.rivals[:, : self._favours].take(above, axis=0),
        )
        return step, nodes.size + opened

    def _may_split(self, tallies: Tallies, depth: Ints, plan: Ints) -> Bools:
        settings = self._settings
        branch = max(settings.min_rows_leaf, settings.min_rows_two_branches or 0)
        rows, least = tallies.totals(), self._rules[plan, LEAST_IMPURITY]
        result = rows >= max(settings.min_rows_split, 2 * branch) - 1e-9
        if not self._layout.regression:
            result &= tallies.present() > 1
            if least.any():  # both Gini and entropy lie below this bound, by the rows in error
                wrong = (rows - tallies.largest()).clip(1e-300)
                result &= (
                    wrong * (np.log2(rows.clip(1e-300) * tallies.width) - np.log2(wrong) + 2)
                    > least
                )
        return result if settings.max_depth is None else result & (depth < settings.max_depth)

    def _summed(self, nodes: Ints, statistics: Ints, amounts: Ints, size: int) -> _Sums:
        """Add up slots by their node, of which there are `size`."""
        layout, width = self._layout, len(self._layout.factors)
        keys = nodes * width + statistics
        if width > WIDE and not layout.regression:
            keys, sums = sum_by_key(keys, amounts)
            weight, classes = np.zeros(size, np.int64), (keys % width).astype(np.int16)
            np.add.at(weight, keys // width, sums)
            present = Ragged(np.searchsorted(keys, np.arange(size + 1) * width), classes)
            return _Sums(
                Tallies(width, sums * layout.factors[classes], present), np.zeros(size), weight
            )
        sums = np.zeros(size * width, np.int64)
        np.add.at(sums, keys, amounts)
        sums = sums.reshape(size, width)
        counts, mean = layout.read(sums)
        return _Sums(
            Tallies.of(counts), mean, sums[:, 0] if layout.regression else sums.sum(axis=1)
        )

    def _leaves(self, parent: Ints, codes: Ragged, sums: _Sums) -> Tree:
        return Tree.of_leaves(parent, codes, sums.tallies, sums.mean, self._splitter.rivals)


class _RowsInMemory:
    """A source that keeps its rows sorted by open node, and drops those that reach a leaf."""

    def __init__(self, layout: Layout, roots: Open, block: Block, rows: Ints, starts: Ints) -> None:
        self._layout, self._counter = layout, Counter(layout)
        self._block, self._rows = block, rows
        self._bounds = np.stack([starts[:-1], starts[1:]], axis=1)  # of each open node's rows
        self._nodes: Ints = np.arange(roots.size)
        self._level = 0
        everything = (roots.tries == len(layout.features)).all()
        self._tables = Tables.of(layout, self._bounds, None) if everything else None

    def counts(self, nodes: Open) -> Iterable[Counts]:
        starts, stops = self._bounds[np.searchsorted(self._nodes, nodes.node)].T.copy()
        return self._counter.count(
            self._block, self._rows, starts, stops, nodes.key, nodes.tries, self._tables
        )

    def advance(self, growth: Growth, step: Tree, opened: Ints) -> None:
        router, sizes = Router.of(step, growth.edges), np.diff(self._bounds)[:, 0]
        self._bounds = router.part(self._block.codes, self._rows, self._bounds, step)[opened]
        self._nodes, self._level = growth.open.node, self._level + 1
        large = self._block.codes.nbytes > _CACHED_BYTES
        if self._level % _COPY_EVERY == 0 and large and growth.levels_left > 2:
            self._compact()
        before, self._tables = self._tables, None
        if before is not None and len(before.tables) > 1:
            above = before, sizes, step.parent[opened]
            self._tables = Tables.of(self._layout, self._bounds, above)

    def _compact(self) -> None:
        sizes = np.diff(self._bounds)[:, 0]
        if sizes.sum() < len(self._rows):
            self._rows = self._rows[spans(self._bounds[:, 0], sizes)]
        self._block, self._rows = self._block.take(self._rows), every_row(len(self._rows))
        self._bounds = np.stack([offsets(sizes)[:-1], offsets(sizes)[1:]], axis=1)


def grow_in_memory(
    layout: Layout,
    plans: Sequence[Plan],
    roots: Open,
    rows: Callable[[], tuple[Block, Ints, Ints]],
) -> Tree:
    """Grow to the end from a block, its rows sorted by root, and the roots' offsets in those.

    They come from a function so that nothing else holds on to rows that are done with.
    """
    growth, source = Growth(layout, plans, roots), _RowsInMemory(layout, roots, *rows())
    while growth.open.size:
        step, opened = growth.extend(growth.find(source))
        if len(opened):
            source.advance(growth, step, opened)
    return growth.tree()

"""Growing trees on a table in partitions: who computes what.

A large node is split by a pass. Tasks route their rows down the tree so far and count them, other
tasks merge the partial counts, and the driver finds the splits. Small nodes wait until no large
one is left. Then their rows are sent to tasks by node, and each task grows its subtrees to the end
with the same grower. Where the line between large and small lies changes only the cost.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from id3spark.core.arrays import Bools, Ints, offsets, run_starts, runs
from id3spark.core.columns.blocks import Block, Encoded, Layout, joined
from id3spark.core.dataset import Item
from id3spark.core.growing.checkpoint import Checkpoint
from id3spark.core.growing.counting import Counter, Counts
from id3spark.core.growing.grower import Growth, Open, Plan, check_size, grow_in_memory
from id3spark.core.growing.sampling import Drawer, in_parts, stream
from id3spark.core.trees.routing import Router, every_row, grouped, places_of
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.errors import CHANGED_INPUT, UserError
from id3spark.settings import Execution

log = logging.getLogger("id3spark")

_SLOT_BYTES = 48  # a count with its share of the copies that a merge makes
_SHARD_SLOTS = 1 << 18
_ROWS_AT_ONCE = 1 << 16
# Bytes of rows beyond its share that cost a task as much as a pass, with a depth limit and without.
_WORTH_A_PASS, _WORTH_A_PASS_TO_THE_END = 32 << 20, 6 << 20
_WORTH_A_TASK = 1 << 19  # bytes of rows
_ROOTS_AT_ONCE = 16 << 20  # bytes of rows that a task grows from several roots together


@dataclass(frozen=True)
class Grower:
    """Grows any number of roots in the same passes."""

    execution: Execution
    checkpoint: Checkpoint

    def task_rows(self, layout: Layout) -> int:
        """How many rows a task may hold. It needs room for a second copy."""
        return max((self.execution.memory_mb << 20) // (2 * layout.row_bytes), 4)

    def grow(self, table: Encoded, plans: Sequence[Plan]) -> list[Tree]:
        """An unpruned tree for each plan."""
        growth = Growth(table.layout, plans, _roots(table, plans))
        waiting, depth = [], 0
        slack = _WORTH_A_PASS if plans[0].settings.max_depth else _WORTH_A_PASS_TO_THE_END
        share = (
            float(growth.open.rows.sum()) / table.blocks.parallelism
            + slack / table.layout.row_bytes
        )
        router = Router.of(top := growth.tree(), growth.edges)
        while growth.open.size:
            nodes = self._measured(table, plans, router, growth.open) if depth else growth.open
            small = self._small(table, nodes, share, depth)
            waiting.append(nodes.take(small))
            growth.open = nodes = nodes.take(~small)
            if nodes.size:
                began = time.perf_counter()
                source = _Pass(self, table, plans, router, depth)
                request = (table.name, plans, nodes.key, nodes.plan)
                growth.extend(self.checkpoint.splits(request, partial(growth.find, source)))
                router = Router.of(top := growth.tree(), growth.edges)
                log.info(
                    f"level {depth}: open nodes {nodes.size:,}, passes {source.jobs}, "
                    f"{source.received:,} bytes of counts, {time.perf_counter() - began:.1f} s"
                )
                depth += 1
        nodes = Open.concat(waiting)
        began = time.perf_counter()
        scions, size = [], len(top)
        for leaves, scion in self._finish(table, plans, router, nodes):
            scions.append((leaves, scion))
            check_size(size := size + len(scion), table.layout)
        if sum(len(leaves) for leaves, _ in scions) != nodes.size:
            raise UserError(CHANGED_INPUT)
        trees = top.grafted(scions)
        if scions:
            _log_levels(trees, depth, nodes.size, time.perf_counter() - began)
        return trees

    def _measured(self, table: Encoded, plans: Sequence[Plan], router: Router, nodes: Open) -> Open:
        """Uneven weights can make light nodes far larger than their estimates. If that could
        overfill a task, the rows are counted."""
        task_rows, doubt = self.task_rows(table.layout), (nodes.most - 2 * nodes.rows).clip(0).sum()
        if table.rows <= task_rows or doubt <= task_rows / 8:
            return nodes
        sizes = table.blocks.map(partial(_sizes, table.layout, plans, router, nodes))
        return nodes._replace(rows=sizes.reduce(sum, 1, "count the nodes' rows", 8 * nodes.size)[0])

    def _small(self, table: Encoded, nodes: Open, share: float, depth: int) -> Bools:
        if self.execution.level_by_level:
            return np.zeros(nodes.size, np.bool_)
        limit = float(self.task_rows(table.layout))
        # A few passes to share the work evenly pay; more, on a lopsided tree, do not.
        if depth <= 2 * table.blocks.parallelism.bit_length():
            limit = min(limit, share)
        return nodes.rows <= limit

    def _finish(
        self, table: Encoded, plans: Sequence[Plan], router: Router, nodes: Open
    ) -> Iterator[tuple[Ints, Tree]]:
        if not nodes.size:
            return
        nodes = nodes.take(np.lexsort((-nodes.rows, nodes.plan)))
        parallelism, task_rows = table.blocks.parallelism, self.task_rows(table.layout)
        share = max(float(nodes.rows.sum()) / parallelism, _WORTH_A_TASK / table.layout.row_bytes)
        # Roots in one task share their rows, so a task never gets more than the table.
        limit = share * 1.01 if table.rows <= task_rows else min(share, task_rows)
        buckets = runs(nodes.rows, limit)
        sizes = np.minimum([nodes.rows[bucket].sum() for bucket in buckets], table.rows)
        for wave in runs(sizes, max(2 * table.rows, 4 * parallelism * task_rows)):
            parts = [nodes.take(bucket) for bucket in buckets[wave]]
            job = _Finishing(table.layout, plans, router, parts, task_rows)
            subtrees = table.blocks.map(job.scatter).shuffle(len(parts)).map(job.grow)
            request = (table.name, plans, *(a for part in parts for a in (part.key, part.plan)))
            name = f"finish {sum(part.size for part in parts):,} subtrees"
            grown = self.checkpoint.subtrees(request, partial(subtrees.collect, name))
            everyone = Open.concat(parts)
            yield from ((everyone.node[places], tree) for places, tree in grown)


def _roots(table: Encoded, plans: Sequence[Plan]) -> Open:
    features = len(table.layout.features)
    tries = [min(plan.settings.features_per_node or features, features) for plan in plans]
    rows = np.array([table.rows * plan.sample.share for plan in plans])
    keys = [stream(*(fold.seed for fold in plan.sample.without)) for plan in plans]
    roots = Open.roots(np.arange(len(plans)), np.array(tries), rows)
    return roots._replace(key=np.array(keys, np.uint64), most=np.full(len(plans), table.rows))


def _log_levels(trees: Sequence[Tree], first: int, subtrees: int, seconds: float) -> None:
    log.info(f"subtrees finished inside tasks: {subtrees:,}, {seconds:.1f} s")
    splits = np.bincount(np.concatenate([tree.depth[tree.feature != LEAF] for tree in trees]))
    for depth in range(first, len(splits)):
        log.info(f"level {depth}: splits {splits[depth]:,}, inside tasks")


def _by_plan(nodes: Open) -> Iterator[tuple[int, slice]]:
    starts = [*run_starts(nodes.plan).tolist(), nodes.size]
    for start, stop in pairwise(starts):
        yield int(nodes.plan[start]), slice(start, stop)


def _rows_by_node(
    drawer: Drawer, plans: Sequence[Plan], router: Router, nodes: Open
) -> Iterator[tuple[slice, Block, Ints, Ints]]:
    """Per root: its run of the nodes, the block with its weights, its rows in the order of those
    nodes, and their offsets."""
    for plan, run in _by_plan(nodes):
        block, rows = drawer.sample(plans[plan].sample)
        if nodes.node[run.start] == plan:  # the root itself
            yield run, block, rows, np.array([0, len(rows)])
        else:
            places = places_of(nodes.node[run], len(router.splits))
            reached = router.route(block.codes, rows, plan)
            yield run, block, *grouped(rows, reached, places, run.stop - run.start)


def _sizes(
    layout: Layout, plans: Sequence[Plan], router: Router, nodes: Open, items: Iterator[Item]
) -> Iterable[Item]:
    sizes = np.zeros(nodes.size)
    for whole in joined(items, _ROWS_AT_ONCE):
        for run, _, _, starts in _rows_by_node(Drawer(whole, layout), plans, router, nodes):
            sizes[run] += np.diff(starts)
    yield 0, sizes


@dataclass
class _Pass:
    """The source of one level's counts: a job for each group of nodes that fits the budget."""

    grower: Grower
    table: Encoded
    plans: Sequence[Plan]
    router: Router
    depth: int
    jobs: int = 0
    received: int = 0

    def counts(self, nodes: Open) -> Iterable[Counts]:
        layout = self.table.layout
        slots = layout.slots(nodes.rows, nodes.tries)
        for group in runs(slots, (self.grower.execution.memory_mb << 20) / _SLOT_BYTES):
            # A shard's merge gets a part from every task, so more tasks need smaller shards.
            shards = runs(slots[group], _SHARD_SLOTS * min(1, 16 / self.table.blocks.parallelism))
            # Blocks are joined until merging their counts costs little beside counting.
            rows = 64 * int(slots[group].sum()) // len(layout.features)
            rows = min(max(rows, _ROWS_AT_ONCE), self.grower.task_rows(layout) // 2)
            task = partial(_count, layout, self.plans, self.router, nodes.take(group), shards, rows)
            merged = self.table.blocks.map(task).reduce(
                Counts.merge, len(shards), f"level {self.depth}", 16 * int(slots[group].sum())
            )
            self.jobs += 1
            for shard in range(len(shards)):
                counts = merged.pop(shard)
                self.received += sum(array.nbytes for array in counts)
                yield counts


def _count(
    layout: Layout,
    plans: Sequence[Plan],
    router: Router,
    nodes: Open,
    shards: list[slice],
    rows_at_once: int,
    items: Iterator[Item],
) -> Iterable[Item]:
    counter = Counter(layout)
    totals: dict[int, Counts] = {}
    for whole in joined(items, rows_at_once):
        parts: list[list[Counts]] = [[] for _ in shards]
        for run, block, rows, starts in _rows_by_node(Drawer(whole, layout), plans, router, nodes):
            for shard, span in enumerate(shards):
                first, last = max(span.start, run.start), min(span.stop, run.stop)
                if first < last:
                    bounds = starts[first - run.start : last - run.start + 1]
                    keys, tries = nodes.key[first:last], nodes.tries[first:last]
                    parts[shard] += counter.count(block, rows, bounds[:-1], bounds[1:], keys, tries)
        for shard, part in enumerate(parts):
            earlier = [totals[shard]] if shard in totals else []
            totals[shard] = Counts.merge([*earlier, Counts.concat(part)])
    return totals.items()


@dataclass(frozen=True)
class _Finishing:
    """The two halves of the job that finishes small nodes, a bucket of them to a task."""

    layout: Layout
    plans: Sequence[Plan]
    router: Router
    buckets: list[Open]
    task_rows: int

    def scatter(self, items: Iterator[Item]) -> Iterable[Item]:
        """Send a row once to each bucket in which any root has a node for it."""
        nodes = Open.concat(self.buckets)
        bounds = offsets([bucket.size for bucket in self.buckets])
        owner = np.repeat(np.arange(len(self.buckets)), np.diff(bounds))
        everything = set(owner[nodes.depth == 0].tolist())
        below = np.flatnonzero(~np.isin(owner, list(everything)))
        nodes, owner = nodes.take(below), owner[below]
        for whole in joined(items, min(_ROWS_AT_ONCE, self.task_rows // 8)):
            found: dict[int, list[Ints]] = {}
            drawer = Drawer(whole, self.layout)
            for run, _, rows, starts in _rows_by_node(drawer, self.plans, self.router, nodes):
                firsts = run_starts(owner[run])
                parts = np.split(rows, starts[firsts[1:]])
                for bucket, part in zip(owner[run][firsts].tolist(), parts, strict=True):
                    found.setdefault(bucket, []).append(part)
            for bucket in everything:
                yield from ((bucket, part) for part in in_parts(whole))
            for bucket, parts in found.items():
                rows = parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))
                yield from ((bucket, part) for part in in_parts(whole.take(rows)))

    def grow(self, items: Iterator[Item]) -> Iterable[Item]:
        """Items `(0, (places of the roots among all buckets' nodes, their subtrees))`."""
        blocks: dict[int, list[Block]] = {}
        for bucket, block in items:
            blocks.setdefault(bucket, []).append(block)
        bounds = offsets([bucket.size for bucket in self.buckets])
        for bucket in list(blocks):
            nodes = self.buckets[bucket]
            drawer = Drawer(Block.concat(blocks.pop(bucket)), self.layout)
            starts = np.r_[run_starts(nodes.plan), nodes.size]
            costs = np.add.reduceat(nodes.rows, starts[:-1]) * self.layout.row_bytes
            for batch in runs(costs, _ROOTS_AT_ONCE):
                places = np.arange(starts[batch.start], starts[batch.stop])
                roots = nodes.take(places)
                rows = partial(self._rows, drawer, roots)
                tree = grow_in_memory(self.layout, self.plans, roots, rows)
                yield 0, (bounds[bucket] + places, tree)

    def _rows(self, drawer: Drawer, roots: Open) -> tuple[Block, Ints, Ints]:
        """Roots differ in their rows' weights, so each gets a copy of its rows."""
        blocks, sizes = [], []
        for run, block, rows, starts in _rows_by_node(drawer, self.plans, self.router, roots):
            if run == slice(0, roots.size):
                return block, rows, starts
            blocks.append(block.take(rows))
            sizes.append(np.diff(starts))
        if len({block.amounts.shape[1] for block in blocks}) > 1:
            blocks = [self.layout.weighted(block, block.weights) for block in blocks]
        block = Block.concat(blocks)
        return block, every_row(block.size), offsets(np.concatenate(sizes))

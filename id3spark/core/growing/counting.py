"""Sparse counts of (node, feature, value, label), and their exact merge."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Ints, offsets, runs, sum_by_key
from id3spark.core.columns.blocks import Block, Layout
from id3spark.core.kernels.arguments import Counted, Nodes, Rows, Scratch, Slots
from id3spark.core.kernels.count import count

_SLOTS_AT_ONCE = 1 << 18  # few enough to be in the processor's cache when they are searched
_WORTH_KEEPING = 16  # codes in a node's rows per slot; its table is then half their size
_FAR = np.iinfo(np.int64).max


class Counts(NamedTuple):
    """The slots of a run of nodes that are not zero, by node and then by slot."""

    starts: Ints  # [node + 1] where each node's slots start
    slots: Ints  # int32 places in the `Layout`
    sums: Ints
    rows: Ints  # [node] rows, whatever their weight
    low: Ints  # [node] the least and greatest target, by which regression knows a pure node
    high: Ints
    moments: Ints  # [node, limb] in regression: the sum of each statistic, then of the squares

    @staticmethod
    def merge(parts: Sequence[Counts]) -> Counts:
        """The sum of counts that the same nodes have on different rows."""
        if len(parts) == 1:
            return parts[0]
        firsts = np.arange(len(parts[0].starts)) << 32
        keys, sums = sum_by_key(
            np.concatenate([np.repeat(firsts[:-1], np.diff(p.starts)) + p.slots for p in parts]),
            np.concatenate([part.sums for part in parts]),
        )
        return Counts(
            np.searchsorted(keys, firsts),
            keys.astype(np.int32),
            sums,
            np.sum([part.rows for part in parts], axis=0),
            np.minimum.reduce([part.low for part in parts]),
            np.maximum.reduce([part.high for part in parts]),
            np.sum([part.moments for part in parts], axis=0),
        )

    @staticmethod
    def concat(parts: Sequence[Counts]) -> Counts:
        if len(parts) == 1:
            return parts[0]
        starts = offsets(np.concatenate([np.diff(part.starts) for part in parts]))
        return Counts(starts, *map(np.concatenate, list(zip(*parts, strict=True))[1:]))


class Tables(NamedTuple):
    """The dense counts of a level's large nodes, kept so that of two children only the smaller
    needs counting: the other is the parent less its sibling."""

    tables: Ints  # [table, slot]; table 0 is scratch
    # [node, 5]: the range of rows to count, the table to count them into, the table from which
    # to subtract that (or 0), and the node's own table
    work: Ints

    @staticmethod
    def of(layout: Layout, bounds: Ints, above: tuple[Tables, Ints, Ints] | None) -> Tables:
        """`above` is the level before: its tables, its nodes' rows, and each node's parent."""
        sizes, slots = np.diff(bounds)[:, 0], int(layout.base[-1])
        large = _WORTH_KEEPING * slots / len(layout.features)
        kept = sizes >= large
        pairs = inherited = np.zeros(0, np.int64)
        if above is not None:
            before, rows, parent = above
            pairs = np.flatnonzero(parent[:-1] == parent[1:])
            both = sizes[pairs] + sizes[pairs + 1]
            pairs = pairs[(both >= large) & (both == rows[parent[pairs]])]
            inherited = before.work[parent[pairs], 4]
            kept[pairs] = kept[pairs + 1] = True
        own = np.cumsum(kept) * kept
        tables = np.zeros((int(kept.sum()) + 1, slots), np.int64)
        work = np.column_stack([bounds, own, np.zeros_like(own), own])
        if above is not None:
            smaller = pairs + (sizes[pairs + 1] < sizes[pairs])
            larger = 2 * pairs + 1 - smaller
            tables[own[larger]] = before.tables[inherited]
            work[pairs, :3], work[pairs, 3] = work[smaller, :3], own[larger]
            work[pairs + 1, :3] = 0
        return Tables(tables, work)


class Counter:
    """Counts rows that are sorted by node. One thread uses it at a time."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._slots = Slots(
            layout.base.astype(np.uint64), np.uint64(layout.shift), np.uint64(layout.limb_bits)
        )
        self._limbs = (2 * len(layout.factors) - 1) * layout.regression
        slots = int(layout.base[-1])
        self._plain = Tables(np.zeros((1, slots), np.int64), np.zeros((0, 5), np.int64))
        self._scratch = (
            np.zeros(slots // 64 + 1, np.uint64),
            np.zeros(slots // 4096 + 1, np.uint64),
            np.zeros(len(layout.features), np.uint64),
        )

    def count(
        self,
        block: Block,
        rows: Ints,
        starts: Ints,
        stops: Ints,
        keys: Ints,
        tries: Ints,
        kept: Tables | None = None,
    ) -> Iterator[Counts]:
        """Counts, a run of nodes at a time, of `tries[node]` features drawn from `keys[node]`."""
        sizes, (tables, work) = stops - starts, kept or self._plain
        bounds = self._layout.slots(sizes, tries)
        for run in runs(bounds, _SLOTS_AT_ONCE):
            room, nodes = int(bounds[run].sum()) + 1, run.stop - run.start
            slots, sums = np.empty(room, np.int32), np.empty(room, np.int64)
            ends = np.zeros(nodes + 1, np.int64)
            low, high = np.full(nodes, _FAR), np.full(nodes, -_FAR)
            moments = np.zeros((nodes, self._limbs), np.int64)
            filled = count(
                Rows(*block[:4]),
                rows,
                Nodes(starts[run], stops[run], keys[run], tries[run], work[run]),
                self._slots,
                Scratch(tables, *self._scratch),
                Counted(slots, sums, ends[1:], low, high, moments),
            )
            yield Counts(ends, slots[:filled], sums[:filled], sizes[run], low, high, moments)

"""Folds, holdouts and bags that depend only on the rows' content and the seed.

Equal rows are first merged into one that stands for n copies. A draw then says how many of those
it takes, as if each copy had been drawn on its own. A row's weight is part of its content, so a
weighted row is never split. The rows of a group share one draw.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints, run_starts
from id3spark.core.columns.blocks import Block, Encoded, Layout, joined
from id3spark.core.dataset import Dataset, Item
from id3spark.core.trees.routing import every_row

_MASK = (1 << 64) - 1
_GOLDEN = 0x9E3779B97F4A7C15
_NORMAL_FROM = 30  # the mean above which a binomial draw is taken from the normal curve


def mix(numbers: Any) -> Ints:
    """The SplitMix64 finaliser, on an array of unsigned 64-bit integers."""
    numbers = numbers + np.uint64(_GOLDEN)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers ^= numbers >> np.uint64(shift)
        numbers *= np.uint64(factor)
    return numbers ^ (numbers >> np.uint64(31))


def stream(*numbers: int) -> int:
    """A seed that follows from a seed and what it is wanted for."""
    state: Ints = np.zeros(1, np.uint64)
    for number in numbers:
        state = mix(state ^ np.uint64(number & _MASK))
    return int(state[0])


def hashes(block: Block) -> Ints:
    """A hash of each row's content: its codes, label, weight per copy, group and period."""
    factors: Any = mix(np.arange(block.codes.shape[1], dtype=np.uint64))
    total = np.einsum("rf,f->r", np.asarray(block.codes), factors, dtype=np.uint64)
    label = (block.labels + block.targets.sum(axis=1)).astype(np.uint64)
    if block.copies.shape[1]:  # a weight of 1 changes nothing, so tallies draw as their rows do
        label += (block.weights // block.copies[:, 0] - 1).astype(np.uint64) * np.uint64(_GOLDEN)
    hashed = mix(mix(total) ^ label)
    for part in (*block.groups.T, *block.late.T):
        hashed = mix(hashed ^ part.astype(np.uint64))
    return hashed


def uniform(hashed: Ints, seed: int) -> Floats:
    """A number from 0 up to 1 for each hash."""
    return (mix(hashed ^ np.uint64(seed)) >> np.uint64(11)).view(np.int64) * 2.0**-53


@dataclass(frozen=True)
class Fold:
    """Part `index` of a random partition of the copies, whose parts have these `shares`."""

    seed: int
    shares: tuple[float, ...]
    index: int = 0
    late: bool = False  # in place of chance: the rows that `Block.late` marks

    @staticmethod
    def partition(seed: int, count: int) -> list[Fold]:
        return [Fold(seed, (1 / count,) * count, index) for index in range(count)]

    @staticmethod
    def holdout(seed: int, share: float, late: bool = False) -> Fold:
        return Fold(seed, (share, 1 - share), late=late)

    def holds_first(self, hashed: Ints) -> Bools:
        """Whether the first copy of each row falls in this fold."""
        place, start = uniform(hashed, self.seed), sum(self.shares[: self.index])
        last = self.index == len(self.shares) - 1
        return (place >= start) & (place < (2 if last else sum(self.shares[: self.index + 1])))

    def deal(self, hashed: Ints, copies: Ints) -> list[Ints]:
        """How many of each row's copies fall in each part of the partition."""
        parts = []
        for index, share in enumerate(self.shares[:-1]):
            chance = share / sum(self.shares[index:])
            parts.append(_binomial(copies, chance, hashed, stream(self.seed, index)))
            copies = copies - parts[-1]
        return [*parts, copies]


@dataclass(frozen=True)
class Sample:
    """The rows of one root: what is left without some folds.

    In a forest, the last of these folds holds the rows that are out of the tree's bag.
    """

    without: tuple[Fold, ...] = ()

    @property
    def share(self) -> float:
        """About what part of the table's rows it has."""
        return math.prod(1 - fold.shares[fold.index] for fold in self.without)

    def less(self, fold: Fold) -> Sample:
        return Sample((*self.without, fold))


class Drawer:
    """Draws samples from one block."""

    def __init__(self, block: Block, layout: Layout) -> None:
        self._block, self._layout = block, layout
        self._hashed: Ints | None = None
        self._dealt: tuple[Any, list[Ints]] = None, []  # the folds of a partition come in a row
        self._outer: tuple[tuple[Fold, ...], Ints] | None = None

    def sample(self, sample: Sample) -> tuple[Block, Ints]:
        """The block with the sample's weights, and the rows that have any."""
        if not sample.without:
            return self._layout.weighted(self._block), every_row(self._block.size)
        return self._with(self._left(sample.without[:-1]) - self._held(sample.without))

    def held_out(self, sample: Sample) -> tuple[Block, Ints]:
        """The same for the last fold that the sample lacks."""
        return self._with(self._held(sample.without))

    def out_of_bag(self, sample: Sample) -> Bools:
        """Whether a tree's bag lacks each row's first copy, which stands for the others."""
        return sample.without[-1].holds_first(self._hashes())

    def _hashes(self) -> Ints:
        if self._hashed is None:
            block = self._block
            self._hashed = hashes(block)
            if block.groups.shape[1]:  # a row without a group is on its own
                self._hashed = np.where(block.groups[:, 0], block.groups[:, 0], self._hashed)
        return self._hashed

    def _left(self, without: tuple[Fold, ...]) -> Ints:
        if not without:
            return self._block.observations
        if self._outer is None or self._outer[0] != without:
            self._outer = without, self._left(without[:-1]) - self._held(without)
        return self._outer[1]

    def _held(self, without: tuple[Fold, ...]) -> Ints:
        """The copies that the last fold takes from what the others leave."""
        *outer, fold = without
        copies = self._left(tuple(outer))
        if fold.late:
            return copies * self._block.late[:, 0]
        # Copies are drawn in lots: singly, unless rows were loaded more than once. The first lot
        # takes the remainder, and all of a row that has a group.
        lot, hashed = self._layout.lot, self._hashes()
        first = fold.holds_first(hashed)
        several = copies > lot
        if self._block.groups.shape[1]:
            several &= self._block.groups[:, 0] == 0
        held, many = copies * first, np.flatnonzero(several)
        if len(many):
            others = (copies[many] - 1) // lot
            if self._dealt[0] != (key := (outer, fold.seed, fold.shares)):
                self._dealt = key, fold.deal(hashed[many], others)
            held[many] += (self._dealt[1][fold.index] - others * first[many]) * lot
        return held

    def _with(self, copies: Ints) -> tuple[Block, Ints]:
        block, rows = self._block, np.flatnonzero(copies > 0).astype(np.int32)
        weights = copies
        if block.copies.shape[1]:
            weights = copies * (block.weights // block.copies[:, 0])
            block = block._replace(copies=copies[:, None])
        return self._layout.weighted(block, weights), rows


def _binomial(trials: Ints, chance: float, hashed: Ints, seed: int) -> Ints:
    if chance > 0.5:
        return trials - _binomial(trials, 1 - chance, hashed, seed)
    place, drawn = uniform(hashed, seed), np.zeros(len(trials), np.int64)
    large = trials * chance > _NORMAL_FROM
    if len(rows := np.flatnonzero(large)):
        angle, mean = uniform(hashed[rows], stream(seed, 1)), trials[rows] * chance
        normal = np.sqrt(-2 * np.log1p(-place[rows])) * np.cos(2 * np.pi * angle)
        drawn[rows] = np.rint(mean + np.sqrt(mean * (1 - chance)) * normal).clip(0, trials[rows])
    rows = np.flatnonzero(~large)
    mass = (1 - chance) ** trials[rows]
    rest = place[rows] - mass
    for value in range(1, 4 * _NORMAL_FROM):  # walk up the distribution until `place` is passed
        if not (going := (rest >= 0) & (trials[rows] >= value)).any():
            break
        rows = rows[going]
        drawn[rows] = value
        mass = mass[going] * (trials[rows] - value + 1) * (chance / (1 - chance) / value)
        rest = rest[going] - mass
    return drawn


def distinct(table: Encoded, task_rows: int) -> Dataset:
    """The table's blocks, with each set of equal rows merged into one."""
    rows = table.rows  # a task must not capture the table, which may hold a DataFrame
    partitions = max(-(-rows // task_rows), min(table.blocks.parallelism, rows >> 16), 1)

    def scatter(items: Iterator[Item]) -> Iterable[Item]:
        for block in joined(items, task_rows // 4):
            block, hashed = _merged(block)
            places = (hashed >> np.uint64(32)) * np.uint64(partitions) >> np.uint64(32)
            starts = np.searchsorted(places.astype(int), np.arange(partitions + 1))
            for place in np.flatnonzero(np.diff(starts)):
                yield int(place), Block(*(a[starts[place] : starts[place + 1]] for a in block))

    def gather(items: Iterator[Item]) -> Iterable[Item]:
        for block in joined(items, rows + 1):
            yield from ((0, part) for part in in_parts(_merged(block)[0]))

    return table.blocks.map(scatter).shuffle(partitions).map(gather)


def in_parts(block: Block) -> Iterator[Block]:
    """The block in parts that are small enough to travel as one item."""
    step = max(1, (8 << 20) // (block.codes.strides[0] + 18))
    for start in range(0, block.size, step):
        yield Block(*(array[start : start + step] for array in block))


def _merged(block: Block) -> tuple[Block, Ints]:
    """The distinct rows, in the order of their hashes, and those hashes."""
    hashed = hashes(block)
    order = np.argsort(hashed)
    hashed = hashed[order]
    starts = run_starts(hashed)
    weights = np.add.reduceat(block.weights[order], starts)
    copies = np.add.reduceat(block.copies[order], starts)
    merged = block.take(order[starts])._replace(amounts=weights[:, None], copies=copies)
    return merged, hashed[starts]

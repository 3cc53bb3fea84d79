"""Folds, holdouts and bootstraps that depend only on the rows' content and the seed.

Equal rows are first merged into one that carries their total weight. It stands for n copies, and
each draw says how many of those it takes. Where all weights are whole numbers, n is that weight;
otherwise it is the number of rows that were merged.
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
_POISSON_ONE = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(12)])
_NORMAL_FROM = 30  # the mean above which a Poisson draw is taken from the normal curve


def mix(numbers: Any) -> Ints:
    """The SplitMix64 finaliser, on an array of unsigned 64-bit integers."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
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
    """A hash of each row's codes and label."""
    factors: Any = mix(np.arange(block.codes.shape[1], dtype=np.uint64))
    total = np.einsum("rf,f->r", np.asarray(block.codes), factors, dtype=np.uint64)
    label = block.labels + block.targets.sum(axis=1)
    return mix(mix(total) ^ label.astype(np.uint64))


def uniform(hashed: Ints, seed: int) -> Floats:
    return (mix(hashed ^ np.uint64(seed)) >> np.uint64(11)).view(np.int64) * 2.0**-53


@dataclass(frozen=True)
class Fold:
    """The copies whose place between 0 and 1 lies from `start` to `stop`."""

    seed: int
    start: float
    stop: float

    @staticmethod
    def partition(seed: int, count: int) -> list[Fold]:
        return [Fold(seed, index / count, (index + 1) / count) for index in range(count)]

    def copies(self, hashed: Ints, copies: Ints) -> Ints:
        # A row's n copies lie at (u + i) / n: evenly spread, at a random offset.
        offset = uniform(hashed, self.seed)
        held = np.ceil(self.stop * copies - offset) - np.ceil(self.start * copies - offset)
        return np.minimum(held.astype(np.int64), copies)


@dataclass(frozen=True)
class Sample:
    """The rows of one root: what is left without some folds, and perhaps a bootstrap of that."""

    without: tuple[Fold, ...] = ()
    bootstrap: int | None = None  # a seed

    @property
    def whole(self) -> bool:
        return not self.without and self.bootstrap is None

    @property
    def share(self) -> float:
        """About how many of the table's rows it has."""
        kept = math.prod(1 - (fold.stop - fold.start) for fold in self.without)
        return kept * (1 if self.bootstrap is None else 1 - math.exp(-1))


class Drawer:
    """Draws samples from one block."""

    def __init__(self, block: Block, layout: Layout) -> None:
        self._block, self._layout = block, layout
        self._hashed: Ints | None = None

    def sample(self, sample: Sample) -> tuple[Block, Ints]:
        """The block with the sample's weights, and the rows that have any."""
        if sample.whole:
            return self._layout.weighted(self._block), every_row(self._block.size)
        copies = self._left(sample.without)
        if sample.bootstrap is not None:
            first = self._first_copy(sample.bootstrap) * (copies > 0)
            many = np.flatnonzero(copies > 1)
            first[many] += _poisson(copies[many] - 1, self._hashes()[many], sample.bootstrap)
            copies = first
        return self._with(copies)

    def held_out(self, sample: Sample) -> tuple[Block, Ints]:
        """The same for the last fold that the sample lacks."""
        return self._with(
            sample.without[-1].copies(self._hashes(), self._left(sample.without[:-1]))
        )

    def out_of_bag(self, seed: int) -> Bools:
        """Whether a bootstrap misses each row's first copy, which stands for the others."""
        return self._first_copy(seed) == 0

    def _first_copy(self, seed: int) -> Ints:
        chance = uniform(self._hashes(), seed)
        drawn = np.add(chance >= _POISSON_ONE[0], chance >= _POISSON_ONE[1], dtype=np.int64)
        more = np.flatnonzero(chance >= _POISSON_ONE[2])
        drawn[more] = np.searchsorted(_POISSON_ONE, chance[more], "right")
        return drawn

    def _hashes(self) -> Ints:
        if self._hashed is None:
            self._hashed = hashes(self._block)
            weights, merged = self._block.weights, self._block.copies
            self._copies = merged[:, 0] if merged.shape[1] else weights
            self._each = weights // self._copies
        return self._hashed

    def _left(self, without: tuple[Fold, ...]) -> Ints:
        hashed, copies = self._hashes(), self._copies
        for fold in without:
            copies = copies - fold.copies(hashed, copies)
        return copies

    def _with(self, copies: Ints) -> tuple[Block, Ints]:
        rows = np.flatnonzero(copies > 0).astype(np.int32)
        return self._layout.weighted(self._block, copies * self._each), rows


def _poisson(means: Ints, hashed: Ints, seed: int) -> Ints:
    chance, angle = uniform(hashed, stream(seed, 1)), uniform(hashed, stream(seed, 2))
    normal = np.sqrt(-2 * np.log1p(-chance)) * np.cos(2 * np.pi * angle)
    drawn = np.rint(means + np.sqrt(means) * normal).clip(0).astype(np.int64)
    rows = np.flatnonzero(means <= _NORMAL_FROM)
    mass = np.exp(-means[rows].astype(float))
    rest = chance[rows] - mass
    for value in range(4 * _NORMAL_FROM):
        drawn[rows] = value
        if not (going := rest >= 0).any():
            break
        rows = rows[going]
        mass = mass[going] * means[rows] / (value + 1)
        rest = rest[going] - mass
    return drawn


def distinct(table: Encoded, task_rows: int) -> Dataset:
    """The table's blocks, with each set of equal rows merged into one."""
    rows = table.rows  # a task must not capture the table, which may hold a DataFrame
    partitions = max(-(-rows // task_rows), min(table.blocks.parallelism, rows >> 16), 1)

    whole = table.layout.unit == 1

    def scatter(items: Iterator[Item]) -> Iterable[Item]:
        for block in joined(items, task_rows // 4):
            if not whole:
                block = block._replace(copies=np.ones((block.size, 1), np.int64))
            block, hashed = _merged(block)
            places = ((hashed >> np.uint64(32)) * np.uint64(partitions) >> np.uint64(32)).astype(
                int
            )
            starts = np.searchsorted(places, np.arange(partitions + 1))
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

"""Encoded rows, and the layout of the counts that are taken from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.batches import gathered
from id3spark.core.columns.column import Column
from id3spark.core.columns.kinds import SMALL_TABLE
from id3spark.core.dataset import Dataset, Item

TARGET_BITS = 60
_LOPSIDED = 0.1


class Block(NamedTuple):
    """Rows of codes. An array that a task does not need has no columns."""

    codes: Ints  # [row, feature] of the narrowest unsigned type; a row's codes lie together
    labels: Ints  # [row] int16 class; 0 in regression
    targets: Ints  # [row, 0 or 1] int64 fixed-point label of regression
    amounts: Ints  # [row, statistic] int64 fixed-point weight, then its products with the target
    copies: Ints  # [row, 0 or 1] int64 observations in this row, where the weight does not tell
    groups: Ints  # [row, 0 or 1] uint64 hash of the row's group; 0 for none
    late: Ints  # [row, 0 or 1] int8; 1 for a row that is held out as one of the latest

    @property
    def size(self) -> int:
        return len(self.codes)

    @property
    def weights(self) -> Ints:
        return self.amounts[:, 0] if self.amounts.shape[1] else np.ones(self.size, np.int64)

    @property
    def observations(self) -> Ints:
        """How many of the table's rows each row stands for."""
        return self.copies[:, 0] if self.copies.shape[1] else self.weights

    def take(self, rows: Ints) -> Block:
        rows = rows.astype(np.intp, copy=False)
        absent = np.zeros((len(rows), 0), np.int64)
        return Block(*(absent if a.shape[1:] == (0,) else a.take(rows, axis=0) for a in self))

    @staticmethod
    def concat(blocks: Sequence[Block]) -> Block:
        if len(blocks) == 1:
            return blocks[0]
        return Block(*(np.concatenate(arrays) for arrays in zip(*blocks, strict=True)))


def joined(items: Iterable[Item], rows: int) -> Iterator[Block]:
    """The items' blocks, joined into blocks of up to this many rows."""
    blocks = (block for _, block in items)
    return map(Block.concat, gathered(blocks, rows, size=lambda block: (block.size, 0)))


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each count of a node lies, and how its integer is read.

    Slot `base[feature] + (code << shift) + statistic` sums the rows with that code. A statistic is
    a class's weight. In regression it is the weight, then the weighted target in limbs that are
    short enough not to overflow. Sums of integers are the same in any order.
    """

    label: Column
    features: tuple[Column, ...]
    class_weights: Floats  # one entry in regression
    kinds: Ints  # [feature] how it splits: see `arguments.Features`
    signs: Ints  # [feature] the direction that its splits must have, if any: likewise
    unit: float = 1.0  # the integer that stands for a weight of 1
    limb_bits: int = 0  # 0 in classification
    offset: float = 0.0  # label = offset + target * step
    step: float = 1.0
    observations: int = 0  # the table's rows, each as often as its frequency says
    weight: float = 0.0  # of them all
    variance: float = 0.0  # about that of the label, in regression
    lot: int = 1  # equal rows that are drawn as one, where rows were loaded more than once
    dispersion: float = 1.0  # the weight that is as much evidence as one unweighted row

    @property
    def regression(self) -> bool:
        return self.limb_bits > 0

    @property
    def small(self) -> bool:
        """Whether the table is small enough for costlier searches."""
        return self.observations <= SMALL_TABLE

    @property
    def minority(self) -> float:
        """The share of the rows outside the largest class."""
        return float(1 - self.label.counts[1:].max() / self.label.counts[1:].sum())

    @property
    def lopsided(self) -> bool:
        """Whether one class has nearly all rows."""
        return not self.regression and self.minority < _LOPSIDED

    @cached_property
    def factors(self) -> Floats:
        """What one of each statistic is worth."""
        if not self.regression:
            return self.class_weights / self.unit
        return np.r_[1.0, 2.0 ** np.arange(0, TARGET_BITS, self.limb_bits)] / self.unit

    @cached_property
    def shift(self) -> int:
        return (len(self.factors) - 1).bit_length()

    @cached_property
    def base(self) -> Ints:
        return offsets([column.size << self.shift for column in self.features])

    @cached_property
    def row_bytes(self) -> int:
        """About what a row takes in a task."""
        width = code_type(self.features).itemsize
        return len(self.features) * width + 16 + 8 * len(self.factors) * self.regression

    def slots(self, rows: Ints | Floats, tries: Ints) -> Ints:
        """The most slots that nodes with so many rows and features can fill."""
        per_row = tries * (len(self.factors) if self.regression else 1)
        return np.minimum(rows * per_row, self.base[-1]).astype(np.int64)

    def weighted(self, block: Block, weights: Ints | None = None) -> Block:
        """The block, ready to be counted, with these weights if any are given."""
        if weights is None and not self.regression:
            return block
        amounts = (block.weights if weights is None else weights)[:, None]
        if self.regression:
            places = np.arange(0, TARGET_BITS, self.limb_bits)
            limbs = np.abs(block.targets) >> places & (1 << self.limb_bits) - 1
            amounts = np.hstack([amounts, limbs * (np.sign(block.targets) * amounts)])
        return block._replace(amounts=np.ascontiguousarray(amounts))

    def sum_by_group(self, block: Block, groups: Ints, size: int) -> Ints:
        """[group, statistic] sums of a weighted block."""
        sums = np.zeros(size * len(self.factors), np.int64)
        first = groups.astype(np.int64) * len(self.factors) + block.labels
        for statistic in range(max(block.amounts.shape[1], 1)):
            amounts = block.amounts[:, statistic] if statistic else block.weights
            np.add.at(sums, first + statistic, amounts)
        return sums.reshape(size, -1)

    def numbers(self, block: Block) -> Floats:
        """The labels of a regression's rows."""
        return self.offset + block.targets[:, 0] * self.step

    def read(self, sums: Ints) -> tuple[Floats, Floats]:
        """The class counts and the mean label that [node, statistic] sums stand for."""
        amounts = sums * self.factors
        if not self.regression:
            return amounts, np.zeros(len(sums))
        weight = np.where(sums[:, 0], amounts[:, 0], 1)
        return amounts[:, :1].copy(), self.offset + amounts[:, 1:].sum(axis=1) / weight * self.step


def code_type(columns: Sequence[Column]) -> np.dtype[np.unsignedinteger]:
    return np.min_scalar_type(max((column.size for column in columns), default=0))


@dataclass(frozen=True)
class Encoded:
    """A whole table as items `(0, Block)`."""

    blocks: Dataset
    layout: Layout
    rows: int
    name: str = "table"  # tells a window from the table in a checkpoint
    distinct: int = 0  # the rows that are left where equal ones were merged

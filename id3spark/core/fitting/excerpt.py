"""Some of a table's rows on the driver, for searches that try too much to run on all of them."""

from collections.abc import Iterable, Iterator
from copy import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats
from id3spark.core.columns.blocks import Block, Encoded, Layout
from id3spark.core.dataset import Item
from id3spark.core.growing.sampling import hashes, stream, uniform

_MOST_BYTES = 128 << 20


class Excerpt(NamedTuple):
    """Distinct rows with all their copies, in the order of their hashes."""

    block: Block
    shares: Floats  # [class] the part of each class's rows that it has

    @staticmethod
    def of(table: Encoded, rows: int, seed: int) -> Excerpt:
        """About so many rows. A rare class keeps more of its own, up to all."""
        layout = table.layout
        rows = min(rows, _MOST_BYTES // layout.row_bytes)
        shares = np.full(len(layout.class_weights), min(rows / table.distinct, 1.0))
        if not layout.regression:
            sizes = layout.label.counts[1:] / layout.label.counts[1:].sum() * table.distinct
            shares = np.clip(rows / 5 / len(sizes) / sizes, shares, 1)
        drawn = table.blocks.map(partial(_draw, shares, stream(seed, 5))).collect("draw some rows")
        block = Block.concat([block for _, block in drawn])
        return Excerpt(block.take(np.argsort(hashes(block))), shares)

    @property
    def whole(self) -> bool:
        return bool((self.shares == 1).all())

    def scaled(self, layout: Layout) -> Layout:
        """The layout in which its rows weigh as much as the table's."""
        if not layout.regression:
            return replace(layout, class_weights=layout.class_weights / self.shares)
        share = float(self.shares[0])
        return replace(layout, unit=layout.unit * share, dispersion=layout.dispersion / share)


def _draw(shares: Floats, seed: int, items: Iterator[Item]) -> Iterable[Item]:
    for _, block in items:
        yield 0, block.take(np.flatnonzero(uniform(hashes(block), seed) < shares[block.labels]))

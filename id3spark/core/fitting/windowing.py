"""Quinlan's windowing: grow on a sample, add rows that the tree gets wrong, and grow again."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from id3spark.core.arrays import Bools, Ints
from id3spark.core.columns.blocks import Block, Encoded, Layout
from id3spark.core.dataset import Item
from id3spark.core.fitting.selection import Fitted, fit_trees
from id3spark.core.growing.passes import Grower
from id3spark.core.growing.sampling import Drawer, Sample, hashes, stream, uniform
from id3spark.core.trees.probabilities import majorities
from id3spark.core.trees.routing import Router
from id3spark.core.trees.thresholds import Edges
from id3spark.settings import Settings

log = logging.getLogger("id3spark")
_PATIENCE = 3  # rounds without a better tree


@dataclass(frozen=True)
class _Round:
    """Rows join the window by chance: any row at first, later those that a tree got wrong."""

    chance: float
    router: Router | None = None
    winners: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def wrong(self, block: Block) -> Bools:
        if self.router is None:
            return np.ones(block.size, np.bool_)
        return self.winners[self.router.route(block.codes)] != block.labels


@dataclass(frozen=True)
class _Window:
    layout: Layout
    sample: Sample
    seed: int
    rounds: tuple[_Round, ...] = ()

    def rows(self, items: Iterator[Item]) -> Iterable[Item]:
        for block, inside in self._members(items):
            if inside.any():
                yield 0, block.take(np.flatnonzero(inside))

    def check(self, latest: _Round, items: Iterator[Item]) -> Iterable[Item]:
        """Rows in the window; wrong rows outside it; the weight of wrong rows, and of all."""
        for block, inside in self._members(items):
            wrong, weights = latest.wrong(block), block.weights
            yield (
                0,
                np.array([inside.sum(), (wrong & ~inside).sum(), weights @ wrong, weights.sum()]),
            )

    def _members(self, items: Iterator[Item]) -> Iterator[tuple[Block, Bools]]:
        for _, whole in items:
            block, rows = Drawer(whole, self.layout).sample(self.sample)
            block = block.take(rows)
            hashed, inside = hashes(block), np.zeros(block.size, np.bool_)
            for number, past in enumerate(self.rounds):
                drawn = np.flatnonzero(uniform(hashed, stream(self.seed, 3, number)) < past.chance)
                inside[drawn[past.wrong(block.take(drawn))]] = True
            yield block, inside


def fit_windowed(grower: Grower, table: Encoded, settings: Settings, sample: Sample) -> Fitted:
    """The most accurate tree of all rounds. Equal rows join the window together, as one."""
    assert settings.window is not None
    edges = Edges(table.layout.features)

    def check(window: _Window, latest: _Round) -> list[int]:
        found = table.blocks.map(partial(window.check, latest)).reduce(
            sum, 1, "check the window", 32
        )
        return found[0].tolist()

    window, latest = _Window(table.layout, sample, settings.seed), _Round(1.0)
    size, outside, _, _ = check(window, latest)
    if not outside:
        return Fitted((), (), {})
    best, least, stale = None, 2.0, 0
    history: list[dict[str, float]] = []
    while outside and stale < _PATIENCE and len(history) < settings.window_rounds:
        wanted = max(settings.window, size // 2)
        added = _Round(min(wanted / outside, 1.0), latest.router, latest.winners)
        window = _Window(table.layout, sample, settings.seed, (*window.rounds, added))
        with table.blocks.map(window.rows).cached() as blocks:
            sizes = blocks.map(lambda items: [(0, sum(block.size for _, block in items))])
            if not (rows := sizes.reduce(sum, 1, "fill the window", 8).get(0)):
                continue  # chance drew nothing
            name = f"window {len(window.rounds)} of {sample}"
            [fitted] = fit_trees(
                grower, Encoded(blocks, table.layout, rows, name), settings, [Sample()]
            )
        [tree] = fitted.trees
        latest = _Round(1.0, Router.of(tree, edges), majorities(tree))
        size, outside, wrong, weight = check(window, latest)
        error = wrong / weight
        history.append({"rows": size, "error": error, "leaves": len(tree.leaves)})
        log.info(f"round {len(history)}: window of {size:,} rows, training error {error:.4%}")
        stale = 0 if error < least else stale + 1
        if error < least:
            best, least = fitted, error
        if 1 - error >= settings.window_accuracy:
            break
    assert best is not None
    return best._replace(notes=best.notes | {"window": history})

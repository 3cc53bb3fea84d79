"""One tree of a model, cut to a depth, with the words for its nodes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.errors import UserError
from id3spark.export.conditions import Branches, Words, distinct, number_text
from id3spark.wording import named

MAX_CHARACTERS = 1 << 30  # of one export
_MIX_CLASSES = 4  # a node's mix names this many classes, and sums the others


@dataclass(frozen=True, eq=False)
class View:
    """Nodes keep their numbers: they are in level order, so the visible ones come first."""

    model: Model
    number: int = 0  # of the tree in the model
    max_depth: int | None = None

    @cached_property
    def tree(self) -> Tree:
        return self.model.trees[self.number]

    @cached_property
    def words(self) -> Words:
        return Words(self.model.settings.display_names)

    @cached_property
    def levels(self) -> list[slice]:
        return self.tree.levels[: None if self.max_depth is None else self.max_depth + 1]

    @cached_property
    def size(self) -> int:
        return self.levels[-1].stop

    @cached_property
    def branches(self) -> Branches:
        return Branches.of(self.model, self.tree, self.size)

    @cached_property
    def ends(self) -> Bools:
        """Which visible nodes have no visible children."""
        ends = self.tree.feature[: self.size] == LEAF
        ends[self.levels[-1]] = True
        return ends

    @cached_property
    def hidden(self) -> Ints:
        """The number of nodes that the cut hides behind each visible one."""
        return (subtree_sizes(self.tree, self.tree.levels)[: self.size] - 1) * self.ends

    @cached_property
    def order(self) -> Ints:
        """The visible nodes in reading order: each one, then all that lies below it."""
        tree, sizes = self.tree, subtree_sizes(self.tree, self.levels)
        before = np.cumsum(sizes) - sizes
        places = np.zeros(self.size, np.int64)
        for level in self.levels[1:]:
            parent = tree.parent[level]
            places[level] = places[parent] + 1 + before[level] - before[tree.first_child[parent]]
        order = np.empty_like(places)
        order[places] = np.arange(self.size)
        return order

    @cached_property
    def classes(self) -> list[str]:
        label = self.model.label
        return [self.words.value(label, code + 1) for code in range(len(label.values))]

    @cached_property
    def predictions(self) -> list[str]:
        """What each visible node predicts."""
        if self.model.regression:
            return list(map(rounder(self.tree.mean), self.tree.mean[: self.size].tolist()))
        return pick(self.classes, self.model.winners(self.tree)[: self.size])

    @cached_property
    def mixes(self) -> list[str]:
        """`14 rows; yes: 9, no: 5` for each visible node."""
        counts = self.tree.counts[: self.size]
        first, index = distinct(counts)
        counts = counts[first]
        texts = [counted(rows, "row") for rows in counts.sum(axis=1).tolist()]
        if not self.model.regression:
            ranks = np.argsort(-counts, axis=1, kind="stable")
            ranked = np.take_along_axis(counts, ranks, axis=1)
            ranks, top = ranks[:, :_MIX_CLASSES].tolist(), ranked[:, :_MIX_CLASSES].tolist()
            rest = ranked[:, _MIX_CLASSES:].sum(axis=1).tolist()
            texts = list(map(self._mix, texts, ranks, top, rest, strict=True))
        return pick(texts, index)

    def _mix(self, rows: str, ranks: list[int], counts: list[float], rest: float) -> str:
        parts = [f"{self.classes[c]}: {amount(n)}" for c, n in zip(ranks, counts, strict=True) if n]
        return f"{rows}; {', '.join(parts)}" + (f", others: {amount(rest)}" if rest else "")

    @property
    def title(self) -> str:
        model, tree = self.model, self.tree
        kind = "Regression tree" if model.regression else "Decision tree"
        if len(model.trees) > 1:
            kind = f"Tree {self.number} of the forest"
        return f"{kind} for {self.words.name(model.label)}: {shape(tree)}"

    @property
    def cut_note(self) -> str:
        """What is hidden, if anything."""
        if not (hidden := len(self.tree) - self.size):
            return ""
        return f"Cut at depth {self.max_depth}: {hidden:,} of {len(self.tree):,} nodes are hidden."


def subtree_sizes(tree: Tree, levels: list[slice]) -> Ints:
    """The nodes at and below each node, within these levels."""
    sizes = np.ones(levels[-1].stop, np.int64)
    for level in levels[:0:-1]:
        np.add.at(sizes, tree.parent[level], sizes[level].copy())
    return sizes


def shape(tree: Tree) -> str:
    return f"{counted(len(tree.leaves), 'leaf', 'leaves')}, depth {tree.height:,}"


def pick(texts: list[str], index: Ints) -> list[str]:
    return np.array(texts, object)[index].tolist()


def amount(rows: float) -> str:
    """A number of rows, which weights can make a fraction."""
    return f"{rows:,.0f}" if rows >= 1000 else f"{rows:.4g}"


def counted(number: float, one: str, many: str = "") -> str:
    return f"{amount(number)} {one if number == 1 else many or one + 's'}"


def digits(numbers: Floats) -> int:
    """How many to print: six, and more where these numbers share their first ones."""
    spread, largest = float(np.ptp(numbers)), float(np.abs(numbers).max())
    return 6 + int(max(math.log10(largest / spread), 0)) if spread else 15


def rounder(numbers: Floats) -> Callable[[float], str]:
    form = f".{digits(numbers)}g"
    return lambda number: number_text(float(format(number, form)))


def check_length(characters: float, what: str, remedy: str = "") -> None:
    """Refuse an export that would be too long, before any of it is written."""
    if characters > MAX_CHARACTERS:
        raise UserError(
            f"{what} would take {characters:,.0f} characters; the limit is {MAX_CHARACTERS:,}. "
            + (remedy or f"Cut it with {named('max_depth')}.")
        )

"""One tree of a model, cut to a depth, with the words for its nodes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints
from id3spark.core.trees.model import Model
from id3spark.core.trees.tallies import node_runs
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.errors import UserError
from id3spark.export.conditions import Branches, Words, distinct, number_text
from id3spark.wording import named

MAX_CHARACTERS = 1 << 30  # of one export
_MIX_CLASSES = 4  # a node's mix names this many classes, and sums the others


@dataclass(frozen=True, eq=False)
class View:
    """A tree cut to a depth. Nodes are in level order, so the visible ones are the first `size`."""

    model: Model
    number: int = 0  # of the tree in the model
    max_depth: int | None = None

    @cached_property
    def tree(self) -> Tree:
        return self.model.trees[self.number]

    @cached_property
    def words(self) -> Words:
        return Words.of(self.model.settings)

    @cached_property
    def brief_words(self) -> Words:
        return Words.of(self.model.settings, brief=True)

    @cached_property
    def levels(self) -> list[slice]:
        return self.tree.levels[: None if self.max_depth is None else self.max_depth + 1]

    @cached_property
    def size(self) -> int:
        return self.levels[-1].stop

    @cached_property
    def top(self) -> Tree:
        """The visible nodes as a tree of their own, so that hidden ones cost nothing."""
        return self.tree.cut(self.tree.depth == len(self.levels) - 1)

    @cached_property
    def outputs(self) -> Floats:
        """[visible node, class] probabilities, or [visible node, 1] numbers."""
        return self.model.outputs(self.top)

    @cached_property
    def winners(self) -> Ints:
        """The index of the class that each visible node predicts."""
        return self.model.winners(self.top)

    @cached_property
    def rows(self) -> Floats:
        """The training rows of each visible node, without the classes' weights."""
        return whole_if_near(np.concatenate([part.sum(axis=1) for part in self.count_runs()]))

    def counts(self, nodes: Ints | slice) -> Floats:
        """[node, class] training rows of these nodes, without the classes' weights."""
        return self.model.true_counts(self.tree, nodes)

    def count_runs(self) -> Iterator[Floats]:
        """The `counts` of all visible nodes, a bounded number at a time."""
        return map(self.counts, node_runs(self.size, self.tree.tallies.width))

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
            numbers = self.outputs[:, 0]
            return list(map(rounder(self.tree.mean), numbers.tolist()))
        return pick(self.classes, self.winners)

    @property
    def number_word(self) -> str:
        """What to call the number that a node of a regression predicts."""
        settings = self.model.settings
        moved = settings.shrinkage or settings.monotone or self.tree.doubted
        return "predicts" if moved else "mean"

    @cached_property
    def mixes(self) -> list[str]:
        """`14 rows; yes: 9, no: 5` for each visible node.

        Where the settings single out a class, its rate follows: `; 64.3% are yes`.
        """
        positive = self.model.decision.positive or 0
        parts = ((*_largest(run), run[:, positive].copy()) for run in self.count_runs())
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        first, index = distinct(*columns)
        rows = self.rows[first].tolist()
        if self.model.regression:
            return pick([counted(number, "row") for number in rows], index)
        texts = map(self._mix, rows, *(column[first].tolist() for column in columns), strict=True)
        return pick(list(texts), index)

    def _mix(
        self, rows: float, ranks: list[int], counts: list[float], rest: float, events: float
    ) -> str:
        parts = [f"{self.classes[c]}: {amount(n)}" for c, n in zip(ranks, counts, strict=True) if n]
        others = f", others: {amount(rest)}" if rest else ""
        rate = f"; {percent(events / rows)} are {self.event_class}" if self.event_class else ""
        return f"{counted(rows, 'row')}; {', '.join(parts)}{others}{rate}"

    @cached_property
    def event_class(self) -> str:
        """The positive class, if the settings single it out."""
        settings, decision = self.model.settings, self.model.decision
        singled = settings.positive or settings.monotone or not decision.plain
        weighted = settings.class_weights or settings.class_priors
        if decision.positive is None or not (singled or weighted):
            return ""
        return self.classes[decision.positive]

    @property
    def title(self) -> str:
        model, tree = self.model, self.tree
        kind = "Regression tree" if model.regression else "Decision tree"
        if len(model.trees) > 1:
            kind = f"Tree {self.number} of the forest"
        return f"{kind} for {self.words.name(model.label)}: {shape(tree)}"

    @property
    def shrinkage_note(self) -> str:
        """Why a small leaf may predict another class than its largest, or "" if none can."""
        if not self.model.settings.shrinkage:
            return ""
        return "Shrinkage draws each prediction towards its parent's, most in small nodes."

    @property
    def cut_note(self) -> str:
        """A sentence that counts the hidden nodes, or "" if there are none."""
        if not (hidden := len(self.tree) - self.size):
            return ""
        return f"Cut at depth {self.max_depth}: {hidden:,} of {len(self.tree):,} nodes are hidden."


def _largest(counts: Floats) -> tuple[Ints, Floats, Floats]:
    """Each node's largest classes, their counts, and the sum of the other classes."""
    left, nodes = counts.copy(), np.arange(len(counts))
    ranks, top = [], []
    for _ in range(min(_MIX_CLASSES, counts.shape[1])):
        ranks.append(largest := left.argmax(axis=1))
        top.append(left[nodes, largest])
        left[nodes, largest] = 0
    return np.column_stack(ranks), np.column_stack(top), left.sum(axis=1)


def whole_if_near(rows: Floats) -> Floats:
    """Rows without the rounding error that taking a class's weight out of them leaves."""
    whole = rows.round()
    return np.where(np.abs(rows - whole) <= 1e-12 * whole, whole, rows)


def subtree_sizes(tree: Tree, levels: list[slice]) -> Ints:
    """The number of nodes at and below each node, within these levels."""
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
    return f"{rows:,.0f}" if rows >= 999.95 else f"{rows:.4g}"


def percent(share: float) -> str:
    """A share with one decimal, or with two digits where it is under 1%."""
    places = 1 if not 1e-9 < share < 0.01 else 1 - math.floor(math.log10(100 * share))
    return f"{share:.{places}%}"


def counted(number: float, one: str, many: str = "") -> str:
    return f"{amount(number)} {one if number == 1 else many or one + 's'}"


def digits(numbers: Floats) -> int:
    """The digits to print: six, and more where these numbers share their first ones."""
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

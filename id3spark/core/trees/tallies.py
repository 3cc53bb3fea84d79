"""The class counts of a tree's nodes, in memory that follows the rows and not the classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from id3spark.core.arrays import Floats, Ints, Ragged, offsets, spans

WIDE = 16  # with more classes than this, only the counts that are not zero are kept
_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Tallies:
    """A [node, class] matrix of weighted rows: dense for few classes, else sparse."""

    width: int
    amounts: Floats  # [node, class] if dense, else one for each item of `classes`
    classes: Ragged | None  # the classes present at each node

    @staticmethod
    def of(counts: Floats) -> Tallies:
        if counts.shape[1] <= WIDE:
            return Tallies(counts.shape[1], counts, None)
        nodes, classes = np.nonzero(counts)
        starts = offsets(np.bincount(nodes, minlength=len(counts)))
        present = Ragged(starts, classes.astype(np.int16))
        return Tallies(counts.shape[1], counts[nodes, classes], present)

    @staticmethod
    def concat(parts: Sequence[Tallies]) -> Tallies:
        if len(parts) == 1:
            return parts[0]
        lists = [part.classes for part in parts if part.classes is not None]
        amounts = np.concatenate([part.amounts for part in parts])
        return Tallies(parts[0].width, amounts, Ragged.concat(lists) if lists else None)

    def __len__(self) -> int:
        return len(self.amounts) if self.classes is None else len(self.classes.starts) - 1

    def take(self, nodes: Ints) -> Tallies:
        if self.classes is None:
            return Tallies(self.width, self.amounts.take(nodes, axis=0), None)
        classes = self.classes.take(nodes)
        amounts = self.amounts[spans(self.classes.starts[nodes], classes.sizes)]
        return Tallies(self.width, amounts, classes)

    def dense(self, nodes: Ints | slice = slice(None)) -> Floats:
        """[node, class] counts of these nodes."""
        if self.classes is None:
            return self.amounts[nodes]
        part = self.take(
            np.arange(*nodes.indices(len(self))) if isinstance(nodes, slice) else nodes
        )
        assert part.classes is not None
        counts = np.zeros((len(part), self.width))
        counts[part.owners(), part.classes.items] = part.amounts
        return counts

    def parts(self) -> Iterator[Floats]:
        """All counts, as dense runs of nodes."""
        return map(self.dense, node_runs(len(self), self.width))

    def owners(self) -> Ints:
        """The node of each sparse amount."""
        assert self.classes is not None
        return np.repeat(np.arange(len(self)), self.classes.sizes)

    def totals(self) -> Floats:
        """Each node's rows."""
        if self.classes is None:
            return self.amounts.sum(axis=1)
        return np.bincount(self.owners(), self.amounts, len(self))

    def largest(self) -> Floats:
        """The rows of each node's largest class."""
        return np.concatenate([part.max(axis=1, initial=0) for part in self.parts()])

    def present(self) -> Ints:
        """How many classes each node has."""
        return (
            np.count_nonzero(self.amounts, axis=1) if self.classes is None else self.classes.sizes
        )


def node_runs(nodes: int, width: int) -> list[slice]:
    """Runs of nodes, at least one, whose dense counts take little memory."""
    step = max(_CELLS_AT_ONCE // width, 1)
    return [slice(start, min(start + step, nodes)) for start in range(0, max(nodes, 1), step)]

"""Making a small tree monotone by pooling only the leaves that contradict each other.

Two nodes are neighbours if a row can pass from one to the other as a monotone feature rises and
all else stays. Only neighbours must be in order. A split counts too, for the rows that stop at it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.trees.tree import LEAF, Tree

_STOP_WEIGHT = 1e-6  # of a split's rows; no training row stops there
Region = dict[int, int]  # by feature, a bit for each value that it admits; absent: all of them


def pooled(tree: Tree, features: Sequence[Column], values: Floats, sign: Ints) -> Floats:
    """The values, with neighbours that are out of order given their weighted mean. `sign` is the
    direction of each node's split, or 0."""
    pairs = np.array(list(_Regions(tree, features).neighbours(sign)), np.intp).reshape(-1, 2)
    weights = tree.rows * np.where(tree.feature == LEAF, 1, _STOP_WEIGHT)
    result, pool = values.copy(), np.arange(len(tree))
    while len(pairs) and (excess := result[pairs[:, 0]] - result[pairs[:, 1]]).max() > 0:
        one, other = pool[pairs[np.argmax(excess)]]
        members = np.flatnonzero((pool == one) | (pool == other))
        pool[members], result[members] = one, np.average(values[members], weights=weights[members])
    return result


class _Regions:
    """The values that lead to each node."""

    def __init__(self, tree: Tree, features: Sequence[Column]) -> None:
        self._tree, self._feature = tree, tree.feature.tolist()
        self._reach: list[Region] = [{}] * len(tree)
        self._stop: dict[int, Region] = {}  # of each split where some values have no branch
        for node in np.flatnonzero(tree.feature != LEAF).tolist():
            own, feature, left = self._reach[node], self._feature[node], -1
            for child, bits in self._branches(node, features[feature]):
                bits = left if tree.rest[child] else bits
                self._reach[child] = own | {feature: own.get(feature, -1) & bits}
                left &= ~bits
            if left & own.get(feature, -1):
                self._stop[node] = own | {feature: own.get(feature, -1) & left}

    def _branches(self, node: int, column: Column) -> list[tuple[int, int]]:
        """The bits of each child, a rest branch last. A number's bit is its place among the
        tree's thresholds."""
        tree, children = self._tree, self._tree.children(node)
        bits = [sum(1 << code for code in tree.codes[child].tolist()) for child in children]
        if column.numeric:
            cuts = tree.threshold[(tree.feature == tree.feature[node]) & (tree.threshold < np.inf)]
            lower = (4 << min(int((cuts < tree.threshold[node]).sum()), len(cuts))) - 2
            bits = [bits[0] | lower, bits[1] | (4 << len(cuts)) - 2 - lower]
        return sorted(zip(children, bits, strict=True), key=lambda branch: tree.rest[branch[0]])

    def neighbours(self, sign: Ints) -> Iterator[tuple[int, int]]:
        """Pairs of nodes, of which the first must not have the greater value."""
        for split in np.flatnonzero(sign).tolist():
            feature, (first, second) = self._feature[split], self._tree.children(split)
            for low, region in self._ends(first, feature, True, {}):
                for high, _ in self._ends(second, feature, False, region):
                    yield (low, high) if sign[split] > 0 else (high, low)

    def _ends(
        self, top: int, feature: int, upper: bool, within: Region
    ) -> Iterator[tuple[int, Region]]:
        """Where rows end below `top`, at the `upper` or the lower edge of its range in the
        feature, whose other values lie `within` a region."""
        nodes = [top]
        for node in nodes:  # which grows as it is walked
            asked, children = self._feature[node], self._tree.children(node)
            if asked == LEAF:
                yield node, self._reach[node]
            elif asked == feature:
                only_missing = self._reach[children[1]][feature] | 1 << MISSING == 1 << MISSING
                nodes.append(children[upper and not only_missing])
            else:
                admitted = within.get(asked, -1)
                nodes += [child for child in children if self._reach[child][asked] & admitted]
                if node in self._stop and self._stop[node][asked] & admitted:
                    yield node, self._stop[node]

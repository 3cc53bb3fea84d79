"""Shapley values of a tree or forest. `core.kernels.shapley` has the method."""

from functools import cached_property

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels.shapley import add_shapley_values
from id3spark.core.scoring.predicting import Predictor
from id3spark.core.trees.tree import LEAF, Tree

_MOST_LANES = 192
_SCRATCH_BYTES = 32 << 20


class Shapley:
    """Shares out a model's outputs among the predictor's columns."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._trees = predictor, predictor.model.trees
        self._outputs, self._depths = predictor.outputs, predictor.model.depth + 1
        self._shares = list(map(_branch_shares, self._trees))
        columns = max(_most_columns(tree) for tree in self._trees)
        pairs = max(-(-columns // 4), 1)  # n points are exact for 2n columns
        points, weights = np.polynomial.legendre.leggauss(2 * pairs)
        self._points, self._weights = (points + 1) / 2, weights / 2 / len(self._trees)

    @cached_property
    def base(self) -> Floats:
        """[output] the expected output when no column is known: the mean over training's rows."""
        means = [
            tree.rows * (tree.feature == LEAF) / tree.rows[0] @ self._outputs.of_tree(number)
            for number, tree in enumerate(self._trees)
        ]
        return np.mean(means, axis=0)

    def of(self, codes: Ints, wanted: Ints | None = None) -> Floats:
        """[column, output, row] for the number or every class, or for the one in `wanted[row]`."""
        outputs = self._outputs.width if wanted is None else 1
        wanted = np.zeros(0, np.int32) if wanted is None else wanted.astype(np.int32)
        values = np.empty((codes.shape[1], outputs, len(codes)))
        lanes = int(
            np.clip(_SCRATCH_BYTES // (8 * self._depths * len(self._points)), 1, _MOST_LANES)
        )
        for start in range(0, len(codes), lanes):
            run = slice(start, start + lanes)
            values[:, :, run] = self._of_lanes(codes[run], wanted[run], outputs)
        return values

    def _of_lanes(self, codes: Ints, wanted: Ints, outputs: int) -> Floats:
        (lanes, columns), depths, points = codes.shape, self._depths, self._points
        codes = codes.T.astype(np.int32, order="C")
        products, ratios = np.empty((depths, len(points), lanes)), np.empty((depths, len(points)))
        products[0], ratios[0] = self._weights[:, None], -1 / (1 - points)
        state = np.ones(depths), np.ones((depths, lanes)), products, ratios, np.empty((3, lanes))
        path, taken = np.empty((depths, 5), np.int64), np.empty((depths, lanes), np.int32)
        scratch = path, taken, np.zeros(columns, np.int64), state
        values = np.zeros((columns, outputs, lanes))
        for number, tree in enumerate(self._trees):
            router, shares = self._predictor.routers[number][:], self._shares[number]
            own = self._outputs.of_tree(number)
            add_shapley_values(
                codes, wanted, tree.first_child, router, shares, own, points, *scratch, values
            )
        return values


def _branch_shares(tree: Tree) -> Floats:
    """Each node's share of its parent's training rows."""
    return tree.rows / tree.rows[tree.parent.clip(0)]


def _most_columns(tree: Tree) -> int:
    """At least the number of distinct columns on any path."""
    return min(tree.height, int(np.count_nonzero(np.bincount(tree.feature + 1)[1:])))

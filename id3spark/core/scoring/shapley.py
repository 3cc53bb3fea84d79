"""Shapley values of a tree or forest. `core.kernels.shapley` has the method."""

from functools import cached_property

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels.shapley import add_shapley_values
from id3spark.core.scoring.predicting import Predictor
from id3spark.core.trees.tree import LEAF, Tree

_MOST_LANES = 256
_SCRATCH_BYTES = 32 << 20


class Shapley:
    """Shares out a model's outputs among the predictor's columns."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._trees = predictor, predictor.model.trees
        self._outputs = predictor.outputs
        self._shares = list(map(_branch_shares, self._trees))
        columns = max(_most_columns(tree) for tree in self._trees)
        points, weights = np.polynomial.legendre.leggauss(max((columns + 1) // 2, 1))
        self._points, self._weights = (points + 1) / 2, weights / 2 / len(self._trees)

    @cached_property
    def base(self) -> Floats:
        """[output] the expected output when no column is known: the mean over training's rows."""
        means = [
            tree.rows * (tree.feature == LEAF) / tree.rows[0] @ self._outputs.of_tree(number)
            for number, tree in enumerate(self._trees)
        ]
        return np.mean(means, axis=0)

    def of_all(self, codes: Ints) -> Floats:
        """[column, output, row] for the number, or for every class."""
        width = self._outputs.width
        wanted = np.arange(max(width - 1, 1))[:, None].repeat(len(codes), axis=1)
        values = self.of(codes, wanted)
        if width == 1:
            return values
        # Probabilities sum to 1, so a column's values sum to 0 over the classes.
        return np.concatenate([values, 0 - values.sum(axis=1, keepdims=True)], axis=1)

    def of(self, codes: Ints, wanted: Ints) -> Floats:
        """[column, output, row] for the outputs, or classes, in `wanted[output, row]`."""
        values = np.empty((codes.shape[1], *wanted.shape))
        lane_bytes = 8 * (self._predictor.model.depth + 1) * len(self._points) * (len(wanted) + 1)
        lanes = int(np.clip(_SCRATCH_BYTES // lane_bytes, 1, _MOST_LANES))
        for start in range(0, len(codes), lanes):
            run = slice(start, start + lanes)
            values[:, :, run] = self._of_lanes(codes[run], wanted[:, run])
        return values

    def _of_lanes(self, codes: Ints, wanted: Ints) -> Floats:
        depths, points = self._predictor.model.depth + 1, len(self._points)
        lanes, columns = codes.shape
        codes, wanted = codes.T.astype(np.int32, order="C"), wanted.astype(np.int32, order="C")
        products = np.empty((depths, points, lanes))
        products[0] = self._weights[:, None]
        sums = np.empty((depths, len(wanted), points, lanes))
        state = np.ones(depths), np.ones((depths, lanes)), products, sums
        path, taken = np.empty((depths, 4), np.int64), np.empty((depths, lanes), np.int32)
        scratch = path, taken, np.zeros(columns, np.int64), state
        values = np.zeros((columns, len(wanted), lanes))
        for number, (tree, shares) in enumerate(zip(self._trees, self._shares, strict=True)):
            router, outputs = tuple(self._predictor.routers[number]), self._outputs.of_tree(number)
            add_shapley_values(
                codes,
                wanted,
                tree.first_child,
                router,
                shares,
                outputs,
                self._points,
                *scratch,
                values,
            )
        return values


def _branch_shares(tree: Tree) -> Floats:
    """Each node's share of its parent's training rows."""
    return tree.rows / tree.rows[tree.parent.clip(0)]


def _most_columns(tree: Tree) -> int:
    """At least the number of distinct columns on any path."""
    return min(tree.height, np.count_nonzero(np.bincount(tree.feature + 1)[1:]))

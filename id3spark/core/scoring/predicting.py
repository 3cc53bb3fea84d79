"""Applying a model to rows."""

from collections.abc import Callable, Iterable, Sequence
from copy import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.columns.column import Column
from id3spark.core.columns.encoding import Encoder
from id3spark.core.columns.spelling import Spelling
from id3spark.core.columns.values import ColumnValues
from id3spark.core.kernels.scoring import contribute
from id3spark.core.scoring.forest import Forest
from id3spark.core.scoring.nodes import NodeOutputs
from id3spark.core.trees.model import Model
from id3spark.core.trees.routing import Router, every_row
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import LEAF, Tree


class Prediction(NamedTuple):
    outputs: Floats  # [row, class] probabilities, or [row, 1] numbers
    winners: Ints  # [row] the index of the predicted class; 0 in regression
    nodes: Ints | None  # [row] where each row ends in a single tree; None for a forest
    stops: Floats  # [column] rows that end at a split on it; in a forest, the mean over trees
    trails: Ints | None = None  # [tree, 2, row] the rows, reordered, and the nodes where they end


class Predictor:
    """A model made ready for rows. It pickles small, and prepares itself on first use.

    It reads `columns`: the features that the model uses, numeric ones with every threshold and
    every edge of their profile as an edge. Give it training's columns to read training's codes.
    """

    def __init__(self, model: Model, columns: Sequence[Column] | None = None) -> None:
        self.model = model
        if columns is not None:
            self.columns = tuple(columns)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return _asked(self.model)

    @cached_property
    def _places(self) -> Ints:
        """Each feature's place in `columns`; LEAF for one that is not there, and for LEAF."""
        places = {column.name: place for place, column in enumerate(self.columns)}
        return np.array([*(places.get(c.name, LEAF) for c in self.model.features), LEAF], np.int32)

    @cached_property
    def forest(self) -> Forest:
        edges, trees = Edges(self.columns), self.model.trees
        renumbered = (replace(tree, feature=self._places[tree.feature]) for tree in trees)
        return Forest.of(trees, [Router.of(tree, edges) for tree in renumbered])

    @cached_property
    def routers(self) -> list[Router]:
        return list(map(self.forest.router, range(len(self.model.trees))))

    @cached_property
    def outputs(self) -> NodeOutputs:
        return NodeOutputs(self.model)

    @cached_property
    def _winners(self) -> Ints:
        return self.model.winners(self.model.trees[0])

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.columns)

    def encode(
        self,
        arrays: Sequence[pa.Array | pa.ChunkedArray],
        rows: int,
        spelling: Spelling | None = None,
        null_values: Sequence[str] = (),
    ) -> Ints:
        """[row, column] codes of one array per column. The model's own null values apply too."""
        nulls = (*self.model.settings.null_values, *null_values)
        return self.encoder.rows(
            [ColumnValues.of(a, nulls, spelling) for a in arrays], rows, spelling
        )

    def predict(
        self, codes: Ints, voters: Callable[[int], Ints] | None = None, trails: bool = False
    ) -> Prediction:
        """`voters(tree)` gives the only rows on which a tree votes; a row without votes is NaN.

        Without voters, a forest can keep its `trails`, which `contributions` needs.
        """
        trees, stops = len(self.model.trees), np.zeros(len(self.columns))
        if trees == 1:
            nodes = self.routers[0].route(codes)
            self._count_stops(0, nodes, stops)
            return Prediction(self.outputs.at(0, nodes), self._winners[nodes], nodes, stops)
        totals = np.zeros((len(codes), self.outputs.width))
        kept = np.empty((trees if trails else 1, 2, len(codes)), np.int32)
        ballots: Iterable[tuple[Ints, Ints]] = [(np.arange(trees), every_row(len(codes)))]
        if voters is not None:
            ballots = ((np.array([tree]), voters(tree).astype(np.int32)) for tree in range(trees))
        votes = np.zeros(len(codes))
        for some, rows in ballots:
            votes[rows] += len(some)
            if self.outputs.small:
                self.forest.vote(some, codes, rows, self.outputs.table, kept, totals, stops)
                continue
            for tree in some.tolist():
                nodes = self.routers[tree].route(codes, rows)
                if trails:
                    kept[tree] = rows, nodes
                totals[rows] += self.outputs.at(tree, nodes)
                self._count_stops(tree, nodes, stops)
        with np.errstate(invalid="ignore"):
            totals /= votes[:, None]
        winners = self.model.decision.classes(totals)
        return Prediction(totals, winners, None, stops / trees, kept if trails else None)

    def labels(self, prediction: Prediction) -> pa.Array:
        """The predictions in the label's own type. Text is dictionary-encoded."""
        if self.model.regression:
            return pa.array(prediction.outputs[:, 0])
        if self.model.classes.type == pa.string():
            winners = prediction.winners.astype(np.int32)
            return pa.DictionaryArray.from_arrays(winners, self.model.classes, safe=False)
        return self.model.classes.take(prediction.winners)

    def contributions(self, prediction: Prediction) -> Floats:
        """[row, column] how far the splits on each column move a forest's output for the predicted
        class on the row's paths, as a mean over the trees."""
        assert prediction.trails is not None
        winners, depths = prediction.winners, self.model.depth + 1
        parts = np.zeros((len(winners), len(self.columns)))

        def credit(tree: Tree, outputs: Floats, rows: Ints, ends: Ints) -> None:
            asked = self._places[tree.feature]
            path, columns = np.zeros((2, depths), np.int32)
            scratch = path, columns, np.zeros(depths), np.zeros(parts.shape[1])
            contribute(rows, ends, winners, tree.parent, tree.depth, asked, outputs, scratch, parts)

        for number, (rows, ends) in enumerate(prediction.trails):
            tree = self.model.trees[number]
            if self.outputs.small:
                credit(tree, self.outputs.of_tree(number), rows, ends)
                continue
            for run in self.outputs.runs(ends):
                part, places = tree.above(ends[run])
                credit(part, self.model.outputs(part), rows[run], places.astype(np.int32))
        return parts / len(self.model.trees)

    def _count_stops(self, tree: int, nodes: Ints, stops: Floats) -> None:
        asked = self.routers[tree].splits[nodes, 0]
        stops += np.bincount(asked[asked != LEAF], minlength=len(stops))


def _asked(model: Model) -> tuple[Column, ...]:
    """The used columns, with every threshold among their edges."""
    finite = [np.flatnonzero(np.isfinite(tree.threshold)) for tree in model.trees]
    pairs = list(zip(model.trees, finite, strict=True))
    features = np.concatenate([tree.feature[own] for tree, own in pairs])
    features = features.astype(np.min_scalar_type(len(model.features)))
    thresholds = np.concatenate([tree.threshold[own] for tree, own in pairs])
    thresholds = thresholds[np.argsort(features, kind="stable")]  # a radix sort, up to 16 bits
    starts = offsets(np.bincount(features, minlength=len(model.features)))
    columns = []
    for feature in model.used:
        column = model.features[feature]
        if column.numeric:
            own = thresholds[starts[feature] : starts[feature + 1]]
            column = replace(column, edges=np.unique(np.r_[column.edges, own]))
        columns.append(column)
    return tuple(columns)

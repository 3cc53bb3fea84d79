"""Applying a model to rows."""

from collections.abc import Callable, Sequence
from copy import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.column import Column
from id3spark.core.columns.encoding import Encoder
from id3spark.core.columns.spelling import Spelling
from id3spark.core.columns.values import ColumnValues
from id3spark.core.trees.model import Model
from id3spark.core.trees.routing import Router
from id3spark.core.trees.thresholds import Edges
from id3spark.core.trees.tree import LEAF


class Prediction(NamedTuple):
    outputs: Floats  # [row, class] probabilities, or [row, 1] numbers
    winners: Ints  # [row] the index of the predicted class; 0 in regression
    nodes: Ints | None  # [row] where each row ends in a single tree; None for a forest
    stops: Floats  # [column] rows that end at a split on it; in a forest, the mean over trees


class Predictor:
    """A model made ready for rows. It pickles small, and prepares itself on first use.

    It reads `columns`: the features that the model uses, numeric ones with every threshold and
    every edge of their profile as an edge. Give it training's columns to read training's codes.
    """

    def __init__(self, model: Model, columns: Sequence[Column] | None = None) -> None:
        self.model = model
        self.columns = tuple(columns) if columns is not None else _asked(model)
        places = {column.name: place for place, column in enumerate(self.columns)}
        self._places = np.array([*(places.get(c.name, LEAF) for c in model.features), LEAF])

    @cached_property
    def routers(self) -> list[Router]:
        edges = Edges(self.columns)
        return [
            Router.of(replace(tree, feature=self._places[tree.feature]), edges)
            for tree in self.model.trees
        ]

    @cached_property
    def outputs(self) -> list[Floats]:
        return [self.model.outputs(tree) for tree in self.model.trees]

    @cached_property
    def _winners(self) -> Ints:
        return self.model.winners(self.model.trees[0])

    @cached_property
    def _encoder(self) -> Encoder:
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
        return self._encoder.rows(
            [ColumnValues.of(a, nulls, spelling) for a in arrays], rows, spelling
        )

    def predict(self, codes: Ints, voters: Callable[[int], Ints] | None = None) -> Prediction:
        """`voters(tree)` gives the only rows on which a tree votes; a row without votes is NaN."""
        stops = np.zeros(len(self.columns) + 1)
        if len(self.routers) == 1:
            nodes = self._route(0, codes, None, stops)
            return Prediction(
                self.outputs[0].take(nodes, axis=0), self._winners[nodes], nodes, stops[1:]
            )
        total, votes = np.zeros((len(codes), self.outputs[0].shape[1])), np.zeros((len(codes), 1))
        for tree, outputs in enumerate(self.outputs):
            rows = voters(tree) if voters else None
            which = slice(None) if rows is None else rows
            total[which] += outputs.take(self._route(tree, codes, rows, stops), axis=0)
            votes[which] += 1
        with np.errstate(invalid="ignore"):
            total /= votes
        winners = self.model.decision.classes(total)
        return Prediction(total, winners, None, stops[1:] / len(self.routers))

    def labels(self, prediction: Prediction) -> pa.Array:
        """The predictions in the label's own type."""
        if self.model.regression:
            return pa.array(prediction.outputs[:, 0])
        return self.model.classes.take(prediction.winners)

    def _route(self, tree: int, codes: Ints, rows: Ints | None, stops: Floats) -> Ints:
        router = self.routers[tree]
        nodes = router.route(codes, rows)
        asked = router.splits[nodes, 0]
        stops += np.bincount(asked[asked != LEAF] + 1, minlength=len(stops))
        return nodes


def _asked(model: Model) -> tuple[Column, ...]:
    features = np.concatenate([tree.feature for tree in model.trees])
    thresholds = np.concatenate([tree.threshold for tree in model.trees])
    finite = np.flatnonzero(np.isfinite(thresholds))
    order = finite[np.argsort(features[finite], kind="stable")]
    starts = np.searchsorted(features[order], np.arange(len(model.features) + 1))
    columns = []
    for feature in model.used:
        column = model.features[feature]
        if column.numeric:
            own = thresholds[order[starts[feature] : starts[feature + 1]]]
            column = replace(column, edges=np.unique(np.r_[column.edges, own]))
        columns.append(column)
    return tuple(columns)

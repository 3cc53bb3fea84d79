"""Sums over a table's rows by the node where each ends, for the table of leaves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints, sum_by_key
from id3spark.core.plain import plain_list
from id3spark.core.trees.model import Model


class NodeSums(NamedTuple):
    """An entry for each (node, class) that occurs, or in regression for each node."""

    keys: Ints
    sums: Floats  # [entry, figure], in the order of `report`

    @staticmethod
    def of(
        model: Model, nodes: Ints, labels: Floats, weights: Floats, squared_weights: Floats
    ) -> NodeSums:
        """`labels` are as `metrics.scores` takes them."""
        keys, figures = nodes.astype(np.int64), [weights, squared_weights]
        if model.regression:
            deviations = labels - model.trees[0].mean[nodes]
            figures += [weights * deviations, weights * deviations**2]
        else:
            keys = keys * model.label.size + labels.astype(np.int64)
        return NodeSums(*sum_by_key(keys, np.column_stack(figures)))

    @staticmethod
    def merge(parts: Sequence[NodeSums]) -> NodeSums:
        return NodeSums(*sum_by_key(*map(np.concatenate, zip(*parts, strict=True))))

    def report(self, model: Model) -> dict[str, Any]:
        """JSON data: a list for each figure. A `class` past the last stands for unknown labels,
        and `deviations` are from the node's mean in training."""
        places = {"node": self.keys}
        if not model.regression:
            places["node"], places["class"] = np.divmod(self.keys, model.label.size)
        names = ("rows", "squared_weights", "deviations", "squared_deviations")
        figures = places | dict(zip(names, self.sums.T, strict=False))
        return {name: plain_list(values) for name, values in figures.items()}

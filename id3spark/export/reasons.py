"""Scorers that also say why: by a tree's rule, or by each feature's part in a forest's answer."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Ints
from id3spark.core.columns.spelling import Spelling
from id3spark.core.kernels.scoring import contribute
from id3spark.core.scoring import Scorer
from id3spark.core.scoring.predicting import Prediction
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import LEAF
from id3spark.export.conditions import Rules
from id3spark.outputs import Outputs

_CONDITION_BYTES = 24  # a guess, which only sets how many rows are scored at once


def scorer_for(
    model: Model,
    outputs: Outputs,
    spelling: Spelling | None = None,
    null_values: Sequence[str] = (),
) -> Scorer:
    explaining = RuleScorer if len(model.trees) == 1 else ContributionScorer
    return (explaining if outputs.explain else Scorer)(model, outputs, spelling, null_values)


class RuleScorer(Scorer):
    """Adds the node where each row ends, its rule, and the column that had no branch for it."""

    @cached_property
    def _rules(self) -> Rules:
        return Rules(self.model, self.model.trees[0], brief=True)

    @cached_property
    def _names(self) -> pa.Array:
        return pa.array([column.name for column in self.model.features], pa.string())

    def _row_bytes(self) -> int:
        return super()._row_bytes() + _CONDITION_BYTES * len(self.model.trees[0].levels)

    def _fields(self) -> list[pa.Field]:
        added = {"leaf_id": pa.int32(), "rule": pa.string(), "stopped_at": pa.string()}
        prefix = self.outputs.explain_prefix
        return super()._fields() + [pa.field(prefix + name, type) for name, type in added.items()]

    def _arrays(self, codes: Ints, prediction: Prediction) -> list[pa.Array]:
        nodes = pa.array(prediction.nodes, pa.int32())
        reached = nodes.dictionary_encode()
        rules = self._rules.of(reached.dictionary.to_numpy()).cast(pa.string())
        asked = self.model.trees[0].feature[prediction.nodes]
        return [
            *super()._arrays(codes, prediction),
            nodes,
            pa.DictionaryArray.from_arrays(reached.indices, rules),
            self._names.take(pa.array(asked, mask=asked == LEAF)),
        ]


class ContributionScorer(Scorer):
    """Adds a base value and one contribution per used feature, which sum to the prediction.

    The base is the mean of the roots' outputs. Each step down a tree changes the output, and that
    change goes to the feature that was asked. In classification the output is the probability of
    the class that the forest predicts for the row.
    """

    def _row_bytes(self) -> int:
        return super()._row_bytes() + 8 * len(self.model.used)

    def _fields(self) -> list[pa.Field]:
        prefix = self.outputs.explain_prefix
        fields = [*super()._fields(), pa.field(prefix + "base_value", pa.float64())]
        if parts := [(column.name, pa.float64()) for column in self.model.used_columns]:
            fields.append(pa.field(prefix + "contributions", pa.struct(parts)))
        return fields

    def _arrays(self, codes: Ints, prediction: Prediction) -> list[pa.Array]:
        predictor, trees = self.predictor, self.model.trees
        base = np.mean([outputs[0] for outputs in predictor.outputs], axis=0)
        arrays = [*super()._arrays(codes, prediction), pa.array(base[prediction.winners])]
        if not predictor.columns:
            return arrays
        parts = np.zeros((len(predictor.columns), len(codes)))
        for tree, router, outputs in zip(trees, predictor.routers, predictor.outputs, strict=True):
            ends = router.route(codes)
            contribute(ends, prediction.winners, tree.parent, router.splits, outputs, parts)
        parts /= len(trees)
        names = [column.name for column in predictor.columns]
        return [*arrays, pa.StructArray.from_arrays(list(parts), names)]

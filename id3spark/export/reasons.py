"""Scorers that also say why: by a tree's rule, a forest's contributions, or Shapley values."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.spelling import Spelling
from id3spark.core.scoring import Scorer
from id3spark.core.scoring.predicting import Prediction
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import LEAF
from id3spark.export.conditions import Rules
from id3spark.outputs import Outputs
lazy from id3spark.core.scoring.shapley import Shapley

_CONDITION_BYTES = 24  # a guess, which only sets how many rows are scored at once


def scorer_for(
    model: Model,
    outputs: Outputs,
    spelling: Spelling | None = None,
    null_values: Sequence[str] = (),
) -> Scorer:
    """The scorer that adds the columns that `outputs` asks for."""
    kinds: tuple[type[Scorer], type[Scorer]] = Scorer, ShapleyScorer
    if outputs.explain and len(model.trees) == 1:
        kinds = RuleScorer, _RuleAndShapleyScorer
    elif outputs.explain:
        kinds = ContributionScorer, _ContributionAndShapleyScorer
    return kinds[outputs.shap](model, outputs, spelling, null_values)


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

    def _predict(self, codes: Ints) -> Prediction:
        return self.predictor.predict(codes, trails=True)

    def _row_bytes(self) -> int:
        return super()._row_bytes() + 8 * len(self.model.used) + 8 * len(self.model.trees)

    def _fields(self) -> list[pa.Field]:
        return super()._fields() + _sum_fields(self, "base_value", "contributions")

    def _arrays(self, codes: Ints, prediction: Prediction) -> list[pa.Array]:
        parts = self.predictor.contributions(prediction)
        added = _sum_arrays(self, self._base[prediction.winners], parts.T)
        return super()._arrays(codes, prediction) + added

    @cached_property
    def _base(self) -> Floats:
        root, trees = np.zeros(1, np.int32), range(len(self.model.trees))
        return np.mean([self.predictor.outputs.at(tree, root)[0] for tree in trees], axis=0)


class ShapleyScorer(Scorer):
    """Adds a base value and a Shapley value per used feature, which sum to the output.

    In classification that is the probability of the positive class, or, where the model has none,
    of the class that it predicts for the row. One more column names that class.
    """

    @cached_property
    def _shapley(self) -> Shapley:
        return Shapley(self.predictor)

    def _row_bytes(self) -> int:
        return super()._row_bytes() + 8 * len(self.model.used)

    def _fields(self) -> list[pa.Field]:
        fields = super()._fields()
        if not self.model.regression:
            fields.append(fields[0].with_name(self.outputs.explain_prefix + "shap_class"))
        return fields + _sum_fields(self, "shap_base_value", "shap_values")

    def _arrays(self, codes: Ints, prediction: Prediction) -> list[pa.Array]:
        arrays, explained = super()._arrays(codes, prediction), prediction.winners
        if not self.model.regression:
            if (positive := self.model.decision.positive) is not None:
                explained = np.full(len(codes), positive)
            arrays.append(self.model.classes.take(explained))
        values = self._shapley.of(codes, explained)[:, 0]
        return arrays + _sum_arrays(self, self._shapley.base[explained], values)


class _RuleAndShapleyScorer(ShapleyScorer, RuleScorer):
    pass


class _ContributionAndShapleyScorer(ShapleyScorer, ContributionScorer):
    pass


def _sum_fields(scorer: Scorer, base: str, parts: str) -> list[pa.Field]:
    """A base value, and a struct with a part per used feature, if the model uses any."""
    prefix = scorer.outputs.explain_prefix
    members = [(column.name, pa.float64()) for column in scorer.model.used_columns]
    fields = [pa.field(prefix + base, pa.float64()), pa.field(prefix + parts, pa.struct(members))]
    return fields if members else fields[:1]


def _sum_arrays(scorer: Scorer, base: Floats, parts: Floats) -> list[pa.Array]:
    """The arrays of `_sum_fields`, from [row] and [column, row] numbers."""
    names = [column.name for column in scorer.model.used_columns]
    if not names:
        return [pa.array(base)]
    return [pa.array(base), pa.StructArray.from_arrays(list(np.ascontiguousarray(parts)), names)]

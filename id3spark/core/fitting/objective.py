"""What choices aim at: the loss of predictions, and of a node as a leaf."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.blocks import Layout
from id3spark.core.scoring.metrics import scores
from id3spark.core.scoring.predicting import Prediction
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import Tree
from id3spark.settings import Settings

_MISTAKE = 2.0  # by default, a wrong class weighs as much as this log loss
_LEAF_MISTAKE = 3.0  # on a leaf's own rows, where the log loss flatters more
_COSTLY_MISTAKE = 8.0  # where the settings give costs or a threshold
_TIE_BREAK = 1e-6
_LEAST_PROBABILITY = 1e-4  # of a class's own share; a forest or a pure leaf may give it none


class Truth(NamedTuple):
    """Labels to judge predictions by."""

    labels: np.ndarray  # classes, or numbers
    weights: Floats  # without class weights


def model_of(layout: Layout, trees: tuple[Tree, ...], settings: Settings) -> Model:
    """A model that reads training's codes."""
    weights = tuple(layout.class_weights.tolist())
    return Model(layout.label, layout.features, trees, settings, {}, weights)


@dataclass(frozen=True, eq=False)
class Objective:
    """The settings' metric as a loss. Without one: log loss plus the cost of wrong classes."""

    layout: Layout
    settings: Settings

    @property
    def name(self) -> str:
        """The measure to show for it."""
        if self.settings.metric or self.layout.regression:
            return self.settings.metric or "rmse"
        if self.settings.costs:
            return "expected-cost"
        return "log-loss" if self.layout.lopsided else "accuracy"

    @property
    def default(self) -> str:
        """What the loss is where no metric is named."""
        if self.layout.regression:
            return "rmse"
        if self._model.decision.plain:
            return "log loss with accuracy"
        return (
            f"log loss with {'expected cost' if self.settings.costs else 'errors at the threshold'}"
        )

    @property
    def by_row(self) -> bool:
        """Whether the loss is a sum over rows. Otherwise `pooled` gives it."""
        return self.settings.metric not in ("auc", "average-precision", "f1")

    def summed(self, truth: Truth, given: Floats, winners: Ints) -> Floats:
        """The loss of each column of [row, candidate] predictions. `given` is the predicted
        number, or the probability of the row's own class."""
        labels, weights = truth
        if self.layout.regression:
            errors = np.abs(given - labels[:, None])
            return weights @ (errors if self.settings.metric == "mae" else errors**2)
        if self.settings.metric is None:
            weights = weights * self.layout.class_weights[labels]
        mistake, log = self._weights(_MISTAKE)
        least = _LEAST_PROBABILITY * self._shares[labels, None]
        losses = mistake * self._mistakes[labels[:, None], winners] - log * np.log(given + least)
        return weights @ losses

    def pooled(self, truth: Truth, outputs: Floats, winners: Ints) -> float:
        """The loss of one candidate's [row, class] probabilities, or [row, 1] numbers."""
        own = 0 if self.layout.regression else truth.labels
        given = outputs[np.arange(len(outputs)), own]
        loss = float(self.summed(truth, given[:, None], winners[:, None])[0])
        if self.by_row:
            return loss
        return _TIE_BREAK * loss / float(truth.weights.sum()) - (
            self.score(truth, outputs, winners) or 0
        )

    def score(self, truth: Truth, outputs: Floats, winners: Ints) -> float | None:
        """The measure that `name` names."""
        found = scores(self._model, Prediction(outputs, winners, None, np.zeros(0)), *truth)
        return found.measures(self._model)[self.name.replace("-", "_")]

    def as_leaves(self, tree: Tree, centre: float) -> Floats:
        """Each node's loss on its own rows. In regression that is up to a term which is the same
        for every tree, and `centre` is any number near the labels."""
        if self.layout.regression:
            return -tree.rows * (tree.mean - centre) ** 2
        mistake, log = self._weights(_LEAF_MISTAKE)
        plain = self._model.decision.plain and self.settings.metric != "balanced-accuracy"
        losses = []
        for counts in tree.tallies.parts():
            rows = counts.sum(axis=1, keepdims=True)
            wrong = (
                rows[:, 0] - counts.max(axis=1) if plain else (counts @ self._mistakes).min(axis=1)
            )
            shares = np.divide(counts, rows, out=np.ones_like(counts), where=counts > 0)
            losses.append(
                mistake * wrong - max(log, _TIE_BREAK) * (counts * np.log(shares)).sum(axis=1)
            )
        return np.concatenate(losses)

    @property
    def leaf_mistake(self) -> float:
        """About what one wrong row adds to `as_leaves`; 0 in regression."""
        weight = max(self._weights(_LEAF_MISTAKE)) * self.layout.dispersion
        return 0.0 if self.layout.regression else weight

    def _weights(self, usual: float) -> tuple[float, float]:
        """Of the cost of mistakes, and of the log loss."""
        match self.settings.metric:
            case None:
                return usual if self._model.decision.plain else _COSTLY_MISTAKE, 1
            case "accuracy":
                return 1, 0
            case "balanced-accuracy":
                return 1, _TIE_BREAK
            case "f1":
                return usual, 1
        return 0, 1

    @cached_property
    def _model(self) -> Model:
        return model_of(self.layout, (), self.settings)

    @cached_property
    def _shares(self) -> Floats:
        return self.layout.label.counts[1:] / self.layout.label.counts[1:].sum()

    @cached_property
    def _mistakes(self) -> Floats:
        """[actual, predicted] costs, on the scale of 1 for a usual mistake."""
        decision, metric = self._model.decision, self.settings.metric
        costs: Floats = 1 - np.eye(len(self._shares))
        if metric == "balanced-accuracy":
            return costs / self._shares[:, None]
        if metric is not None or decision.plain:
            return costs
        if decision.costs is not None:
            costs = decision.costs
        else:  # the costs for which this threshold is the best one
            assert decision.threshold is not None
            costs[decision.positive] *= 1 - decision.threshold
            costs[:, decision.positive] *= decision.threshold
        paid = costs[costs > 0]
        return costs / np.sqrt(paid.min() * paid.max()) if len(paid) else costs

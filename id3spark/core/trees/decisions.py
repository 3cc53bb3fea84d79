"""From probabilities to the predicted class: by a threshold, by costs, or the most probable."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.columns.values import Categories
from id3spark.core.trees.probabilities import TIE, first_largest
from id3spark.errors import UserError, suggestion
from id3spark.settings import Settings
from id3spark.wording import named

_AFFIRMATIVE = ("1", "true", "t", "yes", "y", "positive", "pos")


@dataclass(frozen=True, eq=False)
class Decision:
    """How a class is chosen. A threshold, where there is one, goes before the costs."""

    positive: int | None  # the class's index; None where there are not two and none was named
    costs: Floats | None  # [actual, predicted]
    threshold: float | None

    @staticmethod
    def of(label: Column, settings: Settings) -> Decision:
        positive = _positive(label, settings)
        if settings.threshold is not None and positive is None:
            raise UserError(
                f"{named('threshold')} is about one class of {label.name!r}: name it with "
                f"{named('positive')}."
            )
        return Decision(positive, _cost_matrix(label, settings), settings.threshold)

    @property
    def plain(self) -> bool:
        """Whether the most probable class is chosen."""
        return self.costs is None and self.threshold is None

    def classes(self, probabilities: Floats) -> Ints:
        """The index of the class for each row of [row, class] probabilities.

        Ties go to the first class, and a probability on the threshold to the positive one.
        """
        if self.threshold is not None:
            reached = probabilities[:, self.positive] >= self.threshold * (1 - TIE)
            ranked = probabilities.copy()
            ranked[:, self.positive] = np.where(reached, 2.0, -1.0)
            return first_largest(ranked) if ranked.shape[1] > 1 else first_largest(probabilities)
        if self.costs is not None:
            expected = probabilities @ self.costs
            return np.argmax(expected <= expected.min(axis=1, keepdims=True) * (1 + TIE), axis=1)
        return first_largest(probabilities)


def class_places(label: Column, names: Iterable[str], setting: str) -> Ints:
    """The index of each class that a setting names."""
    texts = list(names)
    codes = Categories(label).codes(pa.array(texts, pa.string()), None)
    for text, code in zip(texts, codes, strict=True):
        if code in (MISSING, label.size):
            raise UserError(
                f"{named(setting)} names {text!r}, which is no class of {label.name!r}."
                + suggestion(text, label.values)
            )
    return codes - 1


def _positive(label: Column, settings: Settings) -> int | None:
    if settings.positive is not None:
        return int(class_places(label, [settings.positive], "positive")[0])
    if len(label.values) != 2:
        return None
    affirmative = [value.lower() in _AFFIRMATIVE for value in label.values]
    if sum(affirmative) == 1 and "2" not in label.values:
        return affirmative.index(True)
    return int(len(label.counts) < 3 or label.counts[2] <= label.counts[1])


def _cost_matrix(label: Column, settings: Settings) -> Floats | None:
    """A mistake that the settings do not list costs 1, and a right prediction nothing."""
    if settings.costs is None:
        return None
    matrix = 1 - np.eye(len(label.values))
    places = class_places(label, settings.costs, "costs")
    for actual, cost in zip(places, settings.costs.values(), strict=True):
        if isinstance(cost, dict):
            matrix[actual, class_places(label, cost, "costs")] = list(cost.values())
        else:
            matrix[actual] *= cost
    return matrix

"""Sentences for the user on what makes a model less useful than it looks."""

import math
from collections.abc import Iterator

import numpy as np

from id3spark.core.columns import kinds
from id3spark.core.columns.blocks import Layout
from id3spark.core.columns.describing import Description
from id3spark.core.columns.summary import Summary
from id3spark.core.fitting.pruning import reaching
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.wording import named

_ENOUGH_ROWS = 100  # below which a table is a classroom example, and nothing is remarked on
_NEARLY_ALL = 0.99
_FEW_OUTLIERS, _FAR = 0.002, 10  # a share of the rows; times the range of the others


def notes_on(model: Model, description: Description, layout: Layout) -> list[str]:
    if layout.observations < _ENOUGH_ROWS:
        return []
    return [*_outliers(description), *_leak(model, description), *_memorised(model, layout)]


def _outliers(description: Description) -> Iterator[str]:
    label = description.label
    if not label.numeric:
        return
    found = kinds.histogram_of(label, description.label_summary)
    few = max(_FEW_OUTLIERS, 1.5 / description.survey.rows)
    low, high = found.quantile(few), found.quantile(1 - few)
    distance = np.maximum(found.lows - high, low - found.lows)
    far = distance > _FAR * (high - low)
    squares = found.counts * (found.lows - found.quantile(0.5)) ** 2
    if high > low and squares[far].sum() > squares.sum() / 2:
        value = found.lows[np.argmax(distance)]
        yield (
            f"The label {label.name!r} has the value {value:.{5 if found.shift else 15}g}, far "
            f"from its usual range of {low:.6g} to {high:.6g}, and such values decide the model. "
            f"If it means a missing value, list it in {named('null_values')}."
        )


def _leak(model: Model, description: Description) -> Iterator[str]:
    if not model.importance:
        return
    name = next(iter(model.importance))
    place = [column.name for column in model.features].index(name)
    copied = model.regression and _same_numbers(
        description.summaries[place], description.label_summary
    )
    if copied or any(_decided_by(tree, place, model) for tree in model.trees[:20]):
        yield (
            f"Column {name!r} alone gives the label. If it is a copy of the label, or is not "
            f"known at the time of scoring, list it in {named('exclude')}."
        )


def _same_numbers(one: Summary, other: Summary) -> bool:
    if one.numbers is None or other.numbers is None or len(one.numbers.keys) < 10:
        return False
    return np.array_equal(one.numbers.keys, other.numbers.keys)


def _decided_by(tree: Tree, feature: int, model: Model) -> bool:
    """Whether splits on this feature part the classes, into leaves of several rows."""
    savings = tree.gain * tree.rows
    if savings[tree.feature == feature].sum() <= _NEARLY_ALL * savings.sum():
        return False
    if model.regression or 10 * len(tree.leaves) > tree.rows[0]:
        return False
    wrong = tree.rows - tree.tallies.largest()
    return bool(wrong[tree.leaves].sum() <= (1 - _NEARLY_ALL) * wrong[0])


def _memorised(model: Model, layout: Layout) -> Iterator[str]:
    settings, [tree, *others] = model.settings, model.trees
    if others or settings.prune != "none" or settings.max_leaves or len(tree.leaves) < 20:
        return
    if (share := _share_by_chance(tree, model, layout)) > 0.5:
        yield (
            f"This unpruned tree has mostly memorised its rows: {share:.0%} of its gain is from "
            f"splits that are no better than chance. Use {named('algorithm', 'auto')}."
        )


def _share_by_chance(tree: Tree, model: Model, layout: Layout) -> float:
    """The part of the gain whose splits fail a chi-squared test, given how many were tried."""
    savings, splits = tree.gain * tree.rows, np.flatnonzero(tree.feature != LEAF)
    classes = (tree.tallies.present()[splits] - 1).clip(1)
    if model.settings.criterion in ("gini", "variance"):  # all below a node is its impurity
        below = reaching(tree, savings)
        statistic = savings[splits] / below[splits].clip(1e-300) * tree.rows[splits] * classes
    else:
        statistic = 2 * math.log(2) * savings[splits]
    freedom = (np.diff(tree.first_child)[splits] - 1) * classes
    cuts = np.array([math.sqrt(c.size) if c.numeric else 1 for c in layout.features])
    tried = math.log(cuts.sum() + 1)
    limit = freedom + 2 * np.sqrt(freedom * tried) + 2 * tried
    # With more degrees of freedom than rows the test sees nothing, but far fewer errors still tell.
    largest, parent = tree.tallies.largest(), tree.parent[1:]
    repeated = np.bincount(parent, (largest[1:] - layout.dispersion).clip(0), len(tree))
    sparse = (freedom > tree.rows[splits] / layout.dispersion) & (not model.regression)
    telling = sparse & ((repeated - largest)[splits] > tree.rows[splits] / 3)
    lucky = splits[(statistic / layout.dispersion < limit) & ~telling]
    return float(savings[lucky].sum() / (savings.sum() or 1))

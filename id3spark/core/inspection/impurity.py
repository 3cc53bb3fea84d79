"""Entropy, Gini impurity, information gain and gain ratio, of plain sequences."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Floats
from id3spark.core.table import LocalTable
from id3spark.core.trees.tree import Tree
from id3spark.errors import UserError
from id3spark.settings import Settings
lazy from id3spark.core.inspection.gains import gains


def entropy(labels: Iterable[Any] | None = None, *, counts: Sequence[float] | None = None) -> float:
    """The entropy in bits of labels, or of class counts: `entropy(counts=[6, 2])` is 0.811."""
    return split_information(_class_counts(labels, counts))


def gini(labels: Iterable[Any] | None = None, *, counts: Sequence[float] | None = None) -> float:
    """The Gini impurity of a sequence of labels, or of class counts."""
    return float(impurities(_class_counts(labels, counts)[None], "gini")[0])


def information_gain(values: Iterable[Any], labels: Iterable[Any]) -> float:
    """The fall in the labels' entropy, in bits, when they are split by a feature's values.

    As in training, a categorical feature gets a branch per value, a numeric one its best
    threshold, and rows without a label are skipped.
    """
    return float(_stump(values, labels).gain[0])


def gain_ratio(values: Iterable[Any], labels: Iterable[Any]) -> float:
    """The information gain over the entropy of the branches' sizes; 0 with a single branch."""
    stump = _stump(values, labels)
    return float(stump.gain[0] / (split_information(stump.rows[1:]) or 1))


def impurities(counts: Floats, criterion: str) -> Floats:
    """The `entropy` or `gini` of each row of [node, class] counts."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    if criterion == "gini":
        return (shares * (1 - shares)).sum(axis=1)
    return 0.0 - (shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1)


def split_information(sizes: Floats) -> float:
    """The entropy of the sizes of a split's branches."""
    return float(impurities(sizes[None], "entropy")[0])


def _class_counts(labels: Iterable[Any] | None, counts: Sequence[float] | None) -> Floats:
    if (labels is None) == (counts is None):
        raise UserError("Give either labels or counts.")
    if labels is not None:
        counts = pc.value_counts(_array(labels).drop_null()).field("counts")
    amounts = np.asarray(counts, float)
    if amounts.ndim != 1 or not (np.isfinite(amounts) & (amounts >= 0)).all():
        raise UserError("Counts are a flat list of numbers that are not negative.")
    if not amounts.any():
        raise UserError("There are no rows to measure.")
    return amounts


def _stump(values: Iterable[Any], labels: Iterable[Any]) -> Tree:
    columns = {"values": _array(values), "labels": _array(labels)}
    if len(columns["values"]) != len(columns["labels"]):
        raise UserError("There must be as many values as labels.")
    return gains(LocalTable.of(pa.table(columns)), Settings(features=("values",))).stumps


def _array(values: Iterable[Any]) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        return pa.array(list(values) if isinstance(values, str) else values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise UserError(f"The values must be of one type: {error}.") from None

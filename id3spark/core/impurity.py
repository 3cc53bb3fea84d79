"""Entropy, Gini, information gain and gain ratio, as training's own search computes them.

No formula stands here. A node's impurity is the gain of the split that gives each class a branch
of its own, since that split leaves none.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Floats, offsets
from id3spark.core.blocks import Layout
from id3spark.core.columns import Column
from id3spark.core.counting import Counts
from id3spark.core.describing import MAX_CLASSES
from id3spark.core.gains import gains
from id3spark.core.splitting import Splitter, rule
from id3spark.core.table import LocalTable
from id3spark.core.tree import Tree
from id3spark.errors import UserError
from id3spark.settings import Settings


def entropy(labels: Iterable[Any] | None = None, *, counts: Sequence[float] | None = None) -> float:
    """In bits, of a sequence of labels or of class counts: `entropy(counts=[6, 2])` is 0.811."""
    return split_information(_class_counts(labels, counts))


def gini(labels: Iterable[Any] | None = None, *, counts: Sequence[float] | None = None) -> float:
    """The Gini impurity of a sequence of labels, or of class counts."""
    amounts = _class_counts(labels, counts)
    if len(amounts) > MAX_CLASSES:
        raise UserError(f"There are {len(amounts):,} classes; the limit is {MAX_CLASSES:,}.")
    return float(impurities(amounts[None], "gini")[0])


def information_gain(values: Iterable[Any], labels: Iterable[Any]) -> float:
    """In bits. As in training, a categorical feature gets a branch per value, a numeric one its
    best threshold, and rows without a label are skipped."""
    return float(_stump(values, labels).gain[0])


def gain_ratio(values: Iterable[Any], labels: Iterable[Any]) -> float:
    """The information gain over the entropy of the branches' sizes; 0 with a single branch."""
    stump = _stump(values, labels)
    return float(stump.gain[0] / (split_information(stump.rows[1:]) or 1))


def impurities(counts: Floats, criterion: str) -> Floats:
    """The `entropy` or `gini` of each row of [node, class] counts."""
    nodes, classes = counts.shape
    mirror = Column("", "categorical", "text", ("",) * classes)
    unit = 2.0 ** min(62 - math.frexp(counts.max())[1], 1000)
    layout, sums = Layout((mirror,), np.ones(classes), unit), (counts * unit).astype(np.int64)
    node, label = np.nonzero(sums)
    cells = (((label + 1) << layout.shift) + label).astype(np.int32)
    starts, unused = offsets(np.bincount(node, minlength=nodes)), np.zeros(nodes, np.int64)
    rules = np.array([rule(Settings(criterion=criterion), layout)], float).repeat(nodes, axis=0)
    table = Counts(starts, cells, sums[node, label], unused, unused, unused)
    return Splitter(layout, 0).split(table, rules).gain


def split_information(sizes: Floats) -> float:
    """The entropy of any number of parts: that between groups of them, plus that within."""
    if len(sizes) < 2:
        return 0.0
    width = min(len(sizes), MAX_CLASSES)
    groups = np.pad(sizes, (0, -len(sizes) % width)).reshape(-1, width)
    totals = groups.sum(axis=1)
    within = np.average(impurities(groups, "entropy"), weights=totals)
    return split_information(totals) + float(within)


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

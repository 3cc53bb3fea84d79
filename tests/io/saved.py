"""Models to save, and an exact comparison of two."""

import dataclasses

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Ragged, offsets
from id3spark.core.columns.column import Column
from id3spark.core.trees.model import Model
from id3spark.core.trees.tallies import Tallies
from id3spark.core.trees.tree import Tree
from id3spark.settings import Settings
from tests.core.support import fit


def small(seed=0, rows=120, **settings):
    random = np.random.default_rng(seed)
    colour = random.choice(["red", "green", "blue", None], rows)
    size = np.where(random.random(rows) < 0.15, np.nan, random.normal(size=rows).round(2))
    label = (colour == "red") + (size > 0) * 1 + (random.random(rows) < 0.1)
    columns = {"colour": pa.array(colour.tolist()), "size": size, "label": label}
    return fit(columns, **settings)


def chain(depth):
    """Each split sends `x <= its depth` to a leaf. The first and last thresholds are infinite."""
    size = 2 * depth + 1
    parent = np.r_[-1, np.repeat(np.arange(0, size - 1, 2), 2)]
    missing = np.r_[0, np.tile([1, 0], depth)]
    counts = np.eye(2)[np.arange(size) // 2 % 2] + 0.5
    codes = Ragged(offsets(missing), np.zeros(depth, np.int32))
    tree = Tree.of_leaves(parent, codes, counts, np.zeros(size), 4)
    tree.feature[: size - 1 : 2], tree.gain[: size - 1 : 2] = 0, 0.1
    tree.threshold[: size - 1 : 2] = np.r_[-np.inf, np.arange(depth - 2), np.inf]
    label = Column("y", "categorical", "text", ("no", "yes"))
    feature = Column("x", "numeric", "float", edges=np.array([-np.inf, 1.5, np.inf]))
    return Model(label, (feature,), (tree,), Settings(label="y").resolved())


def assert_identical(one, other):
    assert (one.settings, one.training) == (other.settings, other.training)
    pairs = [
        (one.label, other.label),
        *zip(one.features, other.features, strict=True),
        *zip(one.trees, other.trees, strict=True),
        *((a.codes, b.codes) for a, b in zip(one.trees, other.trees, strict=True)),
    ]
    for a, b in zip(one.trees, other.trees, strict=True):
        np.testing.assert_array_equal(a.counts, b.counts, strict=True)
    for a, b in pairs:
        for field in dataclasses.fields(a):
            first, second = getattr(a, field.name), getattr(b, field.name)
            if isinstance(first, np.ndarray):
                np.testing.assert_array_equal(first, second, field.name, strict=True)
            elif not isinstance(first, Ragged | Tallies):
                assert first == second, field.name

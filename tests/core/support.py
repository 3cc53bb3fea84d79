"""Short ways to train, and plain views of a tree to compare."""

from copy import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Ragged, offsets
from id3spark.core.fitting.training import train
from id3spark.core.scoring.predicting import Predictor
from id3spark.core.table import LocalTable
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table
from id3spark.settings import Execution, Settings

SAMPLES = Path(__file__).parent / "samples"


def fit(columns, partitions=1, execution=None, store=None, **settings):
    table = pa.table(columns)
    parts = [table.take(rows) for rows in np.array_split(np.arange(len(table)), partitions)]
    pieces = [lambda names, part=part: part.select(names).to_batches() for part in parts]
    local = LocalTable(table.schema, pieces)
    return train(local, Settings(**settings), Execution(**(execution or {})), store)


def predict(model, columns):
    table, predictor = pa.table(columns), Predictor(model)
    codes = predictor.encode([table[column.name] for column in predictor.columns], len(table))
    prediction = predictor.predict(codes)
    return predictor.labels(prediction).to_pylist(), prediction


def with_rest(model):
    """The model in which the last branch of every categorical split takes all other values."""
    categorical = np.array([*(not column.numeric for column in model.features), False])
    trees = []
    for tree in model.trees:
        rest, lacking = tree.rest.copy(), categorical[tree.feature]
        lacking[tree.parent[tree.rest]] = False
        rest[tree.first_child[1:][lacking] - 1] = True
        items = tree.codes.items[np.repeat(~rest, tree.codes.sizes)]
        codes = Ragged(offsets(tree.codes.sizes * ~rest), items)
        trees.append(replace(tree, rest=rest, codes=codes))
    return replace(model, trees=tuple(trees))


def leaves(model):
    """{((feature, value), ...): class} of a multiway tree; a missing value is None."""
    [tree] = model.trees
    winners = model.winners(tree)

    def condition(node):
        column = model.features[tree.feature[tree.parent[node]]]
        return column.name, (None, *column.values)[tree.codes[node][0]]

    return {
        tuple(map(condition, tree.path(leaf))): model.label.values[winners[leaf]]
        for leaf in tree.leaves
    }


def assert_same_trees(one, other):
    assert one.label.values == other.label.values
    for a, b in zip(one.features, other.features, strict=True):
        assert (a.name, a.kind, a.values) == (b.name, b.kind, b.values)
        np.testing.assert_array_equal(a.edges, b.edges)
    for a, b in zip(one.trees, other.trees, strict=True):
        for name in (
            "parent",
            "rest",
            "feature",
            "threshold",
            "counts",
            "mean",
            "trust",
            "gain",
            "rivals",
        ):
            np.testing.assert_array_equal(getattr(a, name), getattr(b, name), name)
        np.testing.assert_array_equal(a.codes.starts, b.codes.starts)
        np.testing.assert_array_equal(a.codes.items, b.codes.items)


def mixed_table(rows, seed=0, classes=3):
    """Text, floats and integers, some missing, with a label that depends on them, and noise."""
    random = np.random.default_rng(seed)
    city, size = random.integers(12, size=rows), random.normal(size=rows)
    age, flag = random.integers(80, size=rows), random.random(rows) < 0.3
    signal = city % 3 + (size > 0.3) + (age > 50) * flag + (random.random(rows) < 0.1)
    return pa.table(
        {
            "city": pa.array([f"city {code}" for code in city], mask=random.random(rows) < 0.05),
            "size": pa.array(size, mask=random.random(rows) < 0.05),
            "age": age,
            "flag": flag,
            "amount": signal * 10 + size,
            "weight": random.random(rows) * 3 + 0.01,
            "label": [f"class {code % classes}" for code in signal],
        }
    )


def fit_sample(name, **settings):
    """Train on a file of `samples/`, as the command does."""
    return train(open_table(Source(input=str(SAMPLES / name))), Settings(**settings))


def noisy_table(rows, seed, values=50, effect=0.0, number=False):
    """Five features with a noisy label, and a `code` whose values move it by about `effect`."""
    random = np.random.default_rng(seed)
    x, kinds = random.normal(size=(3, rows)), random.integers(4, size=(2, rows))
    noise, code = random.logistic(size=rows), random.integers(values, size=rows)
    signal = x[0] + 0.8 * (x[1] > 0) * x[2] + 0.6 * (kinds[0] - 1.5) + 0.7 * (kinds[1] == 1)
    signal += effect * np.random.default_rng(values).normal(size=values)[code] + noise
    table = {f"x{place}": column.round(2) for place, column in enumerate(x)}
    table |= {
        f"kind{place}": np.char.add("k", kind.astype(str)) for place, kind in enumerate(kinds)
    }
    return table | {
        "code": np.char.add("c", code.astype(str)),
        "y": signal if number else signal > 0,
    }


def fresh_score(model, table):
    """Accuracy, or in regression R squared."""
    guessed, truth = np.array(predict(model, table)[0]), np.asarray(table[model.label.name])
    if model.regression:
        return 1 - np.mean((guessed - truth) ** 2) / np.var(truth)
    return np.mean(guessed == truth)

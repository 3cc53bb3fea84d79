"""Tables, models and a naive scorer for the scoring tests."""

import numpy as np
import pyarrow as pa

from id3spark.core.fitting.training import train
from id3spark.core.table import LocalTable
from id3spark.settings import Settings

# Sunny days ask about humidity and rainy days about wind. Only rainy days were ever `damp`.
WEATHER = pa.table(
    {
        "outlook": ["sunny"] * 6 + ["overcast"] * 4 + ["rain"] * 4,
        "humidity": ["high"] * 4 + ["normal"] * 2 + ["high"] * 4 + ["damp", "normal"] * 2,
        "windy": [False, True] * 5 + [False, False, True, True],
        "play": ["no"] * 4 + ["yes"] * 8 + ["no"] * 2,
    }
)
# A leaf; a new value at the root; a value of another branch; a leaf; missing; new but not asked.
TODAY = pa.table(
    {
        "id": [1, 2, 3, 4, 5, 6],
        "outlook": ["sunny", "fog", "sunny", "rain", None, "overcast"],
        "humidity": ["high", "high", "damp", "high", "high", "steam"],
        "windy": [True, True, True, False, True, True],
    }
)
TODAY_PREDICTIONS = ["no", "yes", "no", "yes", "yes", "yes"]
TODAY_SHARES = [[1, 0], [6 / 14, 8 / 14], [4 / 6, 2 / 6], [0, 1], [6 / 14, 8 / 14], [0, 1]]
KINDS = {
    "id3": {"exclude": ["amount"]},
    "binary": {"exclude": ["amount"], "split": "binary", "max_depth": 6},
    "forest": {"exclude": ["amount"], "trees": 4},
    "regression": {"label": "amount", "exclude": ["kind"], "task": "regression", "prune": "none"},
    "regression forest": {"label": "amount", "exclude": ["kind"], "task": "regression", "trees": 3},
}


def fit(table, **settings):
    return train(LocalTable.of(table), Settings(**settings))


def mixed(rows, seed, colours=5):
    """Text, floats and integers with gaps, and a noisy class and number that depend on them."""
    random = np.random.default_rng(seed)
    colour, size = random.integers(colours, size=rows), random.normal(size=rows)
    grade = random.integers(4, size=rows)
    amount = colour % 3 + size + (grade == 2) + random.normal(size=rows) / 2
    gaps = random.random((3, rows)) < 0.05
    return pa.table(
        {
            "colour": pa.array(np.char.add("c", colour.astype(str)), mask=gaps[0]),
            "size": pa.array(size, mask=gaps[1]),
            "grade": pa.array(grade, mask=gaps[2]),
            "amount": amount,
            "kind": np.array(["low", "mid", "top"])[np.digitize(amount, [0.5, 2])],
        }
    )


def branch(model, tree, node, row):
    """The child that a row takes, or None, found with none of the product's encoding or routing."""
    column, children = model.features[tree.feature[node]], list(tree.children(node))
    value = row[column.name]
    if value is not None and column.numeric:
        return children[int(value > tree.threshold[node])]
    texts, text = (None, *column.values), None if value is None else str(value)
    found = [child for child in children if text in [texts[code] for code in tree.codes[child]]]
    return next(iter(found or [child for child in children if tree.rest[child]]), None)


def walk(model, tree, row):
    """The nodes that a row visits."""
    path = [0]
    while tree.feature[path[-1]] >= 0 and (child := branch(model, tree, path[-1], row)):
        path.append(child)
    return path

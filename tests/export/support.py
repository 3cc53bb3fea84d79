"""Tables and models for the tests of exports, and our own scoring to compare them with."""

import datetime as dt
import json
from copy import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from hypothesis import strategies as st

from id3spark.core.arrays import Ragged
from id3spark.core.columns.column import Column
from id3spark.core.fitting.training import train
from id3spark.core.scoring import Scorer
from id3spark.core.table import LocalTable
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import Tree
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table
from id3spark.settings import Settings
from tests.core.support import with_rest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
TEXTS = [
    *(
        "plain",
        "Plain",
        "two words",
        " padded ",
        "",
        "null",
        "<missing>",
        "a & b=c",
        "x -> y",
        "a, b",
    ),
    *("it's", 'say "hi"', "back\\slash", "end\\", "\\N \\G", "line\nend", "tab\t", "cr\r", "100%s"),
    *(
        "</script><script>alert(1)</script>",
        "<b>&amp;",
        "'); DROP TABLE t; --",
        "${spark.app.name}",
    ),
    *("给贷款", "😀", "{x}"),
]
ODD_NAME = "a.b `c` \"d\" 'e' <f> 年龄"
NUMBERS = [-np.inf, -1e300, -2.5, 0, 1e-7, 1.0000001e-7, 3e-7, 0.1, 0.1 + 2e-17, 7, 1e300, np.inf]
WHOLE = [-5, *range(10), 2**53, 2**53 + 2, 2**53 + 4, 2**62]


def fit(columns, **settings):
    return train(LocalTable.of(pa.table(columns)), Settings(**settings))


def example(name, **settings):
    return train(open_table(Source(input=str(EXAMPLES / name))), Settings(**settings))


def scored(model, table):
    return Scorer(model).table(table)


def predictions(model, table):
    return scored(model, table)["prediction"].to_pylist()


def assert_agrees(found, model, table):
    wanted = predictions(model, table)
    if model.regression:
        np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-12)
    else:
        assert list(found) == wanted


def _draw(rng, values, rows, type=None):
    return pa.array([values[i] for i in rng.integers(len(values), size=rows)], type)


def awkward(rows, seed, missing, unseen=False):
    """Features of every type, with the values that exports get wrong."""
    rng, gaps = np.random.default_rng(seed), [None] * missing
    days = [dt.date(1969, 12, 20) + dt.timedelta(3 * i + unseen * (i % 3)) for i in range(12)]
    moments = [dt.datetime(2024, 1, 1, 12, 0, 0, i * (1 if unseen else 2)) for i in range(12)]
    return pa.table(
        {
            ODD_NAME: _draw(rng, TEXTS + gaps + ["?"] * missing + ["new"] * unseen, rows),
            "number": _draw(rng, NUMBERS + gaps + [np.nan, -999] * missing, rows, pa.float64()),
            "whole": _draw(rng, WHOLE + gaps + [2**53 + 1, 2**53 + 3] * unseen, rows),
            "select": _draw(rng, [1, 2, 3] + gaps + [9] * unseen, rows),
            "truth": _draw(rng, [True, False, *gaps], rows),
            "day": _draw(rng, days + gaps, rows),
            "moment": _draw(rng, moments + gaps, rows),
        }
    )


AWKWARD = {
    "id3": {},
    "complete": {"algorithm": "c45", "prune": "none"},
    "cart": {"algorithm": "cart", "prune": "none"},
    "regression": {"task": "regression", "split": "binary"},
    "forest": {"trees": 4, "max_depth": 5},
    "two-class forest": {"trees": 4, "max_depth": 6},
    "regression forest": {"task": "regression", "trees": 3, "max_depth": 5},
}


@cache
def awkward_case(name):
    """A model grown on noisy labels, so that it asks about everything, and rows to try it on."""
    rng, settings = np.random.default_rng(1), AWKWARD[name]
    labels = _draw(rng, ["it's", 'a "b" <c>', "back\\slash", "是"], 120)
    if "regression" in name:
        labels = pa.array(rng.normal(size=120))
    elif name == "two-class forest":
        labels = _draw(rng, [True, False], 120)
    table = awkward(120, 2, missing=name != "complete")
    # Most rows take a label that goes with their text, or no learner would ask about that.
    by_text = table[ODD_NAME].combine_chunks().dictionary_encode().indices.fill_null(0)
    labels = pc.if_else(rng.random(120) < 0.7, labels.take(by_text), labels)
    table = table.append_column("label", labels)
    model = fit(table, null_values=("?", "-999"), **settings)
    assert ODD_NAME in model.importance
    rows = awkward(300, 3, missing=True, unseen=True)
    asked = np.concatenate([tree.threshold[tree.feature == 1] for tree in model.trees])
    near = np.r_[asked, np.nextafter(asked, np.inf), np.nextafter(asked, -np.inf)].tolist()
    on_thresholds = rows.set_column(1, "number", _draw(rng, near or [0.0], 300))
    return model, pa.concat_tables([table.drop_columns("label"), rows, on_thresholds])


_COSTS = {"it's": 4.0, "是": {"it's": 0.5, "back\\slash": 3.0}}
DECIDING = {
    "rest": ("id3", {}),
    "rest, binary": ("cart", {"threshold": 0.3, "positive": "是", "smoothing": 2.0}),
    "costs": ("id3", {"costs": _COSTS, "shrinkage": 3.0}),
    "regression": ("regression", {"shrinkage": 2.0, "monotone": {"number": "up"}}),
    "forest, costs": ("forest", {"costs": _COSTS}),
    "forest, threshold": ("forest", {"threshold": 0.2, "positive": "back\\slash"}),
    "two classes, costs": ("two-class forest", {"costs": {"true": 1.5}}),
    "two classes, threshold": (
        "two-class forest",
        {"threshold": 0.6, "positive": "false", "monotone": {"whole": "down"}},
    ),
    "regression forest": ("regression forest", {"shrinkage": 5.0, "monotone": {"day": "up"}}),
}


def adjusted(model, **settings):
    """The same trees under other settings for scoring."""
    return replace(model, settings=replace(model.settings, **settings))


def deciding_case(name):
    """An awkward case with rest branches, and with settings that change what nodes predict."""
    base, settings = DECIDING[name]
    model, rows = awkward_case(base)
    return adjusted(with_rest(model), **settings), rows


_ORDER = {"size": ["small", "medium", "large", "huge"]}
LEARNED = {
    "many values": {"algorithm": "cart"},
    "many values, multiway": {"algorithm": "c45", "ordered": _ORDER, "costs": {"true": 3.0}},
    "many values, numbers": {"algorithm": "cart", "label": "amount"},
    "monotone": {"max_leaves": 12, "monotone": {"debt": "up"}, "threshold": 0.3},
    "forest": {"trees": 5, "max_depth": 5, "ordered": _ORDER, "monotone": {"size": "up"}},
    "forest of classes": {"trees": 5, "max_depth": 4, "label": "grade", "costs": {"1": 2.0}},
}


@cache
def learned_case(name):
    """A model as the learner makes it from 300 shops, some of them rare, and other rows."""
    rng = np.random.default_rng(5)
    effects, settings = rng.normal(size=330), {"label": "late"} | LEARNED[name]

    def table(rows, shops):
        shop, size = (rng.random(rows) ** 2 * shops).astype(int), rng.integers(4, size=rows)
        debt = rng.normal(size=rows).round(1)
        amount = effects[shop] + debt + size / 2 + rng.normal(size=rows)
        gaps = rng.random((3, rows)) < 0.03
        return pa.table(
            {
                "shop": pa.array([f"Shop {number}" for number in shop], mask=gaps[0]),
                "size": pa.array(np.take(_ORDER["size"], size), mask=gaps[1]),
                "debt": pa.array(debt, mask=gaps[2]),
                "amount": amount,
                "late": amount > 1,
                "grade": np.digitize(amount, [0, 1.5]),
            }
        )

    task = "regression" if settings["label"] == "amount" else "classification"
    model = fit(table(4000, 300), features=("shop", "size", "debt"), task=task, **settings)
    assert "shop" in model.importance
    rows = table(600, 330).select(["shop", "size", "debt"])
    odd = {"shop": ["SHOP 0", "Shop 1", None], "size": ["tiny", " Large", None], "debt": [9.0] * 3}
    return model, pa.concat_tables([rows, pa.table(odd)])


@st.composite
def random_cases(draw):
    """A tree or forest on so few rows that votes tie, with any settings for scoring, and rows."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    classes, rows = "abcd"[: draw(st.sampled_from([0, 2, 2, 3, 4]))], draw(st.integers(8, 60))

    def features(size, cities):
        return {
            "city": _draw(rng, cities, size, pa.string()),
            "rooms": _draw(rng, [1, 2, 3, None], size, pa.int64()),
            "debt": _draw(rng, [*np.arange(-2, 2, 0.25).tolist(), None], size, pa.float64()),
        }

    cities = ["Paris", "Rome", "ROME", "Köln", "Oslo", None]
    labels = np.resize(list(classes), rows) if classes else rng.normal(size=rows)
    model = fit(
        features(rows, cities) | {"y": labels},
        task="classification" if classes else "regression",
        trees=draw(st.sampled_from([1, 2, 5])),
        split=draw(st.sampled_from(["multiway", "binary"])),
        **({"class_weights": {"a": draw(st.sampled_from([1.0, 3.0]))}} if classes else {}),
    )
    scoring = {"shrinkage": draw(st.sampled_from([0.0, 0.0, 4.0]))}
    if len(classes) <= 2 and draw(st.booleans()):
        scoring["monotone"] = {"debt": draw(st.sampled_from(["up", "down"]))}
    if classes and draw(st.booleans()):
        costs = st.sampled_from([1.0, 2.0, 3.0, 1e6])
        scoring["costs"] = {"a": draw(costs), "b": {"a": draw(costs)}}
    if classes and draw(st.booleans()):
        scoring["positive"] = draw(st.sampled_from(classes))
        scoring["threshold"] = draw(st.sampled_from([0.1, 0.2, 1 / 3, 0.5, 0.9]))
    model = adjusted(with_rest(model) if draw(st.booleans()) else model, **scoring)
    return model, pa.table(features(150, [*cities, "PARIS ", "rome", "ＫÖＬＮ", "Bern"]))


@cache
def spelling_cases():
    """Models with a class for each value, and cells that spell those values in other ways."""
    trained = [
        "Paris",
        "New York",
        "München",
        "Straße",
        "ΟΔΟΣ",
        "Diyarbakır",
        "ガス",
        "ＮＨＫ",
        "$5\\",
    ]
    trained += [" padded\t", "", "twin", "Twin", " lone", "LONE", "na"]
    cells = ["PARIS", " paris\r\n", "Ｐａｒｉｓ", "\u3000Paris\u00a0", "Pari s", "Pàris", "Parisx"]
    cells += ["new\u3000york", "NEW  YORK", "MÜNCHEN", "MUNCHEN", "STRASSE", "οδος", "DİYARBAKIR"]
    cells += [
        "ｶﾞｽ",
        "ｶｽ",
        "nhk",
        "＄５＼",
        "Padded",
        "  ",
        "TWIN",
        "twin ",
        "lone",
        "Lone",
        "NA",
        "Na",
    ]
    truths = ["YES", " no", "True", "０", "1", "maybe"]
    cases = []
    for values, others in ((trained, cells), (["Yes", "No"], truths)):
        # Each class has one row, so the root predicts the first: that of the missing value.
        classes = [f"class {place:02}" for place in range(len(values) + 1)]
        model = fit({"x": [None, *values], "y": classes}, null_values=("NA",))
        cases.append((model, pa.table({"x": [*values, *others, None]})))
    return cases


def reference_cases(folder):
    """Each public set's name, training table and test table."""
    for name, about in json.loads((folder / "reference.json").read_text())["datasets"].items():
        paths = folder / about["train"], folder / about["test"]
        types = dict.fromkeys(pyarrow.csv.open_csv(paths[0]).schema.names, pa.string())
        types |= dict.fromkeys(about["numeric_features"], pa.float64())
        options = pyarrow.csv.ConvertOptions(column_types=types)
        yield name, *(pyarrow.csv.read_csv(path, convert_options=options) for path in paths)


def _numeric_model(parent, threshold, counts):
    size = len(parent)
    tree = Tree.of_leaves(parent, Ragged.empty(size), counts, np.zeros(size), 0)
    splits = np.unique(parent[1:])
    tree.feature[splits], tree.threshold[splits], tree.gain[splits] = 0, threshold[splits], 0.1
    label = Column("y", "categorical", "text", ("no", "yes"))
    training = {"rows": int(counts[0].sum())}
    return Model(
        label, (Column("x", "numeric", "float"),), (tree,), Settings().resolved(), training
    )


def chain(depth):
    """`x<=0.5` is a leaf, then `x<=1.5`, and so on; the classes alternate."""
    nodes = np.arange(2 * depth + 1)
    counts = np.ones((len(nodes), 2))
    counts[nodes, nodes // 2 % 2] = 2
    return _numeric_model(np.r_[-1, (nodes[1:] - 1) // 2 * 2], nodes // 2 + 0.5, counts)


def balanced(depth):
    """A full binary tree, whose leaf `i` takes `x` = `i`."""
    nodes = np.arange(2 ** (depth + 1) - 1)
    level = np.log2(nodes + 1).astype(int)
    width = 2.0 ** (depth - level)
    counts = np.random.default_rng(0).integers(1, 9, (len(nodes), 2)) * width[:, None]
    return _numeric_model((nodes - 1) // 2, (nodes + 1.5 - 2**level) * width - 0.5, counts)

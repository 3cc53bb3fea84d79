"""The gain calculation and the public impurity functions, against the textbook and formulas."""

import math
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from id3spark import entropy, gain_ratio, gini, information_gain
from id3spark.cli.gains import Node
from id3spark.core.inspection.gains import gains
from id3spark.core.table import LocalTable
from id3spark.errors import UserError
from id3spark.export.conditions import Rules, Words
from id3spark.export.gains import gains_lines, gains_report
from id3spark.settings import Settings
from id3spark.spark.engine.table import FrameTable
from tests.export.support import EXAMPLES, fit

TEXTBOOK = {
    "weather.csv": (0.940286, [0.246750, 0.029223, 0.151836, 0.048127]),
    "weather8.csv": (1.0, [0.655639, 0.048795, 0.048795]),
    "loan.train.csv": (0.970951, [0.083007, 0.323650, 0.419973, 0.362990]),
}
WEATHER = pd.read_csv(EXAMPLES / "weather.csv")


def report(columns, *where, **settings):
    found = gains(LocalTable.of(pa.table(columns)), Settings(**settings), where)
    return gains_report(found, Words(None), where)


def by_name(found, key):
    return {feature["name"]: feature[key] for feature in found["features"]}


def naive_entropy(labels):
    return -sum(n / len(labels) * math.log2(n / len(labels)) for n in Counter(labels).values())


def mixed(rows):
    rng = np.random.default_rng(0)
    x, c = rng.normal(size=rows), rng.choice(list("abc"), rows)
    y = x + (c == "a") + rng.normal(size=rows)
    return {"x": np.where(rng.random(rows) < 0.1, np.nan, x), "c": c, "z": rng.random(rows), "y": y}


@pytest.mark.parametrize("name", TEXTBOOK)
def test_the_textbook_figures(name):
    frame, (whole, each) = pd.read_csv(EXAMPLES / name), TEXTBOOK[name]
    *features, label = frame.columns
    assert round(entropy(frame[label]), 6) == whole
    assert [round(information_gain(frame[f], frame[label]), 6) for f in features] == each
    found = report(frame)
    assert round(found["entropy"], 6) == whole
    assert [round(by_name(found, "gain")[f], 6) for f in features] == each


def test_the_textbook_entropies_and_gain_ratios():
    counts = ([4, 4], [6, 2], [7, 1], [3, 0], [5])
    assert [round(entropy(counts=c), 6) for c in counts] == [1.0, 0.811278, 0.543564, 0, 0]
    features, wanted = WEATHER.columns[:4], [0.156428, 0.018773, 0.151836, 0.048849]
    assert [round(gain_ratio(WEATHER[f], WEATHER["play"]), 6) for f in features] == wanted
    assert [round(by_name(report(WEATHER), "gain_ratio")[f], 6) for f in features] == wanted


@given(st.lists(st.tuples(st.sampled_from([*"abcd", None]), st.sampled_from("xyz")), min_size=1))
def test_against_the_formulas(rows):
    values, labels = zip(*rows, strict=True)
    gain = naive_entropy(values) + naive_entropy(labels) - naive_entropy(rows)
    assert entropy(labels) == approx(naive_entropy(labels), abs=1e-12)
    assert gini(labels) == approx(1 - sum((n / len(rows)) ** 2 for n in Counter(labels).values()))
    assert information_gain(values, labels) == approx(gain, abs=1e-12)
    assert gain_ratio(values, labels) == approx(gain / (naive_entropy(values) or 1), abs=1e-12)


def test_many_classes_and_fractional_counts():
    assert entropy(range(100_000)) == approx(math.log2(100_000))
    assert entropy(counts=[0.75e-9, 0.25e-9]) == approx(0.811278, abs=1e-6)
    assert gini(counts=[3e15, 1e15]) == approx(0.375)


@pytest.mark.parametrize(
    "call",
    [
        lambda: entropy([]),
        lambda: entropy(),
        lambda: gini(counts=[1, -1]),
        lambda: gini([1, "a"]),
        lambda: information_gain("ab", "abc"),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(UserError):
        call()


@pytest.mark.parametrize(("rows", "bins"), [(300, None), (3000, 16)])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_under_each_nodes_rule_the_best_feature_is_the_trees(rows, bins, task):
    columns = mixed(rows)
    if task == "classification":
        columns["y"] = columns["y"] > 0
    model = fit(columns, task=task, max_bins=bins, max_depth=3)
    tree = model.trees[0]
    nodes = np.flatnonzero(tree.feature >= 0)
    for node, rule in zip(nodes, Rules(model, tree).of(nodes).to_pylist(), strict=True):
        where = [text.strip("()") for text in rule.split(" & ")] if node else []
        found = report(columns, *where, task=task, max_bins=bins)
        best = found["features"][0]
        assert (found["rows"], found["best"]) == (tree.rows[node], "xcz"[tree.feature[node]])
        assert best["gain"] == approx(tree.gain[node])
        assert best.get("threshold", np.nan) == approx(tree.threshold[node], nan_ok=True)


def test_regression_with_weights_and_a_large_offset():
    frame = pd.DataFrame(mixed(200))[["c", "y"]].assign(w=[1, 3] * 100)
    copies = frame.loc[frame.index.repeat(frame["w"])]
    found = report(frame.assign(y=frame["y"] + 1e9), task="regression", label="y", weight="w")
    within = (copies["y"] - copies.groupby("c")["y"].transform("mean")).var(ddof=0)
    assert found["variance"] == approx(copies["y"].var(ddof=0))
    assert found["features"][0]["conditional_variance"] == approx(within)


def test_where_takes_missing_values_display_names_and_columns_that_are_left_out():
    columns = {"a=b": [1, 1, None, 2], "x": list("pqpq"), "y": list("stst")}
    assert report(columns, "a=b=<missing>")["rows"] == 1
    assert report(columns, "a=b=one", display_names={"a=b": {1: "one"}})["rows"] == 2
    assert list(by_name(report(columns, "a=b=1.0", features="x"), "gain")) == ["x"]
    assert "This is a leaf" in gains_lines(report(columns, "x=p"))[-1]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (["c"], "takes COL=VALUE"),
        (["C=a"], "Did you mean 'c'"),
        (["c=d"], "No row has 'd' in column 'c'"),
        (["c=a", "c=b"], "No row has c=a and c=b"),
        (["c>a"], "is categorical"),
        (["x<=much"], "'much' is none"),
        (["x<=0.123456"], "counted in bins"),
        (["y=1"], "not a feature"),
    ],
)
def test_where_is_refused_with_the_reason(where, message):
    with pytest.raises(UserError, match=message):
        report(mixed(100), *where, task="regression", max_bins=8)


def test_spark_gives_the_same_figures(spark):
    table = FrameTable(spark.createDataFrame(WEATHER).repartition(3))
    found = gains(table, Settings(), ["outlook=sunny"])
    assert gains_report(found, Words(None), ["outlook=sunny"]) == report(WEATHER, "outlook=sunny")


def test_the_impurity_of_counts_needs_no_compiled_code():
    code = "import sys, id3spark; id3spark.entropy(counts=[6, 2]); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ('c in {"a, b", <missing>}', 3),
        ("c not in {d}", 11),
        ('c not in {"a, b", d, <missing>}', 8),
        ('c="a, b"', 1),
        ("c=<present>", 13),
        ("c<=d", 5),
        ("(c>=d or missing)", 14),
        ("(c>d or unseen)", 8),
    ],
)
def test_where_reads_sets_and_ordered_cuts_as_rules_print_them(where, rows):
    columns = {"c": ["a, b", None, None, *"dddd", *"e" * 8], "y": list("pqr") * 5}
    assert report(columns, where, ordered={"c": ["a, b", "d", "e"]})["rows"] == rows


def test_a_set_survives_the_commas_of_the_flag():
    conditions = ["a=1,5", "c not in {x, y=z}", "d in {p, q}", "e>2"]
    assert Node(where=",".join(conditions)).conditions == conditions

"""Rest branches, ranges and shortest rules, against where the model sends rows."""

import json
import re
import tracemalloc
from copy import replace

import numpy as np
import pyarrow as pa
import pytest

from id3spark.core.columns.column import Column
from id3spark.core.trees.tallies import Tallies
from id3spark.export.conditions import Condition, Rules, Words
from id3spark.export.diff import compare
from id3spark.export.render import render
from tests.core.support import fit, predict, with_rest
from tests.export.support import balanced, chain

SIZES = ["xs", "s", "m", "l", "xl"]


def noise(seed, rows, unseen=False):
    random = np.random.default_rng(seed)
    columns = {
        "x": random.integers(-20, 20, rows) / 2,
        "city": random.choice([*"abcdefgh", *["new"] * unseen], rows),
        "y": random.choice(["no", "yes"], rows),
    }
    gaps = {name: (random.random(rows) < 0.1) & (name != "y") for name in columns}
    return pa.table({name: pa.array(column, mask=gaps[name]) for name, column in columns.items()})


def holds(condition, row):
    """A reading of the printed words that knows nothing of the model."""
    if condition == "(always)":
        return True
    if found := re.fullmatch(r"city(=| in | not in )\{?(.*?)\}?", condition):
        return ((row["city"] or "<missing>") in found[2].split(", ")) != (found[1] == " not in ")
    if row["x"] is None:
        return "missing" in condition
    test = condition.strip("()").removesuffix(" or missing")
    return "<present>" in test or ("<missing>" not in test and eval(test, {"x": row["x"]}))


@pytest.mark.parametrize("form", [{}, {"shortest": True}, {"shortest": True, "ranges": True}])
@pytest.mark.parametrize("rest", [False, True])
@pytest.mark.parametrize("split", ["binary", "multiway"])
def test_a_rule_takes_the_rows_that_reach_its_node(split, rest, form):
    model = fit(noise(0, 150), split=split, numeric=["x"])
    model, table = with_rest(model) if rest else model, noise(1, 100, unseen=True)
    [tree] = model.trees
    rules = Rules(model, tree, **form)
    texts = [rule.split(" & ") for rule in rules.of(np.arange(len(tree))).to_pylist()]
    for row, end in zip(table.to_pylist(), predict(model, table)[1].nodes, strict=True):
        passed = [node for node, rule in enumerate(texts) if all(holds(c, row) for c in rule)]
        assert passed == [0, *tree.path(end)]
    assert rules.lengths()[1:].tolist() == [len(" & ".join(rule)) + 3 for rule in texts[1:]]
    if "ranges" in form:
        assert max(map(len, texts)) == 2 < tree.height


def test_a_chain_has_a_rule_of_one_range():
    model = chain(1200)
    found = Rules(model, model.trees[0], shortest=True, ranges=True).of(np.array([1, 2399, 2400]))
    assert found.to_pylist() == ["x<=0.5", "1198.5<x<=1199.5", "x>1199.5"]


def test_every_view_names_a_rest_branch():
    plain = fit({"city": ["a", "<other>", "z"], "y": list("pqr")}, features=["city"])
    model = with_rest(plain)
    assert render(model, "rules").splitlines()[-1] == 'city not in {"<other>", a} -> r'
    assert '└── city not in {"<other>", a} -> r' in render(model)
    assert json.loads(render(model, "dict")) == {
        "city": {'"<other>"': "q", "a": "p", "<other>": "r"}
    }
    assert "[label=< &lt;other&gt; >]" in render(model, "dot")
    [added] = compare(plain, model, 5)["rules_added"]["rules"]
    assert added["rule"] == 'city not in {"<other>", a} -> r'


@pytest.mark.parametrize(
    ("codes", "rest", "expected"),
    [
        ([1, 2, 3], False, "size<=m"),
        ([0, 4, 5], False, "(size>=l or missing)"),
        ([2, 3, 4], False, "s<=size<=l"),
        ([5], False, "size=xl"),
        ([1, 3], False, "size in {xs, m}"),
        ([0, 1, 2], True, "(size>=m or unseen)"),
        ([2], True, "size not in {s}"),
    ],
)
def test_neighbours_in_an_ordered_column_read_as_a_range(codes, rest, expected):
    condition = Condition.of(Column("size", "categorical", "text", SIZES), np.nan, 0, codes, rest)
    assert Words(None, ordered=["size"]).condition(condition) == expected


def test_a_long_set_is_cut_for_people_and_whole_for_programs():
    cities = [f"c{number:02}" for number in range(60)]
    model = fit({"city": cities * 30, "y": list("ab") * 900}, split="binary")
    assert "c14, ... 22 more}" in render(model)
    for format in ("rules", "dict"):
        assert " more" not in render(model, format)


def test_views_show_true_rows_with_the_class_weights_apart():
    table = {"x": list("aaaaaaabbb"), "y": ["no"] * 6 + ["yes", "no", "no", "yes"]}
    model = fit(table, class_weights="balanced")
    assert "Class weights: 0.625 for no, 2.5 for yes; rows and rates" in render(model)
    assert "x=b -> yes  [3 rows; no: 2, yes: 1; 33.3% are yes]" in render(model)
    assert "3 rows" in render(model, "dot")
    assert compare(fit(table), model, 5)["rules_added"]["rules"][0]["rows"] == 3


def test_views_show_how_the_model_decides():
    table = {"x": [1.5] * 7 + [2.5] * 3, "y": ["no"] * 6 + ["yes", "no", "no", "yes"]}
    model = fit(table, threshold=0.3, costs={"yes": 5}, monotone={"x": "up"})
    assert render(model).splitlines()[2:5] == [
        "Positive class: yes, from a probability of 0.3 up",
        "Costs: 1 for no taken as yes, 5 for yes taken as no",
        "Monotone: the probability of yes goes only up with x",
    ]
    assert render(model, "rules") == "x<=2 -> no\nx>2 -> yes\n"


def test_a_regression_shows_what_it_predicts_after_shrinkage():
    table = {"x": list("aabb"), "y": [0.0, 0.0, 8.0, 8.0]}
    model = fit(table, task="regression", shrinkage=2)
    assert render(model, "rules") == "x=a -> 2\nx=b -> 6\n"
    assert json.loads(render(model, "dict")) == {"x": {"a": 2, "b": 6}}


@pytest.mark.parametrize("format", ["text", "rules", "dict", "dot"])
def test_hidden_nodes_of_many_classes_cost_no_copy(format):
    model, classes = balanced(12), 500
    counts = np.pad(model.trees[0].counts, [(0, 0), (0, classes - 2)])
    tree = replace(model.trees[0], tallies=Tallies.of(counts))
    label = replace(model.label, values=tuple(f"c{code:03}" for code in range(classes)))
    settings = replace(
        model.settings, smoothing=2, class_weights={"c001": 2}, positive="c001", threshold=0.2
    )
    model = replace(model, label=label, trees=(tree,), settings=settings)
    tracemalloc.start()
    render(model, format, max_depth=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < counts.nbytes / 3

"""The text, rules and dict formats, and the words of conditions."""

import ast
import datetime as dt
import json
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.core.scoring.predicting import Predictor
from id3spark.errors import UserError
from id3spark.export import view
from id3spark.export.conditions import Rules, value_text
from id3spark.export.render import render
from tests.export.support import (
    NUMBERS,
    TEXTS,
    awkward_case,
    balanced,
    chain,
    example,
    fit,
    predictions,
    reference_cases,
)


def rules(model, **options):
    return render(model, "rules", **options).splitlines()


def test_the_textbook_trees():
    assert rules(example("weather.csv", categorical="windy")) == [
        "outlook=overcast -> yes",
        "outlook=rainy & windy=FALSE -> yes",
        "outlook=rainy & windy=TRUE -> no",
        "outlook=sunny & humidity=high -> no",
        "outlook=sunny & humidity=normal -> yes",
    ]
    weather8 = example("weather8.csv")
    assert render(weather8, "dict") == (
        '{"outlook": {"overcast": "yes", "rain": {"wind": {"strong": "no", "weak": "yes"}}, '
        '"sunny": "no"}}\n'
    )
    row = pa.table({"outlook": ["rain"], "humidity": ["normal"], "wind": ["weak"]})
    assert predictions(weather8, row) == ["yes"]
    assert rules(example("loan.train.csv")) == [
        "有自己的房子=0 & 有工作=0 -> 0",
        "有自己的房子=0 & 有工作=1 -> 1",
        "有自己的房子=1 -> 1",
    ]
    assert rules(example("loan.train.csv", exclude="有自己的房子")) == [
        "信贷情况=0 & 有工作=0 -> 0",
        "信贷情况=0 & 有工作=1 -> 1",
        "信贷情况=1 & 有工作=0 & 年龄段=0 -> 0",
        "信贷情况=1 & 有工作=0 & 年龄段=1 -> 0",
        "信贷情况=1 & 有工作=0 & 年龄段=2 -> 1",
        "信贷情况=1 & 有工作=1 -> 1",
        "信贷情况=2 -> 1",
    ]


def test_rules_are_wekas_byte_for_byte(reference_data):
    exact = {"weather.nominal", "contact-lenses", "car", "nursery", "tic-tac-toe", "vote", "splice"}
    found = {
        n: render(fit(t), "rules") for n, t, _ in reference_cases(reference_data) if n in exact
    }
    assert found == {n: (reference_data / "weka-id3" / f"{n}.txt").read_text() for n in exact}


@given(st.text() | st.sampled_from(TEXTS) | st.text(' &->"\\nul'))
def test_any_value_is_one_line_that_reads_back(value):
    text = value_text(value)
    assert text.splitlines() == [text]
    assert (ast.literal_eval(text) if text.startswith('"') else text) == value
    assert text.startswith('"') or f"a={text} & b -> c".split(" & ") == [f"a={value}", "b -> c"]


def test_nothing_null_and_missing_stay_distinct():
    model = fit({"a=b": [None, "", "<missing>", "null", "x & y", "z\n"], "y": list("abcdef")})
    assert rules(model) == [
        '"a=b"=<missing> -> a',
        '"a=b"="" -> b',
        '"a=b"="<missing>" -> c',
        '"a=b"="null" -> d',
        '"a=b"="x & y" -> e',
        '"a=b"="z\\n" -> f',
    ]
    keys = ["<missing>", "", '"<missing>"', "null", "x & y", "z\n"]
    assert json.loads(render(model, "dict")) == {"a=b": dict(zip(keys, "abcdef", strict=True))}


@pytest.mark.parametrize(
    ("values", "first", "second"),
    [
        ([1.0, 1.0, 2.0, None], "x<=1.5", "(x>1.5 or missing)"),
        ([1.0, 2.0, None, None], "x=<present>", "x=<missing>"),
        (["a, b", "c", "d", None], 'x in {"a, b", c}', "x in {d, <missing>}"),
        ([dt.date(2024, 1, d) for d in (1, 1, 3, 3)], "x<=2024-01-02", "x>2024-01-02"),
        (
            [dt.datetime(2024, 1, 1, hour) for hour in (1, 1, 3, 3)],
            "x<=2024-01-01 02:00:00",
            "x>2024-01-01 02:00:00",
        ),
    ],
)
def test_each_kind_of_branch(values, first, second):
    model = fit({"x": values, "y": list("aabb")}, split="binary")
    assert sorted(rules(model)) == sorted([f"{first} -> a", f"{second} -> b"])


def test_printed_thresholds_route_as_the_model_does():
    model = fit({"x": NUMBERS, "y": list("ab") * 6})
    edges = model.trees[0].threshold[model.trees[0].feature == 0]
    numbers = np.r_[NUMBERS, edges, np.nextafter(edges, np.inf)]
    found = np.full(len(numbers), "")
    for line in rules(model):
        passes = [
            (numbers <= float(t)) == (o == "<=") for o, t in re.findall(r"x(<=|>)(\S+)", line)
        ]
        found[np.all(passes, axis=0)] = line[-1]
    assert found.tolist() == predictions(model, pa.table({"x": numbers}))


def test_the_rules_of_given_nodes():
    model = example("weather8.csv")
    predictor = Predictor(model)
    columns = [pa.array(["rain", "fog", "rain", "rain"]), pa.array(["weak", "weak", None, "weak"])]
    nodes = predictor.predict(predictor.encode(columns, 4)).nodes
    assert Rules(model, model.trees[0]).of(nodes).to_pylist() == [
        *("outlook=rain & wind=weak", "(always)", "outlook=rain", "outlook=rain & wind=weak")
    ]


def test_display_names_match_any_spelling_and_never_merge_values():
    names = {"给贷款": {"1.0": "给贷款"}, "有工作": {0: "?", 1: "?"}}
    assert rules(example("loan.train.csv", display_names=names)) == [
        "有自己的房子=0 & 有工作=? (0) -> 0",
        "有自己的房子=0 & 有工作=? (1) -> 给贷款",
        "有自己的房子=1 -> 给贷款",
    ]


def test_a_cut_says_what_it_hides():
    model = example("weather8.csv")
    outline = render(model, max_depth=1)
    assert "├── outlook=rain -> yes  [3 rows; yes: 2, no: 1] (+2 nodes hidden)\n" in outline
    assert "Cut at depth 1: 2 of 6 nodes are hidden." in outline
    assert rules(model, max_depth=0) == ["(always) -> no (+5 nodes hidden)"]
    assert json.loads(render(model, "dict", max_depth=1))["outlook"]["rain"].endswith("hidden)")
    assert render(model, max_depth=9) == render(model)


def test_regression_keeps_the_digits_that_differ():
    model = fit({"x": list("aab"), "y": [1e9 + 0.25, 1e9 + 0.5, 1e9 + 1]}, task="regression")
    assert rules(model) == ["x=a -> 1000000000.375", "x=b -> 1000000001"]
    assert json.loads(render(model, "dict")) == {"x": {"a": 1e9 + 0.375, "b": 1e9 + 1}}
    assert "all  [3 rows; mean: 1000000000.58333]" in render(model)


def test_a_forest_is_summed_up_and_shows_any_one_tree():
    model, _ = awkward_case("forest")
    assert "Random forest for label: 4 trees" in render(model)
    assert "Out of bag: accuracy" in render(model)
    assert render(model, tree=3).startswith("Tree 3 of the forest")
    assert len(rules(model, tree=3)) == len(model.trees[3].leaves)
    with pytest.raises(UserError, match="--tree"):
        render(model, "rules")
    with pytest.raises(UserError, match="--tree takes 0 to 3"):
        render(model, tree=4)


def test_a_chain_1200_deep():
    model = chain(1200)
    assert rules(model)[-1] == " & ".join(f"x>{i}.5" for i in range(1200)) + " -> no"
    assert render(model).count("x<=") == 1200
    assert render(model, "dict").endswith('">1199.5": "no"' + "}}" * 1200 + "\n")


def test_the_dictionary_routes_as_the_model_does():
    model = balanced(5)
    found = []
    for number in range(32):
        node = json.loads(render(model, "dict"))
        while isinstance(node, dict):
            (below, left), (_, right) = node["x"].items()
            node = left if number <= float(below[2:]) else right
        found.append(node)
    assert found == predictions(model, pa.table({"x": range(32)}))


@pytest.mark.parametrize("format", ["text", "rules"])
def test_an_overlong_text_is_refused(monkeypatch, format):
    monkeypatch.setattr(view, "MAX_CHARACTERS", 10_000)
    with pytest.raises(UserError, match="Cut it with --max-depth"):
        render(chain(1200), format)
    assert "hidden" in render(chain(1200), format, max_depth=5)


def test_showing_and_comparing_import_neither_spark_nor_numba():
    code = (
        "import sys, id3spark.export.render, id3spark.export.diff, id3spark.cli.show;"
        "sys.exit(bool({'pyspark', 'numba', 'sqlglot'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

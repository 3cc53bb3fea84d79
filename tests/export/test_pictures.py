"""Graphviz draws what the tree says."""

import shutil
from xml.etree import ElementTree

import pytest

from id3spark.errors import UserError
from id3spark.export.conditions import value_text
from id3spark.export.pictures import notebook_html
from id3spark.export.render import render
from tests.export.support import ODD_NAME, TEXTS, awkward_case, balanced, chain, example, fit

graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot on the PATH")


def drawn(model, kind, **options):
    """The lines of text in each node or edge of the SVG."""
    groups = ElementTree.fromstring(render(model, "svg", **options)).findall(".//{*}g")
    texts = [group.findall("{*}text") for group in groups if group.get("class") == kind]
    return [[text.text.replace("\xa0", " ").strip() for text in lines] for lines in texts]


@graphviz
def test_nodes_show_question_rows_and_mix_and_repeated_labels_stay_apart():
    model = example("loan.train.csv", display_names="给贷款:1=给,给贷款:0=不给")
    assert sorted(drawn(model, "node")) == [
        ["不给", "6 rows", "不给: 6"],
        ["有工作?", "9 rows", "不给: 6, 给: 3"],
        ["有自己的房子?", "15 rows", "给: 9, 不给: 6"],
        ["给", "3 rows", "给: 3"],
        ["给", "6 rows", "给: 6"],
    ]
    assert render(model, "png").startswith(b"\x89PNG")


@graphviz
def test_texts_stay_texts():
    edges = drawn(fit({ODD_NAME: TEXTS, "y": TEXTS}), "edge")
    assert {"".join(lines) for lines in edges} == set(map(value_text, TEXTS))


@graphviz
def test_regression_and_a_tree_of_a_forest():
    model = fit({"x": [1.0, 2.0], "y": [10.0, 20.0]}, task="regression")
    assert drawn(model, "node") == [["x?", "2 rows", "mean: 15"], ["10", "1 row"], ["20", "1 row"]]
    forest, _ = awkward_case("forest")
    assert len(drawn(forest, "node", tree=1, max_depth=99)) == len(forest.trees[1])


@graphviz
def test_deep_and_wide_trees_are_cut_and_account_for_every_node():
    cities = fit({"city": [f"c{i}" for i in range(500)] * 2, "y": list("ab") * 500})
    for model in (chain(1200), balanced(12), cities):
        nodes = [lines[0] for lines in drawn(model, "node")]
        hidden = [int(text.split()[0].replace(",", "")) for text in nodes if "hidden" in text]
        assert len(nodes) < 120
        assert len(nodes) - len(hidden) + sum(hidden) == len(model.trees[0])
    with pytest.raises(UserError, match="8,191 nodes; the limit is 5,000"):
        render(balanced(12), "svg", max_depth=12)


def test_dot_holds_any_depth_that_is_asked_for():
    assert render(chain(1200), "dot", max_depth=1200).count(" -> ") == 2400


@graphviz
def test_a_notebook_gets_a_picture():
    assert ElementTree.fromstring(notebook_html(example("weather8.csv")))[0].tag.endswith("svg")


def test_without_graphviz_there_is_a_remedy_and_a_notebook_gets_text(monkeypatch, tmp_path):
    model = fit({"x": ["<b>", "c"], "y": ["a", "b"]})
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="apt install graphviz"):
        render(model, "png")
    assert "x=<b> -> a" in ElementTree.fromstring(notebook_html(model)).text
    assert len(notebook_html(balanced(12))) < 20_000
    assert "4 trees" in notebook_html(awkward_case("forest")[0])

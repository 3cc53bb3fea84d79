"""The report's outline, its search and its side panel."""

import numpy as np
import pyarrow as pa
import pytest
from selenium.webdriver import Keys

from id3spark.errors import UserError
from id3spark.export import report
from id3spark.export.conditions import Rules, value_text
from id3spark.export.render import render
from tests.core.support import mixed_table, with_rest
from tests.export.page.support import full, wordy
from tests.export.support import ODD_NAME, TEXTS, awkward_case, chain, example, fit

IN_SIGHT = """e.getBoundingClientRect().top >= byId("outline").getBoundingClientRect().top - 1
    && e.getBoundingClientRect().bottom <= byId("outline").getBoundingClientRect().bottom + 1"""


def test_a_selected_node_shows_its_rule_classes_and_rivals(page):
    page.open(example("weather.csv"))
    assert page.texts("#rivals > span") == [
        *("outlook", "0.2467", "humidity", "0.1518", "windy", "0.04813", "temperature", "0.02922")
    ]
    page.find("#node-6 .condition").click()
    assert page.texts("#rule li") == ["outlook=sunny", "humidity=high"]
    assert page.texts("#node h2, #classes td") == ["Predicts no", "no", "3", "100.0%"]
    assert page.texts("#cards h2") == ["Importance", "Columns", "Settings"]


def test_folding_by_mouse_and_keys(page):
    page.open(example("weather.csv"))
    assert len(page.texts(".line")) == 8
    page.find("#node-2 .toggle").click()
    assert len(page.texts(".line")) == 6
    page.find("#outline").send_keys(Keys.ENTER)
    assert len(page.texts(".line")) == 8
    page.find("#outline").send_keys(Keys.ENTER, Keys.RIGHT, Keys.DOWN)
    assert page.texts("#rule li")[-1].lower() == "windy=false"
    page.find("#fold").click()
    assert len(page.texts(".line")) == 4


@pytest.mark.parametrize(("depth", "width"), [(6, 1400), (10, 1400), (10, 360)])
def test_the_selection_stays_in_sight_through_long_lists_of_wrapped_lines(page, depth, width):
    page.open(wordy(depth), width)
    page.find("#unfold").click()
    seen = []
    for key in (Keys.PAGE_DOWN, Keys.PAGE_DOWN, Keys.END, Keys.PAGE_UP, Keys.UP, Keys.HOME):
        page.find("#outline").send_keys(key)
        assert page.each("[aria-selected=true]", IN_SIGHT) == [True]
        seen.append(page.selected)
    assert len(set(seen)) == 6 and seen[2] == 2 ** (depth + 1) - 2
    anywhere = f"""return [...outline.tree.parent.keys()].filter((node) => {{
        if (node % 97 !== 7) return false;
        outline.select(node);
        const e = byId(`node-${{node}}`);
        return !({IN_SIGHT});
    }})"""
    assert page.run(anywhere) == []


@pytest.mark.parametrize("width", [360, 960])
def test_conditions_are_whole_in_a_narrow_window(page, width):
    for model in (wordy(5), chain(40)):
        page.open(model, width)
        page.find("#unfold").click()
        assert len(page.texts(".line")) == len(model.trees[0])
        assert all(page.each(".text", "e.scrollWidth <= e.clientWidth"))
        assert min(page.each(".text", "e.clientWidth / e.parentNode.clientWidth")) > 0.4
        assert page.run("return document.documentElement.scrollWidth") <= width


def shoppers():
    rng = np.random.default_rng(0)
    job = rng.choice(["Sales", "Sales lead", "Café", "Tech", "Farm"], 400)
    age = rng.integers(20, 48, 400)
    buys = np.isin(job, ["Sales", "Café"]) & (age > 33)
    return fit({"job": job, "age": age, "buys": np.where(buys, "buyer", "no")}, split="binary")


def test_search_takes_conditions_as_people_write_them(page):
    page.open(shoppers())
    wanted = {
        "age > 33.5": ["age>33.5"],
        "AGE ≤ 33.5": ["age<=33.5"],
        "age = 40": ["age>33.5"],
        "job=Sales": ["job in {Café, Sales}"],
        "job == 'sales lead'": ["job in {Farm, Sales lead, Tech}"],
        "job=cafe": ["job in {Café, Sales}"],
        "job=Sales & age>33.5": ["age>33.5"],
        "job=Tech & age>33.5": [],
        "buyer": ["age>33.5"],
        "#1": ["job in {Café, Sales}"],
        "job=Pilot": [],
    }
    for query, lines in wanted.items():
        page.search(query)
        assert page.texts(".found .condition") == lines, query
    assert page.texts("#matches") == ["No match"]
    page.search("")
    page.find("#search").send_keys("age", Keys.ENTER)
    assert page.texts("#matches") == ["2 of 2"]


def test_search_finds_the_rest_branch_that_takes_a_value(page):
    page.open(with_rest(shoppers()))
    for query, line in [
        ("job=Tech", "job not in {Café, Sales}"),
        ("job=Sales", "job in {Café, Sales}"),
    ]:
        page.search(query)
        assert page.texts(".found .condition") == [line]


@pytest.mark.parametrize("rest", [False, True])
def test_the_panel_gives_every_node_its_shortest_rule(page, rest):
    model = with_rest(awkward_case("cart")[0]) if rest else awkward_case("cart")[0]
    page.open(model)
    nodes = np.arange(1, len(model.trees[0]))
    rules = page.run(
        """return arguments[0].map((node) => (showNode(outline.tree, node),
            [...byId("rule").children].map((item) => item.textContent).join(" & ")))""",
        nodes.tolist(),
    )
    assert rules == Rules(model, model.trees[0], shortest=True, ranges=True).of(nodes).to_pylist()


def test_the_panel_hides_nothing_below_its_edge(page):
    page.open(wordy(10), 960)
    page.search("#2046")
    assert len(page.texts("#rule li")) == 10
    assert page.each("#node", "e.scrollHeight <= e.clientHeight") == [True]
    page.open(fit({"x": ["a"] * 12, "y": list("abcdefghijkl")}))
    page.find("#classes button").click()
    assert [row[0].strip() for row in page.cells("#classes")] == list("abcdefghijkl")


def test_the_panel_keeps_true_rows_apart_from_weights_and_smoothing(page):
    model = example("weather.csv", class_weights={"no": 3}, smoothing=2)
    page.open(model)
    assert page.texts("#node-0 .rows") == ["14 rows"]
    assert page.texts("#classes td") == ["yes", "9", "64.3%", "37.5%", "no", "5", "35.7%", "62.5%"]
    assert "weights" in page.texts("#node .why")[0] and "smoothing" in page.texts("#node .why")[0]
    assert "Class weights: 3 for no" in page.texts("#facts")[0]


def test_a_shrunk_number_stands_beside_its_rows_mean(page):
    model = fit({"x": list("aabb"), "y": [1.0, 3, 9, 11]}, task="regression", shrinkage=2)
    page.open(model)
    page.search("#1")
    assert page.texts("#node h2") == ["Predicts 4"]
    assert "Their mean is 2." in page.find("#node").text and "shrinkage" in page.find("#node").text


def test_texts_stay_texts(page):
    name = "</title></script><img src=x> $data"
    model = fit({ODD_NAME: TEXTS, name: TEXTS}, positive="<b>&amp;", cross_validate=2)
    model.training["notes"] = ["<img src=x>"]
    page.open(model)
    assert page.driver.title == f"{name} · id3spark"
    assert len(page.texts("script")) == 2 and not page.texts("img")
    assert set(page.texts("#legend span")) == set(map(value_text, TEXTS))
    assert page.texts("#notes li") == ["<img src=x>"]


def test_the_selector_names_the_shown_tree_after_going_back(page):
    page.open(fit(mixed_table(200).drop_columns("amount"), trees=8))
    page.find("#trees").send_keys(Keys.END)
    assert "of tree 7" in page.find("#leaves-note").text
    page.driver.get("about:blank")
    page.driver.back()
    chosen = page.each("#trees", "e.value")[0].lower()
    assert f"of {chosen}" in page.find("#leaves-note").text


def test_131_071_nodes_put_only_a_screenful_in_the_page(page):
    page.open(full(16))
    page.find("#unfold").click()
    page.find("#outline").send_keys(Keys.END)
    assert page.texts("#node .eyebrow") == ["Leaf 131070 · depth 16"]
    assert len(page.texts("*")) < 1000
    page.search("39999.5<x<=40000.5")  # as the table of leaves words it
    assert page.selected == 65535 + 40000
    page.search("x <= 40,000.5")
    assert page.texts("[aria-selected=true] .condition") == ["x<=40000.5"]


def test_a_single_leaf(page):
    page.open(fit(pa.table({"x": ["a"], "y": ["only"]})))
    assert page.texts("#node h2") == ["Predicts only"]
    assert page.cells("#leaves")[0][0] == "All rows"


def test_a_model_too_large_for_a_page_is_refused(monkeypatch):
    monkeypatch.setattr(report, "MAX_NUMBERS", 1800)
    with pytest.raises(UserError, match=r"127 nodes; .* limit is 100\. Cut it with --max-depth"):
        render(full(6), "html")
    monkeypatch.setattr(report, "MAX_CHARACTERS", 1000)
    with pytest.raises(UserError, match=r"characters; browsers read 1,000\. Cut it with"):
        render(full(4), "html")

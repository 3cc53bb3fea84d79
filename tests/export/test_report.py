"""The HTML report, in headless Chromium."""

import os
import shutil

import numpy as np
import pyarrow as pa
import pytest
from selenium import webdriver
from selenium.webdriver import Keys

from id3spark.core.scoring.predicting import Predictor
from id3spark.errors import UserError
from id3spark.export import report
from id3spark.export.conditions import Words, value_text
from id3spark.export.render import render
from tests.export.support import (
    AWKWARD,
    ODD_NAME,
    TEXTS,
    awkward_case,
    balanced,
    chain,
    example,
    fit,
)

TRACE = """
const inputs = [...document.querySelectorAll("#row input")];
return arguments[0].map((row) => {
  for (const input of inputs) input.value = row[input.dataset.feature];
  inputs[0].dispatchEvent(new Event("input", { bubbles: true }));
  const node = document.querySelector("[aria-selected=true]").dataset.node;
  return [Number(node), document.querySelector("#answer .pill").textContent];
});
"""


class Page:
    def __init__(self, driver, folder):
        self.driver, self._path = driver, folder / "report.html"

    def open(self, model, **options):
        self._path.write_text(render(model, "html", **options), encoding="utf-8")
        self.driver.get(self._path.as_uri())

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.driver.execute_script(script, selector)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["--headless", "--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage"]
    for flag in [*flags, "--window-size=1400,1000", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == []  # no error, and nothing that the policy had to block
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_selected_node_shows_its_rule_distribution_and_rivals(page):
    page.open(example("weather.csv"))
    assert page.texts("#rivals > span") == [
        *("outlook", "0.2467", "humidity", "0.1518", "windy", "0.04813", "temperature", "0.02922")
    ]
    page.find("#node-6 .condition").click()
    assert page.texts("#rule li") == ["outlook=sunny", "humidity=high"]
    assert page.texts("#node h2, #node .bars > span") == ["Predicts no", "no", "3 · 100.0%"]
    assert page.texts("#cards h2") == ["Importance", "Columns", "Settings"]


def test_folding_by_mouse_and_keys_and_searching(page):
    page.open(example("weather.csv"))
    assert len(page.texts(".line")) == 8
    page.find("#node-2 .toggle").click()
    assert len(page.texts(".line")) == 6
    page.find("#outline").send_keys(Keys.RIGHT, Keys.DOWN)
    assert page.texts("#rule li")[-1].lower() == "windy=false"
    page.find("#fold").click()
    assert len(page.texts(".line")) == 4
    page.find("#search").send_keys("HUMID", Keys.ENTER)
    assert page.texts("#matches") == ["2 of 2"]
    assert page.texts("#rule li") == ["outlook=sunny", "humidity=normal"]


def test_typing_a_row(page):
    page.open(example("loan.train.csv", display_names="给贷款:1=给贷款,有工作:1=是"))
    page.find("[data-feature=有自己的房子]").send_keys("0.0")
    assert "no branch for a missing 有工作" in page.find("#answer").text
    page.find("[data-feature=有工作]").send_keys("是")
    assert page.find("#answer").text == (
        "The tree predicts 给贷款 with probability 100.0%. The row ends in leaf 4."
    )


def typed(cell):
    if isinstance(cell, str):
        return value_text(cell)
    return "" if cell is None else str(cell)


@pytest.mark.parametrize("name", AWKWARD)
def test_the_form_agrees_with_scoring(page, name):
    model, table = awkward_case(name)
    table = table.take(np.arange(0, len(table), 5))
    page.open(model)
    words, predictor = Words(None), Predictor(model)
    rows = [
        {words.name(c): typed(row[c.name]) for c in model.features} for row in table.to_pylist()
    ]
    nodes, answers = zip(*page.driver.execute_script(TRACE, rows), strict=True)
    codes = predictor.encode([table[column.name] for column in predictor.columns], len(table))
    assert list(nodes) == predictor.routers[0].route(codes).tolist()
    wanted = predictor.predict(codes)
    if model.regression:
        np.testing.assert_allclose(np.array(answers, float), wanted.outputs[:, 0], rtol=1e-5)
    else:
        assert list(answers) == [words.value(model.label, code + 1) for code in wanted.winners]


def test_texts_stay_texts(page):
    name = "</title></script><img src=x> $data"
    page.open(fit({ODD_NAME: TEXTS, name: TEXTS}))
    assert page.driver.title == f"{name} · id3spark"
    assert len(page.texts("script")) == 2 and not page.texts("img, b")
    assert set(page.texts("#legend span")) == set(map(value_text, TEXTS))


def test_the_confusion_matrix_of_validation_or_of_a_table(page):
    model = example("weather.csv", cross_validate=3)
    page.open(model)
    counts = [str(count) for row in model.training["validation"]["confusion"] for count in row]
    assert [text for text in page.texts("#confusion td") if "%" not in text] == counts
    page.open(model, evaluation={"rows": 10, "accuracy": 0.5, "confusion": [[1, 3], [2, 4]]})
    assert page.texts("#confusion td") == ["1", "3", "25.0%", "2", "4", "66.7%"]


def test_a_forest_offers_each_tree(page):
    model, _ = awkward_case("forest")
    page.open(model)
    page.find("#trees").send_keys(Keys.END)
    assert page.texts("#rivals > span")[0] == Words(None).name(
        model.features[model.trees[3].feature[0]]
    )
    assert "out of bag" in page.find("#cards").text


def test_131_071_nodes_put_only_a_screenful_in_the_page(page):
    page.open(balanced(16))
    page.find("#unfold").click()
    page.find("#outline").send_keys(Keys.END)
    assert page.texts("#node .eyebrow") == ["Leaf 131070 · depth 16"]
    assert len(page.texts("*")) < 1000
    page.find("#search").send_keys("x<=40000.5")
    assert page.texts("[aria-selected=true] .condition") == ["x<=40000.5"]


def test_a_deep_chain_a_cut_tree_and_a_single_leaf(page):
    page.open(chain(1200))
    assert page.driver.execute_script(TRACE, [{"x": "5000"}]) == [[2400, "no"]]
    assert len(page.texts("#rule li")) == 1200
    page.open(chain(1200), max_depth=2)
    page.find("#row input").send_keys("9")
    assert "goes on below node 4" in page.find("#answer").text
    assert "2,396 of 2,401 nodes are hidden" in page.find("#legend").text
    page.open(fit(pa.table({"x": ["a"], "y": ["only"]})))
    assert page.texts("#node h2") == ["Predicts only"]


def test_a_model_too_large_for_a_page_is_refused(monkeypatch):
    monkeypatch.setattr(report, "MAX_NUMBERS", 1600)
    with pytest.raises(UserError, match=r"127 nodes; .* limit is 100\. Cut it with --max-depth"):
        render(balanced(6), "html")

"""The report's table of leaves, drawing, scores and plots."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from selenium.webdriver import Keys

from tests.export.page.support import evaluated, full, loans, wordy
from tests.export.support import example, fit, predictions, scored

BOX = "e.getBoundingClientRect().toJSON()"


def number(text):
    return float(text.split("\n")[0].replace(",", "").removesuffix("%"))


def column(page, place):
    return [number(row[place]) for row in page.cells("#leaves")]


def test_leaves_sort_and_filter(page):
    page.open(fit(loans(2000, 0), algorithm="cart", prune="none", max_depth=3))
    rates = column(page, 3)
    assert len(set(rates)) == 8 and rates == sorted(rates, reverse=True)
    assert column(page, 5)[-1] == 100 and column(page, 5) == sorted(column(page, 5))
    page.find("[data-key=rows] button").click()
    rows = column(page, 2)
    assert sum(rows) == 2000 and rows == sorted(rows, reverse=True)
    page.find("[data-key=lift] button").click()
    page.driver.switch_to.active_element.send_keys(Keys.ENTER)
    assert column(page, 3) == sorted(rates)
    page.choose("#predicted", "Predicts good")
    assert column(page, 3) == sorted(rate for rate in rates if rate < 50)
    page.find("#leaves td button").click()
    assert page.texts("#leaves td button")[0] == f"#{page.selected}"


def test_leaves_count_true_rows_in_training_and_on_a_table(page):
    tables = {"On the training rows": loans(1000, 0), "On the given table": loans(700, 1)}
    model = fit(loans(1000, 0), features=("region",), class_weights={"bad": 2.7})
    page.open(model, evaluation=evaluated(model, loans(700, 1)))
    for name, table in tables.items():
        page.choose("#counted", name)
        bad, region = table["loan"].to_numpy() == "bad", table["region"].to_numpy()
        assert len(page.cells("#leaves")) == 4
        for rule, _, rows, rate, lift, _ in page.cells("#leaves"):
            own = bad[region == rule.removeprefix("region=")]
            assert number(rows) == len(own)
            assert number(rate) == pytest.approx(100 * own.mean(), abs=0.051)
            assert number(lift) == pytest.approx(own.mean() / bad.mean(), abs=0.0051)


def test_a_long_table_of_leaves_grows_on_request(page):
    page.open(full(5))
    assert page.find("#leaves-note").text.startswith("The first 16 of 32 leaves")
    page.find("#more").click()
    assert len(page.cells("#leaves")) == 32 and not page.find("#more").is_displayed()


@pytest.mark.parametrize("width", [1400, 360])
@pytest.mark.parametrize("shape", ["full", "ragged"])
def test_drawn_boxes_keep_apart_and_follow_their_parents(page, shape, width):
    model = wordy(4) if shape == "full" else fit(loans(400, 3), min_rows_split=50, max_depth=5)
    [tree] = model.trees
    page.open(model, width)
    boxes = dict(zip(page.each(".box", "+e.dataset.node"), page.each(".box", BOX), strict=True))
    assert sorted(boxes) == list(range(len(tree)))
    ends = (("left", "right"), ("top", "bottom"))
    for a, b in combinations(boxes.values(), 2):
        assert any(a[end] <= b[start] or b[end] <= a[start] for start, end in ends)
    start, end = ends[not page.texts(".sideways")]
    assert all(boxes[node][start] > boxes[tree.parent[node]][end] for node in boxes if node)
    assert page.run("return document.documentElement.scrollWidth") <= width
    assert 0 < boxes[0]["left"] < boxes[0]["right"] < width


def test_the_drawing_selects_nodes_and_is_only_for_small_trees(page):
    page.open(example("weather.csv"))
    page.find(".box[data-node='6']").click()
    assert page.selected == 6
    assert page.texts(".box.on-path .answer") == ["", "sunny", "high"]
    page.open(full(6))
    assert not page.find("#picture").is_displayed()
    page.open(full(6), max_depth=2)
    assert page.texts(".box .rows").count("30 nodes hidden") == 4


def counts(page):
    return [[number(cell) for cell in row[1:]] for row in page.cells("#outcome")]


def confusion(model, table):
    pairs = Counter(zip(table["loan"].to_pylist(), predictions(model, table), strict=True))
    return [[pairs[actual, said] for said in ("bad", "good")] for actual in ("bad", "good")]


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "cart", "prune": "none", "max_depth": 3},
        {"trees": 7, "max_depth": 6, "costs": {"bad": 4.0}},
        {"trees": 7, "max_depth": 6, "threshold": 0.337},
    ],
)
def test_each_step_of_the_slider_is_what_scoring_gives(page, settings):
    model, table = fit(loans(1500, 0), **settings), loans(1500, 1)
    page.open(model, evaluation=evaluated(model, table))
    assert counts(page) == confusion(model, table)
    assert "The model gives this result" in page.find("#cutoff").text
    rings = set()
    for key in (Keys.LEFT, Keys.PAGE_DOWN, Keys.HOME):
        page.find("#slider").send_keys(key)
        threshold = float(page.find("#cutoff").text.split(" of ")[1].split()[0])
        [_, missed], [alarms, _] = wanted = confusion(model.deciding(threshold=threshold), table)
        assert counts(page) == wanted
        cost = missed * settings.get("costs", {"bad": 1})["bad"] + alarms
        assert number(page.texts("#outcome dd")[3]) == cost
        rings.add(page.find("#roc .marker").get_attribute("cx"))
    assert len(rings) > 1
    page.find("#slider").send_keys(Keys.END)
    assert page.find("#cutoff").text == "Never predict bad."


def test_the_least_cost_for_typed_costs(page):
    model, table = fit(loans(1500, 0), algorithm="cart", prune="none", max_depth=4), loans(900, 1)
    page.open(model, evaluation=evaluated(model, table))
    page.find("#miss").send_keys(Keys.BACKSPACE)
    assert page.texts("#outcome dd")[3] == "–"
    page.find("#miss").send_keys("5")
    page.find("#cheapest").click()
    chance = np.array(scored(model, table)["probability"].to_pylist())[:, 0]
    bad = table["loan"].to_numpy() == "bad"
    least = min(5 * (bad & (chance < p)).sum() + (~bad & (chance >= p)).sum() for p in set(chance))
    assert number(page.texts("#outcome dd")[3]) == least


def test_the_drawn_roc_curve_has_the_reported_area(page):
    model = fit(loans(1500, 0), algorithm="cart", prune="none", max_depth=4, holdout=0.3)
    points = [{"leaves": n, "score": 0.7 - 0.2 / n} for n in range(1, 17)]
    model.training["sizes"] = {"metric": "accuracy", "by": "training rows", "points": points}
    page.open(model)
    x, y = np.array(page.each("#roc .curve", "[...e.points].map((p) => [p.x, p.y])")[0]).T
    area = np.trapezoid((y - y[0]) / (y[-1] - y[0]), (x - x[0]) / (x[-1] - x[0]))
    assert area == pytest.approx(model.training["validation"]["auc"], abs=0.002)
    bands = model.training["validation"]["calibration"]
    assert len(page.texts("#calibration .point")) == len(bands)
    assert page.texts("#sizes .point")[1] == "2 leaves: 60.00%" and page.texts("#sizes .marker")


def test_an_evaluation_without_curves_gives_its_matrix_and_no_plots(page):
    evaluation = {"rows": 10, "accuracy": 0.5, "confusion": [[1, 3], [2, 4]]}
    page.open(example("weather.csv"), evaluation=evaluation)
    assert page.texts("#confusion td") == ["1", "3", "25.0%", "2", "4", "66.7%"]
    assert not page.texts(".plot, #slider")


def test_a_large_error_keeps_its_digits(page):
    model = fit({"x": list("aabb"), "y": [1.0, 3, 9, 11]}, task="regression")
    page.open(model, evaluation={"rows": 4, "rmse": 113_728.4, "mae": 12_345_678.9})
    assert [row[1] for row in page.cells("#scores")] == ["113,728", "12,345,679"]


def test_a_large_matrix_keeps_its_headings_when_scrolled(page):
    classes = [f"class {number}" for number in range(40)] * 3
    page.open(fit({"x": classes, "y": classes}, features=("x",), cross_validate=3), 600)
    page.run("arguments[0].scrollTo(1e4, 1e4)", page.find("#confusion .scrolls"))
    [frame] = page.each("#confusion .scrolls", f"[{BOX}, e.scrollLeft, e.scrollTop]")
    assert frame[1] and frame[2]
    assert page.each("#confusion thead", BOX)[0]["top"] == pytest.approx(frame[0]["top"], abs=1)
    assert page.each("#confusion tbody th", BOX)[-1]["left"] == pytest.approx(
        frame[0]["left"], abs=1
    )

"""The report's form, against scoring."""

import datetime as dt
from copy import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from selenium.webdriver import Keys

from id3spark.core.scoring.predicting import Predictor
from id3spark.export.conditions import Words
from tests.core.support import with_rest
from tests.export.page.support import loans
from tests.export.support import (
    AWKWARD,
    adjusted,
    awkward_case,
    chain,
    example,
    fit,
    learned_case,
    predictions,
)

FILL = """
byId("unfold").click();
const controls = [...document.querySelectorAll("#row [data-feature]")];
return arguments[0].map((row) => {
  for (const control of controls) control.value = row[control.dataset.feature];
  controls[0].dispatchEvent(new Event("input", { bubbles: true }));
  const answer = byId("answer");
  return [outline.selected, answer.querySelector(".pill").textContent, answer.textContent];
});
"""


def enterable(table):
    """The rows as controls can hold them: no infinite number, and times in whole milliseconds."""
    if "moment" not in table.column_names:
        return table
    moments = pc.floor_temporal(table["moment"], unit="millisecond")
    later = pc.add(moments, pa.array(np.arange(len(table)) % 2, pa.duration("ms")))
    table = table.set_column(table.column_names.index("moment"), "moment", later)
    return table.filter(pc.invert(pc.is_inf(table["number"]).fill_null(False))).take(
        np.arange(0, len(table) // 12) * 9
    )


def entered(column, cell, code):
    """A control's value for a cell. Of a category, `code` says which item of the list it is."""
    if not column.numeric:
        return (
            Words(None).value(column, code)
            if 0 < code < column.size
            else "(another value)" * bool(code)
        )
    if cell is None or cell != cell:
        return ""
    return cell.isoformat("T", "milliseconds") if isinstance(cell, dt.datetime) else str(cell)


def assert_form_agrees(page, model, table):
    page.open(model)
    words, predictor = Words(None), Predictor(model)
    codes = predictor.encode([table[column.name] for column in predictor.columns], len(table))
    rows = [
        {
            words.name(c): entered(c, row[c.name], code)
            for c, code in zip(predictor.columns, own, strict=True)
        }
        for row, own in zip(table.to_pylist(), codes.tolist(), strict=True)
    ]
    nodes, answers, sentences = zip(*page.run(FILL, rows), strict=True)
    assert list(nodes) == predictor.routers[0].route(codes).tolist()
    wanted = predictor.predict(codes)
    if model.regression:
        np.testing.assert_allclose(np.array(answers, float), wanted.outputs[:, 0], rtol=1e-5)
        return
    assert list(answers) == [words.value(model.label, code + 1) for code in wanted.winners]
    said = [float(text.split("with probability ")[1].split("%")[0]) / 100 for text in sentences]
    np.testing.assert_allclose(
        said, wanted.outputs[np.arange(len(rows)), wanted.winners], atol=6e-4
    )


@pytest.mark.parametrize("name", AWKWARD)
def test_the_form_agrees_with_scoring(page, name):
    model, table = awkward_case(name)
    assert_form_agrees(page, model, enterable(table))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("cart", {"threshold": 0.1, "positive": "是"}),
        ("forest", {"threshold": 0.25, "positive": "是", "shrinkage": 0.0}),
        ("forest", {"costs": {"是": 3.0, "it's": {"是": 0.5}}, "shrinkage": 4.0}),
        ("two-class forest", {"costs": {"true": 3.0}, "shrinkage": 0.0}),
        ("two-class forest", {"monotone": {"whole": "up"}}),
        ("regression forest", {"monotone": {"day": "down"}, "shrinkage": 3.0}),
    ],
)
def test_the_form_follows_rest_branches_decisions_and_bounds(page, name, settings):
    model, table = awkward_case(name)
    model = replace(with_rest(model), settings=replace(model.settings, **settings))
    assert_form_agrees(page, model, enterable(table))


@pytest.mark.parametrize("name", ["many values", "many values, numbers"])
def test_the_form_and_the_panel_follow_the_correction_for_luck(page, name):
    model, rows = learned_case(name)
    assert_form_agrees(page, adjusted(model, smoothing=0.0), rows[:40])
    assert "corrected for luck" in page.texts("#node .why")[0]
    assert "Corrected for luck: below splits on shop" in page.texts("#facts")[0]


def test_the_form_of_a_forest_with_class_weights(page):
    model = fit(loans(300, 0), trees=5, class_weights="balanced")
    assert_form_agrees(page, model, loans(60, 1))


def test_picking_a_row_and_clearing_it(page):
    page.open(example("loan.train.csv", display_names="给贷款:1=给贷款,有工作:1=是"))
    page.choose("[data-feature=有自己的房子]", "0")
    assert "no branch for a missing 有工作" in page.find("#answer").text
    page.choose("[data-feature=有工作]", "是")
    assert page.find("#answer").text == (
        "The tree predicts 给贷款 with probability 100.0%. The row ends in leaf 4."
    )
    page.find("#clear").click()
    assert page.each("#row select", "e.value") == ["", ""] and not page.texts("#answer .pill")


def test_a_typed_number_gets_the_class_of_scoring_or_none(page):
    model = fit({"gain": np.arange(0, 10_000, 100), "y": ["low"] * 50 + ["high"] * 50})
    page.open(model)
    for text in ("7,688", "７６８８", "7688", "7e3", "12", "7e", "--7", "1e999"):
        page.find("#clear").click()
        page.find("#row input").send_keys(text)
        if answer := page.texts("#answer .pill"):
            assert answer == predictions(model, pa.table({"gain": [text]})), text
        else:
            assert page.find("#answer").text == "No prediction: gain needs a number.", text
            assert text != "7688"


def test_a_partial_or_impossible_date_gives_no_prediction(page):
    days = [dt.date(2024, 6, 1) + dt.timedelta(day) for day in range(40)]
    model = fit({"day": days, "y": ["early"] * 24 + ["late"] * 16}, features=("day",))
    answers = {}
    for keys in ("06242024", "06252024", "06312024", "06", "06252024" + Keys.BACKSPACE):
        page.open(model)
        page.find("#row input").send_keys(keys)
        answers[keys] = page.texts("#answer .pill") or page.find("#answer").text
    assert list(answers.values()) == [
        *(["early"], ["late"]),
        *["No prediction: day needs a whole date that exists."] * 3,
    ]


def test_a_long_list_is_narrowed_by_typing(page):
    towns = [f"Orléans {number}" for number in range(1200)] * 12
    page.open(fit({"town": towns, "y": [town[-1] in "05" for town in towns]}, features=("town",)))
    page.find("#row input").send_keys("Orle\u0301ans 115")
    assert page.find("#answer").text == "No prediction: town needs a value from its list."
    assert page.each("#row option", "e.value")[:2] == ["Orléans 115", "Orléans 1150"]
    assert page.run(FILL, [{"town": "Orléans 115"}])[0][1] == "true"


def test_a_deep_chain_and_a_cut_tree(page):
    page.open(chain(1200))
    assert page.run(FILL, [{"x": "5000"}])[0][:2] == [2400, "no"]
    assert page.texts("#rule li") == ["x>1199.5"]
    page.open(chain(1200), max_depth=2)
    page.find("#row input").send_keys("9")
    assert "goes on below node 4" in page.find("#answer").text
    assert "2,396 of 2,401 nodes are hidden" in page.find("#legend").text

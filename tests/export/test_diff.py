"""Two models compared, against their printed rules and their predictions."""

import numpy as np
import pyarrow as pa
import pytest

from id3spark.core.inspection.diff import Changes
from id3spark.core.table import LocalTable
from id3spark.errors import UserError
from id3spark.export.diff import compare, diff_lines
from id3spark.export.render import render
from tests.export.support import awkward_case, chain, example, fit, predictions


def table(seed, classes="pqr"):
    rng = np.random.default_rng(seed)
    columns = {name: rng.choice(list("uvw"), 150) for name in "abc"}
    noise = rng.choice(list(classes), 150)
    return pa.table(columns | {"y": np.where(columns["a"] == "u", "q", noise)})


def changes(before, after, rows):
    rows = LocalTable.of(rows)
    job = Changes.of(before, after, rows, True, ())
    return job.report(rows, lambda: job)


def unordered(lines):
    return {frozenset(line.replace(" -> ", " & ").split(" & ")) for line in lines}


@pytest.mark.parametrize("seed", range(5))
def test_rules_came_and_went_in_any_order_of_their_conditions(seed):
    models = fit(table(seed)), fit(table(seed + 1))
    old, new = (unordered(render(model, "rules").splitlines()) for model in models)
    report = compare(*models, 1000)
    assert unordered(rule["rule"] for rule in report["rules_removed"]["rules"]) == old - new
    assert unordered(rule["rule"] for rule in report["rules_added"]["rules"]) == new - old
    assert report["rules_kept"] == len(old & new)


def test_the_first_difference_is_the_shallowest():
    report = compare(example("weather8.csv"), example("weather8.csv", max_depth=1), 1)
    assert report["first_differences"] == [
        {
            "tree": 0,
            "at": "outlook=rain",
            "a": "splits into wind=strong | wind=weak (3 rows)",
            "b": "predicts yes (3 rows)",
        }
    ]
    assert "- and 1 more; raise --limit to list them" in diff_lines(report)
    [deep] = compare(chain(1200), chain(1199), 1)["first_differences"]
    assert deep["at"].endswith("x>1198.5")


def test_the_same_trees_and_the_same_rules():
    rows = table(0)
    assert compare(fit(rows), fit(rows, display_names="a:u=you"), 5)["same"]
    doubled = compare(fit(rows), fit(pa.concat_tables([rows, rows])), 5)
    assert "The trees have the same rules, from other rows." in diff_lines(doubled)
    forest, tree = awkward_case("forest")[0], awkward_case("id3")[0]
    assert compare(forest, forest, 5)["same"]
    assert "First difference at the root of tree 0" in diff_lines(compare(forest, tree, 5))


def test_changed_rows_match_classes_by_value():
    models, rows = (fit(table(0)), fit(table(1, "aqr"))), table(2)
    old, new = (np.array(predictions(model, rows)) for model in models)
    report = changes(*models, rows)
    assert (report["rows"], report["changed"]) == (150, (old != new).sum())
    for move in report["moves"]:
        assert move["rows"] == ((old == move["a"]) & (new == move["b"])).sum()


def test_changed_numbers():
    (tree, rows), (forest, _) = awkward_case("regression"), awkward_case("regression forest")
    distance = np.abs(np.subtract(predictions(tree, rows), predictions(forest, rows)))
    assert changes(tree, forest, rows)["mean_change"] == pytest.approx(distance.mean())
    assert changes(tree, tree, rows)["changed"] == 0
    with pytest.raises(UserError, match="classes and the other numbers"):
        changes(tree, awkward_case("id3")[0], rows)

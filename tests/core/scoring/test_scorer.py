"""The added columns, their explanations and their counts, with no engine."""

import datetime
import math
import pickle
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from id3spark.core.scoring import Scorer, nodes
from id3spark.core.scoring.predicting import Predictor
from id3spark.errors import UserError
from id3spark.export.reasons import scorer_for
from id3spark.outputs import Outputs
from tests.core.scoring import samples
from tests.core.scoring.samples import KINDS, TODAY, WEATHER, fit, mixed, walk
from tests.core.support import with_rest


def explained(model, table):
    return scorer_for(model, Outputs(explain=True)).table(table)


def report(model, table, step=None):
    scorer = Scorer(model)
    run_counts = scorer.counter.empty()
    for batch in table.to_batches(step):
        for run in scorer.score([batch[c.name] for c in scorer.predictor.columns], len(batch)):
            run_counts += scorer.count(run)
    return scorer.counter.report(run_counts)


def test_a_row_without_a_branch_gets_its_nodes_distribution_and_says_where():
    scored = explained(fit(WEATHER), TODAY)
    assert scored.select(TODAY.column_names) == TODAY
    assert scored["prediction"].to_pylist() == samples.TODAY_PREDICTIONS
    assert np.allclose(scored["probability"].to_pylist(), samples.TODAY_SHARES)
    assert scored["stopped_at"].to_pylist() == [None, "outlook", "humidity", None, "outlook", None]
    assert scored["rule"].to_pylist()[:4] == [
        "outlook=sunny & humidity=high",
        "(always)",
        "outlook=sunny",
        "outlook=rain & windy=false",
    ]


@pytest.mark.parametrize("change", [lambda model: model, with_rest], ids=["stops", "rest"])
@pytest.mark.parametrize("colours", [5, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_scores_and_explanations_equal_a_naive_walk(kind, colours, change):
    model = change(fit(mixed(600, 0, colours), **KINDS[kind]))
    outputs = {tree: model.outputs(tree) for tree in model.trees}
    for row in explained(model, mixed(100, 1, colours + 1)).to_pylist():
        paths = [(tree, walk(model, tree, row)) for tree in model.trees]
        mean = np.mean([outputs[tree][path[-1]] for tree, path in paths], axis=0)
        assert np.allclose(row.get("probability", row["prediction"]), mean)
        winner = 0 if model.regression else model.label.values.index(row["prediction"])
        assert mean[winner] == pytest.approx(mean.max())
        if len(paths) == 1:
            assert row["leaf_id"] == paths[0][1][-1]
            continue
        parts = Counter()
        for tree, path in paths:
            steps = np.diff(outputs[tree][path, winner]) / len(paths)
            for node, step in zip(path, steps, strict=False):
                parts[model.features[tree.feature[node]].name] += step
        assert row["contributions"] == pytest.approx({n: parts[n] for n in row["contributions"]})
        assert row["base_value"] + sum(row["contributions"].values()) == pytest.approx(mean[winner])


@pytest.mark.parametrize("settings", [{"smoothing": 2}, {"trees": 3, "shrinkage": 2}])
def test_outputs_on_demand_equal_those_of_one_table(monkeypatch, settings):
    rows, table = mixed(300, 0), mixed(200, 1, colours=6)
    grades = np.digitize(rows["amount"], np.linspace(-1, 3, 30))
    model = fit(rows.append_column("y", pa.array(grades)), task="classification", **settings)
    outputs = Outputs(explain=True, shap=True)
    expected, counts = scorer_for(model, outputs).table(table), report(model, table)
    monkeypatch.setattr(nodes, "SMALL_TABLE", 0)
    assert scorer_for(model, outputs).table(table) == expected
    assert report(model, table) == counts


def test_only_the_trees_that_vote_on_a_row_count():
    model, table = fit(mixed(300, 0), **KINDS["forest"]), mixed(40, 1)
    predictor, voters = Predictor(model), [np.arange(20), np.arange(10, 30), *[np.arange(0)] * 2]
    codes = predictor.encode([table[column.name] for column in predictor.columns], len(table))
    found = predictor.predict(codes, voters.__getitem__).outputs
    for place, row in enumerate(table[:30].to_pylist()):
        trees = [tree for tree, rows in zip(model.trees, voters, strict=True) if place in rows]
        votes = [model.outputs(tree)[walk(model, tree, row)[-1]] for tree in trees]
        assert np.allclose(found[place], np.mean(votes, axis=0))
    assert np.isnan(found[30:]).all()


def test_an_unseen_value_takes_the_rest_branch_and_its_reason_says_so():
    [row] = explained(with_rest(fit(WEATHER, max_depth=1)), TODAY[1:2]).to_pylist()
    assert (row["rule"], row["stopped_at"]) == ("outlook not in {overcast, rain}", None)


def test_rules_use_display_names_and_predictions_keep_the_labels_values():
    table = pa.table({"house": [0, 1], "loan": [0, 1]})
    model = fit(table, display_names={"house": {"1": "有房"}, "loan": {"1": "给贷款"}})
    scored = explained(model, table)
    assert scored["rule"].to_pylist() == ["house=0", "house=有房"]
    assert scored["prediction"].to_pylist() == [0, 1]


@pytest.mark.parametrize(
    "labels",
    [
        pa.array([True, False]),
        pa.array([10, 9], pa.int16()),
        pa.array([2**53 + 1, 2**53]),
        pa.array([Decimal("1.50"), Decimal("0.25")]),
        pa.array([datetime.date(2024, 2, 1), datetime.date(2024, 1, 1)]),
    ],
    ids=lambda labels: str(labels.type),
)
def test_the_prediction_has_the_labels_type_and_classes_are_sorted(labels):
    table = pa.table({"x": ["a", "b"], "y": labels})
    scored = Scorer(fit(table)).table(table)
    assert scored["prediction"].combine_chunks() == labels
    assert scored["probability"].to_pylist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("yes", [7, 3])
def test_the_order_of_probabilities_does_not_follow_frequency(yes):
    table = pa.table({"x": ["a"] * 10, "y": ["yes"] * yes + ["no"] * (10 - yes)})
    shares = Scorer(fit(table)).table(table)["probability"][0].as_py()
    assert shares == pytest.approx([1 - yes / 10, yes / 10])


@pytest.mark.parametrize("values", [[1, 2], [1.0, 2.0], ["1", "2"], ["1.0", "2.0"]])
def test_one_reaches_the_same_branch_in_any_type(values):
    model = fit(pa.table({"x": [1, 2], "y": ["a", "b"]}))
    assert Scorer(model).table(pa.table({"x": values}))["prediction"].to_pylist() == ["a", "b"]


def test_a_chain_1200_nodes_deep_scores_and_explains():
    names = [f"x{i}" for i in range(1200)]
    rows = np.eye(1201, 1200, dtype=bool)
    table = pa.table([*rows.T, ["hit"] * 1200 + ["none"]], [*names, "y"])
    scored = explained(fit(table), table)
    assert scored["prediction"] == table["y"]
    assert scored["rule"][-1].as_py().count("&") == 1199


def test_no_rows_and_many_runs_of_rows():
    scorer = pickle.loads(pickle.dumps(scorer_for(fit(WEATHER), Outputs(explain=True))))
    few, rows = scorer.table(TODAY), np.arange(300_000) % 6
    assert scorer.table(TODAY.take(rows)) == few.take(rows)
    assert scorer.table(TODAY[:0]) == few[:0]


def test_added_columns_can_be_renamed_or_left_out_but_not_named_alike():
    outputs = Outputs("guess", "", explain=True, explain_prefix="why_")
    names = scorer_for(fit(WEATHER), outputs).schema.names
    assert names == ["guess", "why_leaf_id", "why_rule", "why_stopped_at"]
    with pytest.raises(UserError, match="share a name"):
        Scorer(fit(WEATHER), Outputs("p", "P"))


def test_the_report_counts_missing_unseen_and_stopped_rows():
    found = report(fit(WEATHER), TODAY)
    counts = {n: (c["missing"], c["unseen"], c["stopped"]) for n, c in found["columns"].items()}
    assert counts == {"outlook": (1, 1, 2), "humidity": (0, 1, 1), "windy": (0, 0, 0)}
    assert (found["rows_unseen"], found["rows_stopped"]) == (2, 3)
    assert found["predictions"] == {"no": 2, "yes": 4}
    by_hand = (5 / 6 - 1 / 2) * math.log(5 / 3) + (1 / 6 - 1 / 2) * math.log(1 / 3)
    assert found["columns"]["windy"]["drift"] == pytest.approx(by_hand, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_training_rows_show_no_drift_however_they_are_batched(kind):
    table = mixed(2000, 2, colours=60)
    model = fit(table, **KINDS[kind])
    found = report(model, table)
    assert found == report(model, table, step=333)
    assert {column["drift"] for column in found["columns"].values()} == {0}
    assert found["columns"]["size"]["missing"] == table["size"].null_count


def test_a_shifted_column_drifts_and_the_others_do_not():
    model, later = fit(mixed(5000, 3), **KINDS["binary"]), mixed(5000, 4)
    later = later.set_column(1, "size", pa.compute.add(later["size"], 1))
    drift = {name: column["drift"] for name, column in report(model, later)["columns"].items()}
    assert drift.pop("size") > 0.5
    assert max(drift.values()) < 0.02


def test_a_reason_drops_implied_conditions_and_shortens_long_sets():
    steps = pa.table({"x": [1.5, 2.5, 3.5, 4.5], "y": list("abab")})
    assert explained(fit(steps), steps)["rule"].to_pylist() == [
        "x<=2",
        "x>2 & x<=3",
        "x>3 & x<=4",
        "x>4",
    ]
    shops = pa.table({"shop": [f"s{n:02}" for n in range(40)] * 2, "y": ([0] * 30 + [1] * 10) * 2})
    rules = explained(fit(shops, split="binary"), shops)["rule"].to_pylist()
    assert rules[0] == "shop in {s00, s01, s02, s03, s04, s05, s06, s07, ... 22 more}"
    assert rules[-1].count(",") == 9

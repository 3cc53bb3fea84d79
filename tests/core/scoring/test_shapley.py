"""Shapley values, held against their definition and against the shap library."""

import itertools
import math
import pickle

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.shapley import as_shap_model
from id3spark.core.scoring.predicting import Predictor
from id3spark.core.scoring.shapley import Shapley
from id3spark.export.reasons import scorer_for
from id3spark.outputs import Outputs
from tests.core.scoring.samples import KINDS, TODAY, WEATHER, branch, fit, mixed
from tests.core.support import with_rest


def expected_output(model, tree, outputs, row, known, node=0):
    """The row follows the splits on known columns, and training's rows at the others."""
    if tree.feature[node] < 0:
        return outputs[node]
    if model.features[tree.feature[node]].name in known:
        child = branch(model, tree, node, row)
        if child is None:
            return outputs[node]
        return expected_output(model, tree, outputs, row, known, child)
    return sum(
        tree.rows[child]
        / tree.rows[node]
        * expected_output(model, tree, outputs, row, known, child)
        for child in tree.children(node)
    )


def by_definition(model, row):
    """The base, and [column, output]: each column's mean effect over all orders of arrival."""
    names = [column.name for column in model.used_columns]
    worth = {
        frozenset(known): np.mean(
            [expected_output(model, t, model.outputs(t), row, known) for t in model.trees], axis=0
        )
        for size in range(len(names) + 1)
        for known in itertools.combinations(names, size)
    }
    values = [
        sum(
            (worth[known | {name}] - value) / (len(names) * math.comb(len(names) - 1, len(known)))
            for known, value in worth.items()
            if name not in known
        )
        for name in names
    ]
    return worth[frozenset()], np.array(values)


def explain(model, table):
    predictor = Predictor(model)
    codes = predictor.encode([table[column.name] for column in predictor.columns], len(table))
    shapley = Shapley(predictor)
    return shapley.base, shapley.of(codes), predictor.predict(codes)


@pytest.mark.parametrize("change", [lambda model: model, with_rest], ids=["stops", "rest"])
@pytest.mark.parametrize("kind", KINDS)
def test_values_equal_the_definition(kind, change):
    model, table = change(fit(mixed(80, 0), **KINDS[kind])), mixed(25, 1, colours=7)
    base, values, prediction = explain(model, table)
    for place, row in enumerate(table.to_pylist()):
        wanted = by_definition(model, row)
        np.testing.assert_allclose(base, wanted[0], atol=1e-12)
        np.testing.assert_allclose(values[:, :, place], wanted[1], atol=1e-12)
    np.testing.assert_allclose(base + values.sum(axis=0).T, prediction.outputs, atol=1e-12)


@pytest.mark.parametrize("settings", [{}, {"trees": 5}, {"trees": 3, "task": "regression"}])
def test_values_equal_the_shap_librarys(settings):
    import shap

    random = np.random.default_rng(0)
    numbers = random.normal(size=(900, 12)).astype(np.float32).astype(float)
    label = np.digitize(numbers[:, :6].sum(axis=1) + numbers[:, 6] * numbers[:, 7], [-1, 1])
    table = pa.table([*numbers.T, label], [*(f"x{n}" for n in range(12)), "y"])
    model = fit(table[:600], **settings)
    base, values, _ = explain(model, table[600:])
    theirs = shap.TreeExplainer(as_shap_model(model))
    wanted = theirs.shap_values(numbers[600:]).reshape(300, 12, -1)[:, model.used]
    np.testing.assert_allclose(values.transpose(2, 0, 1), wanted, atol=1e-10)
    np.testing.assert_allclose(base, theirs.expected_value, atol=1e-10)


def test_a_deep_chain_sums_to_the_prediction():
    rows = np.eye(301, 300, dtype=bool)
    table = pa.table([*rows.T, ["hit"] * 300 + ["none"]], [*(f"x{i}" for i in range(300)), "y"])
    base, values, prediction = explain(fit(table), table[-5:])
    np.testing.assert_allclose(base + values.sum(axis=0).T, prediction.outputs, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_the_added_columns_sum_to_the_output_however_rows_are_batched(kind):
    model, table = fit(mixed(200, 0), **KINDS[kind]), mixed(300, 1, colours=6)
    scorer = pickle.loads(pickle.dumps(scorer_for(model, Outputs(explain=True, shap=True))))
    scored = scorer.table(table)
    assert scored[290:293] == scorer.table(table[290:293])
    assert {"rule", "contributions"} & set(scored.column_names)
    for row in scored.to_pylist():
        assert row.get("shap_class", row["prediction"]) == row["prediction"]
        output = max(row.get("probability", [row["prediction"]]))
        assert row["shap_base_value"] + sum(row["shap_values"].values()) == pytest.approx(output)


@pytest.mark.parametrize(("positive", "place"), [(None, 1), ("no", 0)])
def test_of_two_classes_the_positive_one_is_explained(positive, place):
    outputs = Outputs(shap=True, explain_prefix="my_")
    for row in scorer_for(fit(WEATHER, positive=positive), outputs).table(TODAY).to_pylist():
        assert row["my_shap_class"] == ("no", "yes")[place]
        total = row["my_shap_base_value"] + sum(row["my_shap_values"].values())
        assert total == pytest.approx(row["probability"][place])


def test_a_single_leaf_has_only_a_base_value():
    scored = scorer_for(fit(WEATHER, max_depth=0), Outputs(shap=True)).table(TODAY)
    assert scored.column_names[-1] == "shap_base_value"
    assert scored["shap_base_value"].to_pylist() == pytest.approx([8 / 14] * 6)

"""Where predictions are not the counts' shares, views show those of scoring, and say why."""

import numpy as np
import pytest

from id3spark.export.leaf_table import leaf_table
from id3spark.export.reasons import scorer_for
from id3spark.export.render import render
from id3spark.export.view import View
from id3spark.outputs import Outputs
from tests.export.support import adjusted, learned_case


@pytest.mark.parametrize("name", ["many values", "many values, numbers"])
def test_views_and_explanations_give_what_scoring_gives(name):
    model, rows = learned_case(name)
    model = adjusted(model, smoothing=0.0)
    scores = scorer_for(model, Outputs(explain=True, shap=True)).table(rows).to_pylist()
    leaves = {leaf["leaf"]: leaf for leaf in leaf_table(View(model)).to_pylist()}
    output, own = ("prediction", "mean") if model.regression else ("probability", "event_rate")
    assert max(abs(leaf[output] - leaf[own]) for leaf in leaves.values()) > 0.01
    for row in scores:
        scored = row[output] if model.regression else row[output][model.decision.positive]
        assert row["shap_base_value"] + sum(row["shap_values"].values()) == pytest.approx(scored)
        if row["stopped_at"] is None:
            np.testing.assert_allclose(leaves[row["leaf_id"]][output], scored, rtol=1e-8)
    for format in ("text", "leaves"):
        assert "Corrected for luck: below splits on shop," in render(model, format)
    assert "mean:" not in render(model, "text")
    assert ("probability" in render(model, "leaves")) != model.regression


def test_shrinkage_is_named_wherever_a_leaf_may_not_predict_its_largest_class():
    model, _ = learned_case("forest")
    for shrinkage in (0.0, 5.0):
        for format in ("text", "leaves", "html"):
            shown = render(adjusted(model, shrinkage=shrinkage), format, tree=0)
            assert ("Shrinkage draws each prediction" in shown) == bool(shrinkage)

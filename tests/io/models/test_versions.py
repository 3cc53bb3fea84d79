"""Which format version a model is saved in, and that version 2 holds all that scoring reads."""

import json

import numpy as np
import pyarrow as pa
import pytest

from id3spark.io.models import load_model, save_model
from id3spark.io.models.manifest import model_hash
from tests.core.scoring.samples import fit, mixed, walk
from tests.core.support import assert_same_trees, predict, with_rest

TABLE = mixed(600, 0, colours=80)
TWO = TABLE.drop_columns(["amount", "kind"]).append_column(
    "bad", pa.array(TABLE["amount"].to_numpy() > 2)
)
NUMBERS = TABLE.drop_columns("kind")


@pytest.mark.parametrize("name", ["model", "model.json"])
@pytest.mark.parametrize(
    ("table", "settings", "version"),
    [
        (TWO, {}, 1),
        (TWO, {"class_weights": "balanced", "positive": "false"}, 1),
        (TWO, {"algorithm": "c45"}, 2),
        (NUMBERS, {"task": "regression", "algorithm": "cart", "alpha": 0}, 2),
        (TWO, {"threshold": 0.2}, 2),
        (TWO, {"costs": "true=5"}, 2),
        (TWO, {"costs": {"true": {"false": 4, "true": 1}}}, 2),
        (TWO, {"monotone": "size=up"}, 2),
        (TWO, {"trees": 3, "shrinkage": 5, "class_weights": "balanced"}, 2),
        (NUMBERS, {"task": "regression", "monotone": "size=down", "shrinkage": 3}, 2),
    ],
)
def test_a_model_is_saved_in_the_oldest_format_that_holds_it(
    tmp_path, name, table, settings, version
):
    model = fit(table, max_depth=3, **settings)
    save_model(model, tmp_path / name)
    manifest = tmp_path / name / "manifest.json" if name == "model" else tmp_path / name
    assert json.loads(manifest.read_text())["version"] == version
    loaded = load_model(tmp_path / name)
    assert_same_trees(model, loaded)
    assert model_hash(loaded) == model_hash(model)
    (labels, before), (again, after) = predict(model, table), predict(loaded, table)
    assert labels == again
    np.testing.assert_array_equal(before.outputs, after.outputs)


@pytest.mark.parametrize("name", ["model", "model.json"])
@pytest.mark.parametrize("colours", [5, 80])
def test_a_rest_branch_takes_unlisted_unseen_and_missing_values(tmp_path, name, colours):
    model = with_rest(fit(mixed(600, 0, colours), exclude="amount", split="binary", max_depth=4))
    save_model(model, tmp_path / name)
    loaded, fresh = load_model(tmp_path / name), mixed(500, 1, 2 * colours)
    assert_same_trees(model, loaded)
    ends = [walk(model, model.trees[0], row)[-1] for row in fresh.to_pylist()]
    assert predict(loaded, fresh)[1].nodes.tolist() == ends

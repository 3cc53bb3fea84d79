"""Any mix of settings, on tables down to one row, gives a sound model or a plain message."""

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from id3spark.errors import UserError
from id3spark.io.nested import from_nested, to_nested
from tests.core.support import assert_same_trees, fit, predict

ANY_LABEL = {
    "algorithm": st.sampled_from(["c45", "cart", "auto"]),
    "max_leaves": st.integers(1, 9),
    "max_depth": st.integers(0, 4),
    "min_rows_leaf": st.just(4),
    "weight": st.just("w"),
    "frequency": st.just("n"),
    "group": st.just("who"),
    "ordered": st.just("size=s<m<l"),
    "monotone": st.just("x=up"),
    "shrinkage": st.just(3),
}
OF_CLASSES = {
    "metric": st.sampled_from(["auc", "f1", "balanced-accuracy", "log-loss"]),
    "class_weights": st.just("balanced"),
    "costs": st.just("0=3"),
    "threshold": st.sampled_from([0, 0.3, 1]),
}
OF_NUMBERS = {"metric": st.sampled_from(["mae", "r2"])}
KINDS = st.fixed_dictionaries({}, optional=ANY_LABEL | OF_CLASSES) | st.fixed_dictionaries(
    {"task": st.just("regression")}, optional=ANY_LABEL | OF_NUMBERS
)
MORE = st.sampled_from([{}, {}, {"trees": 3}, {"holdout_by": "x"}, {"cross_validate": 2}])


@settings(max_examples=100)
@given(KINDS, MORE, st.sampled_from([1, 2, 7, 60, 300]), st.sampled_from([1, 2, 2, 2, 20]))
def test_a_model_is_sound_and_the_same_in_any_order(chosen, more, rows, classes):
    random = np.random.default_rng(rows)
    town, x = random.integers(25, size=rows), random.integers(30, size=rows) / 2
    table = pa.table(
        {
            "town": np.char.add("t", town.astype(str)),
            "x": pa.array(x, mask=random.random(rows) < 0.1),
            "size": random.choice(["s", "m", "l"], rows),
            "who": random.integers(40, size=rows),
            "w": random.random(rows) * 3,
            "n": random.integers(1, 5, rows),
            "y": (town + (x > 9) + (random.random(rows) < 0.1)) % classes,
        }
    )
    chosen = {"task": "classification", "folds": 3} | chosen | more
    try:
        model = fit(table, **chosen)
    except UserError:
        return
    assert_same_trees(model, fit(table.take(random.permutation(rows)), 3, **chosen))
    outputs = predict(from_nested(to_nested(model)), table)[1].outputs
    np.testing.assert_array_equal(outputs, predict(model, table)[1].outputs)
    assert np.isfinite(outputs).all()
    if not model.regression:
        np.testing.assert_allclose(outputs.sum(axis=1), 1)
        assert outputs.min() >= 0

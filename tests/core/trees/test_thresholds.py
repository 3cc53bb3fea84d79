import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.core.columns.rounding import between
from tests.core.support import fit, predict

FLOATS = st.floats(allow_nan=False)


@given(FLOATS, FLOATS)
def test_a_threshold_is_finite_and_parts_its_neighbours(a, b):
    low, high = sorted((a, b))
    if low < high and high > -np.finfo(float).max:
        [threshold] = between(np.array([low]), np.array([high]))
        assert np.isfinite(threshold) and low <= threshold < high


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (2.4, 2.5, "2.45"),
        (0.1, 0.2, "0.15"),
        (1e-7, 2e-7, "1.5e-07"),
        (-1, 1, "0.0"),
        (7, 8, "7.5"),
    ],
)
def test_thresholds_print_short(low, high, text):
    model = fit({"x": [float(low), float(high)], "label": ["low", "high"]})
    assert repr(float(model.trees[0].threshold[0])) == text
    on, above = float(text), np.nextafter(float(text), np.inf)
    assert predict(model, {"x": [on, above]})[0] == ["low", "high"]


@given(st.lists(FLOATS | st.none(), min_size=1, max_size=30, unique=True))
def test_any_distinct_numbers_can_be_told_apart(numbers):
    numbers = [1.5, *(x for x in numbers if x not in (1.5, -np.finfo(float).max))]
    table = {"x": numbers, "label": np.arange(len(numbers)) % 2}
    assert predict(fit(table), table)[0] == list(table["label"])


def test_dates_and_timestamps_are_ordered_and_split_on_round_times():
    start = datetime.datetime(2024, 1, 1, 7, 13, 5, 250)
    times = [start + datetime.timedelta(hours=50 * step) for step in range(20)]
    for column, per_day in (([t.date() for t in times], 1), (times, 86_400e6)):
        table = {"when": column, "label": [step > 6 for step in range(20)]}
        model = fit(table)
        assert len(model.trees[0]) == 3 and model.trees[0].threshold[0] % per_day == 0
        assert predict(model, table)[0] == table["label"]


def test_a_missing_number_is_never_zero():
    table = {"x": [0.0, 0.0, None, np.nan, 5.0], "label": ["zero", "zero", "gap", "gap", "five"]}
    assert predict(fit(table), table)[0] == table["label"]


def test_a_dense_cluster_and_a_frequent_value_get_their_bins():
    random, rows = np.random.default_rng(0), 200_000
    city = random.normal(40.75, 0.0002, rows)
    latitude = np.where(random.random(rows) < 0.8, city, random.uniform(-60, 70, rows))
    amount = np.where(random.random(rows) < 0.5, 0, random.uniform(0, 100, rows))
    for x, label, wrong in ((latitude, latitude > 40.7501, 0.003), (amount, amount > 0, 0)):
        table = {"x": x, "label": label}
        model = fit(table, max_depth=1)
        assert np.mean(predict(model, table)[0] != label) <= wrong
        assert fit(table, 3, max_depth=1).trees[0].threshold[0] == model.trees[0].threshold[0]


def test_a_small_table_with_many_numbers_and_classes_is_binned_to_fit():
    x = np.random.default_rng(0).random((43, 50_000))
    table = {f"x{place}": column for place, column in enumerate(x)}
    tree = fit(table | {"label": (x[7] * 100).astype(int)}, max_depth=1).trees[0]
    assert (tree.feature[0], tree.threshold[0]) == (7, pytest.approx(0.5, abs=0.02))

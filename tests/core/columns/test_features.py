"""Which columns are features and labels, and what training says about the others."""

import numpy as np
import pytest

from id3spark.errors import UserError
from tests.core.support import fit, fit_sample, noisy_table, predict

RANDOM = np.random.default_rng(0)


def left_out(name, values, **settings):
    rows = len(values)
    table = {name: values, "a": np.arange(rows) % 3 == 0, "y": np.arange(rows) < rows / 2}
    return fit(table, max_depth=1, **settings).training["left_out"]


@pytest.mark.parametrize("name", ["numbered_rows.csv", "named_rows.csv", "pandas_index.csv"])
def test_the_first_column_of_homework_is_left_out_unless_it_is_listed(name):
    model = fit_sample(name)
    [first] = model.training["left_out"]
    assert first == model.training["columns"][0] and len(model.importance) > 1
    assert list(fit_sample(name, features=[first]).importance) == [first]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Day", np.arange(1, 7)),
        ("Day", [f"D{day}" for day in range(10)]),
        ("n", np.arange(10.0)),
        ("PassengerId", RANDOM.choice(9000, 12, replace=False)),
        ("invoice", np.arange(100_001, 100_201)),
        ("ticket", RANDOM.choice(2000, 700, replace=False)),
        ("line", np.arange(120_000)),
        ("order_id", RANDOM.choice(10**7, 120_000, replace=False)),
    ],
)
def test_row_numbers_and_names_are_left_out(name, values):
    assert "identifier" in left_out(name, values)[name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("season", np.arange(1901, 2021)),
        ("temperature", np.arange(20, 30)),
        ("hours_studied", np.arange(1, 11)),
        ("salary", RANDOM.choice(90_000, 100, replace=False)),
        ("salary", RANDOM.integers(10**6, size=120_000)),
        ("width", RANDOM.random(200)),
        ("store_id", np.arange(200) % 50),
    ],
)
def test_real_columns_that_happen_to_be_distinct_are_kept(name, values):
    assert not left_out(name, values)


def test_the_only_feature_is_kept():
    table = {"x": np.arange(100), "y": np.arange(100) > 40}
    assert predict(fit(table), {"x": [3, 200]})[0] == [False, True]


@pytest.mark.parametrize("settings", [{"algorithm": "cart"}, {"algorithm": "auto"}, {"trees": 10}])
def test_small_integers_keep_their_order(settings):
    rooms = RANDOM.integers(1, 7, 300)
    assert predict(fit({"rooms": rooms, "y": rooms > 3}, **settings), {"rooms": [7]})[0] == [True]


def test_ordered_categories_are_cut_in_their_order():
    table = {"size": ["s", "m", "xl", None] * 5, "y": [0, 1, 0, 1] * 5}
    model = fit(table, ordered="size=xs<s<m<l<xl<xxl")
    sizes = ["xs", "s", "m", "xl", "xxl", None]
    labels, prediction = predict(model, {"size": sizes})
    assert labels == [0, 0, 1, 0, 0, 1] and model.depth == 2 and not prediction.stops.any()
    with pytest.raises(UserError, match="lacks the value 'xl'"):
        fit(table, ordered="size=s<m")


def test_a_label_that_looks_like_an_amount_needs_a_task():
    with pytest.raises(UserError, match=r"--task regression.*--task classification"):
        fit_sample("price_label.csv")
    assert len(fit_sample("price_label.csv", task="classification").label.values) > 20
    delays = {"a": RANDOM.random(5000), "minutes": RANDOM.exponential(15, 5000).astype(int)}
    with pytest.raises(UserError, match="looks like an amount"):
        fit(delays)
    for classes in (np.arange(5000) % 100, RANDOM.choice([200, 301, 404, 500], 5000)):
        assert not fit({"a": delays["a"], "y": classes}, max_depth=1).regression


def test_unknown_labels_are_skipped_and_counted():
    model = fit_sample("unknown_label.csv")
    assert model.label.values == ("n", "y") and model.training["rows_skipped"] > 0
    for classes, skipped in (
        (["yes", "no", "NA"], 2),
        (["EU", "APAC", "NA"], 0),
        (["hard", "none", "-"], 0),
    ):
        assert fit({"a": [0, 1] * 3, "y": classes * 2}).training["rows_skipped"] == skipped


def test_padded_amounts_are_refused_and_postal_codes_stay_text():
    with pytest.raises(UserError, match=r"--numeric.*--categorical"):
        fit_sample("padded_amount.csv")
    assert fit_sample("padded_amount.csv", numeric=["balance"]).features[0].numeric
    for low, high in ((1001, 2800), (501, 99_950)):
        codes = [f"{code:05}" for code in RANDOM.choice(RANDOM.integers(low, high, 60), 300)]
        assert not fit({"area": codes, "y": [0, 1] * 150}).features[0].numeric


def test_amounts_that_are_text_are_named_with_their_cause():
    amounts = [f"{amount:.2f}" for amount in RANDOM.random(300) * 5000]
    assert "numbers as text; list it in --numeric" in left_out("sum", [" ", *amounts])["sum"]
    repeated = {"sum": [" ", *amounts[:99]] * 3, "y": [0, 1] * 150}
    assert "list it in --numeric" in fit(repeated).training["notes"][0]


def notes(table, **settings):
    return " ".join(fit(table, **settings).training.get("notes", ()))


def test_an_outlier_in_the_label_is_named():
    table = noisy_table(3000, 0, number=True)
    assert not notes(table, task="regression", max_depth=3)
    table["y"][7] = 999_999
    assert "has the value 999999" in notes(table, task="regression", max_depth=3)


@pytest.mark.parametrize("settings", [{}, {"algorithm": "cart"}, {"trees": 10}])
@pytest.mark.parametrize("number", [False, True])
def test_a_copy_of_the_label_is_named(settings, number):
    table = noisy_table(1000, 0, number=number)
    task = "regression" if number else None
    assert "'copy' alone gives" in notes({"copy": table["y"]} | table, task=task, **settings)


def test_a_tree_that_memorised_its_rows_says_so():
    table = noisy_table(3000, 0, 3)
    assert "--algorithm auto" in notes(table)
    assert not notes(table, algorithm="c45")
    assert not notes(table | {"y": table["x0"] + table["x1"] > table["x2"]})


def test_a_huge_weight_leaves_the_others_their_ratio():
    table = {"a": list("xyyz"), "w": [1e12, 1, 100, 3], "y": [5.0, 0, 101, 7]}
    assert predict(fit(table, weight="w", task="regression"), table)[0][1] == pytest.approx(100)
    with pytest.raises(UserError, match="lose their ratios"):
        fit(table | {"w": [1e12, 0.5, 1, 100]}, weight="w", task="regression")


def test_a_real_split_among_many_classes_is_not_called_chance():
    shop = RANDOM.integers(1000, size=10_000)
    label = np.where(RANDOM.random(10_000) < 0.9, shop % 100, RANDOM.integers(100, size=10_000))
    assert not notes({"shop": shop.astype(str), "x": RANDOM.random(10_000), "y": label.astype(str)})


def test_a_spreadsheets_day_numbers_are_named_as_dates():
    days, label = list(range(45_292, 45_322)) * 2, ["yes", "no", "no"] * 20
    (note,) = fit({"order_date": days, "label": label}).training["notes"]
    assert "'order_date'" in note and "2024-01-01" in note
    assert "notes" not in fit({"salary": days, "label": label}).training
    assert "notes" not in fit({"date": days, "label": label}, numeric=("date",)).training

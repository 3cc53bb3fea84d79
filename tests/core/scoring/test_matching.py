"""Finding a model's columns in a table."""

import datetime

import pyarrow as pa
import pytest

from id3spark.core.scoring.matching import find_columns, match_columns, refuse_clashes
from id3spark.errors import UserError
from tests.core.scoring.samples import WEATHER, fit

MODEL = fit(WEATHER)


def texts(*names):
    return pa.schema([(name, pa.string()) for name in names])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["windy", "x", "humidity", "outlook"], ["outlook", "humidity", "windy"]),
        (["WINDY", "Humidity", "outlook"], ["outlook", "Humidity", "WINDY"]),
        (["Windy", "windy", "humidity", "outlook"], ["outlook", "humidity", "windy"]),
    ],
)
def test_names_match_in_any_order_and_case(names, expected):
    assert match_columns(MODEL, texts(*names)) == expected


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["outlok", "humidity", "windy"], "lacks the column 'outlook'. Did you mean 'outlok'"),
        (["humidity"], "lacks the columns 'outlook', 'windy'"),
        (["Windy", "WINDY", "humidity", "outlook"], "'windy' could be 'Windy' or 'WINDY'"),
        (["windy", "windy", "humidity", "outlook"], "two columns named 'windy'"),
    ],
)
def test_a_mismatch_is_named(names, message):
    with pytest.raises(UserError, match=message):
        match_columns(MODEL, texts(*names))


@pytest.mark.parametrize("names", [["AB"], ["Ab"]])
def test_one_column_never_stands_for_two_features(names):
    model = fit(pa.table({"ab": list("xxyy"), "AB": list("xyxy"), "y": list("0110")}))
    with pytest.raises(UserError, match=r"lacks the columns? 'ab'"):
        match_columns(model, texts(*names))


def test_without_a_header_columns_stand_where_they_stood_in_training():
    table = WEATHER.select(["play", "outlook", "humidity", "windy"])
    model = fit(table.add_column(2, "note", pa.array(["x"] * 14)), label="play", exclude=["note"])
    full, unlabelled = texts("c1", "c2", "c3", "c4", "c5"), texts("c1", "c2", "c3", "c4")
    assert match_columns(model, full, header=False, label=True) == ["c2", "c4", "c5", "c1"]
    assert match_columns(model, unlabelled, header=False) == ["c1", "c3", "c4"]
    with pytest.raises(UserError, match="no header and 2 columns"):
        match_columns(model, texts("c1", "c2"), header=False)


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["a", "b"], pa.list_(pa.string())),
        ([0.5, 1.5], pa.binary()),
        ([0.5, 1.5], pa.date32()),
        ([1, 2], pa.timestamp("us")),
        ([datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)], pa.int64()),
    ],
)
def test_an_unconvertible_type_is_refused(trained, given):
    model = fit(pa.table({"x": trained, "y": ["p", "q"]}))
    with pytest.raises(UserError, match="Column 'x' holds"):
        match_columns(model, pa.schema([("x", given)]))


def test_a_column_named_like_an_added_one_is_refused_in_any_case():
    with pytest.raises(UserError, match="already has a column 'Prediction'"):
        refuse_clashes(["id", "Prediction"], ["prediction", "probability"])


def test_listed_columns_take_the_tables_spelling():
    assert find_columns(["b", "id"], ["ID", "a", "b"]) == ["b", "ID"]


def test_a_table_with_none_of_the_columns_may_lack_a_header():
    with pytest.raises(UserError, match=r"lacks the columns .*--header no"):
        match_columns(MODEL, texts("sunny", "high", "false"))
    with pytest.raises(UserError, match=r"'windy'\.$"):
        match_columns(MODEL, texts("humidity"))

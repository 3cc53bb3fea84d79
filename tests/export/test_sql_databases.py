"""In real databases, exported SQL predicts what scoring predicts, or stops with the reason."""

import datetime as dt
from contextlib import closing
from copy import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from id3spark.core.columns.folding import folded, replacements
from tests.export.databases import DuckDB, MySQL, Spark, SQLite, mariadb, postgres
from tests.export.support import (
    AWKWARD,
    DECIDING,
    LEARNED,
    awkward_case,
    chain,
    deciding_case,
    fit,
    learned_case,
    predictions,
    reference_cases,
    spelling_cases,
)

UTC = pa.timestamp("us", "UTC")
TYPED = {
    "float32": pa.array([0.1, 0.25, 1e-7], pa.float32()),
    "double": pa.array([0.1, 1e-7, 3.0]),
    "decimal": pa.array([Decimal("1.10"), Decimal("2.25"), Decimal("0.07")]),
    "integer": pa.array([-1, 0, 2**62 + 1]),
    "date": pa.array([dt.date(2024, 1, day) for day in (1, 2, 3)]),
    "naive": pa.array([0, 1, 3_600_000_000], pa.timestamp("us")),
    "zoned": pa.array([10**15, 10**15 + 1, 10**15 + 3_600_000_000], UTC),
}
HOURS = pa.array([dt.datetime(2024, 1, 1) + dt.timedelta(hours=hour) for hour in range(72)])
SHIFTS = ["early"] * 24 + ["middle"] * 24 + ["late"] * 24
SERVERS = {"postgres": postgres, "mysql": mariadb}
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in SERVERS]


@pytest.fixture(
    scope="module",
    params=[
        "duckdb",
        "sqlite",
        *SLOW,
        pytest.param("spark", marks=[pytest.mark.slow, pytest.mark.spark]),
    ],
)
def database(request):
    if request.param == "spark":
        yield Spark(request.getfixturevalue("spark"))
    elif request.param in SERVERS:
        with SERVERS[request.param]() as server:
            yield server
    else:
        embedded = DuckDB() if request.param == "duckdb" else SQLite()
        with closing(embedded.connection):
            yield embedded


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_rows(database, name):
    database.check(*awkward_case(name))


@pytest.mark.parametrize("name", DECIDING)
def test_rest_branches_and_decisions(database, name):
    database.check(*deciding_case(name))


@pytest.mark.parametrize("name", LEARNED)
def test_what_the_learner_makes_of_many_values(database, name):
    model, rows = learned_case(name)
    database.check(model, rows)
    if not model.regression:
        database.check_probability(model, rows)


@pytest.mark.parametrize("name", ["id3", "forest", "two-class forest"])
def test_probabilities(database, name):
    database.check_probability(*awkward_case(name), place=1)


@pytest.mark.parametrize("type", TYPED)
def test_other_types(database, type):
    """The type as a category, as a number and as the label of a tree and of a forest."""
    table = pa.table({"x": pa.concat_arrays([TYPED[type]] * 8), "y": ["a", "b", "c"] * 8})
    for settings in ({"categorical": "x"}, {"numeric": "x"}):
        database.check(fit(table, **settings), table)
    for trees in (1, 3):
        database.check(fit(table, label="x", trees=trees), table)


def test_values_in_another_case_width_or_padding(database):
    for model, rows in spelling_cases():
        database.check(model, rows)


def test_every_letter_folds_as_in_scoring(database):
    """Alphabet by alphabet, since MySQL's SQL nests a call for each rare letter."""
    letters = folded(pa.array([chr(code) for code in np.r_[0x21:0x600, 0x1E00:0x2000]]))
    letters = sorted(set(letters.to_pylist()) - {""})
    letters += [*"ⅰⓐⰰꭰ𐐨ぁアカガパヴ、ㄱ¢←"]
    for part in np.array_split(letters, 8):
        values = ["".join(part[start::4]) + f"#{start}" for start in range(4)]
        cells = [
            value.replace(new, old)
            for old, new in replacements(values).items()
            for value in values
            if new in value
        ]
        model, rows = fit({"x": values, "y": list("bcde")}), pa.table({"x": cells})
        database.load(rows)
        assert database.predict(model) == predictions(model, rows)


def test_a_truth_value_matches_the_texts_of_training(database):
    model = fit({"x": ["False", "True", "True"], "y": ["a", "b", "b"]})
    database.check(model, pa.table({"x": [False, True, None]}))


def test_a_collation_does_not_join_values(database):
    ignoring_case = {
        "duckdb": ["TEXT COLLATE NOCASE.NOACCENT"],
        "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
        "spark": ["STRING COLLATE UTF8_LCASE", "STRING COLLATE UNICODE_CI_AI_RTRIM"],
        "mysql": ["VARCHAR(9) CHARACTER SET latin1", "TEXT CHARACTER SET utf16", "VARBINARY(9)"],
        "postgres": ["TEXT COLLATE loose"],
    }
    if database.dialect == "postgres":
        database.execute(
            "CREATE COLLATION loose "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    values = ["a", "A", "a ", "é", "e", "München"]
    model = fit({"x": [*values, "z", "z"], "y": list("bcdefgzz")})
    rows = pa.table({"x": [*values, "A ", "É", "è", "MÜNCHEN", "Munchen", None]})
    for type in ignoring_case[database.dialect]:
        database.check(model, rows, x=type)


@pytest.mark.parametrize("values", [["a", "b"], [1, 2], [0.5, 1.5]])
def test_a_misnamed_column_is_an_error(database, values):
    database.load(pa.table({"other": values}))
    with pytest.raises(database.error, match="size"):
        database.predict(fit({"size": values, "y": ["p", "q"]}))


@pytest.mark.parametrize("values", [[1, 2], [0.5, 1.5], HOURS[:2]])
def test_text_that_spells_no_number_or_time_is_an_error(database, values):
    if database.dialect == "spark" and not _ansi(database):
        pytest.skip("without ANSI mode, Spark reads such text as NULL")
    database.load(pa.table({"x": ["12 kg", ""]}))
    with pytest.raises(database.error):
        database.predict(fit({"x": values, "y": ["p", "q"]}))


@pytest.mark.parametrize("text", ["01/02/2024", "45322", "today"])
def test_no_database_guesses_what_a_text_means_as_a_time(database, text):
    database.load(pa.table({"at": [text]}))
    with pytest.raises(database.error):
        database.predict(fit({"at": HOURS, "shift": SHIFTS}))


def _ansi(database):
    return database.connection.conf.get("spark.sql.ansi.enabled") == "true"


@pytest.mark.parametrize("trained", [HOURS, HOURS.cast(pa.date32())], ids=["time", "date"])
def test_naive_times_mean_the_same_in_any_session(database, trained):
    model = fit({"at": trained, "shift": SHIFTS})
    database.load(pa.table({"at": HOURS}))
    with database.in_zone("Asia/Tokyo"):
        assert database.predict(model) == SHIFTS


@pytest.mark.parametrize("scored", [HOURS, HOURS.cast(UTC)], ids=["naive", "instants"])
def test_instants_mean_the_same_in_any_session(database, scored):
    model = fit({"at": HOURS.cast(UTC), "shift": SHIFTS})
    database.check(model, pa.table({"at": scored}))
    with database.in_zone("Asia/Tokyo"):
        if isinstance(database, MySQL):
            with pytest.raises(database.error, match=r"at needs the session.*time_zone"):
                database.predict(model)
        else:
            assert database.predict(model) == SHIFTS


def test_instants_for_a_model_of_naive_times(database):
    model = fit({"at": HOURS, "shift": SHIFTS})
    database.check(model, pa.table({"at": HOURS.cast(UTC)}))
    with database.in_zone("Asia/Tokyo"):
        if database.dialect == "spark":  # the session's clock, as in `transform`
            assert database.predict(model) == SHIFTS[9:] + ["late"] * 9
        elif database.dialect != "sqlite":
            with pytest.raises(database.error, match=r"id3spark: at .*zone"):
                database.predict(model)


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "+05:30"])
def test_naive_times_are_read_in_the_zone_of_training(database, zone):
    model = fit({"at": HOURS.cast(UTC), "shift": SHIFTS})
    model = replace(model, features=(replace(model.features[0], zone=zone),))
    assert predictions(model, pa.table({"at": HOURS})) != SHIFTS
    with database.in_zone("Asia/Tokyo"):
        database.check(model, pa.table({"at": HOURS}))


def test_a_deep_chain(database):
    database.check(chain(1200), pa.table({"x": [*np.arange(-1, 1202, 0.5), None, np.nan]}))


@pytest.mark.slow
def test_every_public_test_row(database, reference_data):
    cases = list(reference_cases(reference_data))
    assert len(cases) == 14
    for _, training, test in cases:
        database.check(fit(training, null_values=("?",), max_depth=6), test[:1000])
        if database.dialect == "duckdb":
            for settings in (
                {},
                {"algorithm": "cart", "alpha": 1e-4},
                {"trees": 4, "max_depth": 6},
            ):
                database.check(fit(training, **settings), test)

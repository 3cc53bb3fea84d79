"""Bad days: what `score` refuses to publish, and what it only warns of."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from id3spark.io.models import save_model
from tests.core.scoring.samples import fit

SCORE = "score --engine local --model m --output out --overwrite --report report.json"
PATHS = {"model": "m", "output": "out"}


def day(rows, seed=1, **changed):
    """Each of the three features matters to the label."""
    random = np.random.default_rng(seed)
    city, amount = random.choice(["Paris", "Rome", "Oslo"], rows), random.gamma(2, 50, rows)
    since = np.datetime64("2020-01-01") + random.integers(1000, size=rows)
    buy = (city == "Rome") * 1 + (amount > 90) + (since > np.datetime64("2021-06-01")) > 1
    columns = {"city": city, "amount": amount.round(2), "since": since, "buy": buy}
    return pa.table(columns | {name: change(columns[name]) for name, change in changed.items()})


@pytest.fixture
def score(cli):
    """Scores a table over yesterday's good scores. Only status 0 may have changed them."""
    save_model(fit(day(600, 0), algorithm="cart"), "m")

    def run(table, flags="", file="in.parquet"):
        (pq.write_table if file.endswith("parquet") else pyarrow.csv.write_csv)(table, file)
        before = {path: path.stat().st_ino for path in Path("out").glob("*")}
        outcome = cli(f"{SCORE} --input {file} {flags}")
        after = {path: path.stat().st_ino for path in Path("out").glob("*")}
        assert (after != before) == (outcome.status == 0)
        return outcome

    assert run(day(300)) == (0, "Scored 300 rows: out\n", "")
    return run


def nulls(values):
    return pa.nulls(len(values), pa.array(values).type)


def numbered(values):
    return [f"C{number % 3}" for number in range(len(values))]


def dollars(values):
    return [f"US$ {value} net" if value > 20 else str(value) for value in values]


def serial_numbers(dates):
    return (dates - np.datetime64("1899-12-30")).astype(int)


@pytest.mark.parametrize("file", ["in.parquet", "in.csv"])
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (day(0), "The input has no rows"),
        (day(50, city=nulls), "'city' is missing in all 50 rows"),
        (day(50, amount=nulls), "'amount' is missing in all 50 rows"),
        (day(5, city=numbered), "'city' holds no value that training saw, in 5 rows"),
        (day(50, amount=dollars), "'amount' cannot be read as a number in"),
        (day(1, amount=lambda _: ["lots"]), "'amount' cannot be read as a number in 1 of 1"),
    ],
)
def test_a_bad_day_publishes_nothing_unless_it_is_allowed(score, file, table, message):
    status, _, err = score(table, file=file)
    assert status == 3
    assert message in err and "--allow-bad-input" in err
    report = json.loads(Path("report.json").read_text())
    assert (report["published"], report["rows_out"]) == (False, 0)
    assert message in report["refusal"]
    status, _, err = score(table, "--allow-bad-input", file)
    assert (status, len(pq.read_table("out"))) == (0, len(table))
    assert message in err or not len(table)


@pytest.mark.parametrize("engine", ["local", pytest.param("spark", marks=pytest.mark.spark)])
@pytest.mark.parametrize(
    ("name", "content"),
    [("part-0.csv", ""), ("part-0.csv", "\n"), ("p.json", ""), ("_SUCCESS", "")],
)
def test_a_day_without_even_a_header_is_an_empty_day(score, cli, request, engine, name, content):
    if engine == "spark":
        request.getfixturevalue("spark")
    (folder := Path("today").resolve()).mkdir()
    (folder / name).write_text(content)
    paths = [f"--{flag}={Path(path).resolve()}" for flag, path in PATHS.items()]
    line = f"score --overwrite --engine {engine}", "--input", folder, *paths
    status, _, err = cli(*line)
    assert (status, "has no rows" in err, len(pq.read_table("out"))) == (3, True, 300)
    assert cli(*line, "--min-rows", 0).status == 0
    assert sorted(os.listdir("out")) == ["_ID3SPARK", "_SUCCESS", "_report.json"]


def test_files_in_subfolders_are_a_mistake_and_no_empty_day(score, cli):
    Path("today/below").mkdir(parents=True)
    Path("in.parquet").move_into("today/below")
    assert cli(f"{SCORE} --input today --min-rows 0").status == 2


@pytest.mark.parametrize("file", ["in.parquet", "in.csv"])
@pytest.mark.parametrize("rows", [2, 200])
@pytest.mark.parametrize(
    "changed", [{"since": serial_numbers}, {"amount": lambda v: [f"${x:,}" for x in v]}]
)
def test_a_column_in_another_format_scores_the_same_or_is_named(score, file, rows, changed):
    score(day(rows))
    expected = pq.read_table("out")["prediction"]
    status, _, err = score(day(rows, **changed), file=file)
    assert pq.read_table("out")["prediction"] == expected
    assert status == 0 or (status in (2, 3) and repr(*changed) in err)


@pytest.mark.parametrize("rows", [1, 2, 4])
@pytest.mark.parametrize("change", [nulls, numbered])
def test_a_few_rows_may_all_be_new_or_missing(score, rows, change):
    status, _, err = score(day(rows, city=change), "--max-drift 0.25")
    assert (status, "drifted" in err) == (0, False)


def test_a_column_that_training_seldom_had_may_be_missing_for_longer(score):
    rare = day(3000, 0, amount=lambda values: pa.array(values, mask=np.arange(3000) % 20 > 0))
    save_model(model := fit(rare, algorithm="cart"), "m", overwrite=True)
    assert "amount" in model.importance
    assert score(day(40, amount=nulls)).status == 0
    assert score(day(400, amount=nulls)).status == 3


def test_large_drift_is_printed_and_a_limit_stops_it(score):
    inflated = day(300, amount=lambda values: values * 3)
    status, _, err = score(inflated)
    drift = json.loads(Path("report.json").read_text())["columns"]["amount"]["drift"]
    assert (status, drift > 0.25) == (0, True)
    assert f"drifted from training (stability index 'amount': {drift:.3g})" in err
    status, _, err = score(inflated, f"--max-drift {drift - 0.01} --allow-bad-input")
    assert (status, "'amount'" in err, "--max-drift" in err) == (3, True, True)
    assert score(inflated, f"--max-drift {drift + 0.01}").status == 0


@pytest.mark.parametrize("rows", [3, 10, 30, 100])
def test_chance_alone_is_no_drift(score, rows):
    for seed in range(5):
        assert score(day(rows, seed + 2), "--max-drift 0.1")[::2] == (0, "")


def test_too_few_rows_publish_nothing(score):
    status, _, err = score(day(99), "--min-rows 100 --allow-bad-input")
    assert (status, "99 rows, fewer than --min-rows 100" in err) == (3, True)
    assert score(day(100), "--min-rows 100").status == 0
    assert score(day(0), "--min-rows 0").status == 0


def test_a_threshold_changes_the_class_and_not_the_probabilities(score):
    save_model(fit(day(600, 0), max_depth=1), "m", overwrite=True)
    score(day(300))
    plain, first = pq.read_table("out"), json.loads(Path("report.json").read_text())
    shares = np.array(plain["probability"].to_pylist())
    for flags, expected in [
        ("--threshold 0.1", shares[:, 1] >= 0.1),
        ("--threshold 0.1 --positive false", shares[:, 0] < 0.1),
    ]:
        assert score(day(300), flags).status == 0
        found = pq.read_table("out")
        assert found["prediction"].to_pylist() == expected.tolist() != plain[-2].to_pylist()
        assert found["probability"] == plain["probability"]
    report = json.loads(Path("report.json").read_text())
    assert (report["threshold"], report["model_hash"]) == (0.1, first["model_hash"])
    assert "--threshold" in score(day(9), "--positive true").err
    save_model(fit(day(60, 0), label="amount", task="regression"), "m", overwrite=True)
    assert "needs classes" in score(day(9), "--threshold 0.5").err

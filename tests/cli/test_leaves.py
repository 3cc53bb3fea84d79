"""The table of leaves, against pandas and SciPy on the scored rows."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from id3spark.io.models import load_model
from tests.core.support import predict

TRAIN = "train --engine local --input rows.csv --model m --max-depth 3 --split binary"
SHOW = "show --engine local --model m"


def leaves(cli, flags=""):
    status, out, err = cli(f"{SHOW} --format csv {flags}")
    assert status == 0, err
    return pd.read_csv(io.StringIO(out)).set_index("leaf")


def ended(name, depth=9):
    """A file's rows, each with the node where it ends at or above this depth."""
    model, rows = load_model("m"), pd.read_csv(name)
    paths = [[0, *model.trees[0].path(node)] for node in predict(model, rows)[1].nodes]
    return rows.assign(leaf=[path[: depth + 1][-1] for path in paths])


def edit(name, **columns):
    pd.read_csv(name).assign(**columns).to_csv(name, index=False)


def with_strangers():
    edit(
        "new.csv",
        colour=lambda rows: rows["colour"].mask(rows.index % 20 == 0, "pink"),
        size=lambda rows: rows["size"].mask(rows.index % 30 == 1),
    )


@pytest.mark.parametrize(
    ("training", "flags"),
    [
        ("", ""),
        ("--class-weights yes=7 --smoothing 3", "--positive no"),
        ("", "--max-depth 1"),
        ("--label colour", ""),
        ("--label colour", "--positive blue"),
        ("--label colour", "--max-depth 1"),
    ],
)
def test_figures_are_those_of_the_rows_that_end_at_each_node(cli, training, flags):
    cli(f"{TRAIN} {training}")
    with_strangers()
    found, label = leaves(cli, f"--input new.csv {flags}"), load_model("m").label.name
    if "--positive" in flags:
        assert set(found["event"]) == {flags.split()[-1]}
    for prefix, name in (("", "rows.csv"), ("input_", "new.csv")):
        rows = ended(name, 1 if "depth" in flags else 9)
        assert found[f"{prefix}rows"].sum() == len(rows)
        captured = dict.fromkeys(found["event"], 0)
        for leaf, entry in found[found[f"{prefix}rows"] > 0].iterrows():
            hits = rows[label] == entry["event"]
            own = hits[rows["leaf"] == leaf]
            captured[entry["event"]] += own.sum()
            interval = stats.binomtest(own.sum(), len(own)).proportion_ci(method="wilson")
            expected = {
                "share": len(own) / len(rows),
                "event_rate": own.mean(),
                "event_rate_low": interval.low,
                "event_rate_high": interval.high,
                "lift": own.mean() / hits.mean(),
                "capture": captured[entry["event"]] / hits.sum(),
            }
            assert {key: entry[prefix + key] for key in expected} == pytest.approx(expected)
    for _, group in found[~found["stopped"]].groupby("event"):
        assert group["event_rate"].is_monotonic_decreasing
    assert found["stopped"].any() or "depth" in flags


@pytest.mark.parametrize("depth", [1, 3])
def test_a_regression_has_means_with_intervals_on_the_input(cli, depth):
    for name in ("rows.csv", "new.csv"):
        edit(name, price=lambda rows: 1e9 + rows["size"] * 10 + rows.index % 7)
    cli(f"{TRAIN} --task regression")
    found, rows = leaves(cli, f"--input new.csv --max-depth {depth}"), ended("new.csv", depth)
    for leaf, own in (rows["price"] - 1e9).groupby(rows["leaf"]):
        figures = found.loc[leaf, ["input_mean_low", "input_mean", "input_mean_high"]] - 1e9
        low, high = stats.t.interval(0.95, len(own) - 1, own.mean(), own.sem())
        assert figures.tolist() == pytest.approx([low, own.mean(), high], abs=0.002 * (high - low))
    trained = ended("rows.csv", depth).groupby("leaf")["price"].mean()
    assert (found["mean"] - trained).abs().max() < 1e-3
    assert found["capture"].iloc[-1] == 1


def test_a_label_of_both_signs_has_no_lift(cli):
    cli(f"{TRAIN} --label size --task regression")
    assert leaves(cli)["lift"].isna().all()
    assert "lift" not in cli(f"{SHOW} --format leaves").out


def test_tallies_narrow_an_interval_and_weights_do_not(cli):
    for name in ("rows.csv", "new.csv"):
        edit(name, n=100)
    train = f"{TRAIN} --label buy --overwrite"
    cli(f"{train} --exclude n")
    plain = leaves(cli, "--input new.csv")
    tallied = leaves(cli, "--input new.csv --frequency n")
    cli(f"{train} --weight n")
    weighted = leaves(cli, "--input new.csv --weight n")
    for key in ("event_rate_low", "input_event_rate_high"):
        assert weighted[key].tolist() == pytest.approx(plain[key].tolist())
    assert weighted["input_rows"].equals(tallied["input_rows"])
    assert (tallied["input_event_rate_low"] >= plain["input_event_rate"] - 0.1).all()


def test_the_text_has_a_table_for_training_and_one_for_the_input(cli):
    Path("rows.csv").write_text("sky,go\n" + "sun,yes\n" * 3 + "sun,no\n" + "rain,no\n" * 6)
    Path("new.csv").write_text("sky,go\nsun,yes\nrain,no\nfog,yes\nsun,\n")
    cli(TRAIN)
    lines = cli(f"{SHOW} --format leaves --input new.csv").out.splitlines()
    assert [" ".join(line.split()) for line in lines[3:]] == [
        "Training: 10 rows, 3 events (30.0%) of the class yes",
        "leaf predicts rows share events rate 95% interval lift cum. share capture rule",
        "2 yes 4 40.0% 3 75.0% 30.1% to 95.4% 2.50 40.0% 100.0% sky=sun",
        "1 no 6 60.0% 0 0.0% 0.0% to 39.0% 0.00 100.0% 100.0% sky=rain",
        "",
        "Input: 3 rows, 2 events (66.7%) of the class yes",
        "leaf predicts rows share events rate 95% interval in training lift cum. share "
        "capture rule",
        "2 yes 1 33.3% 1 100.0% 20.7% to 100.0% 75.0% 1.50 33.3% 50.0% sky=sun",
        "0* no 1 33.3% 1 100.0% 20.7% to 100.0% 1.50 66.7% 100.0% sky=<other>",
        "1 no 1 33.3% 0 0.0% 0.0% to 79.3% 0.0% 0.00 100.0% 100.0% sky=rain",
        "",
        "Skipped 1 row of the input with no label or no weight.",
        "* No branch of this node takes these rows, so they get its prediction.",
    ]


def test_the_csv_has_whole_rules_and_no_formula(cli):
    cities = np.tile([f"c{number:02}" for number in range(40)], 30)
    table = pd.DataFrame({"@city": cities, "y": ["=1+1", "+cmd"] * 600})
    table.to_csv("rows.csv", index=False)
    cli(TRAIN)
    assert cli(f"{SHOW} --format leaves --output leaves.csv").status == 0
    found = pd.read_csv("leaves.csv")
    assert set(found["prediction"]) == {"'=1+1", "'+cmd"}
    assert found["rule"].str.startswith("'@city ").all()
    assert found["rule"].str.count(",").tolist() == [19, 19]
    assert "cut short; --format csv has them whole" in cli(f"{SHOW} --format leaves").out


def test_one_tree_of_a_forest_and_a_lone_leaf(cli):
    cli(f"{TRAIN} --trees 3")
    assert "add --tree" in cli(f"{SHOW} --format leaves --input new.csv").err
    assert leaves(cli, "--tree 2 --input new.csv")["input_rows"].sum() == 400
    Path("rows.csv").write_text("sky,go\nsun,yes\nrain,yes\n")
    cli(f"{TRAIN} --overwrite")
    found = leaves(cli, "--input rows.csv")
    assert found[["rule", "input_rows", "lift"]].to_numpy().tolist() == [["(always)", 2, 1]]

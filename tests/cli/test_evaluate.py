import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from id3spark.io.models import load_model, model_hash
from tests.core.support import predict

TRAIN = "train --engine local --input rows.csv --model m"
EVALUATE = "evaluate --engine local --input new.csv --model m"


@pytest.mark.parametrize("flags", ["--algorithm c45", "--trees 7"])
@pytest.mark.parametrize("weighted", [False, True])
def test_class_scores_equal_scikit_learns(cli, flags, weighted):
    cli(f"{TRAIN} {flags}")
    rows = pd.read_csv("new.csv").assign(w=lambda rows: rows.index % 4 / 2 if weighted else 1)
    rows.to_csv("new.csv", index=False)
    found = json.loads(cli(f"{EVALUATE} --json {'--weight w' * weighted}").out)
    labels, prediction = predict(load_model("m"), rows)
    true, shares, w = rows["buy"], prediction.outputs, {"sample_weight": rows["w"]}
    assert found["rows"] == rows["w"].sum()
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(true, labels, **w))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(true, shares[:, 1].round(12), **w))
    loss = metrics.log_loss(true, shares.clip(1e-15), **w)
    assert found["log_loss"] == pytest.approx(loss)
    assert found["confusion"] == metrics.confusion_matrix(true, labels, **w).tolist()
    expected = metrics.precision_recall_fscore_support(true, labels, average=None, **w)
    for key, values in zip(("precision", "recall", "f1", "rows"), expected, strict=True):
        assert [own[key] for own in found["per_class"].values()] == pytest.approx(values)
    assert ("log_loss_unsmoothed" in found) == ("c45" in flags)


def test_regression_scores_equal_scikit_learns(cli):
    cli(f"{TRAIN} --label size --task regression")
    rows, found = pd.read_csv("new.csv"), json.loads(cli(f"{EVALUATE} --json").out)
    pair = rows["size"], predict(load_model("m"), rows)[0]
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(*pair))
    assert found["r2"] == pytest.approx(metrics.r2_score(*pair))
    assert re.search(rf"R² +{found['r2']:.4f}", cli(EVALUATE).out)
    Path("new.csv").write_text("colour,size,buy\nred,1,no\nred,big,no\n")
    assert "holds 'big', which is no finite number" in cli(EVALUATE).err


def test_odd_rows_are_counted(cli):
    Path("rows.csv").write_text("sky,go\nsun,yes\nsun,yes\nrain,no\n")
    Path("new.csv").write_text("GO,Sky\nyes,sun\nyes,rain\n,sun\n?,sun\nmaybe,sun\nyes,fog\n")
    cli(TRAIN)
    found = json.loads(cli(f"{EVALUATE} --null-values ? --json").out)
    counts = ("rows", "accuracy", "rows_skipped", "unknown_labels", "rows_unseen", "rows_stopped")
    assert [found[key] for key in counts] == [4, 0.5, 2, 1, 1, 1]
    text = re.sub(" +", " ", cli(EVALUATE).out)  # as in training, `?` is no label
    assert "Actual \\ predicted no yes\nno 0 0\nyes 1 2\n" in text
    assert "With a value that training never saw: 1 row (sky 1)" in text


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("colour,size,truth\nred,0,no\n", "--label truth", '"rows": 1,'),
        ("red,0,no\nblue,1,yes\n", "--header no", '"rows": 2,'),
        ("colour,size\nred,0\n", "", "lacks the column 'buy'"),
        ("colour,size,buy\nred,0,\n", "", "no row with a label"),
        ("colour,size,buy\n", "", "no row with a label"),
    ],
)
def test_the_label_is_found_or_its_absence_named(cli, text, flags, expected):
    cli(TRAIN)
    Path("new.csv").write_text(text)
    _, out, err = cli(f"{EVALUATE} --json {flags}")
    assert expected in out + err


def test_a_threshold_changes_the_predictions_and_costs_price_them(cli):
    cli(f"{TRAIN} --max-depth 2")
    rows = pd.read_csv("new.csv")
    labels, prediction = predict(load_model("m"), rows)
    for flags, said in [
        ("", np.array(labels) == "no"),
        ("--threshold 0.8", prediction.outputs[:, 0] >= 0.8),
    ]:
        found = json.loads(cli(f"{EVALUATE} --json --positive no --costs no=9 {flags}").out)
        true = rows["buy"] == "no"
        assert found["f1"] == pytest.approx(metrics.f1_score(true, said))
        assert found["expected_cost"] == pytest.approx((9 * (true & ~said) + (said & ~true)).mean())
        assert found["constant"]["expected_cost"] == pytest.approx((~true).mean())
        assert found["model_hash"] == model_hash(load_model("m"))
    text = re.sub(" +", " ", cli(f"{EVALUATE} --costs no=9").out)
    assert re.search(r"^AUC 0\.\d{4} 0\.5000$", text, re.MULTILINE)
    assert "Positive class: yes\nThreshold rows share precision recall" in text
    assert "which is no class of 'buy'" in cli(f"{EVALUATE} --costs maybe=2").err


def test_a_table_of_tallies_scores_as_its_rows_do(cli):
    pd.read_csv("rows.csv").assign(n=2).to_csv("rows.csv", index=False)
    cli(f"{TRAIN} --max-depth 3 --label buy --frequency n")
    run = f"{EVALUATE} --json --permutation-importance"
    expected = json.loads(cli(run).out)
    pd.read_csv("new.csv").value_counts().reset_index(name="n").to_csv("new.csv", index=False)
    assert json.loads(cli(run).out) | {"columns": 0} == expected | {"columns": 0}


@pytest.mark.parametrize(
    ("flags", "key", "score"),
    [
        ("--max-depth 3", "accuracy", metrics.accuracy_score),
        ("--trees 3 --max-depth 3", "accuracy", metrics.accuracy_score),
        ("--label size --task regression", "r2", metrics.r2_score),
    ],
)
def test_permutation_importance_is_the_mean_over_all_swaps(cli, flags, key, score):
    cli(f"{TRAIN} {flags}")
    model, rows = load_model("m"), pd.read_csv("new.csv")
    found = json.loads(cli(f"{EVALUATE} --json --permutation-importance").out)
    assert list(found["permutation_importance"]) == [column.name for column in model.used_columns]
    every = rows.loc[rows.index.repeat(len(rows))]
    for name, worse in found["permutation_importance"].items():
        swapped = every.assign(**{name: np.tile(rows[name], len(rows))}).reset_index(drop=True)
        expected = found[key] - score(every[model.label.name], predict(model, swapped)[0])
        assert worse[key] == pytest.approx(expected, abs=0.002)
    assert "Worse when permuted" in cli(f"{EVALUATE} --permutation-importance").out


@pytest.mark.parametrize("flags", ["--max-depth 4", "--label size --task regression"])
def test_any_partitioning_gives_the_same_report(cli, flags):
    cli(f"{TRAIN} {flags}")
    rows = pd.read_csv("new.csv").assign(w=lambda rows: rows.index % 7 / 10)
    rows.to_csv("new.csv", index=False)
    Path("parts").mkdir()
    for number, part in rows.sample(frac=1, random_state=0).groupby(np.arange(400) % 5):
        part.to_parquet(f"parts/{number}.parquet", index=False)
    run = "evaluate --engine local --model m --json --weight w --permutation-importance --input"
    assert cli(run, "parts").out == cli(run, "new.csv").out


def test_spark_gives_the_local_engines_report_and_leaves(cli, spark):
    cli(f"{TRAIN} --max-depth 3")
    for run in ("evaluate --json --permutation-importance", "show --format csv"):
        line = f"{run} --model m --input {Path('new.csv').resolve()} --engine"
        local, other = cli(line, "local"), cli(line, "spark")
        assert (other.status, other.out) == (0, local.out)

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics

from id3spark.io.models import load_model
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
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(true, shares[:, 1].round(6), **w))
    loss = metrics.log_loss(true, shares.clip(1e-15), **w)
    assert found["log_loss"] == pytest.approx(loss)
    assert found["confusion"] == metrics.confusion_matrix(true, labels, **w).tolist()
    expected = metrics.precision_recall_fscore_support(true, labels, **w)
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
    text = re.sub(" +", " ", cli(f"{EVALUATE} --null-values ?").out)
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

import json
import os
from pathlib import Path

import pytest

from id3spark.core.fitting import training
from id3spark.io.models import load_model, model_hash
from tests.core.support import SAMPLES

TRAIN = "train --engine local --input rows.csv --model m"


def test_the_summary_goes_to_stdout_and_progress_to_stderr(cli):
    lines = Path("rows.csv").read_text().splitlines()
    numbered = [f"row{number},{line}" for number, line in enumerate(lines * 3) if "buy" not in line]
    Path("rows.csv").write_text("\n".join([f"id,{lines[0]}", *numbered, "last,red,1,"]))
    status, out, err = cli(f"{TRAIN} --algorithm auto --holdout 0.2")
    assert status == 0
    assert f"buy: {len(load_model('m').trees[0].leaves)} leaves" in out
    for part in ("Holdout: accuracy", "Skipped 1 row", "Chosen by", "Left out: id (", "Saved to m"):
        assert part in out
    assert "read 1,20" in err


@pytest.mark.parametrize(
    ("flags", "key", "part"),
    [
        ("--trees 5", "out_of_bag", "Out of bag: accuracy"),
        ("--window 50", "window", "training error"),
        ("--label size --task regression --cross-validate 3", "validation", "RMSE"),
    ],
)
def test_each_kind_of_run_reports_in_text_and_json(cli, flags, key, part):
    assert part in cli(f"{TRAIN} {flags}").out
    _, out, err = cli(f"{TRAIN} {flags} --overwrite --json --quiet")
    data, model = json.loads(out), load_model("m")
    assert (data[key], data["model_hash"], err) == (model.training[key], model_hash(model), "")
    assert data["nodes"] == sum(map(len, model.trees))


@pytest.mark.parametrize(
    "flags", ["", "--trees 5", "--holdout 0.3", "--label size --task regression"]
)
def test_a_low_score_leaves_the_older_model(cli, flags):
    cli(f"{TRAIN} --max-depth 1")
    older = model_hash(load_model("m"))
    status, out, err = cli(f"{TRAIN} --overwrite --min-score 0.99 --json --checkpoint c {flags}")
    assert (status, json.loads(out)["model"]) == (4, None)
    assert "below --min-score 0.99. The model was not saved." in err
    assert model_hash(load_model("m")) == older
    assert not os.path.exists("c")


def test_a_score_that_is_high_enough_saves_the_same_model(cli):
    plain = json.loads(cli(f"{TRAIN} --json").out)
    gated = json.loads(cli(f"{TRAIN} --json --overwrite --min-score 0.7").out)
    assert gated["validation"]["method"] == "5-fold cross-validation"
    assert gated["model_hash"] == plain["model_hash"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model m", "already exists"),
        ("--model rows.csv --overwrite", "is a file"),
        ("--model rows.json --input rows.json --overwrite", "would replace the input"),
        ("--model n --checkpoint n/c", "would replace the checkpoint"),
        ("--model n --checkpoint new.csv", "needs a directory"),
        ("--model rows.csv/n", "rows.csv/n: Not a directory"),
        ("--model hdfs://host/m", "needs the Spark engine"),
    ],
)
def test_a_bad_target_is_refused_before_training(cli, monkeypatch, flags, message):
    cli(TRAIN)
    Path("rows.json").write_text('{"a": "x", "b": "y"}\n')
    before = sorted(os.listdir())
    monkeypatch.setattr(training, "train", lambda *_: pytest.fail("it trained"))
    status, _, err = cli(f"{TRAIN} {flags}")
    assert (status, sorted(os.listdir())) == (2, before)
    assert message in err


def test_spark_gives_the_same_model_and_scores(cli, spark):
    flags = ("--json", "--holdout", 0.2, "--input", Path("rows.csv").absolute())
    local = json.loads(cli(TRAIN, *flags).out)
    far = json.loads(cli("train --model", Path("s").absolute(), *flags).out)
    assert far == local | {"model": far["model"]}
    flags = ("--input", Path("new.csv").absolute(), "--model", far["model"])
    assert cli("evaluate --json", *flags)[:2] == cli("evaluate --json --engine local", *flags)[:2]


def test_a_model_no_better_than_a_constant_never_passes(cli):
    gate = f"train --engine local --model m --input {SAMPLES / 'rare_class.csv'} --algorithm cart"
    status, _, err = cli(f"{gate} --min-score 0.95")
    assert status == 4 and "constant prediction" in err and "--metric auc" in err
    status, _, err = cli(f"{gate} --metric log-loss --min-score 0.001")
    assert status == 4 and "above --min-score" in err
    assert cli(f"{gate} --min-score 95")[0] == 2
    assert cli(f"{gate} --metric auc --min-score 0.6")[0] == 0

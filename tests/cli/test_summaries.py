"""What `train` prints beside the model's size."""

import json
import re
from copy import replace

from id3spark.cli.summaries import training_text
from id3spark.io.models import load_model

TRAIN = "train --engine local --input rows.csv --model m --overwrite"


def test_scores_stand_beside_those_of_a_constant_model(cli):
    line = f"{TRAIN} --algorithm cart --folds 3 --holdout 0.3 --metric f1 --costs yes=4"
    report, lines = json.loads(cli(f"{line} --json").out)["validation"], cli(line).out.splitlines()
    for start, own in (("Holdout", report), ("A constant model there", report["constant"])):
        expected = (
            f"{start}: accuracy {own['accuracy']:.2%}, F1 {own['f1']:.2%}, AUC {own['auc']:.4f}, "
            f"log loss {own['log_loss']:.4f}, expected cost {own['expected_cost']:.4g}"
        )
        assert sum(line.startswith(expected) for line in lines) == 1
    assert "Choices went by F1" in lines
    assert "Costs: 1 for no taken as yes, 4 for yes taken as no" in lines


def test_score_against_size_and_notes(cli):
    text = cli(f"{TRAIN} --max-leaves 4").out
    model = load_model("m")
    for point in model.training["sizes"]["points"]:
        assert re.search(rf"^ +{point['leaves']}  {point['score']:.2%}$", text, re.MULTILINE)
    points = [{"leaves": leaves, "score": 1 / leaves} for leaves in range(1, 1025)]
    sizes = {"metric": "log-loss", "by": "training rows", "points": points}
    more = {"sizes": sizes, "notes": ["One thing.", "Another."]}
    lines = training_text(replace(model, training=model.training | more), "m")
    assert len(lines) < 30
    assert lines[-4:] == [" 1,024  0.000977", "One thing.", "Another.", "Saved to m"]

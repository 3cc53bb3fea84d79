"""`show`, `gains` and `diff` as a user runs them, and the tutorial and README word for word."""

import gzip
import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from id3spark.cli.main import main
from id3spark.cli.show import Showing
from id3spark.export.render import FORMATS
from tests.export.support import EXAMPLES, ROOT

LOAN = "--engine local --input examples/loan.train.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def replay(run, page):
    """Run a page's console blocks and compare what they print. Returns its one Python block."""
    text = (ROOT / page).read_text(encoding="utf-8").replace("\\\n", "")
    blocks = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    steps = [step.split("\n", 1) for step in blocks.split("$ id3spark ")[1:]]
    assert len(steps) > 2
    for command, output in steps:
        assert run(command) == output
    [python] = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    return python


def test_the_tutorial(run):
    exec(replay(run, "docs/tutorial.md"), {})


def test_the_readme(run, spark):
    names = {"df": spark.read.csv(str(EXAMPLES / "weather.csv"), header=True)}
    exec(replay(run, "README.md"), names)
    assert names["scored"].select("prediction", "probability").count() == 14


def test_the_readme_on_a_real_table(run, reference_data):
    history = pd.read_csv(reference_data / "adult.train.csv.gz", nrows=5000)
    history.to_excel("history.xlsx", index=False, engine="xlsxwriter")
    packed = (reference_data / "adult.test.csv.gz").read_bytes()
    Path("today.csv").write_bytes(gzip.decompress(packed))
    text = (ROOT / "README.md").read_text(encoding="utf-8").replace("\\\n", "")
    printed = [run(f"{line} --engine local") for line in re.findall(r"(?m)^id3spark (.*)", text)]
    assert "Holdout: accuracy 8" in printed[0] and Path("out/report.html").exists()
    report = json.loads(Path("out/daily/date=2027-01-02/_report.json").read_text())
    assert report["rows_out"] == 16_281


def test_show_offers_every_format():
    assert set(Showing.declared()["format"].choices) == {*FORMATS, "json", "csv"}


def test_show_writes_the_format_of_the_files_name_and_spares_what_is_there(run):
    run(f"train {LOAN} --model m")
    assert run("show --model m --output m.sql --dialect duckdb") == ""
    assert Path("m.sql").read_text(encoding="utf-8").startswith('CASE\n  WHEN "有自己的房子" = 0')
    assert "--overwrite" in run("show --model m --output m.sql", 2)
    assert "lies inside the model" in run("show --model m --output m/x.txt --overwrite", 2)
    run("show --model m --output m.json")
    assert run("show --model m.json") == run("show --model m")


def test_show_takes_a_table_for_the_report(run):
    run(f"train {LOAN} --model m")
    assert '"confusion":[[6,0],[0,9]]' in run(f"show --model m --format html {LOAN}")
    assert "add --format html" in run(f"show --model m {LOAN}", 2)
    assert "belongs to --format sql" in run("show --model m --dialect duckdb", 2)


def test_one_tree_of_a_forest_is_a_model(run):
    run(f"train {LOAN} --model m --trees 3")
    run("show --model m --tree 2 --output one.json")
    assert run("show --model one.json --format rules") == run(
        "show --model m --format rules --tree 2"
    )


def test_gains_takes_repeated_conditions_and_values_with_commas(run):
    Path("t.csv").write_text('city,size,y\n"Rome, GA",1.5,a\n"Rome, GA",2.5,b\nOslo,2.5,a\n')
    line = "gains --engine local --input t.csv --json --where 'city=Rome, GA'"
    assert json.loads(run(line))["features"][0]["threshold"] == 2
    assert json.loads(run(f"{line} --where 'size>2'"))["counts"] == {"b": 1}


def test_diff_scores_each_model_if_the_table_has_labels(run):
    run(f"train {LOAN} --model a")
    run(f"train {LOAN} --model b --exclude 有自己的房子")
    data = json.loads(run("diff a b --engine local --input examples/loan.test.csv --json"))["data"]
    assert (data["changed"], data["a"]["accuracy"], data["b"]["accuracy"]) == (1, 1, 0.75)
    assert data["moves"] == [{"a": "0", "b": "1", "rows": 1}]
    Path("bare.csv").write_text("年龄段,有工作,有自己的房子,信贷情况\n0,0,0,2\n", encoding="utf-8")
    assert "accuracy" not in run("diff a b --engine local --input bare.csv")
    assert "'nope'" in run("diff a b --engine local --input bare.csv --label nope", 2)


def test_diff_on_spark_is_the_same(run, spark):
    run(f"train {LOAN} --model a")
    run(f"train {LOAN} --model b --max-depth 1")
    line = "diff a b --input examples/loan.train.csv"
    assert run(line) == run(f"{line} --engine local")

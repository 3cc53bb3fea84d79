"""A Spark Connect server with a Hive metastore, and clients in processes of their own."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

from id3spark.io.models import load_model, model_hash
from tests.deployment.processes import LIMIT, kill, run, scenario, started
from tests.deployment.servers import connect_server

pytestmark = pytest.mark.slow
COMMAND = sys.executable, "-m", "id3spark"
FAR = "viewfs://far/data"  # a file system that only the server knows


@pytest.fixture(scope="module")
def server(tmp_path_factory, executor_python):
    """Its URL, its process, and the folder behind `FAR`."""
    (data := (folder := tmp_path_factory.mktemp("server")) / "data").mkdir()
    conf = {
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.fs.viewfs.mounttable.far.link./data": data.as_uri(),
    }
    with connect_server(folder, executor_python, conf) as (url, process):
        yield url, process, data


def test_a_client_trains_and_scores_into_a_table_twice(server, expected, tmp_path):
    url, _, data = server
    Path("rows.csv").copy_into(data)
    far = "--remote", url, "--input", f"{FAR}/rows.csv", "--model", f"{FAR}/model"
    run(*COMMAND, "train", *far, cwd=tmp_path)
    assert model_hash(load_model(data / "model")) == model_hash(load_model("expected"))
    refusal = run(*COMMAND, "score", *far, "--output", f"{FAR}/out", cwd=tmp_path, status=2)
    assert "--output-table" in refusal
    flags = "--output-table", "scores", "--partition", "Day=a/b", "--report", "report.json"
    for _ in range(2):
        run(*COMMAND, "score", *far, *flags, "--overwrite", cwd=tmp_path)
    assert json.loads(Path("report.json").read_text())["rows_out"] == len(expected)
    scenario("table_rows", url, "scores", "found.parquet", cwd=tmp_path)
    pd.testing.assert_frame_equal(pd.read_parquet("found.parquet"), expected.assign(Day="a/b"))


def test_estimators_ship_the_package_to_the_server(server, tmp_path):
    scenario("shipped", server[0], cwd=tmp_path)


def test_a_server_that_dies_says_retry(server, expected, tmp_path):
    """It leaves no server."""
    url, process, _ = server
    flags = "--remote", url, "--input", tmp_path / "rows.csv", "--model", "m", "--level-by-level"
    with started(*COMMAND, "train", *flags, cwd=tmp_path) as client:
        next(line for line in client.stderr if line.startswith("level 0"))
        kill(process)
        errors = client.communicate(timeout=LIMIT)[1]
    assert (client.returncode, "Traceback" in errors) == (75, False), errors

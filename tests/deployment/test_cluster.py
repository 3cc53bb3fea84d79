"""A standalone master with workers in processes of their own; unfit executors; a soak."""

import sys
from pathlib import Path

import pandas as pd
import pytest

from id3spark.io.models import load_model, model_hash
from tests.deployment.processes import (
    CHECKOUT,
    kill,
    python_without,
    run,
    scenario,
    started,
    wait_for,
)
from tests.deployment.servers import SPARK, standalone

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("cluster")) as url:
        yield url


def test_a_submitted_driver_is_killed_and_resumed_and_its_model_scores(
    master, executor_python, expected, tmp_path
):
    """The executors have neither the package nor any library that the docs do not list."""
    submit = [SPARK / "bin/spark-submit", "--master", master, "--conf", "spark.ui.enabled=false"]
    submit += ["--conf", f"spark.pyspark.python={executor_python}"]
    submit += ["--conf", f"spark.pyspark.driver.python={sys.executable}"]
    paths = "--input", tmp_path / "rows.csv", "--model", tmp_path / "model"
    train = *submit, CHECKOUT / "jobs/train.py", *paths, "--level-by-level", "--checkpoint", "kept"
    place = {"cwd": tmp_path, "env": {"SPARK_HOME": SPARK}}
    with started(*train, **place) as driver:
        wait_for(lambda: any(Path("kept").glob("checkpoint-level*.npz")), driver)
        kill(driver)
    assert not Path("model").exists()
    assert "resumed level" in run(*train, **place)
    assert model_hash(load_model("model")) == model_hash(load_model("expected"))

    command = sys.executable, "-m", "id3spark", "score", *paths, "--output", "out"
    python = "--spark-conf", f"spark.pyspark.python={executor_python}"
    run(*command, "--master", master, *python, cwd=tmp_path)
    pd.testing.assert_frame_equal(pd.read_parquet("out"), expected)


def test_a_commands_java_options_join_the_users(master, tmp_path):
    scenario("java_options", master, cwd=tmp_path)


def test_a_killed_executor_a_failed_task_and_an_interrupt(master, tmp_path):
    scenario("faults", master, cwd=tmp_path)


def test_a_worker_that_is_lost_while_scoring_costs_no_row(master, tmp_path):
    """It leaves the cluster with one worker."""
    scenario("worker_lost", master, cwd=tmp_path)


def test_executors_that_cannot_run_it_get_one_message(tmp_path):
    older, site = python_without(tmp_path / "older", "id3spark")
    (site / "id3spark").mkdir()
    (site / "id3spark" / "__init__.py").write_text("__version__ = '0.0.1'")
    bare, _ = python_without(tmp_path / "bare", "numba", "pyarrow")
    expected = (older, r"has id3spark 0\.0\.1", bare, "pip install numba pyarrow")
    scenario("refused", *expected, cwd=tmp_path)


@pytest.mark.parametrize("unix_sockets", ["false", "true"])
def test_a_soak_neither_stalls_nor_grows(tmp_path, unix_sockets):
    scenario("soak", unix_sockets, cwd=tmp_path)

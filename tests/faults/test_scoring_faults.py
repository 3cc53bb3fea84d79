"""Scoring runs that die, run out of space, race each other or have their tasks retried."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import pyarrow.parquet as pq
import pytest

from id3spark.cli.score import score
from id3spark.io.models import save_model
from tests.core.scoring.samples import fit, mixed
from tests.deployment import processes

pytestmark = pytest.mark.slow
ROWS = 1_000_000


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """A small and a large input, and two models that each predict one class of their own."""
    folder, table = tmp_path_factory.mktemp("given"), mixed(1000, 0)
    pq.write_table(table, folder / "small.parquet")
    large = table.take(np.arange(ROWS) % 1000)
    pq.write_table(
        large.append_column("noise", [np.random.default_rng(0).random(ROWS)]),
        folder / "large.parquet",
    )
    save_model(fit(table, exclude=["amount"]), folder / "model")
    for name in "ab":
        save_model(fit(table.append_column("y", [[name] * 1000])), folder / name)
    return folder


@pytest.fixture
def older(given, tmp_path):
    """The files of a result that is already at `out`."""
    paths = {"model": given / "model", "input": given / "small.parquet", "output": tmp_path / "out"}
    score(**{name: str(path) for name, path in paths.items()}, engine="local")
    return files(tmp_path / "out")


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def scoring(given, tmp_path, *flags, model="model", engine="local", **options):
    """A run over the large input in a process group of its own, which ends with the context."""
    command = [sys.executable, "-m", "id3spark", "score", "--engine", engine, *flags]
    command += ["--model", given / model, "--input", given / "large.parquet"]
    command += ["--output", tmp_path / "out"]
    options |= {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finished(process):
    errors = process.communicate(timeout=processes.LIMIT)[1]
    return process.returncode, errors


@pytest.mark.parametrize("engine", ["local", "spark"])
def test_a_killed_driver_leaves_the_older_result_and_a_rerun_succeeds(
    given, tmp_path, older, engine
):
    with scoring(given, tmp_path, "--overwrite", "--explain", "--format=csv", engine=engine) as run:
        while not any(tmp_path.glob(".out.*/new/out/_*")):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.01)
        run.kill()
        assert run.wait() == -signal.SIGKILL
    assert files(tmp_path / "out") == older
    with scoring(given, tmp_path, "--overwrite") as rerun:
        assert finished(rerun)[0] == 0
    assert len(pq.read_table(tmp_path / "out")) == ROWS
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize(("engine", "format"), [("local", "parquet"), ("spark", "csv")])
def test_a_full_disk_leaves_the_older_result_and_one_message(
    given, tmp_path, older, engine, format
):
    def fill():  # a limit on the size of files fails a write as a full disk does, with no mount
        resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20))

    flags = "--overwrite", "--format", format, "--explain"
    with scoring(given, tmp_path, *flags, engine=engine, preexec_fn=fill) as run:
        status, errors = finished(run)
    assert status == 2
    assert "id3spark: Cannot write the scored rows: File too large.\n" in errors
    assert engine == "spark" or "Traceback" not in errors
    assert files(tmp_path / "out") == older
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize(("flags", "statuses"), [(["--overwrite"], [0, 0]), ([], [0, 2])])
def test_two_runs_at_one_path_leave_one_whole_result(given, tmp_path, flags, statuses):
    with (
        scoring(given, tmp_path, *flags, model="a") as one,
        scoring(given, tmp_path, *flags, model="b") as other,
    ):
        assert sorted([finished(one)[0], finished(other)[0]]) == statuses
    predictions = pq.read_table(tmp_path / "out")["prediction"]
    (winner,) = predictions.unique().to_pylist()
    report = json.loads((tmp_path / "out/_report.json").read_text())
    assert report["predictions"] == {winner: len(predictions)} == {winner: ROWS}
    assert os.listdir(tmp_path) == ["out"]


def test_retried_tasks_add_neither_rows_nor_counts(given, tmp_path):
    command = [sys.executable, "-m", "tests.faults.retried_scoring", given / "model", tmp_path]
    processes.run(*command, cwd=processes.CHECKOUT, env={"PYSPARK_PYTHON": sys.executable})


def test_a_table_outlives_the_command_and_a_rerun_replaces_it(given, tmp_path):
    """With no metastore configured, Spark keeps one in the working directory."""
    command = [sys.executable, "-m", "id3spark", "score", "--input", given / "small.parquet"]
    command += ["--output-table", "scores", "--overwrite"]
    for name in "ab":
        processes.run(*command, "--model", given / name, cwd=tmp_path)
        scored = pq.read_table(tmp_path / "spark-warehouse/scores")
        assert scored["prediction"].to_pylist() == [name] * 1000
    assert os.listdir(tmp_path / "spark-warehouse") == ["scores"]

"""The process around a command: its imports, streams, Java and Spark session."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from id3spark.errors import UserError
from id3spark.spark.session.java import require_java
from id3spark.spark.session.starting import session
from tests.deployment.processes import CHECKOUT, LIMIT

TRAIN = "train --input rows.csv --model m"


def run(line, *python, env=(), **streams):
    own = {key: value for key, value in os.environ.items() if "SPARK" not in key} | dict(env)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    command = [sys.executable, *python, "-m", "id3spark", *line.split()]
    return subprocess.run(command, env=own, encoding="utf-8", timeout=LIMIT, **streams)


@pytest.mark.parametrize(
    ("line", "heavy"),
    [
        ("score --help", {"numpy", "pyarrow", "pyspark"}),
        (f"{TRAIN} --engine local", {"pandas.core", "scipy._lib", "pyspark"}),
    ],
)
def test_a_command_loads_only_what_it_needs(cli, line, heavy):
    done = run(line, "-X", "importtime")
    assert done.returncode == 0
    assert not heavy & {line.split()[-1] for line in done.stderr.splitlines()}


def test_output_is_utf8_whatever_the_locale(cli):
    Path("rows.csv").write_text("天气,去\n晴,是\n雨,否\n", encoding="utf-8")
    env = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    done = run("train --input rows.csv --label 去 --model 模型 --engine local", env=env)
    assert "Importance: 天气 100.0%\nSaved to 模型" in done.stdout
    assert "categorical: 天气" in done.stderr


def test_a_closed_pipe_is_quiet(cli):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = run(f"{TRAIN} --engine local --quiet", stdout=pipe)
        assert (done.returncode, done.stderr) == (0, "")
        refused = run(f"{TRAIN}2 --engine local --quiet --min-score 1", stdout=pipe)
        assert refused.returncode == 4


@pytest.mark.parametrize(("printed", "found"), [(None, "none"), ('version "1.8.0_4"', "Java 8")])
def test_without_a_recent_java_one_line_says_what_to_run(tmp_path, monkeypatch, printed, found):
    if printed:
        (tmp_path / "java").write_text(f"#!/bin/sh\necho '{printed}' >&2\n")
        (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(UserError, match=f"Java 17 or later, and PATH has {found}. Run `.*openjdk"):
        require_java()


def test_a_file_that_spark_cannot_read_is_one_line_and_the_session_stays(spark, tmp_path):
    (bad := tmp_path / "bad.parquet").write_text("not Parquet at all")
    with pytest.raises(UserError, match=r"^[^\n]*bad\.parquet[^\n]*$"), session() as active:
        active.read.schema("a int").parquet(str(bad)).collect()
    assert spark.range(3).count() == 3


@pytest.mark.slow
def test_spark_starts_quietly_with_no_variable_set(cli):
    Path("rows.csv").rename("数据.csv")
    before = os.listdir()
    done = run("train --input 数据.csv --model m --quiet", env={"LC_ALL": "C", "PATH": os.defpath})
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Decision tree for buy")
    assert sorted(os.listdir()) == sorted([*before, "m"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--master nonsense", "Spark did not start: Master must"),
        ("--spark-conf spark.driver.memory=1m", "Spark did not start"),
        ("--weight colour", "weight 'colour'"),
        ("--remote sc://127.0.0.1:{port}/;user_id=secret", "No Spark Connect server answers"),
    ],
)
def test_a_mistake_on_spark_is_one_line(cli, flags, message):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        done = run(f"{TRAIN} --quiet {flags.format(port=silent.getsockname()[1])}")
    assert (done.returncode, done.stderr.count("\n")) == (75 if "remote" in flags else 2, 1)
    assert message in done.stderr
    assert "secret" not in done.stderr


@pytest.mark.slow
def test_the_jobs_run_under_spark_submit_with_the_settings_in_conf(cli):
    for name in ("conf", "examples"):
        Path(name).symlink_to(CHECKOUT / name)
    tools = Path(sys.executable).parent
    env = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    env = {key: value for key, value in env.items() if "SPARK" not in key or "LOCAL_IP" in key}
    submit = [tools / "spark-submit", "--properties-file", "conf/spark-defaults.conf"]
    for job, expected in (("train", "Saved to out/job/model"), ("score", "Scored 4 rows")):
        command = [*submit, CHECKOUT / "jobs" / f"{job}.py", "--config", "conf/job.toml"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=LIMIT)
        assert done.returncode == 0, done.stdout + done.stderr
        assert expected in done.stdout
        assert "INFO" not in done.stderr

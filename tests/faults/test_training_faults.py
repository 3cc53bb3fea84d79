"""Real processes that are killed, run out of disk, or race each other while they train and save."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from id3spark.io.models import load_model, model_hash, save_model
from tests.core.support import fit, mixed_table
from tests.deployment.processes import LIMIT, run

pytestmark = pytest.mark.slow

# The command, which sends itself a signal on the given call of a method.
STRUCK = """
import itertools, os, pkgutil, signal, sys
from id3spark.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
owner, name = pkgutil.resolve_name(sys.argv[1]), sys.argv[2]
method, calls = getattr(owner, name), itertools.count(1)
def strike(*arguments, **named):
    result = method(*arguments, **named)
    if next(calls) == int(sys.argv[3]):
        os.kill(os.getpid(), int(sys.argv[4]))
    return result
setattr(owner, name, strike)
sys.exit(main(sys.argv[5:]))
"""
CHECKPOINT, STORAGE = (
    "id3spark.io.storage.checkpoints:CheckpointStore",
    "id3spark.io.storage.filesystems:LocalStorage",
)


@pytest.fixture
def hashes(tmp_path, monkeypatch):
    """Of the older model that lies at `m`, and of the one that training is to give."""
    monkeypatch.chdir(tmp_path)
    pq.write_table(table := mixed_table(20_000), "rows.parquet")
    save_model(older := fit(table, max_depth=1), "m")
    return model_hash(older), model_hash(fit(table, max_depth=5))


@contextmanager
def training(flags="", struck=None, **options):
    """Whatever the process has started ends with the context."""
    start = ["-c", STRUCK, *map(str, struck)] if struck else ["-m", "id3spark"]
    line = f"train --input rows.parquet --model m --overwrite --max-depth 5 --engine local {flags}"
    env = {key: value for key, value in os.environ.items() if "SPARK" not in key}
    options |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, *start, *line.split()], env=env, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def outcome(process):
    err = process.communicate(timeout=LIMIT)[1].decode()
    return process.returncode, err


def train(*arguments, **options):
    with training(*arguments, **options) as process:
        return outcome(process)


def saved():
    return model_hash(load_model("m"))


def test_a_killed_run_resumes_from_its_checkpoint_to_the_same_model(hashes):
    flags = "--checkpoint kept --level-by-level"
    assert train(flags, (CHECKPOINT, "write", 4, 9))[0] == -signal.SIGKILL
    assert saved() == hashes[0]
    pq.write_table(mixed_table(20_000, seed=1), "other.parquet")
    for other in ("--input other.parquet", "--criterion gini"):
        status, err = train(f"{flags} {other}")
        assert status == 2
        assert "other data, settings" in err
    status, err = train(flags)
    assert (status, err.count("resumed level"), saved()) == (0, 3, hashes[1])
    assert not os.path.exists("kept")


@pytest.mark.parametrize(
    ("step", "call", "survivor"), [("write", 4, 0), ("settle", 1, 0), ("exchange", 1, 1)]
)
def test_a_run_killed_while_saving_leaves_a_whole_model(hashes, step, call, survivor):
    assert train("", (STORAGE, step, call, 9))[0] == -signal.SIGKILL
    assert saved() == hashes[survivor]
    assert len(os.listdir()) == 3
    assert (train()[0], saved()) == (0, hashes[1])
    assert sorted(os.listdir()) == ["m", "rows.parquet"]


@pytest.mark.parametrize(("number", "word"), [(2, "interrupted"), (15, "terminated")])
def test_a_signal_while_saving_unwinds(hashes, number, word):
    status, err = train("--quiet", (STORAGE, "write", 4, number))
    assert (status, err, saved()) == (128 + number, f"id3spark: {word}.\n", hashes[0])
    assert sorted(os.listdir()) == ["m", "rows.parquet"]


def test_sigterm_during_a_spark_job_unwinds(hashes):
    with training("--engine spark --level-by-level") as process:
        next(line for line in process.stderr if line.startswith(b"level 0"))
        process.terminate()
        status, err = outcome(process)
    assert (status, saved()) == (143, hashes[0])
    assert err.endswith("id3spark: terminated.\n")
    assert "Traceback" not in err


def test_a_dead_jvm_says_retry(hashes):
    with training("--engine spark --level-by-level") as process:
        next(line for line in process.stderr if line.startswith(b"level 0"))
        [jvm] = psutil.Process(process.pid).children()
        jvm.kill()
        status, err = outcome(process)
    # A thread of PySpark's may print a trace of its own.
    assert (status, saved(), "cli/main.py" in err) == (75, hashes[0], False), err
    assert "JVM has died" in err


@pytest.mark.parametrize("call", ["spark.version", "spark._jvm.org.apache.spark.SparkConf()"])
def test_a_jvm_that_dies_between_two_calls_says_retry(call, tmp_path):
    program = f"""
import sys, psutil
from unittest import mock
from id3spark.cli.main import main
def strike(runtime, source):
    spark, [jvm] = runtime.spark, psutil.Process().children()
    jvm.kill()
    {call}
with mock.patch("id3spark.cli.engine.Runtime.open", strike):
    sys.exit(main("score --model m --input rows.csv --output out".split()))"""
    assert "JVM has died" in run(sys.executable, "-c", program, cwd=tmp_path, status=75)


@pytest.mark.parametrize("flags", ["", "--model m.json", "--checkpoint kept"])
def test_a_full_disk_leaves_the_older_model_and_one_message(hashes, flags):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    train("--model warm")  # the compiled kernels are on disk before it fills
    status, err = train(f"--quiet {flags}", preexec_fn=fill)
    assert (status, err.count("\n"), saved()) == (2, 1, hashes[0])
    assert f"{(flags or 'm').split()[-1]}: File too large" in err
    assert not [*Path().glob(".*"), *Path().rglob("*.part")]


@pytest.mark.parametrize(("flags", "statuses"), [("", [0, 0]), ("--no-overwrite", [0, 2])])
def test_two_saves_at_one_path_leave_one_whole_model(hashes, flags, statuses):
    flags = f"--model both {flags}"
    with training(flags, (STORAGE, "settle", 1, int(signal.SIGSTOP))) as first:
        os.waitpid(first.pid, os.WUNTRACED)  # it has written its model, and not switched yet
        second = train(f"{flags} --max-depth 1")
        first.send_signal(signal.SIGCONT)
        assert [second[0], outcome(first)[0]] == statuses
    assert model_hash(load_model("both")) == hashes[statuses == [0, 0]]
    assert sorted(os.listdir()) == ["both", "m", "rows.parquet"]

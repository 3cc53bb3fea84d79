"""The product as a user installs it: from the wheel or from git, and outside the checkout."""

import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from id3spark.sklearn import ID3Classifier
from tests.deployment.processes import CHECKOUT, python_without, run

pytestmark = pytest.mark.slow
LOAN = CHECKOUT / "examples" / "loan"


def pip_install(python, *what):
    run(sys.executable, "-m", "pip", "--python", python, "install", *what, cwd="/", env=os.environ)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """What `make dist` builds in a copy of the project."""
    copy = tmp_path_factory.mktemp("copy")
    for folder in ("id3spark", "jobs", "conf"):
        shutil.copytree(CHECKOUT / folder, copy / folder)
    for file in ("Makefile", "pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / file, copy)
    installed = (f"VENV={sys.prefix}", f"--assume-old={sys.prefix}/.dev")
    run("make", "dist", *installed, cwd=copy, env=os.environ)
    return copy / "dist"


def main_job(folder, cwd):
    """Train, score and show on Spark, with no variable that names Python or Spark."""
    command = Path(folder, "bin", "id3spark")
    run(command, "train", "--input", f"{LOAN}.train.csv", "--model", "model", cwd=cwd)
    run(
        command,
        "score",
        "--input",
        f"{LOAN}.test.csv",
        "--model",
        "model",
        "--output",
        "out",
        cwd=cwd,
    )
    assert pd.read_parquet(cwd / "out")["prediction"].tolist() == [1, 1, 0, 1]
    assert "<html" in run(command, "show", "--model", "model", "--format", "html", cwd=cwd)


def test_the_wheel(dist, tmp_path):
    python, _ = python_without(tmp_path / "venv", "id3spark")
    pip_install(python, "--no-deps", *dist.glob("*.whl"))
    main_job(tmp_path / "venv", tmp_path)


def test_the_wheel_brings_its_kernels(dist, tmp_path):
    python, _ = python_without(tmp_path / "venv", "id3spark")
    pip_install(python, "--no-deps", *dist.glob("*.whl"))
    command = python, "-m", "id3spark"
    flags = "--engine", "local", "--input", f"{LOAN}.train.csv", "--model", "model"
    place = {"cwd": tmp_path, "env": {"NUMBA_CACHE_DIR": tmp_path / "cache"}}
    run(*command, "train", *flags, "--algorithm", "auto", **place)
    run(*command, "score", *flags, "--output", "out", **place)
    assert not list(tmp_path.glob("cache/*/*"))


def test_spark_submit_with_the_zip(dist, tmp_path, reference_data):
    """Neither the driver nor the tasks have the package installed."""
    python, site = python_without(tmp_path / "venv", "id3spark")
    env = {"PYSPARK_PYTHON": python, "SPARK_HOME": site / "pyspark"}
    submit = (
        site / "pyspark/bin/spark-submit",
        "--master",
        "local[2]",
        "--py-files",
        dist / "id3spark.zip",
    )
    train, test = (reference_data / f"connect-4.{part}.csv.gz" for part in ("train", "test"))
    for job in (
        (dist / "train.py", "--input", train, "--label", "outcome"),
        (dist / "score.py", "--input", test, "--output", "out"),
    ):
        run(*submit, *job, "--model", "model", cwd=tmp_path, env=env)
    scored = pd.read_parquet(tmp_path / "out")
    rows = pd.read_csv(train)
    local = ID3Classifier().fit(rows.drop(columns="outcome"), rows["outcome"])
    assert len(scored) == 20268
    assert (scored["prediction"] == local.predict(scored)).all()


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """A new environment with the last commit, from a git URL."""
    if not (CHECKOUT / ".git").exists():
        pytest.skip("the project is not a git repository")
    folder = tmp_path_factory.mktemp("from_git")
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd="/")
    for_tests = ("chispa", "hypothesis", "pytest", "scikit-learn")
    source = f"git+{CHECKOUT.as_uri()}"
    pip_install(folder / "bin/python", "--no-compile", source, *for_tests)
    yield folder
    shutil.rmtree(folder)


def test_a_git_url(from_git, tmp_path):
    main_job(from_git, tmp_path)


def test_the_python_api_with_ansi_off(from_git, tmp_path):
    tests = [
        CHECKOUT / "tests/spark/ml" / f"test_{part}.py" for part in ("estimators", "evaluator")
    ]
    options = ("-m", "spark and not slow", "--no-ansi", "-p", "no:cacheprovider")
    assert " passed" in run(from_git / "bin/pytest", *tests, *options, cwd=tmp_path)

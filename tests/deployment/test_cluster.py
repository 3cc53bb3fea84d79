"""Executors in processes of their own, Spark Connect, faults and a soak."""

from pathlib import Path

import pyspark
import pytest

from tests.deployment.processes import python_without, scenario

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    """A Spark home of links, since a local cluster's workers write into it."""
    home = tmp_path / "spark"
    home.mkdir()
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).with_name(part))
    return {"SPARK_HOME": home, "SPARK_SCALA_VERSION": "2.13"}


@pytest.mark.parametrize("place", ["local-cluster[2,1,1024]", "connect"])
def test_executors_that_lack_the_package_run_it_from_a_zip(tmp_path, cluster, place):
    python, _ = python_without(tmp_path / "bare", "id3spark", "chardet", "sqlglot")
    nowhere = {"HOME": "/dev/null", "XDG_CACHE_HOME": "/dev/null"}
    scenario("shipped", place, cwd=tmp_path, PYSPARK_PYTHON=python, **cluster, **nowhere)


def test_executors_that_cannot_run_it_get_one_message(tmp_path):
    older, site = python_without(tmp_path / "older", "id3spark")
    (site / "id3spark").mkdir()
    (site / "id3spark" / "__init__.py").write_text("__version__ = '0.0.1'")
    bare, _ = python_without(tmp_path / "bare", "numba", "pyarrow")
    expected = (older, r"has id3spark 0\.0\.1", bare, "pip install numba pyarrow")
    scenario("refused", *expected, cwd=tmp_path)


def test_a_killed_executor_a_failed_task_and_an_interrupt(tmp_path, cluster):
    scenario("faults", cwd=tmp_path, **cluster)


@pytest.mark.parametrize("unix_sockets", ["false", "true"])
def test_a_soak_neither_stalls_nor_grows(tmp_path, unix_sockets):
    scenario("soak", unix_sockets, cwd=tmp_path)

"""Fixtures that the whole suite shares."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from id3spark.wording import COMMAND_LINE, KEYWORDS, using

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--connect", action="store_true", help="run the Spark tests on Spark Connect")
    parser.addoption("--no-ansi", action="store_true", help="run them with ANSI mode off")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.spark)
        if item.get_closest_marker("classic") and config.getoption("connect"):
            item.add_marker(pytest.mark.skip(reason="needs a SparkContext, which Connect lacks"))


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    """One session for the whole run: classic Spark, or with --connect a Spark Connect client."""
    from pyspark.sql import SparkSession

    from id3spark.spark.session.jit import OPTIMISE_LATER

    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_SUBMIT_OPTS"] = OPTIMISE_LATER
    builder = SparkSession.builder
    place = builder.remote if request.config.getoption("connect") else builder.master
    session = (
        place("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.ansi.enabled", not request.config.getoption("no_ansi"))
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("ID3SPARK_REFERENCE_DATA")
    if not folder:
        pytest.skip("ID3SPARK_REFERENCE_DATA does not name the folder of the public data sets")
    assert (Path(folder) / "reference.json").exists(), f"no reference data in {folder}"
    return Path(folder)


@pytest.fixture(autouse=True)
def flags_in_messages(request):
    """Below the interfaces, tests expect messages as a command prints them."""
    parts = request.path.relative_to(Path(__file__).parent).parts
    inner = parts[0] in ("core", "io", "export") or parts[:2] == ("spark", "reading")
    with using(COMMAND_LINE if inner else KEYWORDS):
        yield

"""Fixtures that the whole suite shares."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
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

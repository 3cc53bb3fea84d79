"""A table, the local engine's results on it, and the Python that the docs ask of executors."""

import numpy as np
import pandas as pd
import pytest

from id3spark.cli.main import main
from tests.deployment.processes import python_with_only


@pytest.fixture(scope="session")
def executor_python(tmp_path_factory):
    """It has only the libraries that docs/deployment.md lists, and no id3spark."""
    folder = tmp_path_factory.mktemp("executor")
    return python_with_only(folder, "numba", "numpy", "pandas", "pyarrow")[0]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """The scores of `rows.csv`, which is not ASCII, by the local engine's model `expected`."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    codes = random.integers(0, 3, (2000, 4))
    rows = pd.DataFrame(np.array(["Köln", "Genève", "北京"])[codes], columns=[*"wxyz"])
    rows.assign(label=codes.sum(axis=1) % 2 + codes[:, 0]).to_csv("rows.csv", index=False)
    for line in ("train --model expected", "score --model expected --output expected-scores"):
        assert main([*line.split(), "--input", "rows.csv", "--engine", "local"]) == 0
    return pd.read_parquet("expected-scores")

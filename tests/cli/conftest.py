from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from id3spark.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in a folder that holds `rows.csv` and `new.csv`."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("rows.csv", "new.csv")):
        random = np.random.default_rng(seed)
        colour, size = random.choice(["red", "green", "blue"], 400), random.normal(size=400)
        buy = (colour == "red") ^ (size > 0.5) ^ (random.random(400) < 0.1)
        columns = {"colour": colour, "size": size.round(2), "buy": np.where(buy, "yes", "no")}
        pyarrow.csv.write_csv(pa.table(columns), name)

    def run(line, *more):
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as exit:
            status = exit.code
        return Outcome(status, *capsys.readouterr())

    return run

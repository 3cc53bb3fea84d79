"""The public data sets, and the results that other learners have on them."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from id3spark.core.scoring.predicting import Predictor
from id3spark.core.trees.model import Model


@dataclass(frozen=True)
class DataSet:
    name: str
    folder: Path
    facts: dict[str, Any]

    @property
    def label(self) -> str:
        return self.facts["label"]

    def table(self, part: str) -> pa.Table:
        """The `train` or `test` rows. What is not listed as numeric is text; `?` is a value."""
        path = self.folder / self.facts[part]
        numeric = self.facts["numeric_features"]
        types = {
            name: pa.float64() if name in numeric else pa.string()
            for name in pyarrow.csv.open_csv(path).schema.names
        }
        options = pyarrow.csv.ConvertOptions(column_types=types)
        return pyarrow.csv.read_csv(path, convert_options=options)


def data_sets(folder: Path | None = None) -> list[DataSet]:
    if folder is None:
        if "ID3SPARK_REFERENCE_DATA" not in os.environ:
            raise SystemExit("Set ID3SPARK_REFERENCE_DATA to the folder of the public data sets.")
        folder = Path(os.environ["ID3SPARK_REFERENCE_DATA"])
    listed = json.loads((folder / "reference.json").read_text())["datasets"]
    return [DataSet(name, folder, facts) for name, facts in listed.items()]


def predictions(model: Model, table: pa.Table) -> pa.Array:
    predictor = Predictor(model)
    codes = predictor.encode([table[column.name] for column in predictor.columns], len(table))
    return predictor.labels(predictor.predict(codes))


def accuracy(model: Model, table: pa.Table) -> float:
    guessed = predictions(model, table).to_numpy(False)
    return float(np.mean(guessed == table[model.label.name].to_numpy()))

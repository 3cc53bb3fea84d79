"""Saving stages. A model is saved as the commands save it, with Spark's `metadata` beside it.

A Pipeline finds a stage's class in `metadata`. A model loads without it too.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyspark
from pyspark.ml.param import Params
from pyspark.ml.util import BaseReadWrite, DefaultParamsReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from id3spark.core.trees.model import Model
from id3spark.io.models import ModelDestination, load_model
from id3spark.io.storage.filesystems import RenamingStorage, file_content
from id3spark.io.storage.locating import locate
from id3spark.spark.ml.params import PARAMS, TRAINED, Declared
from id3spark.wording import using

_METADATA = "metadata"


class SavedParams(Declared, DefaultParamsReadable[Any], MLWritable):
    """A stage that is only its Params."""

    def write(self) -> MLWriter:
        return _ParamsWriter(self)


class _ParamsWriter(MLWriter):
    """Spark's own writer cannot overwrite through Connect."""

    def __init__(self, stage: Params) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str | os.PathLike[str]) -> None:
        line = self.sparkSession.createDataFrame([(_metadata(self._stage),)], "value string")
        mode = "overwrite" if self.shouldOverwrite else "error"
        line.coalesce(1).write.mode(mode).text(f"{os.fspath(path)}/{_METADATA}")


class ModelWriter(MLWriter):
    """Saves a model. It replaces only a model, and only once the new one is whole."""

    def __init__(self, stage: Params, model: Model) -> None:
        super().__init__()
        self._stage, self._model = stage, model

    def save(self, path: str | os.PathLike[str]) -> None:
        with using(PARAMS):
            destination = _StageDestination(path, self.shouldOverwrite, _session(self))
            destination.metadata = _metadata(self._stage, without=TRAINED).encode()
            destination.check()
            destination.save(self._model)


class _StageDestination(ModelDestination):
    metadata: bytes

    @contextmanager
    def stage(self) -> Iterator[str]:
        with super().stage() as place:
            yield place
            if self.storage.entry(place) == "directory":  # else it is one JSON document
                self.storage.write(f"{place}/{_METADATA}", self.metadata)

    def save(self, model: Model) -> None:
        super().save(model)
        if not isinstance(self.storage, RenamingStorage):  # where nothing is staged
            self.storage.write(f"{self.path}/{_METADATA}", self.metadata)

    def _foreign(self, names: Iterable[str]) -> set[str]:
        names = set(names)
        return super()._foreign(names - {_METADATA} or names)


class ModelReader[Stage: Declared](MLReader[Any]):
    """Loads a model, and the Params in its `metadata`, as the stage that `kind` makes of it."""

    def __init__(self, kind: Callable[[Model], Stage]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str | os.PathLike[str]) -> Stage:
        spark = _session(self)
        model = self._kind(core := load_model(path, spark))
        storage, place = locate(path, spark)
        if saved := file_content(storage, f"{place}/{_METADATA}"):
            metadata = json.loads(saved)
            params = metadata["paramMap"]
            if "doublePrediction" not in metadata["defaultParamMap"]:
                params = _columns_of_release_0_1(core) | params
            Declared.setParams(model._resetUid(metadata["uid"]), **params)
        return model


def _columns_of_release_0_1(model: Model) -> dict[str, Any]:
    """Its stages predict in the label's type, and have raw predictions only for 0 and 1."""
    binary = {*model.label.values} <= {"0", "1"}
    return {"doublePrediction": False} | ({} if binary else {"rawPredictionCol": ""})


def _session(user: BaseReadWrite) -> SparkSession | None:
    """Without a session, paths are this machine's."""
    return user._sparkSession or SparkSession.getActiveSession()


def _metadata(stage: Params, without: frozenset[str] = frozenset()) -> str:
    """One line, as `DefaultParamsReader` reads it."""
    params = (param for param in stage.params if stage.isSet(param) and param.name not in without)
    return json.dumps(
        {
            "class": f"{type(stage).__module__}.{type(stage).__name__}",
            "sparkVersion": pyspark.__version__,
            "uid": stage.uid,
            "paramMap": {param.name: stage.getOrDefault(param) for param in params},
            "defaultParamMap": {p.name: None for p in stage.params if p.name == "doublePrediction"},
        }
    )

"""Saving stages. A model is saved as the commands save it, with Spark's `metadata` beside it.

A Pipeline finds a stage's class in `metadata`. A model loads without it too.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pyspark
from pyspark.ml.param import Params
from pyspark.ml.util import BaseReadWrite, DefaultParamsReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from id3spark.core.model import Model
from id3spark.io.models import ModelTarget, load_model
from id3spark.io.storage import RenamingStorage, file_content, locate
from id3spark.spark.ml.params import TRAINED, Declared, param_name
from id3spark.wording import settings_named

if TYPE_CHECKING:
    from id3spark.spark.ml.model import ID3Model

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
    """It replaces only a model, and only once the new one is whole."""

    def __init__(self, model: "ID3Model") -> None:
        super().__init__()
        self._model = model

    def save(self, path: str | os.PathLike[str]) -> None:
        with settings_named(lambda s: "write().overwrite()" if s == "overwrite" else param_name(s)):
            target = _StageTarget(path, self.shouldOverwrite, _session(self))
            target.metadata = _metadata(self._model, without=TRAINED).encode()
            target.check()
            target.save(self._model.core)


class _StageTarget(ModelTarget):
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


class ModelReader(MLReader["ID3Model"]):
    def __init__(self, kind: type["ID3Model"]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str | os.PathLike[str]) -> "ID3Model":
        spark = _session(self)
        model = self._kind(load_model(path, spark))
        storage, place = locate(path, spark)
        if saved := file_content(storage, f"{place}/{_METADATA}"):
            metadata = json.loads(saved)
            model._resetUid(metadata["uid"]).setParams(**metadata["paramMap"])
        return model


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
            "defaultParamMap": {},
        }
    )

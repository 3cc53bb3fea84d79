"""The pyspark.ml estimators."""

from copy import replace
from typing import Any, ClassVar

import pyspark
from pyspark.ml import Estimator

from id3spark.core.fitting.training import train
from id3spark.core.table import Table
from id3spark.errors import UserError
from id3spark.io.storage.checkpoints import CheckpointStore
from id3spark.notes import warn_of_training
from id3spark.settings import Execution, Settings
from id3spark.spark.ml import vectors
from id3spark.spark.ml.aliases import SAME_MEANING, MllibParams
from id3spark.spark.ml.inputs import Data, opened_for_training
from id3spark.spark.ml.model import ID3Model
from id3spark.spark.ml.params import PARAMS, ClassParams, TreeParams, param_name
from id3spark.spark.ml.persistence import SavedParams
from id3spark.wording import using


class _Trainer(TreeParams, SavedParams, Estimator[ID3Model]):
    _task: ClassVar[str]
    _model_class: ClassVar[type[ID3Model]] = ID3Model

    def _fit(self, dataset: Data) -> ID3Model:
        with using(PARAMS):
            settings = self._settings()  # a mistake shows before any job runs
            opened = opened_for_training(dataset)
            source = replace(opened, scratch=self.getScratch())
            vector, slots = self.getFeaturesCol(), None
            if settings.label is None and "label" in source.schema.names:
                settings = replace(settings, label="label")
            table: Table = source
            if vector := vectors.default_vector(source, settings) if vector is None else vector:
                table, settings, slots = vectors.training_table(source, vector, settings)
            aliased = self._aliased(settings, table.schema.names)
            execution = self._group(Execution)
            execution = replace(execution, memory_mb=aliased.pop("memory_mb", execution.memory_mb))
            path = execution.checkpoint
            store = CheckpointStore(path, source.spark) if path else None
            model = train(table, replace(settings, **aliased), execution, store)
            vectors.record(model, source, slots)
        if store:
            store.clear()
        warn_of_training(model, pyspark.__path__[0])
        return self._model_class(model, self)

    def _settings(self) -> Settings:
        return self._group(Settings, task=self._task, weight=self.getWeightCol() or None)

    def _aliased(self, settings: Settings, columns: list[str]) -> dict[str, Any]:
        """The settings that were given under MLlib's names."""
        special = {settings.weight, settings.frequency, settings.group, *settings.exclude}
        features = len(settings.features or ()) or max(len(set(columns) - special) - 1, 1)
        meant = self._group(MllibParams).settings(features, settings.trees, bool(settings.weight))
        aliased = {}
        for alias, setting in SAME_MEANING.items():
            theirs, ours = param_name(alias), param_name(setting)
            if self.isSet(theirs) and self.isSet(ours):
                raise UserError(f"Give {theirs} or {ours}, not both.")
            if self.isSet(theirs):
                aliased[setting] = meant[setting]
        return aliased


class ID3Classifier(_Trainer, ClassParams):
    """A decision tree or forest that predicts a class from a DataFrame's raw columns, or from its
    vector `featuresCol`.

    `fit` takes a DataFrame, a path or a `Source`. Without `labelCol`, the label is the column
    named `label`, or else the last one. `explainParams()` lists the Params.
    """

    _task = "classification"


class ID3Regressor(_Trainer):
    """A decision tree or forest that predicts a number. It is used like `ID3Classifier`."""

    _task = "regression"

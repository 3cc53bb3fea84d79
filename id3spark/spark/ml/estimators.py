"""The pyspark.ml estimators."""

from copy import replace
from typing import ClassVar

from pyspark.ml import Estimator

from id3spark.core.fitting.training import train
from id3spark.io.storage.checkpoints import CheckpointStore
from id3spark.settings import Execution, Settings
from id3spark.spark.ml.inputs import Data, opened_for_training
from id3spark.spark.ml.model import ID3Model
from id3spark.spark.ml.params import PARAMS, ClassParams, TreeParams
from id3spark.spark.ml.persistence import SavedParams
from id3spark.wording import using


class _Trainer(TreeParams, SavedParams, Estimator[ID3Model]):
    _task: ClassVar[str]

    def _fit(self, dataset: Data) -> ID3Model:
        with using(PARAMS):
            self._group(Settings, task=self._task)  # a mistake shows before any job runs
            source, execution = opened_for_training(dataset), self._group(Execution)
            label = self.getLabelCol() or ("label" if "label" in source.frame.columns else None)
            settings = self._group(Settings, task=self._task, label=label)
            table = replace(source, scratch=execution.scratch)
            path, spark = execution.checkpoint, source.frame.sparkSession
            store = CheckpointStore(path, spark) if path else None
            model = train(table, settings, execution, store)
        if store:
            store.clear()
        return ID3Model(model, self)


class ID3Classifier(_Trainer, ClassParams):
    """A decision tree or forest that predicts a class from a DataFrame's raw columns.

    `fit` takes a DataFrame, a path or a `Source`. Without `labelCol`, the label is the column
    named `label`, or else the last one. `explainParams()` lists the Params.
    """

    _task = "classification"


class ID3Regressor(_Trainer):
    """A decision tree or forest that predicts a number. It is used like `ID3Classifier`."""

    _task = "regression"

"""An id3spark classifier as an MLflow model. It needs no JVM, and nothing is pickled."""

import mlflow
import pandas as pd

from id3spark.sklearn import ID3Classifier


class Classifier(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.tree = ID3Classifier.load(context.artifacts["model"])

    def predict(self, model_input: pd.DataFrame, params=None) -> pd.DataFrame:
        names = [f"probability_{name}" for name in self.tree.classes_]
        scores = pd.DataFrame(self.tree.predict_proba(model_input), columns=names)
        return scores.assign(prediction=self.tree.predict(model_input))


mlflow.models.set_model(Classifier())

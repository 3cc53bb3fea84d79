"""Other learners, each from raw columns and with the settings that make it fastest."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.sql import DataFrame

from id3spark.core.dataset import local_threads

DEPTH = 15
Scorer = Callable[[str], float]  # accuracy on a Parquet path


def on_spark(frame: DataFrame, learner: Any) -> PipelineModel:
    """Index the texts, assemble and cache the vectors, and fit."""
    texts = [name for name, kind in frame.dtypes if kind == "string" and name != "label"]
    numbers = [name for name, kind in frame.dtypes if kind == "double"]
    coded = [f"{name}_code" for name in texts]
    indexer = StringIndexer(inputCols=[*texts, "label"], outputCols=[*coded, "class"]).fit(frame)
    assembler = VectorAssembler(inputCols=coded + numbers, outputCol="features")
    vectors = assembler.transform(indexer.transform(frame)).select("features", "class").cache()
    try:
        return PipelineModel([indexer, assembler, *Pipeline(stages=[learner]).fit(vectors).stages])
    finally:
        vectors.unpersist()


def mllib(trees: int = 1, depth: int = DEPTH) -> Any:
    from pyspark.ml.classification import DecisionTreeClassifier, RandomForestClassifier

    tuned: dict[str, Any] = {"cacheNodeIds": True, "maxMemoryInMB": 2048, "impurity": "entropy"}
    if trees > 1:
        return RandomForestClassifier(labelCol="class", maxDepth=depth, numTrees=trees, **tuned)
    return DecisionTreeClassifier(labelCol="class", maxDepth=depth, **tuned)


def xgboost() -> Any:
    from xgboost.spark import SparkXGBClassifier

    return SparkXGBClassifier(
        label_col="class",
        n_estimators=1,
        max_depth=DEPTH,
        learning_rate=1.0,
        num_workers=local_threads(),
    )


def spark_accuracy(pipeline: PipelineModel, frame: DataFrame) -> float:
    return pipeline.transform(frame).selectExpr("avg(int(prediction = class))").collect()[0][0]


def _read(path: str) -> pa.Table:
    first = min(name for name in os.listdir(path) if name.endswith(".parquet"))
    schema = pq.read_schema(os.path.join(path, first))
    texts = [field.name for field in schema if field.type == pa.string()]
    columns = [name for name in schema.names if name != "id"]
    return pq.read_table(path, columns=columns, read_dictionary=texts).unify_dictionaries()


def _matrix(table: pa.Table, known: dict[str, pa.Array]) -> tuple[Any, Any]:
    """Features and label as numbers. `known` gains the values of text columns that it lacks."""
    matrix = np.empty((table.num_columns, len(table)), np.float32)
    for place, name in enumerate(table.column_names):
        column = table[name].combine_chunks()
        if pa.types.is_dictionary(column.type):
            values = known.setdefault(name, column.dictionary)
            same = values is column.dictionary
            column = column.indices if same else pa.compute.index_in(column, values)
        matrix[place] = column.to_numpy(False)
    return matrix[:-1].T, matrix[-1]


def _scorer(predict: Callable[[Any], Any], known: dict[str, pa.Array]) -> Scorer:
    def accuracy(path: str) -> float:
        features, label = _matrix(_read(path), known)
        return float(np.mean(predict(features) == label))

    return accuracy


def lightgbm(path: str) -> Scorer:
    """One tree for two classes."""
    import lightgbm as library

    known: dict[str, pa.Array] = {}
    table = _read(path)
    features, label = _matrix(table, known)
    texts = [place for place, name in enumerate(table.column_names[:-1]) if name in known]
    settings = {
        "objective": "binary",
        "num_leaves": 4096,
        "max_depth": DEPTH,
        "learning_rate": 1.0,
        "num_threads": local_threads(),
        "force_col_wise": True,
        "verbose": -1,
    }
    booster = library.train(
        settings, library.Dataset(features, label, categorical_feature=texts), 1
    )
    return _scorer(lambda rows: np.asarray(booster.predict(rows)) > 0.5, known)


def scikit_learn() -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(criterion="entropy", max_depth=DEPTH, random_state=0)
    return make_pipeline(OrdinalEncoder(dtype=np.float32), tree)

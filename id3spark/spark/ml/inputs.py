"""What `fit` and `transform` take: a DataFrame, a path, or a `Source`."""

import os
import re

from pyspark.sql import DataFrame, SparkSession

from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.spark.engine.table import FrameTable, SparkTable
from id3spark.spark.reading.opening import open_frame
from id3spark.spark.session.compiling import compile_ahead

Data = DataFrame | Source | str | os.PathLike[str]

# CrossValidator leaves the random number that draws its folds in the rows that it hands on.
_FOLD_DRAW = re.compile(r"(CrossValidator|TrainValidationSplit)_[0-9a-f]{12}_rand")


def opened(data: Data) -> SparkTable:
    if isinstance(data, DataFrame):
        return FrameTable(data)
    if not isinstance(data, Source | str | os.PathLike):
        raise UserError(
            f"Give a Spark DataFrame or a path, not {type(data).__module__.split('.')[0]}'s "
            f"{type(data).__name__}. For a table in memory there is id3spark.sklearn."
        )
    spark = SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
    return open_frame(spark, data if isinstance(data, Source) else Source(os.fspath(data)))


def opened_for_training(data: Data) -> SparkTable:
    compile_ahead()
    if not isinstance(data, DataFrame):
        return opened(data)
    if data.isStreaming:
        raise UserError("Training needs a whole table, and this DataFrame is a stream.")
    return FrameTable(data.drop(*filter(_FOLD_DRAW.fullmatch, data.columns)))

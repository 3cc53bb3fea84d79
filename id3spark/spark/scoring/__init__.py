"""Scoring a DataFrame with a vectorised UDF that receives only the columns that the model uses."""

import pickle
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from id3spark.core.columns.spelling import Spelling
from id3spark.core.scoring import Scorer
from id3spark.core.scoring.drift import RunCounts
from id3spark.core.scoring.matching import in_zone
from id3spark.core.trees.model import Model
from id3spark.export.reasons import scorer_for
from id3spark.outputs import Outputs
from id3spark.spark.engine.crossing import arrow_schema
from id3spark.spark.engine.table import session_zone
from id3spark.spark.scoring.arguments import Unpack, frame_arguments, larger_batches, sql_arguments
from id3spark.spark.scoring.udfs import Udf, batch_udf
from id3spark.spark.session.broadcast import Broadcast

RUN_COUNTS = "_id3spark_run_counts"
_STRUCT = "_id3spark_scored"


def transform(
    model: Model,
    frame: DataFrame,
    prediction_col: str = "prediction",
    probability_col: str = "probability",
    explain: bool = False,
    *,
    explain_prefix: str = "",
    shap: bool = False,
    null_values: Sequence[str] = (),
    spelling: Spelling | None = None,
    header: bool = True,
    zone: str | None = None,
) -> DataFrame:
    """The frame with the prediction, and the probabilities in the order of `model.classes`.

    An empty `probability_col` leaves the probabilities out. `spelling`, `header` and `zone` are
    those of `open_frame`, for a frame that was read from files.
    """
    model = in_zone(model, zone or session_zone(frame.sparkSession))
    outputs = Outputs(prediction_col, probability_col, explain, explain_prefix, shap)
    scorer = scorer_for(model, outputs, spelling, null_values)
    return scored_frame(frame, scorer, scorer.columns_in(arrow_schema(frame.schema), header))


def scoring_udf(model: Model, spark: SparkSession, outputs: Outputs | None = None) -> Udf:
    """A UDF for `spark.udf.register` that gives a struct of the columns that `transform` adds.

    It takes the model's used columns in order, or one struct that holds them, such as `struct(*)`.
    """
    model = in_zone(model, session_zone(spark))
    return _udf(scorer_for(model, outputs or Outputs()), spark, sql_arguments, counted=False)


def scored_frame(
    frame: DataFrame, scorer: Scorer, names: Sequence[str], counted: bool = False
) -> DataFrame:
    """`names` are the frame's for the used columns.

    Where `counted`, the column `RUN_COUNTS` holds each task's pickled counts, in one of its rows.
    """
    own = frame.columns
    if len({name.lower() for name in own}) < len(own):  # Spark cannot tell `a` from `A`
        aliases = {name: f"_id3spark_{place}" for place, name in enumerate(own)}
        renamed = frame.toDF(*aliases.values())
        scored = scored_frame(renamed, scorer, [aliases[name] for name in names], counted)
        return scored.toDF(*own, *scored.columns[len(own) :])
    frame, temporary, arguments, unpack = frame_arguments(frame, names)
    udf = _udf(scorer, frame.sparkSession, unpack, counted)
    # Else Spark copies the call into a later filter on its result, and so scores each row twice.
    udf = udf if frame.isStreaming else udf.asNondeterministic()
    frame = frame.select("*", udf(*arguments).alias(_STRUCT))
    return frame.select("*", f"{_STRUCT}.*").drop(_STRUCT, *temporary)


def _udf(scorer: Scorer, spark: SparkSession, unpack: Unpack, counted: bool) -> Udf:
    schema = scorer.schema.append(pa.field(RUN_COUNTS, pa.binary())) if counted else scorer.schema
    task = _score_and_count if counted else _score
    return batch_udf(partial(task, Broadcast.of(scorer, spark), unpack), schema)


def _score(
    broadcast: Broadcast[Scorer], unpack: Unpack, batches: Iterator[tuple[pa.Array, ...]]
) -> Iterator[pa.RecordBatch]:
    scorer = broadcast.open()
    for arguments in larger_batches(batches):
        for run in scorer.score(unpack(scorer.model, arguments), len(arguments[0])):
            yield run.added


def _score_and_count(
    broadcast: Broadcast[Scorer], unpack: Unpack, batches: Iterator[tuple[pa.Array, ...]]
) -> Iterator[pa.RecordBatch]:
    """Each run is held until the next one is known, so that the last can carry the counts."""
    scorer = broadcast.open()
    run_counts, held = scorer.counter.empty(), None
    for arguments in larger_batches(batches):
        for run in scorer.score(unpack(scorer.model, arguments), len(arguments[0])):
            if held is not None:
                yield held.append_column(RUN_COUNTS, pa.nulls(len(held), pa.binary()))
            run_counts, held = run_counts + scorer.count(run), run.added
    if held is not None:
        yield held.append_column(RUN_COUNTS, _in_first_row(run_counts, len(held)))


def _in_first_row(run_counts: RunCounts, rows: int) -> pa.Array:
    places = pa.array(np.zeros(rows, np.int32), mask=np.arange(rows) > 0)
    return pa.array([pickle.dumps(run_counts)]).take(places)

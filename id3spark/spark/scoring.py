"""Scoring a DataFrame with a vectorised UDF that receives only the columns that the model uses."""

import pickle
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from id3spark.core.matching import match_columns, refuse_clashes
from id3spark.core.model import Model
from id3spark.core.outputs import Outputs
from id3spark.core.scoring import Scorer
from id3spark.core.spelling import Spelling
from id3spark.core.tally import Tally
from id3spark.export.reasons import scorer_for
from id3spark.spark.arguments import Unpack, frame_arguments, gathered, sql_arguments
from id3spark.spark.crossing import arrow_schema
from id3spark.spark.parcels import Parcel
from id3spark.spark.udfs import Udf, batch_udf

TALLY = "_id3spark_tally"
_STRUCT = "_id3spark_scored"


def transform(
    model: Model,
    frame: DataFrame,
    prediction_col: str = "prediction",
    probability_col: str = "probability",
    explain: bool = False,
    *,
    explain_prefix: str = "",
    null_values: Sequence[str] = (),
    spelling: Spelling | None = None,
    header: bool = True,
) -> DataFrame:
    """The frame with the prediction, and the probabilities in the order of `model.classes`.

    An empty `probability_col` leaves the probabilities out. `spelling` and `header` are those of
    `spark.reading.open_frame`, for a frame that was read from text files.
    """
    outputs = Outputs(prediction_col, probability_col, explain, explain_prefix)
    scorer = scorer_for(model, outputs, spelling, null_values)
    names = match_columns(model, arrow_schema(frame.schema), header)
    refuse_clashes(frame.columns, scorer.schema.names)
    return scored_frame(frame, scorer, names)


def scoring_udf(model: Model, spark: SparkSession, outputs: Outputs | None = None) -> Udf:
    """A UDF for `spark.udf.register` that gives a struct of the columns that `transform` adds.

    It takes the model's used columns in order, or one struct that holds them, such as `struct(*)`.
    """
    zone = str(spark.conf.get("spark.sql.session.timeZone"))
    return _udf(scorer_for(model, outputs or Outputs()), spark, sql_arguments(zone), tallied=False)


def scored_frame(
    frame: DataFrame, scorer: Scorer, names: Sequence[str], tallied: bool = False
) -> DataFrame:
    """`names` are the frame's for the used columns.

    Where `tallied`, the column `TALLY` holds each task's pickled tally, in one of its rows.
    """
    own = frame.columns
    if len({name.lower() for name in own}) < len(own):  # Spark cannot tell `a` from `A`
        aliases = {name: f"_id3spark_{place}" for place, name in enumerate(own)}
        renamed = frame.toDF(*aliases.values())
        scored = scored_frame(renamed, scorer, [aliases[name] for name in names], tallied)
        return scored.toDF(*own, *scored.columns[len(own) :])
    frame, temporary, arguments, unpack = frame_arguments(frame, names)
    udf = _udf(scorer, frame.sparkSession, unpack, tallied)
    frame = frame.select("*", udf(*arguments).alias(_STRUCT))
    return frame.select("*", f"{_STRUCT}.*").drop(_STRUCT, *temporary)


def _udf(scorer: Scorer, spark: SparkSession, unpack: Unpack, tallied: bool) -> Udf:
    schema = scorer.schema.append(pa.field(TALLY, pa.binary())) if tallied else scorer.schema
    task = _score_and_tally if tallied else _score
    return batch_udf(partial(task, Parcel.of(scorer, spark), unpack), schema)


def _score(
    parcel: Parcel[Scorer], unpack: Unpack, batches: Iterator[tuple[pa.Array, ...]]
) -> Iterator[pa.RecordBatch]:
    scorer = parcel.open()
    for arguments in gathered(batches):
        for run in scorer.score(unpack(scorer.model, arguments), len(arguments[0])):
            yield run.added


def _score_and_tally(
    parcel: Parcel[Scorer], unpack: Unpack, batches: Iterator[tuple[pa.Array, ...]]
) -> Iterator[pa.RecordBatch]:
    """Each run is held until the next one is known, so that the last can carry the tally."""
    scorer = parcel.open()
    tally, held = scorer.tallier.empty(), None
    for arguments in gathered(batches):
        for run in scorer.score(unpack(scorer.model, arguments), len(arguments[0])):
            if held is not None:
                yield held.append_column(TALLY, pa.nulls(len(held), pa.binary()))
            tally, held = tally + scorer.tally(run), run.added
    if held is not None:
        yield held.append_column(TALLY, _in_first_row(tally, len(held)))


def _in_first_row(tally: Tally, rows: int) -> pa.Array:
    places = pa.array(np.zeros(rows, np.int32), mask=np.arange(rows) > 0)
    return pa.array([pickle.dumps(tally)]).take(places)

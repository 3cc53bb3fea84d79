"""A time without a zone means the same on both engines and in SQL, whatever the session's zone."""

import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from id3spark.core.fitting.training import train
from id3spark.core.scoring import Scorer
from id3spark.io.models.manifest import model_hash
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table
from id3spark.settings import Settings
from id3spark.spark.ml.estimators import ID3Classifier
from id3spark.spark.ml.model import ID3Model
from tests.export.databases import session_in

HOURS = [dt.datetime(2024, 11, 2, 12) + dt.timedelta(hours=hour) for hour in range(24)]
SHIFTS = ["early"] * 8 + ["middle"] * 8 + ["late"] * 8


@pytest.fixture
def shifts(spark, tmp_path):
    """A CSV file over the night in which Los Angeles's clocks go back, and a session there."""
    lines = [f"{hour},{shift}\n" for hour, shift in zip(HOURS, SHIFTS, strict=True)]
    (tmp_path / "shifts.csv").write_text("at,shift\n" + "".join(lines))
    with session_in(spark, "America/Los_Angeles"):
        yield str(tmp_path / "shifts.csv")


def locally(path):
    return train(open_table(Source(input=path)), Settings())


def assert_right_everywhere(spark, model, frame):
    """In `transform`, in the registered function and in exported SQL."""
    model.register("shift_of", spark)
    model.transform(frame).createOrReplaceTempView("scored")
    query = f"SELECT shift, prediction, shift_of(at).prediction, {model.export('sql')} FROM scored"
    assert [tuple(row) for row in spark.sql(query).collect()] == [(s,) * 4 for s in SHIFTS]


def test_a_model_of_a_csv_file_on_the_times_that_spark_infers(spark, shifts):
    inferred = spark.read.csv(shifts, header=True, inferSchema=True)
    assert inferred.dtypes[0] == ("at", "timestamp")
    assert_right_everywhere(spark, ID3Model(locally(shifts)), inferred)


def test_a_model_of_inferred_times_on_the_csv_file(spark, shifts):
    inferred = spark.read.csv(shifts, header=True, inferSchema=True)
    model = ID3Classifier(labelCol="shift").fit(inferred)
    texts = pa.table({"at": list(map(str, HOURS))})
    assert Scorer(model.core).table(texts)["prediction"].to_pylist() == SHIFTS
    with session_in(spark, "GMT+9"):
        naive = spark.read.csv(shifts, "at timestamp_ntz, shift string", header=True)
        assert_right_everywhere(spark, model, naive)


def test_instants_in_a_file_are_read_in_utc_on_both_engines(spark, shifts, tmp_path):
    path = str(tmp_path / "instants.parquet")
    instants = pa.array(HOURS, pa.timestamp("us", "UTC"))
    pq.write_table(pa.table({"at": instants, "shift": SHIFTS}), path)
    scored = ID3Model(locally(shifts)).transform(path)
    assert [row.prediction for row in scored.collect()] == SHIFTS
    fitted = ID3Classifier(labelCol="shift").fit(spark.read.parquet(path))
    assert model_hash(fitted.core) == model_hash(locally(path))

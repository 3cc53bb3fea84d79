"""A driver whose tasks each fail once, after they have written rows. Usage: MODEL FOLDER."""

import dataclasses
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import SparkSession

from id3spark.cli.score import score
from id3spark.spark.reading import opening
from tests.core.scoring.samples import mixed

COUNTS = ["rows_in", "rows_out", "rows_unseen", "rows_stopped", "predictions", "columns"]
ROWS = 120_000


def failing_once(folder, batches):
    yield from batches
    if (task := TaskContext.get()).attemptNumber() == 0:
        Path(folder, f"failed-{task.stageId()}").touch()
        raise RuntimeError("a fault that the test has planned")


def main(model, folder):
    spark = (
        SparkSession.builder.master("local[2,2]").config("spark.ui.enabled", False).getOrCreate()
    )
    spark.sparkContext.setLogLevel("OFF")
    source = f"{folder}/in.parquet"
    pq.write_table(mixed(ROWS, 1, colours=6), source, row_group_size=ROWS // 4)
    expected = score(model=model, input=source, output=f"{folder}/expected", engine="local")

    def check(name, format, **given):
        report = score(model=model, output=f"{folder}/{name}", format=format, **given)
        assert [report[key] for key in COUNTS] == [expected[key] for key in COUNTS]
        amounts = ds.dataset(f"{folder}/{name}", format=format).to_table()["amount"]
        assert len(amounts) == len(np.unique(amounts)) == ROWS

    frame = spark.read.parquet(source)
    frame.mapInArrow(partial(failing_once, folder), frame.schema).createTempView("flaky")
    check("through", "parquet", table="flaky")
    check("through-csv", "csv", table="flaky")

    def flaky(names):
        feed = opened.feed(names)
        decode = feed.decode
        return feed._replace(decode=lambda batches: failing_once(folder, decode(batches)))

    opened = opening.open_frame(spark, opening.Source(source))
    with mock.patch("id3spark.cli.engine.open_frame") as open_frame:
        open_frame.return_value = dataclasses.replace(opened, feeder=flaky)
        check("direct", "parquet", input=source)
    assert len(list(Path(folder).glob("failed-*"))) == 3
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])

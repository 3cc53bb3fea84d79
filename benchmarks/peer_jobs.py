"""Other learners as jobs for `spark-submit`. The arguments are a function's name and its paths.

A last argument `--jit` gives the JVMs the options that our own jobs set.
"""

import os
import sys
import time

from pyspark.sql import SparkSession
lazy from pyspark.ml import PipelineModel

lazy from benchmarks import peers
lazy from id3spark.spark.session.jit import tuned


def main(spark: SparkSession, job: str, *paths: str) -> None:
    match job, *paths:
        case ["idle"]:
            tasks = os.process_cpu_count() or 1
            spark.range(0, tasks, 1, tasks).mapInArrow(lambda rows: rows, "id long").collect()
        case ["mllib" | "xgboost", source, saved, *unseen]:
            frame = spark.read.parquet(source).drop("id")
            pipeline = peers.on_spark(frame, getattr(peers, job)())
            pipeline.write().overwrite().save(saved)
            if unseen:  # the accuracy, and the seconds that it has added to the job
                began = time.perf_counter()
                accuracy = peers.spark_accuracy(pipeline, spark.read.parquet(*unseen))
                print(accuracy, time.perf_counter() - began)
        case ["score", saved, source, output]:
            scored = PipelineModel.load(saved).transform(spark.read.parquet(source))
            scored.select("id", "prediction", "probability").write.parquet(output, "overwrite")


if __name__ == "__main__":
    conf, arguments = {"spark.log.level": "WARN"}, sys.argv[1:]
    if arguments[-1] == "--jit":
        conf, arguments = tuned(conf), arguments[:-1]
    main(SparkSession.builder.config(map=dict(conf)).getOrCreate(), *arguments)

"""Driver programs: `python scenarios.py NAME ARGUMENT...` runs one and prints `passed`."""

import gc
import json
import os
import signal
import sys
import threading
import time
import urllib.request
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest
from pyspark import TaskContext
from pyspark.ml import PipelineModel
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from id3spark import ID3Classifier, UserError, __version__, sklearn
from id3spark.cli.score import score
from id3spark.spark.engine.dataset import SparkDataset
from id3spark.spark.session import jit
from id3spark.spark.session.starting import session


def start(place, **conf):
    builder = SparkSession.builder
    if place.startswith("sc:"):
        return builder.remote(place).getOrCreate()
    conf = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2"} | conf
    return builder.master(place).config(map=conf).getOrCreate()


def rows_and_tree(spark, count=3000):
    """A frame with a noisy label, and the rules that the local engine finds in it."""
    random = np.random.default_rng(0)
    codes = random.integers(0, 4, (count, 5))
    table = pd.DataFrame(np.array([*"abcd"])[codes], columns=[*"vwxyz"])
    labels = pd.Series((codes[:, 0] * codes[:, 1] + random.integers(0, 2, count)) % 3, name="label")
    local = sklearn.ID3Classifier().fit(table, labels)
    table = table.assign(label=labels, expected=local.predict(table))
    return spark.createDataFrame(table).repartition(4), local.export("rules")


def fit_and_score(frame, rules, **params):
    model = ID3Classifier(exclude=["expected"], **params).fit(frame)
    assert model.export("rules") == rules
    assert model.transform(frame).where("prediction != expected").count() == 0


def package_places(spark):
    def place(_):
        return __import__("id3spark").__file__

    return {row[0] for row in spark.range(8).select(F.udf(place)("id")).collect()}


def shipped(place):
    """The executors' Python lacks the package."""
    spark = start(place)
    (rows := Path("rows.csv").resolve()).write_text("a,label\nx,yes\ny,no\n")
    assert ID3Classifier().fit(rows).export("rules") == "a=x -> yes\na=y -> no\n"
    fit_and_score(*rows_and_tree(spark))
    assert all(f"id3spark-{__version__}.zip" in place for place in package_places(spark))
    spark.stop()


def refused(*pythons_and_messages):
    for python, message in zip(pythons_and_messages[::2], pythons_and_messages[1::2], strict=True):
        os.environ["PYSPARK_PYTHON"] = python
        spark = start("local[1]")
        with pytest.raises(UserError, match=message):
            ID3Classifier().fit(spark.sql("select 'x' a, 'yes' label"))
        spark.stop()


def during(job, fault):
    """While this holds, the first task of the job to get there calls `fault`."""
    mark, reduce = os.path.abspath(fault.__name__), SparkDataset.reduce

    def once(items):
        yield from items
        try:
            os.mkdir(mark)
        except FileExistsError:
            return
        fault()

    def reduce_with_fault(self, merge, keys, name, *more):
        return reduce(self.map(once) if name == job else self, merge, keys, name, *more)

    return mock.patch.object(SparkDataset, "reduce", reduce_with_fault)


def kill_executor():
    parents = psutil.Process().parents()
    next(p for p in parents if "CoarseGrainedExecutorBackend" in " ".join(p.cmdline())).kill()
    os._exit(1)


def fail_task():
    raise OSError(f"attempt {TaskContext.get().attemptNumber()} fails")


def faults(master):
    """On two executors that have the package installed."""
    spark = start(master, **{"spark.ui.enabled": "true", "spark.ui.port": "0"})
    frame, rules = rows_and_tree(spark)
    with during("level 2", kill_executor), during("level 3", fail_task):
        fit_and_score(frame, rules, levelByLevel=True)
    assert Path("kill_executor").exists() and Path("fail_task").exists()
    assert not any(".zip" in place for place in package_places(spark))

    def ask(what):
        port = spark.sparkContext.uiWebUrl.rpartition(":")[2]
        url = f"http://127.0.0.1:{port}/api/v1/applications/{spark.sparkContext.applicationId}"
        return json.load(urllib.request.urlopen(f"{url}/{what}"))

    assert any(not executor["isActive"] for executor in ask("allexecutors"))
    names = {job.get("description") for job in ask("jobs")}
    assert names >= {f"id3spark: level {depth}" for depth in range(5)}
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()

    driver = os.getpid()

    def press_ctrl_c():
        os.kill(driver, signal.SIGINT)
        time.sleep(5)

    with during("level 1", press_ctrl_c), pytest.raises(KeyboardInterrupt):
        fit_and_score(frame, rules, levelByLevel=True)
    assert Path("press_ctrl_c").exists()
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()
    spark.stop()


def worker_lost(master):
    """A worker dies with its executor, in a scoring task that has already handed on rows."""
    spark, mark = start(master), os.path.abspath("lost")
    frame, _ = rows_and_tree(spark)
    model = ID3Classifier(exclude=["expected"]).fit(frame)
    model.write().save("model")

    def lose_worker_once(batches):
        yield from batches
        try:
            os.mkdir(mark)
        except FileExistsError:
            return
        parents = psutil.Process().parents()
        worker = next(p for p in parents if "deploy.worker.Worker" in " ".join(p.cmdline()))
        os.killpg(worker.pid, signal.SIGKILL)
        os._exit(1)

    frame.mapInArrow(lose_worker_once, frame.schema).createTempView("today")
    report = score(model="model", table="today", output="out")
    assert os.path.exists(mark)
    scored = pd.read_parquet("out")
    assert report["rows_in"] == report["rows_out"] == len(scored) == 3000
    assert report["predictions"] == scored["expected"].astype(str).value_counts().to_dict()
    assert (scored["prediction"] == scored["expected"]).all()
    spark.stop()


def table_rows(place, name, file):
    """Save a catalog table where the test can read it."""
    pq.write_table(start(place).table(name).toArrow(), file)


def pipeline(path, rows):
    spark = start("local[2]")
    scored = PipelineModel.load(path).transform(spark.read.parquet(rows))
    assert [row.guess == row.expected for row in scored.collect()] == [True] * 40
    spark.stop()


def soak(unix_sockets):
    """Tasks of several megabytes in and out, over and over."""
    conf = {"spark.python.unix.domain.socket.enabled": unix_sockets}
    spark = start("local[2]", **conf)
    cells = [f"concat('v', pmod(xxhash64(id, {n}), {n + 2})) f{n}" for n in range(20)]
    frame = spark.range(0, 400_000, 1, 2).selectExpr(*cells)
    frame = frame.selectExpr("*", "f0 = f1 or f2 = 'v1' label")
    jvm, readings = spark.sparkContext._jvm, []
    for _ in range(8):
        model = ID3Classifier().fit(frame)
        assert model.transform(frame).where("prediction != label").count() == 0
        gc.collect()
        jvm.System.gc()
        time.sleep(0.5)  # Spark's cleaner frees more once a collection has told it to
        jvm.System.gc()
        heap = jvm.java.lang.Runtime.getRuntime()
        workers = [p for p in psutil.Process().children(True) if "python" in p.name()]
        readings.append(
            {
                "driver": psutil.Process().memory_info().rss >> 20,
                "heap": (heap.totalMemory() - heap.freeMemory()) >> 20,
                "worker": max(p.memory_info().rss for p in workers) >> 20,
                "workers": len(workers),
                "threads": threading.active_count(),
            }
        )
    readings = pd.DataFrame(readings)
    print(readings)
    growth = readings[6:].min() - readings[1:4].max()
    # The heap after a collection wavers by about 20 MB for each task thread. A worker or a
    # thread that leaked in each round would add three.
    assert (growth <= pd.Series([20, 45, 30, 2, 2], readings.columns)).all()
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()
    spark.stop()


def java_options(master):
    """A command's session adds to the user's options, and reaches the running driver."""
    own = {"spark.executor.defaultJavaOptions": "-Dwho=user", "spark.driver.host": "127.0.0.1"}
    with session(master, conf=own) as spark:
        asked = "java_method('java.lang.System', 'getProperty', 'who')"
        assert spark.range(1).selectExpr(asked).first()[0] == "user"
        commands = [" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])]
        ours = [c for c in commands if spark.sparkContext.applicationId in c]
        assert ours and all(jit.OPTIMISE_LATER in command for command in ours)
        jit._never_optimise(spark.sparkContext._gateway)  # `tuned` would hide a failure


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    print("passed")

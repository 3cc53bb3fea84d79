"""Choosing how a session reaches a path: through its JVM, or through Spark Connect."""

import os
import socket

from pyspark.sql import SparkSession
from pyspark.sql.functions import udf

from id3spark.io.storage.filesystems import Storage, trial_file
from id3spark.spark.storage.connect import connect_storage
from id3spark.spark.storage.hadoop import hadoop_storage

_PROBES = 256  # rows, which Spark spreads over one task for each core


def spark_storage(spark: SparkSession, path: str, writing: bool) -> Storage | None:
    """None if the path is on this machine's disks."""
    if hasattr(spark, "_jvm"):
        return hadoop_storage(spark, path, {})
    return connect_storage(spark, path, writing)


def lost_with_driver(spark: SparkSession, path: str) -> bool:
    """Whether the driver runs in cluster mode, and no other machine sees this local path."""
    if not hasattr(spark, "_jvm"):  # a Connect client is not the driver
        return False
    # Kubernetes starts its driver in client mode, inside a pod of the cluster.
    in_pod = spark.conf.get("spark.kubernetes.submitInDriver", "false") == "true"
    if not in_pod and spark.conf.get("spark.submit.deployMode", "client") != "cluster":
        return False
    driver = socket.gethostname()
    with trial_file(path) as trial:
        seen_elsewhere = udf(
            lambda _: socket.gethostname() != driver and os.path.exists(trial),
            "boolean",
            useArrow=False,
        )
        return spark.range(_PROBES).where(seen_elsewhere("id")).count() == 0

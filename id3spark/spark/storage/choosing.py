"""Choosing how a session reaches a path: through its JVM, or through Spark Connect."""

from pyspark.sql import SparkSession

from id3spark.io.storage.filesystems import Storage
from id3spark.spark.storage.connect import connect_storage
from id3spark.spark.storage.hadoop import hadoop_storage


def spark_storage(spark: SparkSession, path: str, writing: bool) -> Storage | None:
    """None if the path is on this machine's disks."""
    if hasattr(spark, "_jvm"):
        return hadoop_storage(spark, path, {})
    return connect_storage(spark, path, writing)

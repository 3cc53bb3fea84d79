"""Which file system a path lies on.

This is the one place where `io` reaches into `spark`, and only for a caller who brings a session:
`load_model` and `save_model` take one.
"""

import os

lazy from pyspark.sql import SparkSession

from id3spark.errors import UserError
from id3spark.io.files import local_path
from id3spark.io.storage.filesystems import LocalStorage, Storage
lazy from id3spark.spark.storage.choosing import lost_with_driver, spark_storage


def locate(
    path: str | os.PathLike[str], spark: SparkSession | None, writing: bool = False
) -> tuple[Storage, str]:
    """The file system of a path, and its full name there.

    With a session, a path means what it means to Spark: without a scheme, it lies on Hadoop's
    default file system.
    """
    if not (path := os.fspath(path)):
        raise UserError("A path is empty.")
    if spark is None and local_path(path) is None:
        raise UserError(f"{path} is not on this machine, so it needs the Spark engine.")
    storage = (spark and spark_storage(spark, path, writing)) or LocalStorage()
    return storage, storage.resolve(path)


def only_on_driver(path: str, spark: SparkSession | None) -> bool:
    """Whether a resolved path of this machine would be lost with a cluster-mode driver."""
    return spark is not None and lost_with_driver(spark, path)

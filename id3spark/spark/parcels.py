"""Sending a model or a task of any size to tasks, and unpacking it once per worker."""

import hashlib
import os
import pickle
import tempfile
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import SparkSession

from id3spark.spark.shipping import ship

Content = TypeVar("Content")

# Connect sends a closure with every request about its DataFrame, in at most 128 MiB.
# Classic Spark broadcasts a large closure by itself.
INLINE_BYTES = 4 << 20


@dataclass(frozen=True)
class Parcel(Generic[Content]):
    name: str  # from a hash of the content
    size: int  # before compression
    content: bytes | None = field(compare=False)  # None where it travels as a session's file

    @staticmethod
    def of(value: Content, spark: SparkSession) -> "Parcel[Content]":
        ship(spark)
        pickled = cloudpickle.dumps(value, protocol=5)
        content = pa.compress(pickled, "zstd", asbytes=True)
        name = f"id3spark-{hashlib.sha256(content).hexdigest()}"
        if len(content) <= INLINE_BYTES or isinstance(spark, SparkSession):
            return Parcel(name, len(pickled), content)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(content)
            spark.addArtifacts(os.path.join(folder, name), file=True)
        return Parcel(name, len(pickled), None)

    def open(self) -> Content:
        return _unpacked(self)


@lru_cache(maxsize=2)
def _unpacked(parcel: Parcel[Any]) -> Any:
    """A worker serves many tasks, and a large model takes longer to prepare than a task to run."""
    content = parcel.content
    if content is None:
        from pyspark import SparkFiles  # which a Connect client may lack

        content = Path(SparkFiles.get(parcel.name)).read_bytes()
    return pickle.loads(pa.decompress(content, parcel.size, "zstd"))

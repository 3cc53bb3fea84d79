"""Sending a model or a task of any size to tasks, and unpacking it once per worker."""

import hashlib
import os
import pickle
import tempfile
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import SparkSession
lazy from pyspark import SparkFiles

from id3spark.spark.session.compiling import receive_kernels, send_kernels
from id3spark.spark.session.shipping import ship
from id3spark.wording import INTERFACE

# Connect sends a closure with every request about its DataFrame, in at most 128 MiB.
# Classic Spark broadcasts a large closure by itself.
INLINE_BYTES = 4 << 20


@dataclass(frozen=True)
class Broadcast[Content]:
    """A compressed pickle, with the interface for which a task is to word its messages."""

    name: str  # from a hash of the content
    size: int  # before compression
    content: bytes | None = field(compare=False)  # None where it travels as a session's file
    kernels: str | None  # the session's file of compiled kernels

    @staticmethod
    def of[Value](value: Value, spark: SparkSession) -> Broadcast[Value]:
        ship(spark)
        kernels = send_kernels(spark)
        pickled = cloudpickle.dumps((value, INTERFACE.get()), protocol=5)
        content = pa.compress(pickled, "zstd", asbytes=True)
        name = f"id3spark-{hashlib.sha256(content).hexdigest()}"
        if len(content) <= INLINE_BYTES or isinstance(spark, SparkSession):
            return Broadcast(name, len(pickled), content, kernels)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(content)
            spark.addArtifacts(os.path.join(folder, name), file=True)
        return Broadcast(name, len(pickled), None, kernels)

    def open(self) -> Content:
        if self.kernels:
            receive_kernels(self.kernels)
        value, interface = _unpacked(self)
        INTERFACE.set(interface)
        return value


@lru_cache(maxsize=2)
def _unpacked(broadcast: Broadcast[Any]) -> Any:
    """A worker serves many tasks, and a large model takes longer to prepare than a task to run."""
    content = broadcast.content
    if content is None:
        content = Path(SparkFiles.get(broadcast.name)).read_bytes()
    return pickle.loads(pa.decompress(content, broadcast.size, "zstd"))

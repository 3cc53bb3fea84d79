"""Compiling the kernels once for a whole job, while Spark starts, and sending them to executors.

This is for where those that came with the package do not fit the processor or numba's version.
Otherwise the driver and every Python worker would each compile them, one after the other, as the
first levels need them. Whatever fails here only costs that time.
"""

import atexit
import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

lazy from py4j.protocol import Py4JError
lazy from pyspark import SparkFiles
lazy from pyspark.errors import PySparkException
lazy from pyspark.sql import SparkSession

from id3spark.core import compiled

_MOST_SECONDS = 60

_rehearsals: list[subprocess.Popen[bytes]] = []
_sent: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


@cache
def compile_ahead() -> None:
    """Start compiling what training needs, in a process of its own, unless that has been done."""
    if compiled.candidates(compiled.rehearsed()) or compiled.folder() is None:
        return
    with suppress(OSError):
        rehearsal = subprocess.Popen(
            [sys.executable, "-m", "id3spark.cli.rehearsal"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        atexit.register(rehearsal.kill)
        _rehearsals.append(rehearsal)


def send_kernels(spark: SparkSession) -> str | None:
    """Give executors all that this machine has compiled, as a file of the session, and name it."""
    with _lock:
        while _rehearsals:
            with suppress(subprocess.TimeoutExpired):
                _rehearsals.pop().wait(_MOST_SECONDS)
        if not (files := compiled.kept()):
            return None
        name = "id3spark-" + hashlib.sha256(" ".join(f.name for f in files).encode()).hexdigest()
        sent = _sent.setdefault(getattr(spark, "sparkContext", spark), set())
        if name not in sent:
            sent.add(name)
            with suppress(OSError, PySparkException, Py4JError):
                (bundle := Path(scratch_folder(), name)).write_bytes(
                    pickle.dumps({file.name: file.read_bytes() for file in files})
                )
                spark.addArtifacts(str(bundle), file=True)
        return name


@cache
def receive_kernels(name: str) -> None:
    """In a task."""
    with suppress(OSError):
        compiled.received |= pickle.loads(Path(SparkFiles.get(name)).read_bytes())


@cache
def scratch_folder() -> str:
    """For files of the session. It lasts as long as the process, for executors that join later."""
    folder = tempfile.TemporaryDirectory(prefix="id3spark-", delete=False)
    atexit.register(folder.cleanup)
    return folder.name

"""Making sure that executors can run this package, before the first task that needs it."""

import importlib.metadata
import importlib.resources
import logging
import os
import shutil
import site
import sys
import threading
import weakref
import zipfile
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from pyspark.sql import SparkSession
from pyspark.sql.functions import udf

from id3spark.errors import UserError
from id3spark.spark.session.compiling import scratch_folder
from id3spark.spark.session.masters import is_local
from id3spark.version import __version__

log = logging.getLogger("id3spark")

_LEAST_SPARK = (4, 3)
_LIBRARIES = ("numba", "numpy", "pandas", "pyarrow")  # compiled, so a zip cannot carry them
_PROBES = 256  # rows, which Spark spreads over one task for each core

_ready: weakref.WeakSet[Any] = weakref.WeakSet()
_lock = threading.Lock()


class Worker(NamedTuple):
    """What a Python process of an executor has."""

    python: str
    version: str | None  # of this package
    lacks: str  # libraries, separated by spaces
    has_chardet: bool = True  # which tasks need for text that is not UTF-8


def ship(spark: SparkSession) -> None:
    """Send the package to executors that lack it, or say what they need. It acts once."""
    context = getattr(spark, "sparkContext", None)  # Connect has none
    with _lock:
        if (context or spark) in _ready:
            return
        if tuple(map(int, spark.version.split(".")[:2])) < _LEAST_SPARK:
            least = ".".join(map(str, _LEAST_SPARK))
            raise UserError(f"id3spark needs Spark {least} or newer, not {spark.version}.")
        workers = [] if context and _runs_in_this_python(context) else _workers(spark)
        if needs_package(workers):
            log.info(f"sending id3spark {__version__} to the executors")
            spark.addArtifacts(_archive(), pyfile=True)
        if not all(worker.has_chardet for worker in workers) and find_spec("chardet"):
            spark.addArtifacts(_archive("chardet"), pyfile=True)
        _ready.add(context or spark)


def needs_package(workers: Iterable[Worker]) -> bool:
    """Whether some worker lacks the package. Raises where sending it would not be enough."""
    absent = False
    for python, version, lacks, _ in workers:
        other = (
            f"or name a Python that has it in PYSPARK_PYTHON before Spark starts "
            f"(the driver runs {sys.executable})."
        )
        if lacks:
            raise UserError(
                f"The executors' Python, {python}, lacks what id3spark needs. "
                f"Run `{python} -m pip install {lacks}` on each executor, {other}"
            )
        if version not in (None, __version__):
            raise UserError(
                f"The executors' Python, {python}, has id3spark {version}, and the driver has "
                f"{__version__}. Install {__version__} on each executor, {other}"
            )
        absent |= version is None
    return absent


def _runs_in_this_python(context: Any) -> bool:
    """True in local mode with the package installed, where asking would only cost a job."""
    python = shutil.which(context.pythonExec) or ""
    installed = importlib.metadata.distributions(name="id3spark", path=site.getsitepackages())
    return (
        is_local(context.master)
        and os.path.dirname(python) == os.path.dirname(sys.executable)
        and os.path.samefile(python, sys.executable)
        and any(found.version == __version__ for found in installed)
    )


def _workers(spark: SparkSession) -> list[Worker]:
    # Without Arrow, so that it also runs where pyarrow is what is lacking.
    probe = udf(_probe(), "array<string>", useArrow=False)
    rows = spark.range(_PROBES).select(probe("id")).collect()
    found = dict.fromkeys(tuple(row[0]) for row in rows)
    return [Worker(python, version, lacks, bool(has)) for python, version, lacks, has in found]


def _probe() -> Callable[[int], list[str | None]]:
    """A nested function travels by value, so it runs where this module cannot be imported."""

    def id3spark_check(_: int) -> list[str | None]:
        from importlib import import_module
        from importlib.util import find_spec

        found = find_spec("id3spark")
        # A spec without an origin is only a directory of that name.
        version = import_module("id3spark").__version__ if found and found.origin else None
        lacks = " ".join(name for name in _LIBRARIES if not find_spec(name))
        return [sys.executable, version, lacks, "yes" if find_spec("chardet") else ""]

    return id3spark_check


@cache
def _archive(package: str = "id3spark") -> str:
    """A package as a zip, less its compiled parts, which a zip cannot offer."""
    path = os.path.join(scratch_folder(), f"{package}-{__version__}.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        pending = [(package, importlib.resources.files(package))]
        while pending:
            name, entry = pending.pop()
            if entry.is_dir() and entry.name != "__pycache__":
                pending += [(f"{name}/{child.name}", child) for child in entry.iterdir()]
            elif entry.is_file() and not name.endswith((".so", ".pyd")):
                archive.writestr(name, entry.read_bytes())
    return path

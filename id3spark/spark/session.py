"""The Spark session of a command."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pyspark.sql import SparkSession

from id3spark.errors import UserError

_LEAST_JAVA = 17
_INSTALL_JAVA = {
    "apt-get": "sudo apt-get install -y openjdk-17-jre-headless",
    "dnf": "sudo dnf install -y java-21-openjdk-headless",
    "brew": "brew install --cask temurin@21",
    "winget": "winget install EclipseAdoptium.Temurin.21.JRE",
}


@contextmanager
def session(
    master: str | None = None, remote: str | None = None, conf: Mapping[str, str] | None = None
) -> Iterator[SparkSession]:
    """A session that this process already has, or a new one that ends with the context."""
    if (active := SparkSession.getActiveSession()) is not None:
        yield active
        return
    builder = SparkSession.builder
    if remote := remote or (None if master else os.environ.get("SPARK_REMOTE")):
        builder = builder.remote(remote)
    elif "PYSPARK_GATEWAY_PORT" not in os.environ:  # else spark-submit has started the JVM
        _require_java()
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.master(master or "local[*]")
    interrupt = signal.getsignal(signal.SIGINT)
    spark = builder.config(map=dict(conf or {})).getOrCreate()
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield spark
    finally:
        spark.stop()


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    printed = subprocess.run([java, "-version"], capture_output=True).stderr if java else b""
    version = re.search(rb'version "(?:1\.)?(\d+)', printed)
    if version and int(version[1]) >= _LEAST_JAVA:
        return
    found = f"Java {int(version[1])}" if version else "none"
    lines = (line for tool, line in _INSTALL_JAVA.items() if shutil.which(tool))
    raise UserError(
        f"Spark needs Java {_LEAST_JAVA} or later, and {'JAVA_HOME' if home else 'PATH'} has "
        f"{found}. Run `{next(lines, 'conda install -c conda-forge openjdk=21')}`"
        f"{' and unset JAVA_HOME' if home else ''}, or add --engine local."
    )

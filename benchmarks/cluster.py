"""A standalone master and a worker for each core, on loopback, with a `viewfs://` mount."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from id3spark.core.dataset import local_threads

_HOST, _MOUNT = "127.0.0.1", "viewfs://bench/out"
_BIN = Path(pyspark.__file__).with_name("bin")
_START_SECONDS = 120
_ENVIRONMENT = {"SPARK_LOCAL_IP": _HOST, "PYSPARK_PYTHON": sys.executable}


def far(path: str | Path) -> str:
    """A path below `out/` as a URI that only Hadoop can open."""
    return f"{_MOUNT}/{Path(path).resolve().relative_to(Path('out').resolve())}"


@dataclass(frozen=True)
class Standalone:
    master: str
    folder: Path  # for the logs

    @property
    def conf(self) -> dict[str, str]:
        return {
            "spark.master": self.master,
            "spark.driver.host": _HOST,
            "spark.driver.memory": "4g",
            "spark.executor.memory": "6g",  # MLlib needs that much
            "spark.executor.cores": "1",
            "spark.executorEnv.NUMBA_CACHE_DIR": "numba",  # in each new executor's own folder
            "spark.executorEnv.PYTHONPATH": os.getcwd(),
            "spark.hadoop.fs.viewfs.mounttable.bench.link./out": Path("out").resolve().as_uri(),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }

    def command(self, *arguments: str) -> list[str]:
        flags = [f"--conf={key}={value}" for key, value in self.conf.items()]
        return [str(_BIN / "spark-submit"), *flags, *arguments]

    def submit(self, *arguments: str) -> str:
        """Run a job with empty caches and nothing warm, and give what it prints."""
        with tempfile.TemporaryDirectory() as empty:
            cold = {"NUMBA_CACHE_DIR": empty, "PYTHONPATH": os.getcwd()}
            done = subprocess.run(
                self.command(*arguments),
                env=os.environ | _ENVIRONMENT | cold,
                capture_output=True,
                text=True,
            )
        if done.returncode:
            raise SystemExit(f"{arguments} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        return done.stdout

    @contextmanager
    def session(self) -> Iterator[SparkSession]:
        """A session as a notebook starts it, on the JVM's own defaults."""
        os.environ.update(_ENVIRONMENT)
        with SparkSession.builder.config(map=dict(self.conf)).getOrCreate() as spark:
            spark.sparkContext.setLogLevel("ERROR")
            yield spark

    @contextmanager
    def connect_server(self) -> Iterator[str]:
        """A Spark Connect server on this cluster, in a process of its own, and its URL."""
        port, binding = _free_port(), "--conf=spark.connect.grpc.binding"
        server = "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"
        command = self.command(f"{binding}.address={_HOST}", f"{binding}.port={port}", *server)
        with _running(command, self.folder / "connect.log", "Spark Connect server started"):
            yield f"sc://{_HOST}:{port}"


@contextmanager
def standalone() -> Iterator[Standalone]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(kind: str, name: str, ready: str, *arguments: str) -> None:
            main = f"org.apache.spark.deploy.{kind.lower()}.{kind}"
            command = [str(_BIN / "spark-class"), main, "-h", _HOST, "--webui-port", "0"]
            stack.enter_context(_running([*command, *arguments], folder / f"{name}.log", ready))

        start("Master", "master", "ALIVE", "-p", str(port := _free_port()))
        master = f"spark://{_HOST}:{port}"
        for name in map(str, range(local_threads())):
            share = "-c", "1", "-m", "6g", "-d", str(folder / name)
            start("Worker", name, "Successfully registered", *share, master)
        yield Standalone(master, folder)


@contextmanager
def _running(command: list[str], log: Path, ready: str) -> Iterator[None]:
    """A process, from when its log says that it is ready."""
    no_rest = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
    environment = os.environ | _ENVIRONMENT | no_rest
    with (
        log.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=out, env=environment) as process,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while ready not in log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{command[1]} did not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.2)
            yield
        finally:
            process.terminate()


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as server:
        return server.getsockname()[1]

"""Spark's own servers, each in a process of its own that listens on the loopback interface."""

import socket
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import STDOUT

import pyspark

from tests.deployment.processes import started, wait_for

SPARK = Path(pyspark.__file__).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def _server(log, ready, *command, **env):
    """A server that has written the words `ready` to its log."""
    env |= {"SPARK_HOME": SPARK, "SPARK_SCALA_VERSION": "2.13", "SPARK_DAEMON_MEMORY": "512m"}
    with (
        log.open("w") as file,
        started(*command, cwd=log.parent, env=env, stdout=file, stderr=STDOUT) as process,
    ):
        wait_for(lambda: ready in log.read_text(), process)
        yield process


@contextmanager
def standalone(folder):
    """The URL of a master with two workers of one core each. They can write no cache at home."""
    port, launch = free_port(), SPARK / "bin/spark-class"
    url, loopback = f"spark://127.0.0.1:{port}", ("--host", "127.0.0.1", "--webui-port", 0)
    master = launch, "org.apache.spark.deploy.master.Master", *loopback, "--port", port
    worker = launch, "org.apache.spark.deploy.worker.Worker", *loopback, "-c", 1, "-m", "1g"
    nowhere = {"HOME": "/dev/null", "XDG_CACHE_HOME": "/dev/null"}
    no_rest = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
    with ExitStack() as stack:
        stack.enter_context(_server(folder / "master.log", "ALIVE", *master, **no_rest))
        for name in ("one", "two"):
            command = *worker, "--work-dir", folder / name, url
            log = folder / f"{name}.log"
            stack.enter_context(_server(log, "Successfully registered", *command, **nowhere))
        yield url


@contextmanager
def connect_server(folder, python, conf):
    """The URL and the process of a Spark Connect server whose tasks run in this Python."""
    conf = conf | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": (port := free_port()),
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
    }
    command = [SPARK / "bin/spark-submit", "--master", "local[2]"]
    command += [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    log = folder / "connect.log"
    with _server(log, "Spark Connect server started", *command, PYSPARK_PYTHON=python) as process:
        yield f"sc://127.0.0.1:{port}", process

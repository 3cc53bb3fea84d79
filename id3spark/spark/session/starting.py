"""The Spark session of a command."""

import logging
import os
import re
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession
lazy import grpc

from id3spark.errors import UserError
from id3spark.spark.session.java import heap_megabytes, require_java
from id3spark.spark.session.jit import OPTIMISE_LATER, tuned
from id3spark.spark.session.masters import is_local
from id3spark.spark.session.pandas_warning import without_pandas_warning
from id3spark.wording import named
lazy from id3spark.spark.session.retrying import OneMinutePolicy

log = logging.getLogger("id3spark")

_CONNECT_SECONDS = 15  # Spark's client would go on trying for ten minutes
_CANCEL_SECONDS = 5
_QUERY_LOGGERS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")  # repeat each error
_EVERYWHERE = {
    "spark.ui.showConsoleProgress": "false",
    "spark.serializer.objectStreamReset": "4",  # else a spilling task holds 100 cached batches
}
_ON_THIS_MACHINE = {
    "spark.ui.enabled": "false",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
}
# Failures that the user can mend, by a mark in Spark's message.
_MENDABLE = {
    r"(No space left on device|Disk quota exceeded|File too large)": "Spark cannot write: {}.",
    r"\[FAILED_READ_FILE[.\w]*\] (.*?)\.? *(?:SQLSTATE|$)": "{}.",
    r"OutOfMemoryError: (.*)": "Spark ran out of memory ({}). Raise spark.driver.memory or "
    "spark.executor.memory.",
}


@contextmanager
def session(
    master: str | None = None,
    remote: str | None = None,
    conf: Mapping[str, str] | None = None,
    verbose: bool = False,
) -> Iterator[SparkSession]:
    """A session that this process already has, or a new one that ends with the context."""
    with ExitStack() as stack:
        if (spark := SparkSession.getActiveSession()) is None:
            remote = remote or (None if master else os.environ.get("SPARK_REMOTE"))
            handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)}
            spark = _start(master, remote, dict(conf or {}), verbose)
            stack.callback(_stop, spark)
            for name in _QUERY_LOGGERS:
                PySparkLogger.getLogger(name).disabled = not verbose
            if threading.current_thread() is threading.main_thread():
                for number, handler in handlers.items():  # PySpark has put in one of its own
                    if callable(handler):
                        signal.signal(number, _cancelling(spark, handler))
                        stack.callback(signal.signal, number, handler)
        try:
            yield spark
        except (PySparkException, Py4JError) as error:
            for mark, message in _MENDABLE.items():
                if found := re.search(mark, str(error), re.MULTILINE):
                    raise UserError(message.format(found[1])) from error
            raise


def _start(
    master: str | None, remote: str | None, conf: dict[str, str], verbose: bool
) -> SparkSession:
    master = master or conf.pop("spark.master", None)
    if remote and not remote.startswith("local"):
        return _connect(remote, conf)
    if python := conf.get("spark.pyspark.python"):  # PySpark itself looks only at the variable
        os.environ["PYSPARK_PYTHON"] = python
    defaults = dict(_EVERYWHERE)
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has started the JVM
        defaults |= {} if verbose else {"spark.log.level": "WARN"}
    else:
        require_java()
        _prepare_environment()
        master = None if remote else master or "local[*]"
        defaults |= _ON_THIS_MACHINE if is_local(master or "local") else {}
    conf = defaults | conf | ({"spark.master": master} if master and not remote else {})
    log.info("starting Spark")
    with tempfile.TemporaryFile() as jvm_log:
        try:
            with _diverted(None if verbose else jvm_log), without_pandas_warning():
                builder = SparkSession.builder
                builder, conf = (builder.remote(remote), conf) if remote else (builder, tuned(conf))
                return builder.config(map=dict(conf)).getOrCreate()
        except (PySparkException, Py4JError) as error:
            jvm_log.seek(0)
            text = (
                f"{getattr(error, 'java_exception', '')}\n{jvm_log.read().decode(errors='replace')}"
            )
            cause = re.search(r"(?:Exception|Error): (.+)|^(Invalid .+)", text, re.MULTILINE)
            reason = (cause[1] or cause[2]) if cause else str(error).split("\n")[0]
            raise UserError(f"Spark did not start: {reason.rstrip('.')}.") from error


def _connect(remote: str, conf: dict[str, str]) -> SparkSession:
    """A URL may hold a token, so no message repeats it."""
    try:
        with without_pandas_warning():  # it also checks for grpc
            spark: Any = SparkSession.builder.remote(remote).getOrCreate()
    except ImportError as error:
        raise UserError(
            f"{named('remote')} needs more packages: pip install 'pyspark[connect]'."
        ) from error
    except (PySparkException, ValueError) as error:
        raise UserError(f"{named('remote')} takes a URL such as sc://host:15002.") from error
    try:
        grpc.channel_ready_future(spark.client._channel).result(_CONNECT_SECONDS)
    except grpc.FutureTimeoutError:
        spark.release_session_on_close = False
        _stop(spark)
        raise UserError(f"No Spark Connect server answers at {remote.split(';')[0]}.") from None
    spark.client.set_retry_policies([OneMinutePolicy()])
    for key, value in conf.items():
        spark.conf.set(key, value)
    return spark


def _prepare_environment() -> None:
    """For a JVM that this process starts. Spark's properties override these."""
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{heap_megabytes()}m")
    own = os.environ.get("SPARK_SUBMIT_OPTS", "").removeprefix(OPTIMISE_LATER)
    os.environ["SPARK_SUBMIT_OPTS"] = f"{OPTIMISE_LATER} {own.strip()}"
    if os.environ.get("LC_ALL") in ("C", "POSIX"):  # Java could open no file with another name
        os.environ["LC_ALL"] = "C.UTF-8"


@contextmanager
def _diverted(file: IO[bytes] | None) -> Iterator[None]:
    """A process that starts in this context writes to the file for as long as it lives."""
    with ExitStack() as stack:
        for stream in (1, 2) if file else ():
            stack.callback(os.close, saved := os.dup(stream))
            stack.callback(os.dup2, saved, stream)
            os.dup2(file.fileno() if file else saved, stream)
        yield


def _cancelling(spark: Any, handler: Callable[..., Any]) -> Callable[..., Any]:
    """Running jobs stop first: they would go on writing into what is being cleared away."""
    context = getattr(spark, "sparkContext", None)

    def cancel() -> None:
        with suppress(PySparkException, Py4JError):
            context.cancelAllJobs() if context else spark.interruptAll()

    def handle(*signalled: Any) -> None:
        # On a thread of its own, because this one's connection is in the middle of a call.
        thread = threading.Thread(target=cancel, daemon=True)
        thread.start()
        thread.join(_CANCEL_SECONDS)
        handler(*signalled)

    return handle


def _stop(spark: SparkSession) -> None:
    with suppress(Py4JError, ConnectionError):  # a JVM that has died has stopped
        spark.stop()

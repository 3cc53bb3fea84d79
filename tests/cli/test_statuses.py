"""Exit statuses: a mistake, a gate, or something to retry."""

import errno
import os
import socket
from unittest import mock

import pytest
from py4j.protocol import Py4JError, Py4JNetworkError
from pyspark.errors import AnalysisException, PythonException
from pyspark.errors.exceptions.base import UnknownException

from id3spark.cli.statuses import failure_of
from id3spark.errors import TransientError, UserError
from id3spark.io.storage.filesystems import LocalStorage

TRAIN = "train --input rows.csv --model m --engine local --quiet"


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("name", "status"),
    [("EIO", 75), ("ESTALE", 75), ("EPIPE", 75), ("ECONNRESET", 75), ("EACCES", 2), ("ENOSPC", 2)],
)
def test_a_failure_of_the_storage_names_the_path_and_the_cause(cli, name, status):
    number = getattr(errno, name)
    with mock.patch.object(LocalStorage, "settle", side_effect=OSError(number, "")):
        outcome = cli(TRAIN)
    assert outcome.status == status
    assert outcome.err.startswith(f"id3spark: m: {os.strerror(number)}.")
    assert not os.path.exists("m")


LOST = "Job aborted: Lost task 0.3: ExecutorLostFailure (executor 1 exited)\n\tat org.apache"
S3 = "[FAILED_READ_FILE.NO_HINT] x\nCaused by: S3Exception: Status Code: 503, try later"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (caused(Py4JError("calling o1.collect"), Py4JNetworkError("empty")), "JVM has died"),
        (UnknownException(LOST), "ExecutorLostFailure (executor 1 exited)"),
        (caused(UserError("Cannot read x."), UnknownException(S3)), "Status Code: 503"),
        (caused(UserError("Cannot list x."), OSError(errno.ESTALE, "")), "Stale"),
        (UnknownException("Job aborted\nCaused by: java.io.IOException: gone away"), "gone away"),
        (UserError("Cannot read x: Input/output error."), "Input/output error"),
        (PythonException("BrokenPipeError: [Errno 32] Broken pipe"), "Broken pipe"),
        (TransientError("x changed while it was read."), "changed"),
        (Py4JError("An error occurred while calling o21.getLocalProperty"), "JVM has died"),
        (OSError("s3a://b/m: the store is down"), "the store is down"),
    ],
)
def test_an_outage_says_retry_and_keeps_its_cause(error, cause):
    status, message = failure_of(error)
    assert (status, message.count(cause), message.count("\n")) == (75, 1, 0)


@pytest.mark.parametrize(
    "error",
    [
        UserError("The label has the value 'Connection refused'."),
        caused(UserError("Cannot read x."), OSError("Invalid gzip header")),
        caused(UserError("No table."), AnalysisException("[TABLE_OR_VIEW_NOT_FOUND] t")),
        caused(UserError("'Slow Down'"), PythonException("id3spark.errors.UserError: 'Slow Down'")),
        caused(OSError("hdfs://m: no"), UnknownException("AccessControlException: no")),
        caused(UserError("x.gz"), UnknownException("java.io.IOException: not a gzip file")),
        FileNotFoundError("hdfs://m: absent"),
    ],
)
def test_a_mistake_stays_one(error):
    assert failure_of(error).status == 2


@pytest.mark.parametrize("error", [KeyError("x"), PythonException("ZeroDivisionError")])
def test_a_bug_keeps_its_stack_trace(error):
    assert failure_of(error) is None


@pytest.mark.parametrize("flags", ["--model m --input {}/rows", "--input rows.csv --model {}/m"])
def test_a_name_node_that_is_down_says_retry_and_a_wrong_scheme_does_not(cli, spark, flags):
    spark.conf.set(tries := "ipc.client.connect.max.retries", "0")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        down = cli("train " + flags.format(f"hdfs://127.0.0.1:{silent.getsockname()[1]}"))
    spark.conf.unset(tries)
    assert (down.status, "Connection refused" in down.err) == (75, True), down.err
    assert cli("train " + flags.format("nosuch://place")).status == 2

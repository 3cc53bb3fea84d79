"""What a failure means to a scheduler: a mistake, a gate, or something to retry.

A message is worded where the failure happens. Whether a retry may help is decided here, once, from
the chain of its causes, because an outage can surface in any reader or writer.
"""

import errno
import os
import re
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from id3spark.cli.command import MISTAKE, RETRY, LimitError
from id3spark.errors import TransientError, UserError

# These need a person. Any other failure of the system may pass.
_LASTING_ERRNOS = {
    *(errno.ENOENT, errno.EACCES, errno.EPERM, errno.EEXIST, errno.EISDIR, errno.ENOTDIR),
    *(errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL, errno.EROFS),
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
}
_LASTING_IN_JAVA = re.compile(
    r"AccessControlException|AccessDenied|UnsupportedFileSystem|ClassNotFound|IllegalArgument"
    r"|FileNotFound|NotDirectory|FileAlreadyExists|QuotaExceeded|NotInMountpoint|No FileSystem"
    r"|Permission denied|No space left on device|quota exceeded|File too large|Incomplete HDFS URI"
    r"|(?i:IOException: .*(not a |can ?not read class|footer|invalid|incorrect|corrupt|compress))"
)
_PASSING_ERRNOS = (
    *(errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.EPIPE, errno.ENOTCONN, errno.EAGAIN),
    *(errno.ECONNRESET, errno.ECONNREFUSED, errno.ECONNABORTED),
    *(errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH),
)
_SYSTEM_WORDS = "|".join(re.escape(os.strerror(number)) for number in _PASSING_ERRNOS)
# How the JVM, Hadoop, the object stores and Spark Connect tell of an outage.
_OUTAGE = re.compile(
    rf"{_SYSTEM_WORDS}|java\.net\.(Connect|Socket|NoRouteToHost|UnknownHost)\w*Exception"
    r"|(Timeout|SafeMode|Standby|Retriable|BlockMissing|FetchFailed)Exception"
    r"|Service ?Unavailable|Slow ?Down|Status Code: (429|5\d\d)"
    r"|ExecutorLostFailure|Python worker exited unexpectedly|masters are unresponsive"
    r"|Master removed our application|SparkContext was shut down|stopped SparkContext"
    r"|StatusCode\.UNAVAILABLE|RETRIES_EXCEEDED|INVALID_HANDLE\.SESSION"
)
_ANY_IO_FAILURE = re.compile(r"java\.io\.IOException: ")
_UNANSWERED = re.compile(r"An error occurred while calling \S+")  # any other has the JVM's trace
_SPARK_PACKAGES = ("py4j", "pyspark", "grpc")


class Failure(NamedTuple):
    status: int
    message: str


def failure_of(error: Exception) -> Failure | None:
    """None for what nobody foresaw, which deserves its stack trace."""
    if isinstance(error, LimitError):
        return Failure(error.status, str(error))
    chain = list(_chain(error))
    outage = next(filter(None, map(_outage, chain)), None)
    if isinstance(error, UserError):
        # A task's error reaches the driver as its message alone.
        passing = isinstance(error, TransientError) or re.search(
            rf": ({_SYSTEM_WORDS})\.$", str(error)
        )
        if not (passing or outage):
            return Failure(MISTAKE, str(error))
        return _retry(str(error), None if passing else outage)
    if isinstance(error, OSError):
        if _lasting(error, chain) and not any(map(_jvm_gone, chain)):
            return Failure(MISTAKE, _system_message(error))
        return _retry(_system_message(error), outage)
    return _retry("Spark failed.", outage) if outage else None


def reader_left(error: BaseException) -> bool:
    """Whether a pipe broke under a command's own printing. Only `cli` writes to standard output."""
    frames = [frame for frame, _ in _frames(error)]
    printer = frames[-1].f_globals.get("__package__") if frames else None
    return isinstance(error, BrokenPipeError) and printer == __package__


def _retry(message: str, cause: str | None) -> Failure:
    told = cause is None or cause.rpartition(": ")[2] in message
    return Failure(RETRY, f"{message}{'' if told else f' The cause: {cause}.'} A retry may help.")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """An error, and those that led to it."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _from_spark(error: BaseException) -> bool:
    return type(error).__module__.partition(".")[0] in _SPARK_PACKAGES


def _jvm_gone(error: BaseException) -> bool:
    """py4j tells of a lost JVM by errors of its own, or lets those of its socket through."""
    kind = type(error).__name__
    if kind == "Py4JNetworkError" or (kind == "Py4JError" and _UNANSWERED.fullmatch(str(error))):
        return True
    modules = (frame.f_globals.get("__name__", "") for frame, _ in _frames(error))
    return isinstance(error, ConnectionError) and any(name.startswith("py4j") for name in modules)


def _frames(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    return traceback.walk_tb(error.__traceback__)


def _outage(error: BaseException) -> str | None:
    """The words for an outage, if this error tells of one."""
    if _jvm_gone(error):
        return "Spark's JVM has died"
    if isinstance(error, OSError) and error.errno in _PASSING_ERRNOS:
        return os.strerror(error.errno)
    if not _from_spark(error):
        return None
    if type(error).__name__ == "FutureTimeoutError":
        return "the server does not answer"
    found = _OUTAGE.search(text := _text(error))
    if not found and not _LASTING_IN_JAVA.search(text):
        found = _ANY_IO_FAILURE.search(text)
    return found and text[found.start() :].partition("\n")[0].rstrip(". ")


def _text(error: BaseException) -> str:
    """Spark's message. Nothing if it carries a task's `UserError`, which may quote any text."""
    try:
        text = str(error)
    except Exception:  # py4j asks the JVM for the text
        return "stopped SparkContext"
    return "" if "id3spark.errors.UserError: " in text else text


def _lasting(error: OSError, chain: list[BaseException]) -> bool:
    if error.errno is not None:
        return error.errno in _LASTING_ERRNOS
    if isinstance(error, FileNotFoundError | PermissionError):
        return True
    return any(_LASTING_IN_JAVA.search(_text(cause)) for cause in chain if _from_spark(cause))


def _system_message(error: OSError) -> str:
    reason = os.strerror(error.errno) if error.errno else str(error).rstrip(".")
    return f"{error.filename}: {reason}." if error.filename else f"{reason}."

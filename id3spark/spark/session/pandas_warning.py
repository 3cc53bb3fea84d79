"""Keeping PySpark's warning about pandas 3 from our callers. Our tasks use only Arrow."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.RLock()  # the filters belong to the process, and tuners fit in threads


@contextmanager
def without_pandas_warning() -> Iterator[None]:
    """For a call that builds a UDF or a session. Other warnings, and the caller's own, stay."""
    with _LOCK, warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "PySpark does not yet fully support pandas", FutureWarning
        )
        yield

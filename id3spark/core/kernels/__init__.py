"""The inner loops, compiled by numba. They see only arrays, allocate nothing and free the GIL.

numba's cache watches one file per function, so a kernel calls only helpers of its own file.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime there is no reference counting, which would cost more than these loops.
_FLAGS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile on first use, and keep the result on disk where there is a place for it."""
    compiled = numba.njit(nogil=True, **_FLAGS)(function)
    if os.path.isfile(function.__code__.co_filename):  # not inside a zip
        with suppress(RuntimeError):  # no writable directory
            compiled.enable_caching()
    return cast(F, compiled)


def helper(function: F) -> F:
    """A function that only kernels call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_FLAGS)(function))

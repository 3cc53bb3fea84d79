"""The inner loops, compiled by numba. They see only arrays, allocate nothing and free the GIL."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core.cgutils import get_item_pointer, get_or_insert_function
from numba.extending import intrinsic

from id3spark.core.kernels.caching import KernelCache

# Without numba's runtime there is no reference counting, which would cost more than these loops.
_FLAGS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, unless this machine or the job's driver has done so before."""
    compiled = numba.njit(nogil=True, **_FLAGS)(function)
    compiled._cache = KernelCache(function)
    return cast(F, compiled)


def helper[F: Callable[..., Any]](function: F) -> F:
    """A function that only kernels call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_FLAGS)(function))


def _prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(matrix)(context, builder, arguments[0])
        cell = get_item_pointer(context, builder, matrix, array, arguments[1:])
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(cell, pointer), flag(0), flag(3), flag(1)])

    return numba.void(matrix, numba.intp, numba.intp), generate


# Starts loading `matrix[row, column]`. The rows of a deep node lie far apart, and without this a
# loop over them spends most of its time waiting for memory.
prefetch: Callable[[Any, Any, Any], None] = intrinsic(_prefetch)

"""numba's cache interface over `core.compiled`."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from id3spark.core import compiled


class KernelCache(NullCache):  # type: ignore[misc]
    """Code is taken from any processor whose instructions this one also has."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._kernel = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"

    def _name(self, signature: Any) -> str:
        variant = hashlib.sha256(f"{compiled.version()} {signature}".encode()).hexdigest()
        return f"{self._kernel}-{variant[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own cache first loads the whole compiler, for a runtime that kernels lack."""
        for entry in compiled.candidates(self._name(signature)):
            with suppress(pickle.UnpicklingError, EOFError):  # cut short by a power cut
                needs, code = pickle.loads(entry)
                if needs <= _processor(context.codegen()):
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        entry = _processor(result.codegen), dumps(result._reduce())
        compiled.keep(self._name(signature), pickle.dumps(entry))


def _processor(codegen: Any) -> set[str]:
    """The platform, and the instruction sets in use. Where those are unknown, the model's name."""
    platform, model, features = codegen.magic_tuple()
    return {platform, *([f for f in features.split(",") if f.startswith("+")] or [model])}

"""Halving the time of a small job, in a process that runs nothing but one command."""

import atexit
import gc
import sys
from typing import Any


class _Absent:
    """pyarrow imports pandas if it can, and numba imports scipy. The local engine uses neither."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name in ("pandas", "scipy") and "pyspark" not in sys.modules:
            raise ModuleNotFoundError(f"{name} is kept out of this command", name=name)


def start_sooner() -> None:
    sys.meta_path.insert(0, _Absent)
    gc.set_threshold(100_000)  # importing numba makes many objects, and no garbage
    atexit.register(gc.freeze)  # skips the last collection

"""Where compiled kernels are kept: on this machine's disk, in the package as it was built, and in
what a driver has sent.

An entry is named for the kernel, its arguments' types, and the source of all kernels. So it holds
wherever the package lies, in a zip too, and a change to any kernel's helper outdates it.
"""

import hashlib
import importlib.metadata
import importlib.resources
import os
import sys
import tempfile
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

lazy from llvmlite.binding import get_host_cpu_features

received: dict[str, bytes] = {}


@cache
def version() -> str:
    """A hash of all that compiled code depends on, apart from the processor."""
    digest = hashlib.sha256(
        f"{sys.version_info[:2]} {importlib.metadata.version('numba')}".encode()
    )
    kernels = importlib.resources.files("id3spark.core") / "kernels"
    for file in sorted(kernels.iterdir(), key=lambda file: file.name):
        digest.update(file.read_bytes() if file.name.endswith(".py") else b"")
    return digest.hexdigest()[:16]


def rehearsed() -> str:
    """The name of an entry that says that this processor's kernels of training are all there."""
    needs = f"{version()} {get_host_cpu_features().flatten()}"
    return f".rehearsed-{hashlib.sha256(needs.encode()).hexdigest()[:16]}"


def _folders() -> list[Path]:
    """numba's chosen one; or else the package's own, which an image may bring, and the user's."""
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    bases = [chosen] if chosen else [str(Path(__file__).with_name("__pycache__")), users]
    return [Path(base, f"id3spark-{version()}") for base in bases]


@cache
def folder() -> Path | None:
    """Where new entries go, if anywhere can be written."""
    for path in _folders():
        with suppress(OSError):
            path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=path):
                return path
    return None


def candidates(name: str) -> list[bytes]:
    """The entries of this name, this machine's own first."""
    found = []
    for path in *_folders(), importlib.resources.files("id3spark.core") / "precompiled":
        with suppress(OSError):
            found.append((path / name).read_bytes())
    return found + ([received[name]] if name in received else [])


def keep(name: str, entry: bytes) -> None:
    """Other processes may be reading, so an entry appears whole."""
    if place := folder():
        with suppress(OSError):
            (draft := place / f".{uuid.uuid4().hex}").write_bytes(entry)
            draft.replace(place / name)


def kept() -> list[Path]:
    return [file for path in _folders() for file in sorted(path.glob("[!.]*"))]

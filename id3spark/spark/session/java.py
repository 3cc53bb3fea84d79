"""The JVM that a command is about to start: whether there is one, and how much memory it gets."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from id3spark.errors import UserError
from id3spark.wording import named

_LEAST_JAVA = 17
_INSTALL_JAVA = {
    "apt-get": "sudo apt-get install -y openjdk-17-jre-headless",
    "dnf": "sudo dnf install -y java-21-openjdk-headless",
    "brew": "brew install --cask temurin@21",
    "winget": "winget install EclipseAdoptium.Temurin.21.JRE",
}
_HEAP_MEGABYTES = (1 << 10, 16 << 10)


def require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    printed = subprocess.run([java, "-version"], capture_output=True).stderr if java else b""
    version = re.search(rb'version "(?:1\.)?(\d+)', printed)
    if version and int(version[1]) >= _LEAST_JAVA:
        return
    found = f"Java {int(version[1])}" if version else "none"
    lines = (line for tool, line in _INSTALL_JAVA.items() if shutil.which(tool))
    raise UserError(
        f"Spark needs Java {_LEAST_JAVA} or later, and {'JAVA_HOME' if home else 'PATH'} has "
        f"{found}. Run `{next(lines, 'conda install -c conda-forge openjdk=21')}`"
        f"{' and unset JAVA_HOME' if home else ''}, or add {named('engine', 'local')}."
    )


def heap_megabytes() -> int:
    """A third of the machine's or the container's memory. Python's workers need the rest."""
    limits = []
    with suppress(AttributeError, ValueError):  # Windows
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):  # no container, or no limit
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    least, most = _HEAP_MEGABYTES
    return min(max(min(limits, default=0) // 3 >> 20, least), most)

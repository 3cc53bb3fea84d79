"""Separate processes and Python environments for the tests of this folder."""

import os
import signal
import subprocess
import sys
import sysconfig
import venv
from contextlib import suppress
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd, env=None, limit=600):
    """A command's output. It gets only Java's place from our environment, unless `env` adds more.

    Whatever it started ends with it, and running past `limit` seconds counts as a stall.
    """
    java = {key: os.environ[key] for key in ("JAVA_HOME", "SPARK_LOCAL_IP") if key in os.environ}
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env={"PATH": os.defpath} | java | {key: str(value) for key, value in (env or {}).items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=limit)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, f"{output[-6000:]}\n{errors[-6000:]}"
    return output


def scenario(name, *arguments, cwd, **env):
    """Run a function of scenarios.py in a driver of its own."""
    script = Path(__file__).with_name("scenarios.py")
    env = {"PYSPARK_PYTHON": sys.executable} | env
    print(output := run(sys.executable, script, name, *arguments, cwd=cwd, env=env))
    assert output.endswith("passed\n")


def python_without(folder, *packages):
    """A Python that has our libraries, but not these packages."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(package in entry.name for package in packages):
            (site / entry.name).symlink_to(entry)
    return Path(folder, "bin", "python"), site

"""Separate processes and Python environments for the tests of this folder."""

import os
import signal
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import contextmanager, suppress
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

CHECKOUT = Path(__file__).parents[2]
LIMIT = 900  # seconds
_BRIEF_JVM = "-XX:TieredStopAtLevel=1"  # these JVMs end before the optimising compiler pays off


@contextmanager
def started(*command, cwd, env=None, **streams):
    """A process that gets only Java's place from our environment, unless `env` adds more.

    It ends with the context, and so does whatever it has started.
    """
    ours = {"PATH": os.defpath, "SPARK_LOCAL_IP": "127.0.0.1", "JAVA_TOOL_OPTIONS": _BRIEF_JVM}
    ours |= {key: os.environ[key] for key in ("JAVA_HOME",) if key in os.environ}
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env=ours | {key: str(value) for key, value in (env or {}).items()},
        text=True,
        start_new_session=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
    ) as process:
        try:
            yield process
        finally:
            kill(process)


def kill(process):
    """Kill a process of `started` and its children, as the loss of their machine would."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def run(*command, cwd, env=None, status=0):
    """A command's output, or its errors if it is to fail. Running past `LIMIT` is a stall."""
    with started(*command, cwd=cwd, env=env) as process:
        output, errors = process.communicate(timeout=LIMIT)
    assert process.returncode == status, f"{output[-6000:]}\n{errors[-6000:]}"
    return errors if status else output


def wait_for(condition, process):
    """Wait until something has happened, which takes a process that is still alive."""
    deadline = time.monotonic() + LIMIT
    while not condition():
        assert process.poll() is None, process.stderr and process.stderr.read()[-6000:]
        assert time.monotonic() < deadline
        time.sleep(0.05)


def scenario(name, *arguments, cwd, **env):
    """Run a function of scenarios.py in a driver of its own."""
    script = Path(__file__).with_name("scenarios.py")
    env = {"PYSPARK_PYTHON": sys.executable} | env
    print(output := run(sys.executable, script, name, *arguments, cwd=cwd, env=env))
    assert output.endswith("passed\n")


def python_without(folder, *packages):
    """A Python that has our libraries, but not these packages."""
    return _python(folder, lambda name: not any(package in name for package in packages))


def python_with_only(folder, *packages):
    """A Python that has what `pip install PACKAGES` would bring, and nothing else."""
    pending, names = list(packages), set()
    while pending:
        installed = distribution(pending.pop())
        names |= {file.parts[0] for file in installed.files}
        needs = map(Requirement, installed.requires or ())
        pending += [need.name for need in needs if not need.marker or need.marker.evaluate()]
    return _python(folder, names.__contains__)


def _python(folder, wanted):
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if wanted(entry.name):
            (site / entry.name).symlink_to(entry)
    return Path(folder, "bin", "python"), site

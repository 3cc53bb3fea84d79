"""scripts/with-java.sh, on a PATH of stand-ins for Java and the package managers."""

import shutil
import subprocess

import pytest

from tests.deployment.processes import CHECKOUT


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def java(version):
    return f"""echo 'openjdk version "{version}" 2025-04-15' >&2"""


@pytest.fixture
def with_java(tmp_path):
    script = (CHECKOUT / "scripts" / "with-java.sh").read_text()
    for system in ("/usr/lib/jvm", "/opt/homebrew", "/usr/local/opt"):
        script = script.replace(system, f"{tmp_path}/system")
    program(tmp_path / "scripts" / "with-java.sh", script)
    (tools := tmp_path / "bin").mkdir()
    for name in ("sh", "sed", "dirname", "mv"):
        (tools / name).symlink_to(shutil.which(name))

    def run(**programs):
        for name, body in programs.items():
            program(tools / name.replace("_", "-"), body)
        command = [tmp_path / "scripts" / "with-java.sh", "sh", "-c", 'echo "ran ${JAVA_HOME-}"']
        return subprocess.run(command, env={"PATH": str(tools)}, capture_output=True, text=True)

    return run


def test_a_recent_java_is_used_as_it_is(with_java):
    assert with_java(java=java("17.0.15"), conda="exit 1").stdout == "ran \n"


@pytest.mark.parametrize("old", [{}, {"java": java("1.8.0_452")}, {"java": java("11.0.2")}])
def test_conda_installs_java_into_the_project_once(with_java, tmp_path, old):
    program(tmp_path / "download/lib/jvm/bin/java", java("21.0.1"))
    for _ in range(2):  # a second download would fail
        done = with_java(conda=f"mv {tmp_path}/download {tmp_path}/.jdk", **old)
        assert done.stdout == f"ran {tmp_path}/.jdk/lib/jvm\n"
    assert "installing" not in done.stderr


def test_apt_installs_java_for_root(with_java, tmp_path):
    program(tmp_path / "download/jdk/bin/java", java("17.0.15"))
    install = f'[ "$1" = update ] || mv {tmp_path}/download {tmp_path}/system'
    assert with_java(id="echo 0", apt_get=install).stdout == f"ran {tmp_path}/system/jdk\n"


@pytest.mark.parametrize(
    ("programs", "line"),
    [({}, "conda create"), ({"id": "echo 1000", "dnf": "", "sudo": "exit 1"}, "sudo sh -c 'dnf")],
)
def test_otherwise_it_stops_with_the_line_to_run(with_java, programs, line):
    done = with_java(**programs)
    assert (done.returncode, done.stdout) == (1, "")
    assert line in done.stderr.splitlines()[-1]

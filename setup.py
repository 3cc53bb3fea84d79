"""The one build step that pyproject.toml cannot declare: compiling the kernels into the package."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithKernels(build_py):
    """If compiling fails, the package still works: it compiles each kernel on first use."""

    def run(self) -> None:
        super().run()
        target = Path("." if self.editable_mode else self.build_lib, "id3spark/core/precompiled")
        shutil.rmtree(target, ignore_errors=True)
        with tempfile.TemporaryDirectory() as cache:
            subprocess.run(
                [sys.executable, "-B", "-m", "id3spark.cli.rehearsal", "--all"],
                cwd=target.parents[2],
                env=os.environ | {"NUMBA_CACHE_DIR": cache},
            )
            for folder in Path(cache).glob("id3spark-*"):
                shutil.copytree(folder, target)


setup(cmdclass={"build_py": BuildWithKernels})

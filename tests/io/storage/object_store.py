"""Local folders made to behave as an object store does, and to fail or die at a chosen step."""

import errno
import itertools
import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from id3spark.io.storage.filesystems import LocalStorage


class Death(BaseException):
    """The process was killed. Nothing that it does afterwards reaches the storage."""


class ObjectStore:
    """A rename copies each file and deletes the original, and a deletion goes file by file.

    Each change is a step. A `glitch` fails the step `at`, and an `outage` or a `death` all from it.
    With `torn`, a file is written in two steps, as on HDFS or a mounted bucket. With `backwards`,
    files are taken in the other order, and each is deleted as soon as it is copied.
    """

    def __init__(self, at=None, fault="death", torn=False, backwards=False, watch=lambda: None):
        self.at, self.fault, self.torn, self.backwards = at, fault, torn, backwards
        self.struck, self._steps, self._watch = False, itertools.count(), watch

    @contextmanager
    def mounted(self):
        methods = {"write": self.write, "move": self.move, "remove": self.remove}
        methods |= {"exchange": lambda *names: False, "settle": lambda path, like: None}
        with mock.patch.multiple(LocalStorage, **{k: staticmethod(m) for k, m in methods.items()}):
            yield self

    def _step(self):
        self._watch()
        step = next(self._steps)
        if self.at is not None and (step == self.at if self.fault == "glitch" else step >= self.at):
            self.struck = True
            raise Death if self.fault == "death" else OSError(errno.EIO, "Input/output error")

    def _files(self, path):
        files = [path] if path.is_file() else [f for f in path.rglob("*") if f.is_file()]
        return sorted(files, reverse=self.backwards)

    def write(self, path, data):
        for written in [data[: len(data) // 2]] * self.torn + [data]:
            self._step()
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_bytes(written)

    def move(self, source, destination):
        if not os.path.exists(source):
            raise FileNotFoundError(source)
        assert not os.path.isdir(destination), "a rename onto a folder nests or fails"
        for file in self._files(Path(source)):
            self.write(Path(destination, file.relative_to(source)), file.read_bytes())
            if self.backwards:
                self.remove(file)
        self.remove(source)

    def remove(self, path):
        for file in self._files(Path(path)):
            self._step()
            file.unlink()
        for folder, _, _ in Path(path).walk(top_down=False) if os.path.isdir(path) else ():
            folder.rmdir()

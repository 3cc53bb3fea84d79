"""Recognising Delta, Iceberg and Hudi tables, on any file system.

Their folders keep the files of deleted rows and of failed writes, and only a log says which files
are live. So such a folder, or any part of it, is never read or written as loose files.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from id3spark.errors import UserError
from id3spark.wording import named

Names = Callable[[str], Iterable[str]]  # what a folder holds

# Each format's folder at the table's root, and a name that this folder then holds.
_LOGS = {
    "delta": ("_delta_log", re.compile(r"\d+\.|_last_checkpoint")),
    "hudi": (".hoodie", re.compile(r"hoodie\.properties")),
    "iceberg": ("metadata", re.compile(r".*\.metadata\.json(\.gz)?$")),
}
TABLE_FORMATS = tuple(_LOGS)
# Globs below a root, for whoever cannot list a folder. A fifth of Delta's commits is enough.
LOG_FILES = (
    *("_delta_log/*[05].json", "_delta_log/*.checkpoint*"),
    *(".hoodie/hoodie.properties", "metadata/*.metadata.json*"),
)
_TOP = re.compile(r"[A-Za-z][\w+.-]+:(//[^/]*)?(?=/|$)")  # a URI's scheme and host


@dataclass(frozen=True)
class LoggedTable:
    """A table whose log says which of its files are live."""

    format: str  # one of `TABLE_FORMATS`
    root: str

    def __str__(self) -> str:
        return f"the {self.format.title()} table {self.root}"

    def not_loose_files(self, path: str) -> UserError:
        """The refusal to read `path`, which is this table or a part of it, file by file."""
        reader = "" if self.format == "delta" else ", on Spark"
        return UserError(
            f"{path} holds files of {self}, and those alone may include deleted rows. Read it as "
            f"a {self.format} table: give {named('input', self.root)} and "
            f"{named('input_format', self.format)}{reader}."
        )


def find_table(paths: Iterable[str], names: Names = os.listdir) -> LoggedTable | None:
    """The table whose root is one of these paths or lies above one. They need not exist.

    Paths are absolute, or URIs. `names` lists a folder of their file system, as `Storage.names`
    does. A folder that cannot be listed is taken to hold no log.
    """
    for folder in dict.fromkeys(above for path in paths for above in upwards(path)):
        for format, (log, mark) in _LOGS.items():
            try:
                if any(map(mark.match, names(f"{folder}/{log}"))):
                    return LoggedTable(format, folder or "/")
            except OSError:
                continue
    return None


def upwards(path: str) -> Iterator[str]:
    """The path and the folders above it, each without a slash at its end."""
    top, rest = split_uri(path)
    parts = rest.replace(os.sep, "/").rstrip("/").split("/")
    return (top + "/".join(parts[:count]) for count in range(len(parts), 0, -1))


def split_uri(path: str) -> tuple[str, str]:
    """A path's scheme and host, if it has them, and the rest."""
    top = found[0] if (found := _TOP.match(path)) else ""
    return top, path.removeprefix(top)

"""Which files a path stands for, their format, and the values that their folders give them."""

import glob
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import unquote, urlparse

from id3spark.errors import EmptyInputError, TransientError, UserError, suggestion
from id3spark.io.table_formats import LoggedTable, find_table
from id3spark.wording import named

log = logging.getLogger("id3spark")

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_FORMATS = {
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".orc": "orc",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".avro": "avro",
    ".arff": "arff",
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
_SINK_LOG = "_spark_metadata"
_FEW_FILES, _SMALL_FILE_BYTES = 100, 1 << 20
# Below a root: other folders, the last run of `key=value` folders, and the rest of a file's path.
_PARTITIONS = re.compile(r"(.*?)((?:/[^/=]+=[^/]*)+)(?:/[^/=]+)*/[^/]+")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_URI = re.compile(r"[A-Za-z][\w+.-]+:/")


class Stamp(NamedTuple):
    """What changes when a file is replaced, cut or added to."""

    size: int
    modified: int

    @staticmethod
    def of(file: str) -> Stamp:
        """A local file's. One that has gone has a size of -1."""
        try:
            status = os.stat(file)
        except FileNotFoundError:
            return Stamp(-1, 0)
        return Stamp(status.st_size, status.st_mtime_ns)


def changed(file: str) -> TransientError:
    return TransientError(f"{file} changed while it was being read. Run again once it is whole.")


def only_in_subfolders(path: str) -> UserError:
    return UserError(
        f"{path} holds no files to read. For files in subfolders, give a glob such as "
        f"{os.path.join(path, '*')!r}."
    )


@dataclass(frozen=True)
class Listing:
    """Files in the order of their names, and the keys of the `key=value` folders above them."""

    files: tuple[str, ...]
    keys: tuple[str, ...] = ()
    stamps: Mapping[str, Stamp] = field(default_factory=dict)  # as of the listing

    @property
    def many_small(self) -> bool:
        """Whether opening the files costs more than decoding them."""
        size = sum(stamp.size for stamp in self.stamps.values())
        return len(self.files) > max(_FEW_FILES, size // _SMALL_FILE_BYTES)

    def check_unchanged(self) -> None:
        """Refuse a local file that is no longer what was listed."""
        for file in self.files:
            if Stamp.of(file) != self.stamps[file]:
                raise changed(file)


def local_path(path: str) -> str | None:
    """The path on this machine, or None for a URI of another file system."""
    if path.startswith("file:"):
        return unquote(urlparse(path).path)
    return None if _URI.match(path) else os.path.expanduser(path)


def literal(path: str) -> str:
    """The Hadoop glob that matches only this path."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def list_files(path: str) -> Listing:
    """The files of a local file, directory or glob, chosen by the rules that Spark has."""
    roots = _roots(path)
    stamps: dict[str, Stamp] = {}
    bases: dict[str, str] = {}
    for root in roots:
        logged = len(roots) == 1 and os.path.isdir(os.path.join(root, _SINK_LOG))
        for file in _committed(root) if logged else _walk(root):
            stamps[file], bases[file] = _readable(file), root
    if table := find_table({*roots, *map(os.path.dirname, stamps)} - stamps.keys()):
        raise table.not_loose_files(path)
    if not any(stamp.size for stamp in stamps.values()):
        raise EmptyInputError(f"{path} is empty.")
    keys_of = _chosen(bases)
    if not keys_of:
        raise only_in_subfolders(path)
    files = sorted(file for file in keys_of if stamps[file].size) or sorted(keys_of)
    for file in files:
        if keys_of[file] != keys_of[files[0]]:
            raise UserError(f"{files[0]} and {file} lie in different kinds of partition folders.")
    return Listing(tuple(files), keys_of[files[0]], stamps)


def local_table(path: str) -> LoggedTable | None:
    """The Delta, Iceberg or Hudi table that a local file, directory or glob is, or lies in."""
    return find_table(
        root if os.path.isdir(root) else os.path.dirname(root) for root in _roots(path)
    )


def _roots(path: str) -> list[str]:
    return [os.path.abspath(root) for root in ([path] if os.path.exists(path) else _matches(path))]


def _chosen(roots: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """Of all files below their roots, those of the table, each with its partition keys.

    Where there are `key=value` folders, the table is all that lies below them, at any depth.
    Otherwise it is the files that lie directly in a root.
    """
    keys_of: dict[str, tuple[str, ...]] = {}
    starts: dict[str, tuple[str, str]] = {}
    for file, root in roots.items():
        if found := _PARTITIONS.fullmatch(file.removeprefix(root).replace(os.sep, "/")):
            keys_of[file] = tuple(unquote(key) for key in re.findall("/([^/=]+)=", found[2]))
            start, first = starts.setdefault(root, (found[1], file))
            if start != found[1]:
                raise UserError(f"{first} and {file} lie in different kinds of partition folders.")
    if not keys_of:
        return {file: () for file, root in roots.items() if root in (file, os.path.dirname(file))}
    warn_of_strays(sorted(roots.keys() - keys_of.keys()))
    return keys_of


def warn_of_strays(files: Sequence[str]) -> None:
    """Name the files that are left out because they lie beside a table's partition folders."""
    if files:
        more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        log.warning(f"left out {files[0]}{more}: outside the table's partition folders")


def _matches(pattern: str) -> list[str]:
    found = [path for one in _alternatives(pattern) for path in glob.glob(one)]
    if found := [path for path in found if not hidden(os.path.basename(path))]:
        return found
    folder, name = os.path.split(pattern)
    beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    raise UserError(f"No file matches {pattern}." + suggestion(name, beside))


def _alternatives(pattern: str) -> list[str]:
    """Spell out the `{a,b}` of a Hadoop glob."""
    if not (group := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    before, after = pattern[: group.start()], pattern[group.end() :]
    return [one for word in group[1].split(",") for one in _alternatives(before + word + after)]


def _walk(path: str) -> Iterator[str]:
    """A file, or all files below a folder that are not hidden."""
    if not os.path.isdir(path):
        yield path
        return
    try:
        names = os.listdir(path)
    except OSError as error:
        raise UserError(f"Cannot list {path}: {error.strerror}.") from None
    for name in names:
        if not hidden(name):
            yield from _walk(os.path.join(path, name))


def _committed(root: str) -> Iterator[str]:
    """The files that a streaming sink's log lists. A `.compact` batch repeats those before it."""
    batches = {
        int(name.removesuffix(".compact")): Path(root, _SINK_LOG, name)
        for name in os.listdir(os.path.join(root, _SINK_LOG))
        if re.fullmatch(r"\d+(\.compact)?", name)
    }
    first = max((number for number, batch in batches.items() if batch.suffix), default=0)
    for number in range(first, max(batches, default=-1) + 1):
        try:
            _version, *lines = batches[number].read_bytes().splitlines()
            uris = [json.loads(line)["path"] for line in lines]
        except KeyError, ValueError:
            raise UserError(f"Batch {number} of the log {root}/{_SINK_LOG} is damaged.") from None
        for uri in uris:
            if not os.path.isfile(file := local_path(uri) or uri):
                raise UserError(f"The log {root}/{_SINK_LOG} lists {uri}, which is not there.")
            yield file


def _readable(file: str) -> Stamp:
    if not os.path.isfile(file):
        raise UserError(f"{file} is not a regular file. It is read twice, so save it first.")
    if not os.access(file, os.R_OK):
        raise UserError(f"There is no permission to read {file}.")
    return Stamp.of(file)


def hidden(name: str) -> bool:
    """Whether readers skip a file or folder of this name. `hdfs dfs -put` is still copying some."""
    return (
        name.startswith((".", "~$"))
        or name.endswith("._COPYING_")
        or (name[0] == "_" and "=" not in name)
    )


def folder_keys(file: str) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in PurePath(file).parent.parts if "=" in part)
    return {unquote(key): unquote(value) for key, value in pairs}


def partition_values(file: str, keys: Sequence[str]) -> dict[str, str | None]:
    """What the `key=value` folders above a file say of all its rows."""
    found = folder_keys(file)
    return {key: None if found[key] in ("", _NULL_PARTITION) else found[key] for key in keys}


def compression_of(file: str) -> str | None:
    return COMPRESSIONS.get(PurePath(file).suffix.lower())


def format_of(files: Sequence[str]) -> str:
    """The format that the names tell. A name that tells nothing is CSV."""
    example: dict[str, str] = {}
    for file in files:
        name = PurePath(PurePath(file).stem if compression_of(file) else file)
        example.setdefault(_FORMATS.get(name.suffix.lower(), "csv"), file)
    if len(example) > 1:
        one, other, *_ = example.values()
        raise UserError(
            f"{one} and {other} are of different formats. Narrow {named('input')} with a glob, "
            f"or give {named('input_format')}."
        )
    return next(iter(example))

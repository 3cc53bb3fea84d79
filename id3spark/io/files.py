"""Which files a path stands for, their format, and the values that their folders give them."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from urllib.parse import unquote, urlparse

from id3spark.errors import UserError, suggestion
from id3spark.wording import named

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
}
# These keep deleted rows in their Parquet files, so the files alone are not the table.
_TABLE_FORMATS = {"_delta_log": "delta", ".hoodie": "hudi"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_URI = re.compile(r"[A-Za-z][\w+.-]+:/")


@dataclass(frozen=True)
class Listing:
    """Files in the order of their names, and the keys of the `key=value` folders above them."""

    files: tuple[str, ...]
    keys: tuple[str, ...] = ()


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
    roots = [path] if os.path.exists(path) else _matches(path)
    keys_of = {file: keys for root in roots for file, keys in _walk(os.path.abspath(root), ())}
    if not keys_of:
        raise UserError(
            f"{path} holds no files to read. For files in subfolders, give a glob such as "
            f"{os.path.join(path, '*')!r}."
        )
    files = tuple(sorted(keys_of))
    for file in files:
        if keys_of[file] != keys_of[files[0]]:
            raise UserError(f"{files[0]} and {file} lie in different kinds of partition folders.")
    return Listing(files, keys_of[files[0]])


def _matches(pattern: str) -> list[str]:
    found = [path for one in _alternatives(pattern) for path in glob.glob(one)]
    if found := [path for path in found if not _hidden(os.path.basename(path))]:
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


def _walk(path: str, keys: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    if not os.path.isdir(path):
        if not os.path.isfile(path):
            raise UserError(f"{path} is not a regular file. It is read twice, so save it first.")
        if not os.access(path, os.R_OK):
            raise UserError(f"There is no permission to read {path}.")
        yield path, keys
        return
    try:
        entries = list(os.scandir(path))
    except OSError as error:
        raise UserError(f"Cannot list {path}: {error.strerror}.") from None
    for entry in entries:
        if name := _TABLE_FORMATS.get(entry.name):
            raise UserError(
                f"{path} is a {name} table: give {named('input_format', name)}, on Spark."
            )
        if _hidden(entry.name):
            continue
        if not entry.is_dir():
            yield from _walk(entry.path, keys)
        elif "=" in entry.name:
            yield from _walk(entry.path, (*keys, unquote(entry.name.split("=")[0])))


def _hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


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

"""Saving and loading a model: a directory with a manifest and Parquet nodes, or one JSON file."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping

lazy from pyspark.sql import SparkSession

from id3spark.core.trees.model import Model
from id3spark.errors import UserError, suggestion
from id3spark.io.models.manifest import (
    ModelError,
    check_manifest,
    manifest_of,
    model_hash,
    reading,
    require,
    to_json,
)
from id3spark.io.models.nodes import model_from, nodes_file
from id3spark.io.storage.filesystems import (
    RenamingStorage,
    Storage,
    errors_named,
    file_content,
    split,
)
from id3spark.io.storage.locating import locate, only_on_driver
from id3spark.io.storage.publishing import Destination
from id3spark.io.storage.switching import Switch
from id3spark.io.storage.workspace import Workspace
lazy from id3spark.io.nested import from_nested, parse_json, to_nested

__all__ = [
    "ModelDestination",
    "load_model",
    "model_hash",
    "save_model",
]

MANIFEST, NODES = "manifest.json", "nodes.parquet"
# Spark Connect cannot rename. There, each save adds a folder, and the newest whole one counts.
_SAVE = re.compile(r"save-(\d{6,})-[0-9a-f]{8}")
_LOAD_ATTEMPTS = 20
_NOT_A_DIRECTORY = "{} is a file, and a model is a directory unless its name ends in .json."


def save_model(
    model: Model,
    path: str | os.PathLike[str],
    overwrite: bool = False,
    spark: SparkSession | None = None,
) -> None:
    """A path that ends in `.json` gets one nested document, any other a directory."""
    destination = ModelDestination(path, overwrite, spark)
    destination.check()
    destination.save(model)


class ModelDestination(Destination):
    """For a caller that wants to `check` before it trains, and `save` afterwards."""

    def __init__(
        self, path: str | os.PathLike[str], overwrite: bool, spark: SparkSession | None
    ) -> None:
        super().__init__(path, "a model", overwrite, spark)
        self._nested = self._needs_rename = _nested(self.name)
        self._spark = spark

    def check(self, protect: Mapping[str, Iterable[str]] | None = None) -> None:
        if self.local and only_on_driver(self.path, self._spark):
            raise UserError(
                f"{self.name} is on the disk of a driver in cluster mode, which no executor on "
                "another machine sees, so the model would be lost with the driver. Name a path "
                "on a shared file system, such as hdfs:// or s3a://."
            )
        super().check(protect)

    def save(self, model: Model) -> None:
        if self._nested:
            return self.write(to_nested(model).encode())
        files = _files(model)
        if not isinstance(self.storage, RenamingStorage):
            return self._add_save(files)
        with self.stage() as place, errors_named(self.name):
            for name, data in files.items():
                self.storage.write(f"{place}/{name}", data)
        return None

    def _add_save(self, files: Mapping[str, bytes]) -> None:
        self._check_replaceable()
        older = self.storage.names(self.path)
        number = max((int(m[1]) for m in map(_SAVE.fullmatch, older) if m), default=0) + 1
        folder = f"{self.path}/save-{number:06d}-{secrets.token_hex(4)}"
        for name, data in files.items():
            self.storage.write(f"{folder}/{name}", data)
        if not all(self.storage.entry(f"{folder}/{name}") for name in files):
            raise UserError(
                f"Executors wrote the model where the Spark Connect server cannot see it. In "
                f"place of {self.name}, name a path on a file system that they share."
            )
        for name in older:
            self.storage.remove(f"{self.path}/{name}")

    def _check_replaceable(self) -> None:
        if not self._nested and self.storage.entry(self.path) == "file":
            raise UserError(_NOT_A_DIRECTORY.format(self.name))
        super()._check_replaceable()

    def _foreign(self, names: Iterable[str]) -> set[str]:
        foreign = {name for name in super()._foreign(names) if not _SAVE.fullmatch(name)}
        return set() if foreign == {MANIFEST, NODES} else foreign  # copied without its marker


def load_model(path: str | os.PathLike[str], spark: SparkSession | None = None) -> Model:
    storage, place = locate(path, spark)
    name, seen = os.fspath(path), None
    if not _nested(name) and storage.entry(place) in ("file", "special"):
        raise ModelError(_NOT_A_DIRECTORY.format(name))
    for _ in range(_LOAD_ATTEMPTS):
        found, errors = [], []
        for places in _whereabouts(storage, place):
            found.append(files := _read(storage, places))
            try:
                return _loaded(files, name, storage, place)
            except ModelError as error:
                errors.append(error)
        if found == seen:  # else a save may have replaced the model between two reads
            raise errors[-1]
        seen = found
    raise ModelError(f"The model {name} keeps changing while it is read.")


def _nested(name: str) -> bool:
    return name.lower().endswith(".json")


def _files(model: Model) -> dict[str, bytes]:
    """In the order in which to write them."""
    nodes = nodes_file(model)
    listed = {NODES: {"bytes": len(nodes), "sha256": hashlib.sha256(nodes).hexdigest()}}
    return {NODES: nodes, MANIFEST: to_json(manifest_of(model, files=listed)).encode()}


def _whereabouts(storage: Storage, place: str) -> Iterator[list[str]]:
    """Where to look: at the path, and then where a save that is switching, or died, has it."""
    yield [place]
    for work in Workspace.beside(storage, place):
        if (places := Switch(work).whole()) != [place]:
            yield places


def _read(storage: Storage, places: list[str]) -> bytes | dict[str, bytes | None] | None:
    """A JSON model's bytes, or a directory's files, or None where there is nothing.

    Each file comes from the first of the places that has it.
    """

    def content(name: str) -> bytes | None:
        copies = (file_content(storage, f"{place}/{name}") for place in places)
        return next((data for data in copies if data is not None), None)

    entries = {place: entry for place in places if (entry := storage.entry(place))}
    if "directory" not in entries.values():
        return next(map(storage.read, entries), None)
    saves = {name for place in places for name in storage.names(place) if _SAVE.fullmatch(name)}
    for save in sorted(saves, reverse=True):
        if manifest := content(f"{save}/{MANIFEST}"):
            return {MANIFEST: manifest, NODES: content(f"{save}/{NODES}")}
    return {name: content(name) for name in (MANIFEST, NODES)}


def _loaded(
    files: bytes | dict[str, bytes | None] | None, name: str, storage: Storage, place: str
) -> Model:
    if files is None:
        folder, last = split(place)
        raise ModelError(f"There is no model at {name}." + suggestion(last, storage.names(folder)))
    if isinstance(files, bytes):
        return from_nested(files, name)
    manifest, nodes = files[MANIFEST], files[NODES]
    if manifest is None and nodes is None:
        raise ModelError(f"{name} is not an id3spark model: it holds no {MANIFEST}.")
    if manifest is None:
        raise ModelError(f"The model {name} is incomplete: it lacks {MANIFEST}.")
    return _from_files(manifest, nodes, name)


def _from_files(text: bytes, nodes: bytes | None, name: str) -> Model:
    with reading(name):
        manifest = parse_json(text, name, MANIFEST)
        check_manifest(manifest, name)
        listed = manifest["files"][NODES]
        if nodes is None:
            raise ModelError(f"The model {name} is incomplete: it lacks {NODES}.")
        if len(nodes) < listed["bytes"]:
            raise ModelError(
                f"The model {name} is truncated: {NODES} has {len(nodes):,} of its "
                f"{listed['bytes']:,} bytes."
            )
        intact = hashlib.sha256(nodes).hexdigest() == listed["sha256"]
        require(intact, f"{NODES} does not match its checksum")
        return model_from(manifest, nodes)

"""All of a model but its nodes, as JSON data; and the hash of a model."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from id3spark.core.columns.column import Column, Kind, Type
from id3spark.core.columns.zones import UTC
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import Tree
from id3spark.errors import UserError
from id3spark.settings import Settings
from id3spark.version import __version__

FORMAT, VERSION = "id3spark-model", 2
_SINCE_VERSION_2 = ("costs", "threshold", "monotone", "shrinkage")  # settings that scoring reads
INFINITIES = {np.inf: "Infinity", -np.inf: "-Infinity"}  # strict JSON has no such numbers
Manifest = dict[str, Any]


class ModelError(UserError):
    """A saved model that cannot be used."""


def require(holds: Any, fault: str) -> None:
    """For use inside `reading`."""
    if not holds:
        raise ValueError(fault)


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Whatever is amiss in a model's files becomes one message."""
    try:
        yield
    except ModelError:
        raise
    except KeyError as error:
        raise ModelError(f"The model {name} is damaged: it lacks {error}.") from error
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, OSError) as error:
        raise ModelError(f"The model {name} is damaged: {str(error).rstrip('.')}.") from error
    except (RecursionError, pa.ArrowNotImplementedError) as error:
        raise ModelError(f"The model {name} is damaged: it has a part of another shape.") from error


def version_of(model: Model) -> int:
    """The oldest format that holds the model, so that older releases read all that they can."""
    settings = model.settings
    decides = settings.costs or settings.threshold is not None
    adjusts = settings.monotone or settings.shrinkage
    return 2 if decides or adjusts or any(tree.rest.any() for tree in model.trees) else 1


def model_hash(model: Model) -> str:
    """SHA-256 of the columns, the trees, and the settings that scoring reads.

    It does not depend on the engine, on the form that the model is saved in, or on its notes.
    """
    zoneless = [dataclasses.replace(c, naive=False, zone=UTC) for c in model.features]
    columns = [_column_data(c) | {"storage": None} for c in (model.label, *zoneless)]
    scoring: list[Any] = [model.settings.smoothing or 0, model.settings.null_values]
    if newer := version_of(model) > 1:
        scoring += [getattr(model.settings, name) for name in _SINCE_VERSION_2]
        scoring += [model.decision.positive, model.class_weights]
    shapes = [tree.rivals.shape for tree in model.trees]
    state = hashlib.sha256(_canonical([columns, scoring, shapes]))
    for tree in model.trees:
        for whole in (tree.parent, tree.codes.sizes, tree.codes.items, tree.feature, tree.rivals):
            state.update(np.ascontiguousarray(whole, "<i4").data)
        if newer:
            state.update(np.ascontiguousarray(tree.rest, "u1").data)
            state.update(np.ascontiguousarray(tree.trust, "<f4").data)
        threshold = np.where(np.isnan(tree.threshold), 0, tree.threshold)
        for real in chain(tree.tallies.parts(), (tree.mean, threshold, tree.gain)):
            state.update(np.ascontiguousarray(real + 0.0, "<f8").data)  # -0.0 + 0.0 is 0.0
        state.update(np.ascontiguousarray(tree.rival_gains + 0.0, "<f4").data)
    return state.hexdigest()


def manifest_of(model: Model, **more: Any) -> Manifest:
    manifest = {
        "format": FORMAT,
        "version": version_of(model),
        "written_by": f"id3spark {__version__}",
        "hash": model_hash(model),
        "label": _column_data(model.label),
        "classes": list(model.label.values),
        "class_weights": list(model.class_weights),
        "features": [_column_data(column) for column in model.features],
        "settings": dataclasses.asdict(model.settings),
        "importance": model.importance,
        "training": model.training,
        "sizes": [
            {"nodes": len(tree), "leaves": len(tree.leaves), "rivals": tree.rivals.shape[1]}
            for tree in model.trees
        ],
        **more,
    }
    return manifest | {"checksum": _checksum(manifest)}


def to_json(manifest: Manifest) -> str:
    """A line for each key and for each feature."""

    def text(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    lines = {key: text(value) for key, value in manifest.items()}
    lines["features"] = "[\n  " + ",\n  ".join(map(text, manifest["features"])) + "\n ]"
    return "{\n" + ",\n".join(f' "{key}": {line}' for key, line in lines.items()) + "\n}\n"


def check_manifest(manifest: Any, name: str) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ModelError(f"{name} is not an id3spark model.")
    if manifest["version"] > VERSION:
        raise ModelError(
            f"The model {name} has a newer format, version {manifest['version']}, and id3spark "
            f"{__version__} reads up to version {VERSION}. Upgrade id3spark."
        )
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    require(manifest["checksum"] == _checksum(rest), "its manifest does not match its checksum")


def columns_of(manifest: Manifest) -> tuple[Column, tuple[Column, ...]]:
    """The label and the features."""
    label, *features = map(_column, [manifest["label"], *manifest["features"]])
    require(len({c.name for c in features}) == len(features), "two features have one name")
    require(label.numeric or label.values, "its label has no classes")
    return label, tuple(features)


def model_of(
    manifest: Manifest, label: Column, features: tuple[Column, ...], trees: Sequence[Tree]
) -> Model:
    known = Settings.declared()
    settings = Settings(**{key: v for key, v in manifest["settings"].items() if key in known})
    weights = tuple(map(float, manifest.get("class_weights", ())))
    require(
        len(weights) in (0, trees[0].tallies.width) and all(0 < w < np.inf for w in weights),
        "its class weights are not valid",
    )
    model = Model(label, features, tuple(trees), settings, dict(manifest["training"]), weights)
    require(label.numeric or len(model.classes), "its classes are not of the label's type")
    return model


def _checksum(manifest: Manifest) -> str:
    return hashlib.sha256(_canonical(manifest)).hexdigest()


def _canonical(data: Any) -> bytes:
    """The same bytes after another tool has sorted the keys or written 1.0 as 1."""
    plain = json.loads(json.dumps(data), parse_int=float)
    return json.dumps(plain, sort_keys=True, separators=(",", ":")).encode()


def _column_data(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": column.kind,
        "type": column.type,
        "storage": column.storage,
        "values": list(column.values),
        "edges": [INFINITIES.get(edge, edge + 0.0) for edge in column.edges.tolist()],
        "exact": bool(column.exact),
        "counts": column.counts.tolist(),
        **({"naive": True} if column.naive else {}),
        **({} if column.zone == UTC else {"zone": column.zone}),
    }


def _column(data: Mapping[str, Any]) -> Column:
    column = Column(
        data["name"],
        data["kind"],
        data["type"],
        tuple(data["values"]),
        np.array([float(edge) for edge in data["edges"]]),
        np.array(data["counts"], np.int64),
        bool(data["exact"]),
        data["storage"],
        naive=bool(data.get("naive")),
        zone=data.get("zone", UTC),
    )
    texts, edges = (column.name, column.storage, column.zone, *column.values), column.edges
    require(
        column.kind in get_args(Kind)
        and column.type in get_args(Type)
        and set(map(type, texts)) == {str}
        and len(set(column.values)) == len(column.values)
        and not (column.numeric and column.values)
        and not np.isnan(edges).any()
        and (edges[:-1] < edges[1:]).all()
        and column.counts.shape in ((0,), (column.size,))
        and (column.counts >= 0).all(),
        f"the description of column {column.name!r} is not valid",
    )
    return column

"""A model as one JSON document: its manifest, and under `trees` each root with its `children`."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Ints
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import Tree
from id3spark.io.models import deep_json
from id3spark.io.models.manifest import (
    INFINITIES,
    ModelError,
    check_manifest,
    manifest_of,
    model_hash,
    reading,
    require,
    to_json,
)
from id3spark.io.models.nodes import ADDED_TYPES, STORED_TYPES, model_from, nodes_of

_KEYS = (
    *("values", "rest", "prediction", "mean", "counts"),
    *("feature", "threshold", "gain", "trust", "rivals", "rival_gains"),
)
_MOST_INDENT = 30  # so that the text of a chain grows in proportion to its length
_NODES_AT_ONCE = 1 << 14


def to_nested(model: Model) -> str:
    """Strict JSON, with a line for each node."""
    nodes, start, lines = nodes_of(model), 0, []
    if not model.regression:
        winners = np.concatenate([model.winners(tree) for tree in model.trees])
        texts = pa.DictionaryArray.from_arrays(winners, pa.array(model.label.values))
        nodes = nodes.drop_columns("prediction").append_column("prediction", texts)
    columns = {key: _quoted(nodes[key]) for key in _KEYS if key in nodes.schema.names}
    for tree in model.trees:
        order = _depth_first(tree)
        depth = tree.depth[order].astype(np.int64)
        closed = depth - np.append(depth[1:], 0)  # -1 where the node's own children follow
        for at in range(0, len(tree), _NODES_AT_ONCE):
            part = slice(at, at + _NODES_AT_ONCE)
            taken = {key: column.take(start + order[part]) for key, column in columns.items()}
            lines.append(_lines(taken, depth[part], closed[part]))
        start += len(tree)
    lines[-1] = lines[-1].removesuffix(",\n")
    head = to_json(manifest_of(model)).removesuffix("\n}\n")
    return "".join([head, ',\n "trees": [\n', *lines, "\n ]\n}\n"])


def _depth_first(tree: Tree) -> Ints:
    first, order, stack = tree.first_child.tolist(), [], [0]
    while stack:
        order.append(node := stack.pop())
        if first[node] < first[node + 1]:
            stack.extend(range(first[node + 1] - 1, first[node] - 1, -1))
    return np.array(order)


def _quoted(array: pa.Array) -> pa.Array:
    """The same array, with its dictionary's texts as JSON writes them."""
    if pa.types.is_list(array.type):
        return pa.ListArray.from_arrays(array.offsets, _quoted(array.values))
    if not pa.types.is_dictionary(array.type):
        return array
    texts = [json.dumps(text, ensure_ascii=False) for text in array.dictionary.to_pylist()]
    return pa.DictionaryArray.from_arrays(array.indices, pa.array(texts, pa.string()))


def _written(array: pa.Array) -> pa.Array:
    """Each value's JSON; null for a null and for an empty list."""
    if pa.types.is_list(array.type):
        items = pa.ListArray.from_arrays(array.offsets, _written(array.values).fill_null("null"))
        texts = _join("[", pc.binary_join(items, ", "), "]")
        return pc.if_else(pc.equal(array.value_lengths(), 0), None, texts)
    texts = array.cast(pa.string())
    if pa.types.is_floating(array.type) and pc.any(pc.is_inf(array)).as_py():
        for number, word in INFINITIES.items():
            texts = pc.if_else(pc.equal(array, number), f'"{word}"', texts)
    return texts


def _join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _lines(columns: dict[str, pa.Array], depth: Ints, closed: Ints) -> str:
    columns["gain"] = pc.if_else(
        pc.or_(columns["feature"].is_valid(), pc.not_equal(columns["gain"], 0)),
        columns["gain"],
        None,
    )
    if "rest" in columns:
        columns["rest"] = pc.if_else(columns["rest"], True, None)
    pairs = [_join(f'"{key}": ', _written(column)) for key, column in columns.items()]
    body = pc.binary_join_element_wise(*pairs, ", ", null_handling="skip")
    ends = _join("}", pc.binary_repeat("]}", closed.clip(0)), ",\n")
    ends = pc.if_else(closed < 0, ', "children": [\n', ends)
    lines = _join(pc.binary_repeat(" ", depth.clip(0, _MOST_INDENT) + 2), "{", body, ends)
    return "".join(lines.to_pylist())


def from_nested(text: str | bytes, name: str = "in JSON") -> Model:
    """`name` is what messages call the model."""
    with reading(name), _no_collecting():
        manifest = parse_json(text, name, "its JSON")
        roots = manifest.pop("trees", None) if isinstance(manifest, dict) else None
        check_manifest(manifest, name)
        if roots is None:
            raise ModelError(f"{name} is only a manifest. Name the directory that holds it.")
        table = _table(roots, regression=manifest["label"]["kind"] == "numeric")
        model = model_from(manifest, table)
        require(model_hash(model) == manifest["hash"], "its trees do not match its hash")
        if not model.regression:
            winners = np.concatenate([model.winners(tree) for tree in model.trees])
            implied = pa.array(model.label.values).take(winners)
            require(implied.equals(table["prediction"].combine_chunks()), "a prediction is wrong")
        return model


@contextmanager
def _no_collecting() -> Iterator[None]:
    """Looking for cycles among millions of new lists would take half of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def parse_json(text: str | bytes, name: str, part: str) -> Any:
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text), "replace")
    try:
        return deep_json.loads(text)
    except deep_json.TruncatedError:
        raise ModelError(f"The model {name} is truncated: {part} ends early.") from None


def _table(roots: list[dict[str, Any]], regression: bool) -> pa.Table:
    """The nodes in level order, tree after tree."""
    every: list[dict[str, Any]] = []
    for root in roots:
        nodes, root["parent"] = [root], None
        for number, node in enumerate(nodes):  # which grows as it is walked
            if node.get("threshold") in INFINITIES.values():
                node["threshold"] = float(node["threshold"])
            for child in node.pop("children", ()):
                child["parent"] = number
                nodes.append(child)
        every += nodes
    kinds = STORED_TYPES | ADDED_TYPES
    kinds |= {"prediction": pa.float64() if regression else pa.string()}
    table = pa.Table.from_struct_array(pa.array(every, pa.struct(kinds)))
    return table.drop_columns("gain").append_column("gain", table["gain"].fill_null(0))

"""A model's trees as one Arrow table, in the training table's own names and values, and back."""

from collections.abc import Iterator, Sequence
from copy import replace
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from id3spark.core.arrays import Ints, Ragged, offsets, runs, spans
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.trees.model import Model
from id3spark.core.trees.tallies import WIDE, node_runs
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.io.models.manifest import Manifest, columns_of, model_of, require, version_of
from id3spark.io.models.tree_checks import check_tree

_NODES_AT_ONCE = 1 << 18
# What loading reads, beside the predictions of a regression in format version 1.
STORED_TYPES = {
    "parent": pa.int32(),
    "values": pa.list_(pa.string()),
    "feature": pa.string(),
    "threshold": pa.float64(),
    "gain": pa.float64(),
    "counts": pa.list_(pa.float64()),
    "rivals": pa.list_(pa.string()),
    "rival_gains": pa.list_(pa.float32()),
}
ADDED_TYPES = {
    "rest": pa.bool_(),
    "mean": pa.float64(),
    "trust": pa.float32(),
}  # in format version 2


class FeatureTexts:
    """The features' names, and the distinct texts of all their values."""

    def __init__(self, features: Sequence[Column]) -> None:
        self.names = pa.array([column.name for column in features], pa.string())
        values = pa.array([v for column in features for v in column.values], pa.string())
        encoded = values.dictionary_encode()
        self.texts, self._text_of = encoded.dictionary, encoded.indices.to_numpy()
        sizes = [len(column.values) for column in features]
        self._starts = offsets(sizes)
        self._keys = pa.array(self._key(np.repeat(np.arange(len(sizes)), sizes), self._text_of))

    def _key(self, features: Ints, texts: Ints) -> Ints:
        return features.astype(np.int64) * len(self.texts) + texts

    def named(self, features: Ints) -> pa.Array:
        return pa.DictionaryArray.from_arrays(pa.array(features, mask=features == LEAF), self.names)

    def features(self, names: pa.Array) -> Ints:
        return _places(names, self.names, "a node names an unknown feature")

    def values(self, features: Ints, codes: Ints) -> pa.Array:
        present = codes != MISSING
        texts = np.zeros(len(codes), np.int32)
        texts[present] = self._text_of[(self._starts[features] + codes - 1)[present]]
        return pa.DictionaryArray.from_arrays(pa.array(texts, mask=~present), self.texts)

    def codes(self, features: Ints, values: pa.Array) -> Ints:
        fault = "a branch has a value that its feature lacks"
        texts = _places(values, self.texts, fault)
        places = _places(pa.array(self._key(features, texts), mask=texts < 0), self._keys, fault)
        return np.where(texts < 0, MISSING, places - self._starts[features] + 1).astype(np.int32)


def _places(array: pa.Array, known: pa.Array, fault: str) -> Ints:
    """-1 for a null."""
    places = pc.index_in(array, known)
    require(places.null_count == array.null_count, fault)
    return places.fill_null(-1).to_numpy().copy()


def nodes_file(model: Model) -> bytes:
    """The nodes as a Parquet file."""
    sink, batches = pa.BufferOutputStream(), _batches(model)
    first = next(batches)
    with pq.ParquetWriter(
        sink,
        first.schema,
        compression="zstd",
        use_dictionary=["feature", "prediction", "values.list.element", "rivals.list.element"]
        + ["counts.list.element"] * (len(model.label.values) > WIDE),
        write_statistics=False,
        store_schema=False,
    ) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def nodes_of(model: Model) -> pa.RecordBatch:
    """A row for each node, tree after tree. Texts are dictionary-encoded."""
    return pa.concat_batches(list(_batches(model)))


def _batches(model: Model) -> Iterator[pa.RecordBatch]:
    for tree in model.trees:
        check_tree(tree, model.label, model.features)
    words, newer = FeatureTexts(model.features), version_of(model) > 1
    for trees in runs(np.array([len(tree) for tree in model.trees]), _NODES_AT_ONCE):
        whole = Tree.concat(model.trees[trees])
        others = _without_counts(
            replace(model, trees=model.trees[trees]), whole, words, trees.start
        )
        others = others if newer else others.drop_columns(list(ADDED_TYPES))
        for run in node_runs(len(whole), whole.tallies.width):
            counts = whole.tallies.dense(run).astype(float, copy=False)
            lists = _lists(np.arange(len(counts) + 1) * counts.shape[1], counts.ravel())
            yield others[run].add_column(others.schema.get_field_index("gain") + 1, "counts", lists)


def _without_counts(model: Model, whole: Tree, words: FeatureTexts, first: int) -> pa.RecordBatch:
    """`whole` is the model's trees end to end, and `first` the number of the first."""
    sizes = [len(tree) for tree in model.trees]
    root = np.repeat(offsets(sizes)[:-1], sizes)
    asked = np.repeat(whole.feature[root + whole.parent], whole.codes.sizes)
    # Rivals are padded, and a list ends after its last real one.
    real = (whole.rivals != LEAF) | (whole.rival_gains != 0)
    listed = np.logical_or.accumulate(real[:, ::-1], axis=1)[:, ::-1]
    rival_starts = offsets(listed.sum(axis=1))
    columns = {
        "tree": np.repeat(np.arange(first, first + len(sizes), dtype=np.int32), sizes),
        "node": (np.arange(len(whole)) - root).astype(np.int32),
        "parent": pa.array(whole.parent, pa.int32(), mask=whole.parent < 0),
        "values": _lists(whole.codes.starts, words.values(asked, whole.codes.items)),
        "feature": words.named(whole.feature),
        "threshold": pa.array(whole.threshold, pa.float64(), mask=np.isnan(whole.threshold)),
        "gain": pa.array(whole.gain, pa.float64()),
        "prediction": _predictions(model),
        "rivals": _lists(rival_starts, words.named(whole.rivals[listed])),
        "rival_gains": _lists(rival_starts, whole.rival_gains[listed].astype(np.float32)),
        "rest": pa.array(whole.rest),
        "trust": pa.array(whole.trust, pa.float32(), mask=whole.trust == 1),
        "mean": pa.array(whole.mean) if model.regression else pa.nulls(len(whole), "f8"),
    }
    return pa.record_batch(columns)


def _predictions(model: Model) -> pa.Array:
    if model.regression:
        return pa.array(np.concatenate([model.outputs(tree)[:, 0] for tree in model.trees]))
    return model.classes.take(np.concatenate([model.winners(tree) for tree in model.trees]))


def _lists(starts: Ints, items: pa.Array | np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), items)


def model_from(manifest: Manifest, nodes: pa.Table | bytes) -> Model:
    """From a table or a Parquet file, for use inside `manifest.reading`.

    Nothing is trusted: the kernels check no bounds.
    """
    label, features = columns_of(manifest)
    sizes = [size["nodes"] for size in manifest["sizes"]]
    at_once = node_runs(_NODES_AT_ONCE, len(label.values) or 1)[0].stop
    if isinstance(nodes, bytes):
        file = pq.ParquetFile(pa.BufferReader(nodes))
        size, batches = file.metadata.num_rows, file.iter_batches(at_once)
    else:
        size, batches = len(nodes), nodes.to_batches(at_once)
    require(min(sizes) > 0 and sum(sizes) == size, "it has the wrong number of nodes")
    (rivals,) = {size["rivals"] for size in manifest["sizes"]}
    require(0 <= rivals <= 100, "it has the wrong number of rivals")
    starts = offsets(sizes)
    reader = _Reader(label, FeatureTexts(features), np.repeat(starts[:-1], sizes), rivals)
    older = manifest["version"] == 1
    whole = Tree.concat([reader.read(_migrated(batch) if older else batch) for batch in batches])
    trees = []
    for start, stop in pairwise(starts):
        trees.append(whole.take(np.arange(start, stop), whole.parent[start:stop]))
        check_tree(trees[-1], label, features)
    return model_of(manifest, label, features, trees)


def _migrated(nodes: pa.RecordBatch) -> pa.RecordBatch:
    """The nodes of format version 1, where no branch takes the rest and a mean is predicted."""
    columns = {name: nodes[name] for name in STORED_TYPES}
    return pa.record_batch(
        columns | dict.fromkeys(ADDED_TYPES, pa.nulls(len(nodes))) | {"mean": nodes["prediction"]}
    )


class _Reader:
    """Reads the nodes of all trees in order, a batch at a time. `root` is each node's root."""

    def __init__(self, label: Column, words: FeatureTexts, root: Ints, rivals: int) -> None:
        self._label, self._words, self._root, self._rivals = label, words, root, rivals
        self._feature, self._done = np.zeros(len(root), np.int32), 0

    def read(self, nodes: pa.RecordBatch) -> Tree:
        """The next nodes, with parents that are numbered within their tree."""
        words, rivals, size = self._words, self._rivals, len(nodes)
        own = np.arange(self._done, self._done + size)
        self._done += size
        got = {name: nodes[name].cast(kind) for name, kind in STORED_TYPES.items()}
        parent, feature = got["parent"].fill_null(-1).to_numpy(), words.features(got["feature"])
        root, self._feature[own] = self._root[own], feature
        require(((parent >= -1) & (root + parent < own)).all(), "a parent is out of place")
        branch_sizes = _sizes(got["values"])
        asked = np.repeat(self._feature[root + parent], branch_sizes)
        codes = Ragged(offsets(branch_sizes), words.codes(asked, got["values"].flatten()))
        classes = 1 if self._label.numeric else len(self._label.values)
        require((_sizes(got["counts"]) == classes).all(), "a node has the wrong number of counts")
        counts = _numbers(got["counts"].flatten()).reshape(size, classes)
        mean = _numbers(nodes["mean"].cast(pa.float64())) if self._label.numeric else np.zeros(size)
        tree = Tree.of_leaves(parent, codes, counts, mean, rivals)
        tree.feature[:], tree.threshold[:] = feature, _numbers(got["threshold"])
        tree.rest[:] = _numbers(nodes["rest"].cast(pa.bool_()).fill_null(False))
        tree.trust[:] = _numbers(nodes["trust"].cast(pa.float32()).fill_null(1))
        tree.gain[:] = _numbers(got["gain"])
        listed = _sizes(got["rivals"])
        paired = (listed == _sizes(got["rival_gains"])) & (listed <= rivals)
        require(paired.all(), "a node has the wrong number of rivals")
        places = spans(np.arange(size) * rivals, listed)
        np.put(tree.rivals, places, words.features(got["rivals"].flatten()))
        np.put(tree.rival_gains, places, _numbers(got["rival_gains"].flatten()))
        return tree


def _sizes(lists: pa.Array) -> Ints:
    return lists.value_lengths().fill_null(0).to_numpy()


def _numbers(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """NaN for a null."""
    return array.to_numpy(zero_copy_only=False)

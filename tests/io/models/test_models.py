import dataclasses
import datetime
import decimal
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.errors import UserError
from id3spark.io.models import (
    load_model,
    model_hash,
    save_model,
)
from id3spark.io.models import manifest as manifests
from id3spark.io.storage.filesystems import LocalStorage
from tests.core.support import fit, predict
from tests.io.saved import assert_identical, chain, small

FROZEN = Path(__file__).with_name("frozen")
FORMS = pytest.mark.parametrize("name", ["model", "model.json"])


@FORMS
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 0},
        {"algorithm": "cart", "holdout": 0.3, "class_weights": {"0": 0.3, "1": 7}},
        {"algorithm": "c45", "null_values": ["blue"], "display_names": {"label": {"0": "low"}}},
        {"task": "regression"},
        {"trees": 5, "seed": 2**63 - 1},
        {"trees": 3, "task": "regression"},
        {"window": 20},
    ],
    ids=str,
)
def test_a_model_comes_back_exactly(tmp_path, name, settings):
    model = small(**settings)
    save_model(model, tmp_path / name)
    loaded = load_model(tmp_path / name)
    assert_identical(loaded, model)
    assert model_hash(loaded) == model_hash(model)


@FORMS
@pytest.mark.parametrize(
    "labels",
    [
        pa.array([True, False]),
        pa.array([2**63 - 1, -1]),
        pa.array([1, 2], pa.uint8()),
        pa.array([0.5, 1.5], pa.float32()),
        pa.array([decimal.Decimal("1.50"), decimal.Decimal("2.25")]),
        pa.array([datetime.date(2024, 1, 31), datetime.date(1900, 2, 1)]),
        pa.array([0, 1_700_000_000_000_001], pa.timestamp("us", "UTC")),
    ],
    ids=lambda labels: str(labels.type),
)
def test_predictions_keep_the_labels_type(tmp_path, name, labels):
    rows = {"x": ["a", "b"]}
    save_model(fit(rows | {"y": labels}), tmp_path / name)
    loaded = load_model(tmp_path / name)
    assert loaded.classes.type == labels.type
    assert predict(loaded, rows)[0] == labels.to_pylist()


@FORMS
def test_awkward_names_and_values_stay_distinct(tmp_path, name):
    values = ['"', "\\", "a\nb", "<script>", "null", "", None, "{", "}", "NaN", "有", "\0", "😀"]
    rows = {'a.b `c` "有"': values}
    labels = [f"{value!r}" for value in values]
    save_model(fit(rows | {"y\n": labels}), tmp_path / name)
    assert predict(load_model(tmp_path / name), rows)[0] == labels


def test_pyarrow_alone_reads_the_nodes_in_the_tables_words(tmp_path):
    save_model(
        fit({"sky": ["sun", "rain", None, "sun"], "go": [True, False, False, True]}), tmp_path
    )
    nodes = pq.read_table(tmp_path / "nodes.parquet").drop_columns(["rivals", "rival_gains"])
    leaf = {"tree": 0, "parent": 0, "feature": None, "threshold": None, "gain": 0}
    assert nodes.to_pylist() == [
        leaf
        | {"node": 0, "parent": None, "values": [], "feature": "sky", "gain": 1}
        | {"counts": [2, 2], "prediction": False},
        leaf | {"node": 1, "values": [None], "counts": [1, 0], "prediction": False},
        leaf | {"node": 2, "values": ["rain"], "counts": [1, 0], "prediction": False},
        leaf | {"node": 3, "values": ["sun"], "counts": [0, 2], "prediction": True},
    ]
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["version"], manifest["classes"]) == (1, ["false", "true"])
    assert manifest["importance"] == {"sky": 1}
    digest = hashlib.sha256((tmp_path / "nodes.parquet").read_bytes()).hexdigest()
    assert manifest["files"]["nodes.parquet"]["sha256"] == digest


@FORMS
def test_a_chain_of_1200_nodes_with_infinite_thresholds(tmp_path, name):
    save_model(model := chain(1200), tmp_path / name)
    loaded = load_model(tmp_path / name)
    assert_identical(loaded, model)
    assert predict(loaded, {"x": [-np.inf, 0, 1196.5, np.inf]})[1].nodes.tolist() == [
        *(1, 3, 2397, 2399)
    ]


def test_the_hash_follows_what_predictions_depend_on():
    model = small()
    noted = dataclasses.replace(model, training={"rows": 1})
    smoothed = dataclasses.replace(model, settings=dataclasses.replace(model.settings, smoothing=1))
    assert model_hash(noted) == model_hash(model) == model_hash(small(partitions=3))
    assert len({model_hash(m) for m in (model, smoothed, small(1), small(max_depth=1))}) == 4


@FORMS
def test_the_frozen_model_of_format_1_predicts_as_it_did(name):
    expected = json.loads((FROZEN / "expected.json").read_text())
    model = load_model(FROZEN / name)
    labels, prediction = predict(model, expected["rows"])
    assert labels == expected["predictions"]
    np.testing.assert_allclose(prediction.outputs, expected["probabilities"])
    assert model_hash(model) == expected["hash"]


@pytest.fixture
def saved(tmp_path):
    return Path(shutil.copytree(FROZEN, tmp_path / "frozen"))


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model/nodes.parquet", lambda data: data[:-9], "truncated: nodes.parquet has"),
        ("model/nodes.parquet", lambda data: b"", "truncated: nodes.parquet has 0"),
        ("model/nodes.parquet", lambda data: data[::-1], "damaged: nodes.parquet does not match"),
        ("model/nodes.parquet", None, "incomplete: it lacks nodes.parquet"),
        ("model/manifest.json", None, "incomplete: it lacks manifest.json"),
        ("model/manifest.json", lambda data: data[:300], "truncated: manifest.json ends early"),
        ("model/manifest.json", lambda data: b"", "truncated: manifest.json ends early"),
        ("model/manifest.json", lambda data: b"\xff" + data, "damaged: its JSON is not valid"),
        ("model/manifest.json", lambda data: data.replace(b"red", b"rod"), "damaged: its manifest"),
        ("model/manifest.json", lambda d: d.replace(b'sion": 1', b'sion": 3'), "newer format"),
        ("model.json", lambda data: data.replace(b'sion": 1', b'sion": 3'), "newer format"),
        ("model.json", lambda data: data[:-40], "truncated: its JSON ends early"),
        ("model.json", lambda data: data.replace(b'"gain": 0', b'"gain": 1'), "match its hash"),
        ("model.json", lambda d: d.replace(b'tion": "no"', b'tion": "yes"'), "prediction is wrong"),
        ("model.json", lambda data: b"[1, 2]", "is not an id3spark model"),
        ("model.json", lambda data: b"[" * 100_000, "damaged"),
    ],
)
def test_a_refusal_says_what_is_wrong(saved, file, change, message):
    if change:
        (saved / file).write_bytes(change((saved / file).read_bytes()))
    else:
        (saved / file).unlink()
    with pytest.raises(UserError, match=message):
        load_model(saved / file.split("/")[0])


def test_a_path_that_is_no_model_is_named(saved):
    for path, message in {
        saved / "modle": "no model at .*Did you mean 'model'",
        saved: "holds no manifest.json",
        saved / "model" / "manifest.json": "only a manifest",
        saved / "model" / "nodes.parquet": "is a file",
        "s3a://bucket/model": "needs the Spark engine",
    }.items():
        with pytest.raises(UserError, match=message):
            load_model(path)


@given(st.data())
def test_no_changed_byte_goes_unnoticed(tmp_path_factory, data):
    model = load_model(FROZEN / "model")
    folder = shutil.copytree(FROZEN / "model", tmp_path_factory.mktemp("changed") / "model")
    file = folder / data.draw(st.sampled_from(["manifest.json", "nodes.parquet"]))
    changed = bytearray(file.read_bytes())
    changed[data.draw(st.integers(0, len(changed) - 1))] ^= data.draw(st.integers(1, 255))
    file.write_bytes(changed)
    try:
        loaded = load_model(folder)
    except UserError:
        return
    assert_identical(loaded, model)  # the byte was a space, or a digit beyond a float's last


def with_nodes(folder, rows):
    """Other nodes under right checksums, as another program might write them."""
    schema = pq.read_schema(folder / "nodes.parquet")
    pq.write_table(pa.Table.from_pylist(rows, schema), folder / "nodes.parquet")
    data = (folder / "nodes.parquet").read_bytes()
    listed = {"nodes.parquet": {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}}
    manifest = manifests.manifest_of(load_model(FROZEN / "model"), files=listed)
    (folder / "manifest.json").write_text(manifests.to_json(manifest))


def is_numeric(row):
    return row["threshold"] is not None


def is_leaf(row):
    return row["feature"] is None


def is_branch(row):
    return row["values"] == ["red"]


@pytest.mark.parametrize(
    ("which", "change", "message"),
    [
        (is_leaf, {"parent": 10**6}, "parent is out of place"),
        (is_leaf, {"parent": -5}, "parent is out of place"),
        (is_leaf, {"parent": None, "values": []}, "level order"),
        (is_leaf, {"feature": "colour"}, "wrong number of children"),
        (is_leaf, {"threshold": 1.0}, "threshold"),
        (is_leaf, {"counts": [1.0]}, "wrong number of counts"),
        (is_leaf, {"counts": [0.0, 0.0]}, "counts are not valid"),
        (is_leaf, {"counts": [-1.0, 5.0]}, "counts are not valid"),
        (is_leaf, {"counts": [None, 5.0]}, "counts are not valid"),
        (is_leaf, {"counts": [np.inf, 5.0]}, "not finite"),
        (is_leaf, {"rivals": ["size"] * 9, "rival_gains": [0.0] * 9}, "number of rivals"),
        (is_numeric, {"feature": "other"}, "unknown feature"),
        (is_numeric, {"feature": None}, "wrong number of children"),
        (is_numeric, {"threshold": None}, "threshold"),
        (is_branch, {"values": []}, "branch has no value"),
        (is_branch, {"values": ["pink"]}, "value that its feature lacks"),
        (is_branch, {"values": ["red", "red"]}, "out of order"),
        (is_branch, {"values": ["blue"]}, "two branches"),
    ],
)
def test_unsound_nodes_never_reach_the_kernels(saved, which, change, message):
    rows = pq.read_table(saved / "model" / "nodes.parquet").to_pylist()
    next(filter(which, rows)).update(change)
    with_nodes(saved / "model", rows)
    with pytest.raises(UserError, match=f"damaged: .*{message}"):
        load_model(saved / "model")


@FORMS
def test_an_older_model_is_replaced_only_on_request(tmp_path, name):
    save_model(older := small(1), tmp_path / name)
    with pytest.raises(UserError, match="already exists"):
        save_model(small(2), tmp_path / name)
    assert model_hash(load_model(tmp_path / name)) == model_hash(older)
    save_model(newer := small(2), tmp_path / name, overwrite=True)
    assert model_hash(load_model(tmp_path / name)) == model_hash(newer)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_model_replaces_no_other_file(tmp_path):
    (tmp_path / "data.csv").write_text("a,b")
    with pytest.raises(UserError, match="is a file"):
        save_model(small(), tmp_path / "data.csv", overwrite=True)


def test_a_save_between_two_reads_is_not_taken_for_damage(tmp_path, monkeypatch):
    save_model(small(1), tmp_path / "model")
    newer, read = small(2), LocalStorage.read

    def read_then_save(storage, path):
        monkeypatch.setattr(LocalStorage, "read", read)
        data = read(storage, path)
        save_model(newer, tmp_path / "model", overwrite=True)
        return data

    monkeypatch.setattr(LocalStorage, "read", read_then_save)
    assert_identical(load_model(tmp_path / "model"), newer)

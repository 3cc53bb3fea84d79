"""Through Spark, on a file system that only Hadoop knows: viewfs, mounted on a temporary folder."""

import os
import uuid
from unittest import mock

import pyarrow.parquet as pq
import pytest

from id3spark.errors import UserError
from id3spark.io.models import load_model, save_model
from id3spark.io.storage.checkpoints import CheckpointStore
from id3spark.io.storage.filesystems import LocalStorage
from id3spark.io.storage.locating import locate
from id3spark.io.storage.publishing import Destination
from id3spark.spark.storage.hadoop import HadoopStorage
from tests.io.saved import assert_identical, small
from tests.io.storage.object_store import Death, ObjectStore


@pytest.fixture
def mount(spark, tmp_path):
    name = f"m{uuid.uuid4().hex}"
    spark.conf.set(key := f"fs.viewfs.mounttable.{name}.link./data", tmp_path.as_uri())
    yield f"viewfs://{name}/data"
    spark.conf.unset(key)


@pytest.fixture
def far(request, spark, monkeypatch):
    """The session, as if its server ran on another machine."""
    if not request.config.getoption("connect"):
        pytest.skip("needs Spark Connect")
    monkeypatch.delenv("SPARK_LOCAL_REMOTE")
    return spark


@pytest.mark.parametrize("name", ["a b%20[c]/model", "model.json"])
def test_a_model_is_saved_replaced_and_loaded(spark, mount, tmp_path, name):
    save_model(small(1), f"{mount}/{name}", spark=spark)
    with pytest.raises(UserError, match="already exists"):
        save_model(small(2), f"{mount}/{name}", spark=spark)
    save_model(small(2), f"{mount}/{name}", overwrite=True, spark=spark)
    assert_identical(load_model(f"{mount}/{name}", spark), small(2))
    assert_identical(load_model(tmp_path / name), small(2))
    assert not list(tmp_path.rglob("*.id3spark-*"))


def test_a_path_without_a_scheme_lies_on_the_default_file_system(spark, mount, tmp_path):
    assert isinstance(locate(tmp_path, spark)[0], LocalStorage)
    spark.conf.set("fs.defaultFS", mount.removesuffix("/data"))
    try:
        assert locate("/data/x/../model/", spark)[1] == f"{mount}/model"
        assert isinstance(locate(tmp_path.as_uri(), spark)[0], LocalStorage)
    finally:
        spark.conf.unset("fs.defaultFS")


def test_refusals_hold_there_too(spark, mount, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "x.csv").write_text("a")
    with pytest.raises(UserError, match="did not write"):
        save_model(small(), f"{mount}/theirs", overwrite=True, spark=spark)
    with pytest.raises(UserError, match="would replace the input"):
        Destination(f"{mount}/theirs/", "scores", True, spark).check(
            {"the input": [f"{mount}/theirs/x"]}
        )
    with pytest.raises(UserError, match="no model at"):
        load_model(f"{mount}/absent", spark)
    with pytest.raises(OSError, match="No FileSystem for scheme"):
        load_model("nosuch://place/model", spark)


@pytest.mark.classic
@pytest.mark.parametrize(
    "setting", ["spark.submit.deployMode=cluster", "spark.kubernetes.submitInDriver=true"]
)
def test_a_model_is_not_left_on_a_cluster_mode_drivers_disk(spark, mount, tmp_path, setting):
    conf = spark._jsparkSession.sessionState().conf()  # spark-submit sets these, and no user can
    key, value = setting.split("=")
    conf.setConfString(key, value)
    try:
        with pytest.raises(UserError, match="lost with the driver"):
            save_model(small(), tmp_path / "model", spark=spark)
        assert os.listdir(tmp_path) == []
        save_model(small(), f"{mount}/model", spark=spark)
    finally:
        conf.unsetConf(key)


def test_a_failed_switch_is_undone_there(spark, mount, tmp_path):
    save_model(small(1), f"{mount}/model", spark=spark)
    move = HadoopStorage.move

    def half(storage, source, destination):
        if "/new/" not in source:
            return move(storage, source, destination)
        move(storage, f"{source}/nodes.parquet", f"{destination}/nodes.parquet")
        raise OSError("the store is down")

    with mock.patch.object(HadoopStorage, "move", half), pytest.raises(OSError, match="down"):
        save_model(small(2), f"{mount}/model", overwrite=True, spark=spark)
    assert_identical(load_model(tmp_path / "model"), small(1))
    assert os.listdir(tmp_path) == ["model"]


def test_a_far_server_loads_a_model_whose_save_died_in_the_switch(far, mount, tmp_path):
    save_model(small(1), path := tmp_path / "model")

    def die_once_it_has_left():
        if not path.exists():
            raise Death

    with ObjectStore(watch=die_once_it_has_left).mounted(), pytest.raises(Death):
        save_model(small(2), path, overwrite=True)
    assert_identical(load_model(f"{mount}/model", far), small(1))


def check_checkpoint(store):
    data = bytes(range(256)) * 70_000  # more than travels at once
    assert store.read("checkpoint-identity") is None
    store.write("checkpoint-identity", data)
    assert store.read("checkpoint-identity") == data
    store.clear()
    assert store.read("checkpoint-identity") is None


def test_a_checkpoint_keeps_any_bytes(spark, mount):
    check_checkpoint(CheckpointStore(f"{mount}/kept", spark))


def test_a_far_server_keeps_a_checkpoint(far, mount):
    check_checkpoint(CheckpointStore(f"{mount}/kept", far))


def test_a_far_server_adds_a_save_and_the_newest_whole_one_counts(far, mount, tmp_path):
    path, here = f"{mount}/a b%20c", tmp_path / "a b%20c"
    save_model(small(1), here)
    assert_identical(load_model(path, far), small(1))
    with pytest.raises(UserError, match="already exists"):
        save_model(small(2), path, spark=far)
    save_model(small(2), path, overwrite=True, spark=far)
    (died := here / "save-000002-00000000").mkdir()
    (died / "nodes.parquet").write_bytes(b"PAR1")
    assert_identical(load_model(path, far), small(2))
    assert_identical(load_model(here), small(2))
    [nodes] = here.glob("save-000001-*/nodes.parquet")
    assert len(pq.read_table(nodes)) == len(small(2).trees[0])
    save_model(small(3), here, overwrite=True)
    assert sorted(os.listdir(here)) == ["_ID3SPARK", "manifest.json", "nodes.parquet"]


def test_a_far_server_publishes_only_on_a_disk_that_it_shares(far, mount, tmp_path):
    with pytest.raises(UserError, match="cannot rename"):
        Destination(f"{mount}/out", "scores", spark=far).check()
    Destination(tmp_path / "new" / "out", "scores", spark=far).write(b"data")
    assert [file.name for file in tmp_path.rglob("*")] == ["new", "out"]

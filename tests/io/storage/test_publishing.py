import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from id3spark.errors import TransientError, UserError
from id3spark.io.models import save_model
from id3spark.io.storage.checkpoints import CheckpointStore
from id3spark.io.storage.filesystems import LocalStorage
from id3spark.io.storage.publishing import Destination
from id3spark.io.storage.runs import new_run
from id3spark.io.storage.workspace import Workspace
from tests.io.saved import small


@pytest.fixture(params=["one exchange", "two renames"])
def switch(request, monkeypatch):
    if request.param == "two renames":
        monkeypatch.setattr(LocalStorage, "exchange", lambda *names: False)


def publish(path, text, overwrite=True, kind="scores", meanwhile=lambda: None):
    target = Destination(path, kind, overwrite)
    target.check()
    with target.stage() as place:
        for name in ("a", f"only-{text}"):
            target.storage.write(f"{place}/{name}", text.encode())
        meanwhile()


def held(path):
    return {file.name: file.read_text() for file in path.iterdir() if file.name != "_ID3SPARK"}


def whole(text):
    return {"a": text, f"only-{text}": text}


def test_a_result_replaces_the_older_one_whole_and_keeps_its_permissions(tmp_path, switch):
    publish(out := tmp_path / "new" / "out", "old", overwrite=False)
    out.chmod(0o700)
    publish(out, "new", meanwhile=lambda: held(out) == whole("old") or pytest.fail("too early"))
    assert held(out) == whole("new")
    assert out.stat().st_mode & 0o777 == 0o700
    assert os.listdir(out.parent) == ["out"]


def test_a_file_and_a_directory_replace_each_other(tmp_path, switch):
    publish(out := tmp_path / ("long" * 60), "old")
    for data in (b"one", b"two"):
        Destination(out, "scores", True).write(data)
        assert out.read_bytes() == data
    publish(out, "new")
    assert held(out) == whole("new")


def test_a_link_keeps_pointing_at_the_result(tmp_path):
    publish(tmp_path / "real", "old")
    (tmp_path / "link").symlink_to("real")
    publish(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert held(tmp_path / "real") == whole("new")


@pytest.mark.parametrize("error", [UserError, KeyboardInterrupt])
def test_a_failed_run_leaves_only_the_older_result(tmp_path, error):
    def fail():
        raise error

    publish(tmp_path / "out", "old")
    with pytest.raises(error):
        publish(tmp_path / "out", "new", meanwhile=fail)
    assert held(tmp_path / "out") == whole("old")
    assert os.listdir(tmp_path) == ["out"]


def test_only_our_own_results_are_ever_replaced(tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "manifest.json").write_text("{}")
    publish(added := tmp_path / "added", "old")
    (added / "notes.txt").write_text("mine")
    publish(other := tmp_path / "other", "old", kind="a model")
    for path, name in ((theirs, "manifest.json"), (added, "notes.txt"), (other, "a")):
        before = held(path)
        with pytest.raises(UserError, match=f"holds {name}, which id3spark did not write"):
            publish(path, "new")
        assert held(path) == before
    with pytest.raises(UserError, match="did not write"):
        save_model(small(), theirs, overwrite=True)


def test_a_path_that_cannot_take_a_result_is_refused_by_the_check(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "file").touch()
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    for path, message in (("../pipe", "regular file"), (".", "working directory"), ("", "empty")):
        with pytest.raises(UserError, match=message):
            Destination(path, "scores", True).check()
    with pytest.raises(NotADirectoryError, match=r"\.\./file/a/b"):
        Destination("../file/a/b", "scores").check()
    Destination("a/b/c", "scores").check()
    assert os.listdir() == []


def test_a_target_around_or_inside_what_it_needs_is_refused(tmp_path):
    publish(out := tmp_path / "out", "old")
    (tmp_path / "link").symlink_to(out)
    for path in (out, out / "a", tmp_path / "link" / "a", f"file:{out}/../out/a"):
        with pytest.raises(UserError, match="would replace the input"):
            Destination(out, "scores", True).check({"the input": [str(path)]})
    with pytest.raises(UserError, match="lies inside the model"):
        Destination(out / "scores", "scores").check({"the model": [str(out)]})
    Destination(out, "scores", True).check({"the input": [f"{out}2", "hdfs://host/out"]})


@pytest.mark.parametrize("overwrite", [True, False])
def test_runs_at_one_path_leave_one_whole_result(tmp_path, switch, overwrite):
    together, out = threading.Barrier(4), tmp_path / "out"
    with ThreadPoolExecutor(4) as pool:
        runs = {t: pool.submit(publish, out, t, overwrite, meanwhile=together.wait) for t in "abcd"}
    won = [text for text, run in runs.items() if run.exception() is None]
    assert len(won) == (4 if overwrite else 1)
    assert held(out) in map(whole, won)
    assert all("already exists" in str(runs[text].exception()) for text in runs.keys() - won)
    assert os.listdir(tmp_path) == ["out"]


def leftover(path, **changed):
    with new_run() as run:
        work = Workspace(LocalStorage(), str(path), run._replace(**changed))
    work.claim()
    return os.path.basename(work.path)


def test_another_machines_workspace_is_cleared_only_after_a_day(tmp_path):
    recent = leftover(tmp_path / "out", machine="elsewhere")
    leftover(tmp_path / "out", machine="elsewhere", began=int(time.time()) - 90_000)
    publish(tmp_path / "out", "new")
    assert sorted(os.listdir(tmp_path)) == [recent, "out"]


def test_an_earlier_process_with_this_ones_number_counts_as_dead(tmp_path):
    leftover(tmp_path / "out")
    publish(tmp_path / "out", "new")
    assert os.listdir(tmp_path) == ["out"]


def test_a_run_that_was_taken_for_dead_publishes_nothing(tmp_path):
    def take_over():
        [work] = Workspace.beside(LocalStorage(), str(tmp_path / "out"))
        work.discard()
        LocalStorage().write(f"{work.new}/written-later", b"")

    with pytest.raises(TransientError, match="taken over"):
        publish(tmp_path / "out", "new", meanwhile=take_over)
    assert os.listdir(tmp_path) == []


def test_a_checkpoint_clears_only_its_own_files(tmp_path):
    store = CheckpointStore(str(folder := tmp_path / "kept"))
    assert store.read("checkpoint-identity") is None
    for name in ("checkpoint-identity", f"checkpoint-level-{'0' * 32}.npz"):
        store.write(name, b"data")
        assert store.read(name) == b"data"
    Path(folder, "checkpoint-500").touch()
    store.clear()
    assert os.listdir(folder) == ["checkpoint-500"]

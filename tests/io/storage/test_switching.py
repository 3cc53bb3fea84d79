"""Publishing where a rename copies file by file, with a failure or a death at every step."""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from id3spark.io.models import load_model, model_hash, save_model
from id3spark.io.storage import runs, workspace
from id3spark.io.storage.publishing import Destination
from tests.io.saved import small
from tests.io.storage.object_store import Death, ObjectStore

STYLES = pytest.mark.parametrize("style", [{}, {"torn": True, "backwards": True}], ids=str)
FAULTS = pytest.mark.parametrize("fault", ["glitch", "outage", "death"])
OLD = {"part-0": "old 0", "part-1": "old 1", "part-2": "old 2", "_report.json": "3", "_SUCCESS": ""}
NEW = {"part-0": "new 0", "part-1": "new 1", "_report.json": "22", "_SUCCESS": ""}


def publish(path, files):
    destination = Destination(path, "scores", True)
    destination.check()
    with destination.stage() as place:
        for name, text in files.items():
            destination.storage.write(f"{place}/{name}", text.encode())


def held(path):
    return {file.name: file.read_text() for file in path.glob("*") if file.name != "_ID3SPARK"}


def signals_are_true(path):
    """A report stands only beside all of its parts, and `_SUCCESS` only beside a whole result."""
    found = held(path)
    parts = {name: text for name, text in found.items() if name.startswith("part")}
    if "_SUCCESS" in found:
        assert found in (OLD, NEW)
    if "_report.json" in found:
        assert parts in [{k: v for k, v in r.items() if k.startswith("part")} for r in (OLD, NEW)]


def strike(work, step, **behaviour):
    """Do some work on a store that fails at a step. Gives whether it did, and what was raised."""
    with ObjectStore(step, **behaviour).mounted() as store:
        try:
            work()
        except (Death, OSError) as error:
            return True, error
    return store.struck, None


def repair(path):
    Destination(path, "scores", True).check()


@STYLES
@FAULTS
@pytest.mark.parametrize("older", [OLD, {}], ids=["replacing", "first"])
def test_scores_are_whole_after_a_fault_at_any_step(tmp_path, style, fault, older):
    for step in itertools.count():
        out = tmp_path / str(step) / "out"
        out.parent.mkdir()
        if older:
            with ObjectStore().mounted():
                publish(out, older)
        behaviour = style | {"watch": lambda out=out: signals_are_true(out)}
        struck, error = strike(lambda out=out: publish(out, NEW), step, fault=fault, **behaviour)
        left = held(out)
        if error is None:
            assert left == NEW
        elif fault == "glitch":  # the run itself puts the older result back
            assert left == older
        strike(lambda out=out: repair(out), None, **behaviour)
        assert held(out) in ([left] if "_SUCCESS" in left else [older, NEW])
        assert set(os.listdir(out.parent)) <= {"out"}
        assert strike(lambda out=out: publish(out, NEW), None, **behaviour) == (False, None)
        assert held(out) == NEW
        if not struck:
            break
    assert step > 25


def test_a_repair_may_die_too(tmp_path):
    style = {"torn": True, "backwards": True}
    out, wreck, repairs = tmp_path / "work/out", tmp_path / "wreck", 0
    for step in itertools.count(0, 3):
        shutil.rmtree(out.parent, ignore_errors=True)
        strike(lambda: publish(out, OLD), None)
        if not strike(lambda: publish(out, NEW), step, **style)[0]:
            break
        if held(out) in (OLD, NEW):
            continue
        shutil.rmtree(wreck, ignore_errors=True)
        shutil.copytree(out.parent, wreck)
        for second in itertools.count(step % 2, 2):
            struck, _ = strike(lambda: repair(out), second, **style)
            signals_are_true(out)
            strike(lambda: repair(out), None, **style)
            assert held(out) in (OLD, NEW)
            repairs += 1
            if not struck:
                break
            shutil.rmtree(out.parent)
            shutil.copytree(wreck, out.parent)
    assert repairs > 100


@STYLES
@pytest.mark.parametrize("fault", ["glitch", "death"])
@pytest.mark.parametrize("name", ["model", "model.json"])
def test_a_model_loads_at_every_step_of_a_save(tmp_path, style, fault, name):
    older, newer, path = small(1, max_depth=1), small(2, max_depth=1), tmp_path / name
    hashes = model_hash(older), model_hash(newer)

    def loads():
        assert model_hash(load_model(path)) in hashes

    for step in itertools.count():
        strike(lambda: save_model(older, path, overwrite=True), None)
        assert os.listdir(tmp_path) == [name]
        struck, error = strike(lambda: save_model(newer, path, True), step, fault=fault, **style)
        loads()
        assert error or model_hash(load_model(path)) == hashes[1]
        if not struck:
            break
    assert step > 15
    strike(lambda: save_model(older, path, overwrite=True), None, watch=loads, **style)


def die_midway(out):
    """Leave an output with one new part of two in place."""

    def watch():
        if held(out) == {"part-0": "new 0"}:
            raise Death

    publish(out, OLD)
    with ObjectStore(watch=watch).mounted(), suppress(Death):
        publish(out, NEW)
    assert held(out) == {"part-0": "new 0"}


def test_a_switch_that_died_on_another_machine_is_repaired_once_it_is_silent(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(runs, "_machine", lambda: "elsewhere")
        die_midway(tmp_path / "out")
    monkeypatch.setattr(workspace, "_SILENT_SECONDS", 0.2)
    repair(tmp_path / "out")
    assert held(tmp_path / "out") == OLD
    assert os.listdir(tmp_path) == ["out"]


def test_a_repair_keeps_what_someone_has_added_since(tmp_path):
    die_midway(out := tmp_path / "out")
    Path(out, "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"holds notes\.txt"):
        repair(out)
    assert held(out) == OLD | {"notes.txt": "mine"}


def test_the_next_days_run_repairs_a_partition(tmp_path):
    die_midway(tmp_path / "day=1")
    Destination(tmp_path, "scores", folders=["day=2"]).repair_neighbours()
    assert held(tmp_path / "day=1") == OLD
    assert os.listdir(tmp_path) == ["day=1"]

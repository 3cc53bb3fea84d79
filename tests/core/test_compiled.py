"""Compiled kernels pass between processes, but never to a processor that lacks what they use."""

import pickle

import numpy as np
import pytest

from id3spark.core import compiled
from id3spark.core.kernels import kernel


def double(numbers):
    numbers[0] *= 2


def compilations():
    fresh, numbers = kernel(double), np.array([21])
    fresh(numbers)
    assert numbers[0] == 42
    return len(fresh.stats.cache_misses)


@pytest.fixture
def entry(tmp_path, monkeypatch):
    """What a driver has compiled, on a machine whose own folder is now empty."""
    monkeypatch.setattr(compiled, "_folders", lambda: [tmp_path])
    monkeypatch.setattr(compiled, "folder", lambda: tmp_path)
    assert (compilations(), compilations()) == (1, 0)
    (file,) = compiled.kept()
    found = file.name, file.read_bytes()
    file.unlink()
    return found


def test_what_a_driver_sends_is_not_compiled_again(entry, monkeypatch):
    monkeypatch.setitem(compiled.received, *entry)
    assert compilations() == 0


def test_code_for_another_processor_or_cut_short_is_passed_over(entry, monkeypatch):
    name, content = entry
    needs, code = pickle.loads(content)
    for unusable in (pickle.dumps((needs | {"+future"}, code)), content[:100]):
        monkeypatch.setitem(compiled.received, name, unusable)
        assert compilations() == 1
        compiled.kept()[0].unlink()

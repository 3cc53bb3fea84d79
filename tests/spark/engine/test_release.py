"""What training leaves behind in a session, and where its blocks go if it may not cache."""

import logging

import pytest
from pyspark.errors import AnalysisException

from id3spark import ID3Classifier, UserError

RULES = "a=0 -> true\na=1 -> false\n"


@pytest.fixture
def frame(spark):
    return spark.range(0, 20, 1, 2).selectExpr("id % 2 a", "id % 2 = 0 label")


@pytest.fixture
def persisted(frame, monkeypatch):
    """Every DataFrame that gets cached."""
    frames, persist = [], type(frame).persist
    monkeypatch.setattr(type(frame), "persist", lambda f, *a: frames.append(f) or persist(f, *a))
    return frames


def is_cached(frame):
    return frame.storageLevel.useMemory or frame.storageLevel.useDisk


def test_blocks_are_released_and_the_callers_cache_stays(frame, persisted):
    frame.persist()
    assert ID3Classifier().fit(frame).export("rules") == RULES
    assert [is_cached(each) for each in persisted] == [True] + [False] * max(len(persisted) - 1, 1)
    frame.unpersist()


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_blocks_are_released_when_training_is_cut_short(
    frame, persisted, caplog, monkeypatch, error
):
    def fail(record):
        assert any(map(is_cached, persisted))
        raise error

    caplog.set_level(logging.INFO, "id3spark")
    monkeypatch.setattr(logging.getLogger("id3spark"), "filters", [fail])
    with pytest.raises(error):
        ID3Classifier().fit(frame)
    assert not any(map(is_cached, persisted))


def test_scratch_serves_where_caching_is_refused(frame, monkeypatch, tmp_path):
    def refuse(*_):
        raise AnalysisException("PERSIST TABLE is not supported here")

    monkeypatch.setattr(type(frame), "persist", refuse)
    with pytest.raises(UserError, match=r"refuses to cache.* with scratch"):
        ID3Classifier().fit(frame)
    assert ID3Classifier(scratch=str(tmp_path)).fit(frame).export("rules") == RULES
    assert list(tmp_path.iterdir()) == []

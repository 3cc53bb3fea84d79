import pytest

from id3spark.spark.reading import opening


@pytest.fixture
def far(monkeypatch):
    """As on a cluster, where only Spark reaches the files."""
    monkeypatch.setattr(opening, "open_in_place", lambda stored, source: None)

"""The decisions of `ship`, on a stand-in for a session. tests/deployment runs it on real ones."""

import zipfile
from unittest import mock

import pytest

from id3spark import UserError, __version__
from id3spark.spark.session import shipping
from id3spark.spark.session.shipping import Worker, ship


@pytest.fixture
def session():
    return mock.Mock(sparkContext=None, version="4.3.0")


@pytest.mark.parametrize(("versions", "sent"), [([__version__], 0), ([__version__, None], 1)])
def test_it_asks_once_and_sends_only_what_is_lacking(session, versions, sent):
    workers = [Worker("python", version, "") for version in versions]
    with mock.patch.object(shipping, "_workers", return_value=workers) as ask:
        ship(session)
        ship(session)
    assert (ask.call_count, session.addArtifacts.call_count) == (1, sent)


def test_the_zip_holds_the_source_and_no_cache():
    names = zipfile.ZipFile(shipping._archive()).namelist()
    assert "id3spark/core/kernels/count.py" in names
    assert not any("__pycache__" in name for name in names)


def test_an_old_spark_is_refused(session):
    session.version = "3.5.10"
    with pytest.raises(UserError, match=r"needs Spark 4\.3 or newer, not 3\.5\.10"):
        ship(session)

"""Times with and without a zone, in every pair of a training and a scoring type."""

import datetime as dt
from copy import replace
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.core.columns.spelling import Spelling
from id3spark.core.columns.zones import clocks, instants, name_a_zone, zone_name
from id3spark.core.fitting.training import train
from id3spark.core.scoring import Scorer
from id3spark.core.scoring.matching import in_zone
from id3spark.core.table import LocalTable
from id3spark.io.models import load_model, save_model
from id3spark.io.models.manifest import model_hash
from id3spark.settings import Settings

LA = "America/Los_Angeles"
HOURS = [dt.datetime(2024, 6, 1) + dt.timedelta(hours=hour) for hour in range(72)]
DAYS = ["first"] * 24 + ["second"] * 24 + ["third"] * 24


def forms(zone):
    """The same hours on the zone's clocks, in each type."""
    zoned = [hour.replace(tzinfo=ZoneInfo(zone)) for hour in HOURS]
    return {
        "text": pa.array(map(str, HOURS)),
        "naive": pa.array(HOURS, pa.timestamp("ns")),
        "date": pa.array([hour.date() for hour in HOURS]),
        "offset": pa.array(map(str, zoned)),
        "instant": pa.array(zoned, pa.timestamp("us", "UTC")),
    }


def fit(times, zone="UTC", **settings):
    class Zoned(LocalTable):
        pass

    Zoned.zone = zone
    table = pa.table({"at": times, "day": DAYS})
    local = Zoned(table.schema, LocalTable.of(table).pieces, Spelling())
    return train(local, Settings(**settings))


def predicted(model, times, zone="UTC"):
    return Scorer(in_zone(model, zone)).table(pa.table({"at": times}))["prediction"].to_pylist()


@pytest.mark.parametrize("scored", forms("UTC"))
@pytest.mark.parametrize("trained", forms("UTC"))
def test_in_utc_every_pair_agrees(trained, scored):
    assert predicted(fit(forms("UTC")[trained]), forms("UTC")[scored]) == DAYS


@pytest.mark.parametrize("scored", ["text", "naive", "date", "instant"])
@pytest.mark.parametrize("trained", ["text", "naive", "date"])
@pytest.mark.parametrize("zone", [LA, "Asia/Tokyo"])
def test_a_model_of_naive_times_reads_the_sessions_clock(zone, trained, scored):
    assert predicted(fit(forms(zone)[trained], "Europe/Paris"), forms(zone)[scored], zone) == DAYS


@pytest.mark.parametrize("scored", forms(LA))
@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_a_model_of_instants_reads_naive_times_in_the_zone_of_training(zone, scored):
    assert predicted(fit(forms(LA)["instant"], LA), forms(LA)[scored], zone) == DAYS


@pytest.mark.parametrize("scored", ["offset", "instant"])
def test_texts_with_offsets_are_instants_in_any_session(scored):
    assert predicted(fit(forms(LA)["offset"]), forms(LA)[scored], "Asia/Tokyo") == DAYS


@pytest.mark.parametrize(
    ("trained", "scored"),
    [("text", "instant"), ("naive", "instant"), ("instant", "text"), ("offset", "instant")],
)
def test_times_as_categories(trained, scored):
    model = fit(forms(LA)[trained], LA, categorical="at", features="at")
    assert predicted(model, forms(LA)[scored], LA) == DAYS


def test_missing_and_unread_texts_stay_so():
    model = fit(forms(LA)["instant"], LA)
    assert predicted(model, [None, "soon", "NA", "3 Jun 2024 0:30"]) == ["first"] * 3 + ["third"]


@pytest.mark.parametrize("trained", ["text", "instant"])
def test_a_saved_model_keeps_its_zone_and_its_hash_ignores_it(trained, tmp_path):
    model = fit(forms(LA)[trained], LA)
    save_model(model, str(tmp_path / "model"))
    for scored in ("text", "instant"):
        assert predicted(load_model(str(tmp_path / "model")), forms(LA)[scored], LA) == DAYS
    assert model_hash(model) == model_hash(fit(forms(LA)[trained]))


def test_an_older_model_still_reads_instants_in_utc_and_says_so(caplog):
    model = fit(forms("UTC")["text"])
    older = replace(model, features=(replace(model.features[0], naive=False),))
    assert predicted(older, forms("UTC")["instant"], LA) == DAYS
    assert "train it again" in caplog.text


@given(st.integers(0, 48 * 60), st.sampled_from([(2024, 3, 9), (2024, 11, 2), (2060, 3, 13)]))
def test_skipped_and_repeated_hours_are_read_as_python_reads_them(minutes, start):
    clock = dt.datetime(*start) + dt.timedelta(minutes=minutes)
    wanted = clock.replace(tzinfo=ZoneInfo(LA)).astimezone(dt.UTC)
    found = instants(pa.array([clock]), LA)
    assert found.cast(pa.timestamp("us", "UTC")).to_pylist() == [wanted]
    assert clocks(found, LA)[0].as_py() == wanted.astimezone(ZoneInfo(LA)).replace(tzinfo=None)


def test_far_and_missing_times_convert():
    times = pa.array([None, dt.datetime(1, 1, 1, 12), dt.datetime(9999, 12, 31)])
    assert clocks(instants(times, "-03:30"), "-03:30") == times
    assert instants(times, "-03:30")[2].as_py() == dt.datetime(9999, 12, 31, 3, 30)
    assert instants(times, LA)[2].as_py() == dt.datetime(9999, 12, 31, 8)


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("UTC", ["UTC", "Etc/UTC", "GMT", "Z", "+00:00", "UTC+0"]),
        ("+08:00", ["+8", "+0800", "GMT+8", "UTC+08:00", "+08:00:00"]),
        ("-03:30", ["-0330", "GMT-3:30"]),
        (LA, [LA, "PST"]),
        ("Etc/GMT+8", ["Etc/GMT+8"]),
    ],
)
def test_sparks_names_for_zones(name, spellings):
    assert set(map(zone_name, spellings)) == {name}


def test_which_texts_name_a_zone():
    zoned = [
        "2024-01-31T10:00Z",
        "2024-01-31 10:00:00.5-08",
        "1/31/24 1 PM +0100",
        "31 Jan 24 9 gmt",
    ]
    naive = ["2024-01-31", "31-Oct-24", "31-01-2024", "2024-01-31T10:00", "1/31/24 1:00 PM"]
    assert name_a_zone(pa.array(zoned + naive)).tolist() == [True] * 4 + [False] * 5

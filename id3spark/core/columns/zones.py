"""Where times with a zone meet times without one.

A time with a zone is an instant. One without, such as `2024-01-31 10:00`, is naive: it is only
what a clock shows. Comparing the two takes a zone, which is `Column.zone`.
"""

import datetime as dt
import re
from collections.abc import Callable
from copy import replace
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Bools, Ints
from id3spark.core.columns.column import Column
from id3spark.core.columns.spelling import Spelling, matches, read_times
from id3spark.core.columns.values import TIMES, filled, type_of

UTC = "UTC"
_CLOCK = pa.timestamp("us")
_DAY_MINUTES = 24 * 60
_KNOWN_MINUTES = np.array(["0001-01-03", "9999-12-29"], "datetime64[m]").astype(np.int64)
_ENDS_IN_A_ZONE = r"(?i)(z|utc|gmt|[t ]\d[\d:.,]* ?([ap]m)? ?[+-]\d\d(:?\d\d)?)$"
_OFFSET = re.compile(r"(?:UTC?|GMT)?([+-])(\d\d?)(?::?(\d\d?))?(?::?00)?")
_UTC_NAMES = re.compile(r"(Etc/)?(UTC?|UCT|GMT([+-]?0)?|Z|Zulu|Universal|Greenwich)")
# The abbreviations that Java, and so Spark, takes for a zone.
_JAVA_NAMES = {
    **{"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Buenos_Aires"},
    **{"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo"},
    **{"BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns"},
    **{"CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa"},
    **{"ECT": "Europe/Paris", "IET": "America/Indianapolis", "IST": "Asia/Kolkata"},
    **{"JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan"},
    **{"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix"},
    **{"PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal"},
    **{"VST": "Asia/Ho_Chi_Minh", "EST": "-05:00", "MST": "-07:00", "HST": "-10:00"},
}


def zone_name(given: str) -> str:
    """A Spark session's zone in one spelling: `UTC`, `+08:00` or `Asia/Tokyo`."""
    if offset := _OFFSET.fullmatch(given):
        hours, minutes = int(offset[2]), int(offset[3] or 0)
        return f"{offset[1]}{hours:02}:{minutes:02}" if hours or minutes else UTC
    return UTC if _UTC_NAMES.fullmatch(given) else _JAVA_NAMES.get(given, given)


def name_a_zone(times: pa.Array) -> Bools:
    """Which of these texts, all of them times, end in a zone or an offset."""
    return matches(times, _ENDS_IN_A_ZONE)


def with_zone(column: Column, arrow: pa.DataType, zoned_texts: bool, zone: str) -> Column:
    """A trained feature, with whether its times were naive, or else the table's `zone`."""
    if column.type == "text":  # categories, which may all be times
        texts = pa.array(column.values[:1], pa.string())
        is_time = ~np.isnan(read_times(texts, Spelling()))
        return replace(column, naive=bool((is_time & ~name_a_zone(texts)).any()))
    if column.type not in TIMES:
        return column
    if zoned_texts:
        storage = "timestamp[us, tz=UTC]" if column.type == "timestamp" else column.storage
        return replace(column, storage=storage)
    return replace(column, zone=zone) if is_instant(arrow) else replace(column, naive=True)


def is_instant(arrow: pa.DataType) -> bool:
    if pa.types.is_dictionary(arrow):
        arrow = arrow.value_type
    return pa.types.is_timestamp(arrow) and arrow.tz is not None


def like_training(column: Column, values: pa.Array, spelling: Spelling | None) -> pa.Array:
    """Values for a column, with times made naive or made instants, as training's were."""
    if column.zone == UTC or is_instant(values.type) != column.naive:
        return values
    if column.naive:
        return clocks(values, column.zone)
    if type_of(values.type) in TIMES:
        return instants(values, column.zone)
    if type_of(values.type) != "text":
        return values
    read = read_times(values, spelling or Spelling())
    naive = ~np.isnan(read) & ~name_a_zone(values)
    in_utc = instants(pa.array(read[naive].astype(np.int64), _CLOCK), column.zone)
    return pc.replace_with_mask(values, pa.array(naive), in_utc.cast(values.type))


def clocks(instants: pa.Array, zone: str) -> pa.Array:
    """What the zone's clocks show at these instants."""
    rules = _rules(zone)
    return _shifted(instants, lambda time: time.replace(tzinfo=dt.UTC).astimezone(rules), 1)


def instants(clocks: pa.Array, zone: str) -> pa.Array:
    """When the zone's clocks show these times, in UTC. As in Spark, a time that they skip or
    repeat is read with the offset from before the change."""
    rules = _rules(zone)
    return _shifted(clocks, lambda time: time.replace(tzinfo=rules), -1)


def _rules(zone: str) -> dt.tzinfo:
    """Python's rules, since Arrow's have no summer time after 2037."""
    if zone[0] not in "+-":
        return ZoneInfo(zone)
    return dt.timezone(dt.timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[4:])))


def _shifted(times: pa.Array, local: Callable[[dt.datetime], dt.datetime], sign: int) -> pa.Array:
    """The times plus or minus the offset of `local`, which is asked about each distinct day, and
    about each minute only of a day on which the offset changes."""

    def offsets(minutes: Ints) -> Ints:
        coded = pa.array(minutes.clip(*_KNOWN_MINUTES)).dictionary_encode()
        moments = coded.dictionary.to_numpy().astype("datetime64[m]").tolist()
        found = np.array([local(moment).utcoffset() for moment in moments], "timedelta64[us]")
        return found.astype(np.int64)[coded.indices.to_numpy()]

    ticks = times.cast(_CLOCK, safe=False).cast(pa.int64())
    minutes = filled(ticks, 0) // 60_000_000
    midnights = minutes - minutes % _DAY_MINUTES
    shifts = offsets(midnights)
    changing = shifts != offsets(midnights + _DAY_MINUTES)
    shifts[changing] = offsets(minutes[changing])
    return pc.add(ticks, pa.array(sign * shifts)).cast(_CLOCK)

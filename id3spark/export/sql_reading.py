"""SQL that reads a database's column as scoring would, or stops the query where it cannot."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from id3spark.core.columns.column import Column
from id3spark.core.columns.folding import SPACES
from id3spark.core.columns.zones import UTC
from id3spark.export.sql_dialects import Dialect, Variable, one_of
from id3spark.export.text_keys import TextKeys

_NUMBER = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
_NAIVE_TIME = "^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.]+)?$"
_YEAR_FIRST = "^ *([0-9]{4}-[0-9]{1,2}-.*|-?infinity)$"
_ZONED_TIME = "^.*:[0-9.]+ ?([-+Z]|[A-Z][A-Za-z][A-Za-z]).*$"
_NOT_ISO = "must hold ISO 8601 times or NULL."
# In the hexadecimal digits of UTF-8, these turn full-width ASCII into ASCII.
_NARROWING = {"EFBC8": "2", "EFBC9": "3", "EFBCA": "4", "EFBCB": "5", "EFBD8": "6", "EFBD9": "7"}
# What that folds, with the Latin, Greek and Cyrillic capitals that every version of MySQL lowers.
_MYSQL_FOLDS = re.compile("[\uff01-\uff5eA-ZÀ-ÞĀ-į\u0391-\u03ab\u0400-\u042f]")
_SQLITE_TRANSLATE = (
    "(WITH RECURSIVE _f(_done, _left) AS (SELECT '', {0} UNION ALL SELECT _done || "
    "SUBSTR(SUBSTR(_left, 1, 1) || {2}, INSTR({1}, SUBSTR(_left, 1, 1)) + 1, 1), SUBSTR(_left, 2) "
    "FROM _f WHERE _left <> '') SELECT _done FROM _f WHERE _left = '')"
)


class Check(NamedTuple):
    """A row for which `fails` is true stops the query. `message` follows the column's name."""

    fails: str
    message: str


class Reading(NamedTuple):
    """Conditions compare the `variable`, or the column itself if there is none."""

    variable: Variable | None = None
    checks: Sequence[Check] = ()


def is_zoned(column: Column) -> bool:
    return "tz=" in column.storage


def read_number(column: Column, dialect: Dialect) -> Reading:
    """SQLite and MySQL would read any text as some number."""
    name = dialect.column(column.name)
    if dialect.name == "sqlite":
        fails = f"CAST({name} AS NUMERIC) <> {name}"
    elif dialect.name == "mysql":
        fails = f"NOT {dialect.matches(dialect.cast(name, 'TEXT'), _NUMBER)}"
    else:
        return Reading()
    return Reading(checks=[Check(fails, "must hold numbers or NULL.")])


def read_text(
    column: Column, dialect: Dialect, keys: TextKeys, null_values: Sequence[str]
) -> Reading:
    """The variable is the cell's key, or NULL for one of the model's null values."""
    exact = dialect.exact.format(dialect.column(column.name))
    key = dialect.trim.format(_folded(exact, dialect, keys.replacements), dialect.text(SPACES))
    cases = [
        f"WHEN {one_of(_bytewise(value, dialect), list(map(dialect.text, texts)))} THEN {result} "
        for value, texts, result in ((exact, null_values, "NULL"), (key, keys.shared, exact))
        if texts
    ]
    value = f"CASE {''.join(cases)}ELSE {key} END" if cases else key
    checks = []
    if dialect.name == "postgres":  # SQL_ASCII takes each byte for a character
        fails = f"LENGTH('é') > 1 AND NOT {dialect.ascii.format(exact)}"
        checks.append(Check(fails, "has text beyond ASCII, which needs a database in UTF8."))
    return Reading(Variable(column.name, value, "VARCHAR"), checks)


def _bytewise(text: str, dialect: Dialect) -> str:
    """MySQL's binary collation still ignores trailing spaces."""
    return f"CAST({text} AS BINARY)" if dialect.name == "mysql" else text


def _folded(text: str, dialect: Dialect, replacements: dict[str, str]) -> str:
    """ASCII text, which is the most common, takes a short cut."""
    if dialect.name == "mysql":
        folded = _folded_in_mysql(text, dialect, replacements)
    else:
        single = {old: new for old, new in replacements.items() if len(old) == len(new) == 1}
        olds, news = dialect.text("".join(single)), dialect.text("".join(single.values()))
        translate = _SQLITE_TRANSLATE if dialect.name == "sqlite" else "TRANSLATE({0}, {1}, {2})"
        longer = {old: new for old, new in replacements.items() if old not in single}
        folded = _replaced(translate.format(text, olds, news), dialect, longer)
    if not dialect.ascii:
        return folded
    return f"CASE WHEN {dialect.ascii.format(text)} THEN LOWER({text})\n    ELSE {folded} END"


def _folded_in_mysql(text: str, dialect: Dialect, replacements: dict[str, str]) -> str:
    """MySQL has no TRANSLATE, and a call for every letter would nest too deeply for some tools."""
    rare = {old: new for old, new in replacements.items() if not _MYSQL_FOLDS.fullmatch(old)}
    digits = _replaced(f"HEX({_replaced(f'LOWER({text})', dialect, rare)})", dialect, _NARROWING)
    return dialect.exact.format(f"UNHEX({digits})")


def _replaced(text: str, dialect: Dialect, replacements: dict[str, str]) -> str:
    for old, new in replacements.items():
        text = f"REPLACE({text}, {dialect.text(old)}, {dialect.text(new)})"
    return text


def read_time(column: Column, dialect: Dialect) -> Reading:
    """The variable is an instant if training's times were, and otherwise naive, or a date."""
    if dialect.name == "sqlite":
        return _read_sqlite_time(column, dialect)
    if dialect.name == "mysql":
        return _read_mysql_time(column, dialect)
    name = dialect.column(column.name)
    naive, instant = f"CAST({name} AS {dialect.naive})", f"CAST({name} AS {dialect.zoned})"
    zone = "+00:00" if column.zone == UTC else column.zone
    suffix = dialect.text(zone if zone[0] in "+-" else f" {zone}")
    in_zone = f"CAST({dialect.cast(naive, 'TEXT')} || {suffix} AS {dialect.zoned})"
    # Spark shows no zone in an instant's text. So for naive times it reads the session's clock,
    # as `transform` does.
    has_zone = dialect.matches(dialect.cast(name, "TEXT"), _ZONED_TIME)
    # PostgreSQL would guess the order in 01/02/2024, and Spark would take 45322 for a year.
    unread = f"NOT {dialect.matches(dialect.cast(name, 'TEXT'), _YEAR_FIRST)}"
    checks = [Check(unread, _NOT_ISO)]
    if is_zoned(column):
        if dialect.is_spark:
            has_zone = f"TYPEOF({name}) = 'timestamp' OR {has_zone}"
        value = f"CASE WHEN {has_zone} THEN {instant} ELSE {in_zone} END"
        return Reading(Variable(column.name, value, dialect.zoned), checks)
    type = "DATE" if column.type == "date" else dialect.naive
    check = Check(
        f"{has_zone} AND {instant} <> {in_zone}",
        f"has times with a zone, and the model learned times without. Cast it to {dialect.naive} "
        "in the zone that they were in.",
    )
    return Reading(Variable(column.name, f"CAST({naive} AS {type})", type), [*checks, check])


def _read_sqlite_time(column: Column, dialect: Dialect) -> Reading:
    """ISO texts in one spelling, which sort as times do. DATETIME converts an offset to UTC."""
    name = dialect.column(column.name)
    # SQLite keeps only milliseconds, so the fraction of a second is set aside.
    fraction = f"SUBSTR(PRINTF('%.6f', CAST(SUBSTR({name}, 20, 7) AS REAL)), 2)"
    seconds = f"DATETIME(SUBSTR({name}, 1, 19) || LTRIM(SUBSTR({name}, 21), '0123456789'))"
    value = (
        f"CASE WHEN SUBSTR({name}, 20, 1) = '.' THEN {seconds} || "
        f"REPLACE({fraction}, '.000000', '') ELSE DATETIME({name}) END"
    )
    unread = f"{name} NOT GLOB '[0-9][0-9][0-9][0-9]-*' OR DATETIME({name}) IS NULL"
    checks = [Check(f"{name} IS NOT NULL AND ({unread})", _NOT_ISO)]
    if column.zone != UTC:
        fails = f"SUBSTR({name}, 11) GLOB '*[-+Z]*'"
        checks.append(Check(fails, f"must hold times in {column.zone}, without an offset."))
    value = f"DATE({name})" if column.type == "date" else value
    return Reading(Variable(column.name, value, "TEXT"), checks)


def _read_mysql_time(column: Column, dialect: Dialect) -> Reading:
    """MySQL shows a TIMESTAMP in the session's zone, and only its catalog tells one from a
    DATETIME. So where the column may be one, the session must be in the model's zone."""
    name = dialect.column(column.name)
    zone = "+00:00" if column.zone == UTC else column.zone
    shifted = f"NOT CONVERT_TZ({name}, @@SESSION.time_zone, {dialect.text(zone)}) <=> "
    shifted += f"CAST({name} AS {dialect.naive})"
    if not (is_zoned(column) and column.zone == UTC):
        shifted += (
            " AND EXISTS (SELECT 1 FROM information_schema.COLUMNS WHERE DATA_TYPE = 'timestamp' "
            f"AND TABLE_SCHEMA = DATABASE() AND COLUMN_NAME = {dialect.text(column.name)})"
        )
    unread = f"NOT {dialect.matches(dialect.cast(name, 'TEXT'), _NAIVE_TIME)}"
    return Reading(
        checks=[
            Check(unread, "must hold times without an offset, or NULL."),
            Check(shifted, f"needs the session's time_zone set to {zone}."),
        ]
    )

"""Columns, values and conditions in a dialect of SQL. sqlglot quotes every name and text."""

import math
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from id3spark.core.columns.column import Column
from id3spark.core.columns.values import TIMES
from id3spark.errors import UserError
from id3spark.export.conditions import Condition, null_numbers, number_text, threshold_text


@dataclass(frozen=True)
class SqlDialect:
    """What sets a database apart, beside its grammar."""

    nan: str  # NaN "equals" itself, "differs" from itself, or is "absent"
    most_characters: int
    naive: str = "TIMESTAMP"  # its types for a time without and with a zone
    zoned: str = "TIMESTAMPTZ"
    banned: tuple[str, ...] = ()  # from a column's name, even in quotes


_SPARK = SqlDialect("equals", 6_000_000, "TIMESTAMP_NTZ", "TIMESTAMP", ("${",))
DIALECTS = {
    "spark": _SPARK,
    "databricks": _SPARK,
    "duckdb": SqlDialect("equals", 32_000_000),
    "postgres": SqlDialect("equals", 32_000_000),
    "sqlite": SqlDialect("absent", 32_000_000, "", ""),
    "mysql": SqlDialect("absent", 32_000_000, "DATETIME(6)", "DATETIME(6)"),
    "snowflake": SqlDialect("equals", 1_000_000, "TIMESTAMP_NTZ", "TIMESTAMP_TZ"),
    "bigquery": SqlDialect("differs", 1_000_000, "DATETIME", "TIMESTAMP", (".", "`", "\\")),
    "trino": SqlDialect("differs", 1_000_000, "TIMESTAMP(6)", "TIMESTAMP(6) WITH TIME ZONE"),
}


class Terms:
    """One column in SQL. A comparison is true only for a value that is present."""

    def __init__(self, column: Column, dialect: str, null_values: tuple[str, ...] = ()) -> None:
        self._column, self._dialect, self._null_values = column, dialect, null_values
        self._traits, self._literals = DIALECTS[dialect], dict[str, str]()

    def condition(self, condition: Condition) -> str:
        tests = [self._missing] * condition.missing
        if condition.test == "present":
            tests.insert(0, f"NOT ({self._missing})")
        elif condition.test != "in":
            # NaN is below no number in any database, but in some it is above all.
            value = self._without_nan if condition.test == ">" else self._ordered
            tests.insert(0, f"{value} {condition.test} {self._threshold(condition.threshold)}")
        elif values := list(map(self.literal, condition.values)):
            tests.insert(0, _one_of(self._category, values))
        return " OR ".join(tests)

    def literal(self, value: str) -> str:
        """A categorical value, in the column's type."""
        if value not in self._literals:
            self._literals[value] = self._literal(value)
        return self._literals[value]

    def typed(self, text: str) -> str:
        """A text that holds one of the column's values, as that value."""
        column = self._column
        if column.type == "boolean":
            return f"({text} = 'true')"
        if column.type in TIMES:
            return self._time(text)
        return text if self._is_text else self.cast(text, self._number_type)

    def cast(self, value: str, type: str) -> str:
        return f"CAST({value} AS {exp.DataType.build(type).sql(self._dialect)})"

    def text(self, value: str) -> str:
        if "\0" in value:
            raise UserError(f"A value of {self._column.name!r} has a NUL, which SQL cannot hold.")
        quoted = exp.Literal.string(value).sql(self._dialect)
        # Spark fills in ${name} even inside quotes, before it reads their escapes.
        return quoted.replace("${", r"$\u007B") if self._traits is _SPARK else quoted

    @cached_property
    def _name(self) -> str:
        name = self._column.name
        if not name or any(text in name for text in ("\0", *self._traits.banned)):
            raise UserError(f"{self._dialect} SQL cannot name the column {name!r}. Rename it.")
        return exp.to_identifier(name, quoted=True).sql(self._dialect)

    @property
    def _is_text(self) -> bool:
        return self._column.type == "text" or (
            self._column.storage == "string" and self._column.type == "integer"
        )

    @property
    def _number_type(self) -> str:
        if self._column.type == "integer":
            return "BIGINT"
        return "FLOAT" if self._column.storage == "float" else "DOUBLE"

    @cached_property
    def _category(self) -> str:
        if self._is_text and self._dialect == "mysql":  # which otherwise ignores letter case
            return f"CAST({self._name} AS BINARY)"
        if self._column.type == "float":
            return self.cast(self._name, self._number_type)
        return self._name

    @cached_property
    def _ordered(self) -> str:
        """A number as a double, or a time; NULL if it is one of the model's null values."""
        column = self._column
        value = self._name if column.type in TIMES else self.cast(self._name, "DOUBLE")
        for number in null_numbers(column, self._null_values):
            value = f"NULLIF({value}, {self._threshold(number)})"
        return value

    @cached_property
    def _without_nan(self) -> str:
        value = self._ordered
        if self._column.type in TIMES or self._traits.nan == "absent":
            return value
        if self._traits.nan == "differs":
            return f"IF({value} = {value}, {value}, NULL)"
        return f"NULLIF({value}, {self.cast(self.text('NaN'), 'DOUBLE')})"

    @cached_property
    def _missing(self) -> str:
        if self._column.type == "boolean" or (self._is_text and not self._column.numeric):
            marks = [self.text(mark) for mark in self._null_values if self._is_text]
            marked = f" OR {_one_of(self._category, marks)}" if marks else ""
            return f"{self._name} IS NULL{marked}"
        return f"{self._without_nan} IS NULL"

    def _threshold(self, number: float) -> str:
        if self._column.type in TIMES:
            return self._time(self.text(threshold_text(self._column, number)))
        plain = number_text(number)
        # Without an exponent it is read as a decimal, which converts exactly while it is short.
        return plain if len(plain) <= 15 and math.isfinite(number) else self.double(number)

    def double(self, number: float) -> str:
        if math.isinf(number):
            return self.cast(self.text("Infinity" if number > 0 else "-Infinity"), "DOUBLE")
        plain = number_text(number)
        return plain if "e" in plain else plain + "e0"

    def _literal(self, value: str) -> str:
        type = self._column.type
        if self._is_text:
            return self.text(value)
        if type == "boolean":
            return "TRUE" if value == "true" else "FALSE"
        if type in TIMES:
            return self._time(self.text(value.removesuffix(".000000")))
        if type == "integer":
            return str(int(value))
        number = self.double(float(value))
        return self.cast(number, "FLOAT") if self._number_type == "FLOAT" else number

    def _time(self, text: str) -> str:
        target, zoned = self._traits, "tz=" in self._column.storage
        if not target.naive:  # times are texts there
            return text
        if self._column.type == "date":
            return f"CAST({text} AS DATE)"
        if zoned and target.zoned != target.naive:
            return f"CAST(CONCAT({text}, '+00:00') AS {target.zoned})"
        return f"CAST({text} AS {target.naive})"


def _one_of(value: str, literals: list[str]) -> str:
    return (
        f"{value} = {literals[0]}" if len(literals) == 1 else f"{value} IN ({', '.join(literals)})"
    )

"""A column's values and conditions in a dialect of SQL."""

import math
from functools import cached_property

import pyarrow as pa

from id3spark.core.columns.column import Column
from id3spark.core.columns.values import TIMES, as_text
from id3spark.core.columns.zones import UTC, clocks
from id3spark.export.conditions import Condition, null_numbers, number_text, threshold_text
from id3spark.export.sql_dialects import ROW, Dialect, one_of
from id3spark.export.sql_reading import (
    Reading,
    is_zoned,
    read_number,
    read_text,
    read_time,
)
from id3spark.export.text_keys import TextKeys, holds_text


class Literals:
    """Values in the type of one column."""

    def __init__(self, column: Column, dialect: Dialect) -> None:
        self._column, self._dialect, self._literals = column, dialect, dict[str, str]()

    def literal(self, value: str) -> str:
        """A categorical value."""
        if value not in self._literals:
            self._literals[value] = self._literal(value)
        return self._literals[value]

    def typed(self, text: str) -> str:
        """A text that holds one of the column's values, as that value."""
        column = self._column
        if column.type == "boolean":
            return f"({text} = 'true')"
        if column.type in TIMES:
            if is_zoned(column) and self._dialect.zoned:
                text = self._dialect.joined(text, "'+00:00'")
            return self._cast_time(text)
        return text if holds_text(column) else self._dialect.cast(text, self._number_type)

    def double(self, number: float) -> str:
        if math.isinf(number):
            dialect, sign = self._dialect, "-" * (number < 0)
            if dialect.infinity:
                return sign + dialect.infinity
            return dialect.cast(dialect.text(f"{sign}Infinity"), "DOUBLE")
        plain = number_text(number)
        if self._dialect.name == "postgres":  # where an exponent does not make a double
            return f"{plain}::float8"
        return plain if "e" in plain else plain + "e0"

    @property
    def _number_type(self) -> str:
        if self._column.type == "integer":
            return "BIGINT"
        return "FLOAT" if self._column.storage == "float" else "DOUBLE"

    def _literal(self, value: str) -> str:
        type = self._column.type
        if holds_text(self._column):
            return self._dialect.text(value)
        if type == "boolean":
            return "TRUE" if value == "true" else "FALSE"
        if type in TIMES:
            return self._time(value)
        if type == "integer":
            return str(int(value))
        number = self.double(float(value))
        return self._dialect.cast(number, "FLOAT") if self._number_type == "FLOAT" else number

    def _time(self, text: str) -> str:
        """An instant is given in UTC. A database without instants gets the model's zone's clock."""
        column, offset = self._column, ""
        if is_zoned(column) and self._dialect.zoned:
            offset = "+00:00"
        elif is_zoned(column) and column.zone != UTC:
            in_utc = pa.array([text]).cast(pa.timestamp("us"))
            text = as_text(clocks(in_utc, column.zone))[0].as_py()
        return self._cast_time(self._dialect.text(text.removesuffix(".000000") + offset))

    def _cast_time(self, text: str) -> str:
        dialect = self._dialect
        if not dialect.naive:
            return text
        if self._column.type == "date":
            return f"CAST({text} AS DATE)"
        return f"CAST({text} AS {(is_zoned(self._column) and dialect.zoned) or dialect.naive})"


class Terms(Literals):
    """Conditions on one feature. A comparison is true only for a value that is present."""

    def __init__(self, column: Column, dialect: Dialect, null_values: tuple[str, ...]) -> None:
        super().__init__(column, dialect)
        self._null_values = null_values
        self._keys = TextKeys(column) if holds_text(column) and not column.numeric else None

    @cached_property
    def reading(self) -> Reading:
        if self._keys:
            return read_text(self._column, self._dialect, self._keys, self._null_values)
        read = read_time if self._column.type in TIMES else read_number
        return read(self._column, self._dialect)

    def condition(self, condition: Condition) -> str:
        if condition.test == "not in":
            listed = condition._replace(test="in", missing=not condition.missing)
            return f"NOT COALESCE({self.condition(listed)}, FALSE)"
        tests = [self._missing] * condition.missing
        if condition.test == "present":
            tests.insert(0, f"NOT ({self._missing})")
        elif condition.test != "in":
            # NaN is below no number in any database, but in some it is above all.
            value = self._without_nan if condition.test == ">" else self._ordered
            tests.insert(0, f"{value} {condition.test} {self._threshold(condition.threshold)}")
        elif values := self._keys.of(condition.codes) if self._keys else condition.values:
            tests.insert(0, one_of(self._category, list(map(self.literal, values))))
        return " OR ".join(tests)

    @cached_property
    def _value(self) -> str:
        dialect, variable = self._dialect, self.reading.variable
        name = dialect.column(self._column.name)
        if variable is not None:
            return f"{ROW}.{name}" if dialect.let else variable.value
        return dialect.cast(name, "DATE") if self._column.type == "date" else name

    @cached_property
    def _category(self) -> str:
        if self._keys or self._column.type in TIMES:
            return self._value
        if self._column.type == "float":
            return self._dialect.cast(self._value, self._number_type)
        # SQLite may keep a number as text, which equals no number.
        return f"CAST({self._value} AS NUMERIC)" if self._dialect.name == "sqlite" else self._value

    @cached_property
    def _ordered(self) -> str:
        """A number as a double, or a time; NULL if it is one of the model's null values."""
        column = self._column
        value = self._value if column.type in TIMES else self._dialect.cast(self._value, "DOUBLE")
        for number in null_numbers(column, self._null_values):
            value = f"NULLIF({value}, {self._threshold(number)})"
        return value

    @cached_property
    def _without_nan(self) -> str:
        value, dialect = self._ordered, self._dialect
        if self._column.type in TIMES or dialect.nan == "absent":
            return value
        if dialect.nan == "differs":
            return f"IF({value} = {value}, {value}, NULL)"
        return f"NULLIF({value}, {dialect.cast(dialect.text('NaN'), 'DOUBLE')})"

    @cached_property
    def _missing(self) -> str:
        plain = self._keys or self._column.type == "boolean"
        return f"{self._value if plain else self._without_nan} IS NULL"

    def _threshold(self, number: float) -> str:
        if self._column.type in TIMES:
            return self._time(threshold_text(self._column, number))
        plain = number_text(number)
        # Without an exponent it is read as a decimal, which converts exactly while it is short.
        return plain if len(plain) <= 15 and math.isfinite(number) else self.double(number)

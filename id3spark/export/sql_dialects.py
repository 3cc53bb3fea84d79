"""What sets each database's SQL apart. sqlglot quotes names and texts, and names the types."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlglot import exp

from id3spark.errors import UserError

ROW = "_v"  # holds the values that are worked out once for each row


class Variable(NamedTuple):
    name: str  # a column's, unquoted
    value: str
    type: str


@dataclass(frozen=True)
class Dialect:
    """A field with braces is a template for `str.format`."""

    name: str
    most_characters: int
    nan: Literal["equals", "differs", "absent"]  # how NaN compares with itself
    fail: str  # a truth value that stops the query with the message {0}, at a row's text {1}
    exact: str  # a column as text that compares by code point, whatever its collation
    let: str = ""  # a {body} that reads variables through `ROW`; without it they are written out
    field: str = "{value} AS {name}"  # one of the {fields} of `let`
    declared: str = ""  # one of the {types} of `let`
    ascii: str = "OCTET_LENGTH({0}) = LENGTH({0})"
    trim: str = "TRIM({0}, {1})"
    character: str = ""  # the function that writes a line end, where quotes have no escapes
    naive: str = "TIMESTAMP"  # the type of a time without a zone; empty where times are texts
    zoned: str = "TIMESTAMPTZ"  # the type of an instant; empty where no literal can be one
    infinity: str = ""  # where a cast from text does not give it
    banned: tuple[str, ...] = ()  # from a column's name, even in quotes

    @property
    def is_spark(self) -> bool:
        return self.name in ("spark", "databricks")

    def column(self, name: str) -> str:
        if not name or any(text in name for text in ("\0", *self.banned)):
            raise UserError(f"{self.name} SQL cannot name the column {name!r}. Rename it.")
        # SQLite reads an unknown name in double quotes as a text, but not one in backticks.
        quoting = "mysql" if self.name == "sqlite" else self.name
        return exp.to_identifier(name, quoted=True).sql(quoting)

    def text(self, value: str) -> str:
        if "\0" in value:
            raise UserError(f"The value {value[:80]!r} has a NUL, which SQL cannot hold.")
        if self.character and re.search("[\t\n\r]", value):  # an editor may change them
            parts = filter(None, re.split("([\t\n\r])", value))
            texts = [
                f"{self.character}({ord(p)})" if p in ("\t", "\n", "\r") else self.text(p)
                for p in parts
            ]
            return f"({' || '.join(texts)})"
        quoted = exp.Literal.string(value).sql(self.name)
        if self.name == "mysql":  # the same text in any connection's character set and sql_mode
            return f"_utf8mb4 X'{value.encode().hex()}'" if "\\" in quoted else f"_utf8mb4{quoted}"
        # Spark fills in ${name} even inside quotes, before it reads their escapes.
        return quoted.replace("${", r"$\u007B") if self.is_spark else quoted

    def cast(self, value: str, type: str) -> str:
        return exp.Cast(this=exp.var(value), to=exp.DataType.build(type)).sql(self.name)

    def joined(self, *texts: str) -> str:
        return f"CONCAT({', '.join(texts)})" if self.name == "mysql" else " || ".join(texts)

    def matches(self, text: str, pattern: str) -> str:
        """`pattern` must cover the whole text, from ^ to $."""
        if self.name == "mysql":
            return f"{text} REGEXP {self.text(pattern)}"
        return exp.RegexpLike(this=exp.var(text), expression=exp.Literal.string(pattern)).sql(
            self.name
        )

    def with_variables(self, variables: Sequence[Variable], body: str) -> str:
        if not (variables and self.let):
            return body
        fields, types = [], []
        for place, (name, value, type) in enumerate(variables):
            parts = {"name": self.column(name), "value": value, "type": type, "place": place}
            fields.append("\n  " + self.field.format(**parts))
            types.append(self.declared.format(**parts))
        return self.let.format(body=body, fields=",".join(fields) + "\n", types=", ".join(types))


def _spark(name: str) -> Dialect:
    return Dialect(
        name,
        6_000_000,
        "equals",
        fail="RAISE_ERROR({0})",
        exact="CAST(CAST(CAST({} AS STRING) AS BINARY) AS STRING)",
        let=f"TRANSFORM(ARRAY(STRUCT({{fields}})), {ROW} -> {{body}})[0]",
        trim="BTRIM({0}, {1})",
        naive="TIMESTAMP_NTZ",
        zoned="TIMESTAMP",
        banned=("${",),
    )


_ALL = (
    _spark("spark"),
    _spark("databricks"),
    Dialect(
        "duckdb",
        32_000_000,
        "equals",
        fail="ERROR({0})",
        exact="DECODE(ENCODE(CAST({} AS TEXT)))",
        let=f"(SELECT {{body}}\nFROM (SELECT{{fields}}) AS {ROW}({{types}}))",
        field="{value}",
        declared="{name}",
        ascii="STRLEN({0}) = LENGTH({0})",
        character="CHR",
    ),
    Dialect(
        "postgres",
        32_000_000,
        "equals",
        fail="CAST({0} || ' It holds: ' || {1} AS BOOLEAN)",
        exact='CAST({} AS TEXT) COLLATE "C"',
        # OFFSET keeps the planner from writing the variables out at each use.
        let=f"(SELECT {{body}}\nFROM (SELECT{{fields}}OFFSET 0) AS {ROW})",
        ascii="{0} !~ '[^[:ascii:]]'",
        trim="BTRIM({0}, {1})",
        character="CHR",
    ),
    Dialect(
        "sqlite",
        32_000_000,
        "absent",
        fail="JSON_EXTRACT('0', {0} || ' It holds: ' || {1})",
        exact="CAST({} AS TEXT) COLLATE BINARY",
        let=f"(SELECT {{body}}\nFROM (SELECT{{fields}}) AS {ROW})",
        ascii="{0} NOT GLOB '*[^ -~]*'",
        character="CHAR",
        naive="",
        zoned="",
        infinity="9e999",
    ),
    Dialect(
        "mysql",
        32_000_000,
        "absent",
        fail="~0 + LENGTH(CONCAT({0}, {1}))",  # the error for an overflow quotes the expression
        exact="CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin",
        # MariaDB lets only JSON_TABLE see the outer row. RAND keeps it from reusing the result of
        # an earlier row that is equal under the columns' collations.
        let=(
            "(SELECT {body}\nFROM JSON_TABLE(JSON_ARRAY({fields}), '$' COLUMNS ({types})) "
            f"AS {ROW} WHERE RAND() < 2)"
        ),
        field="{value}",
        declared="{name} LONGBLOB PATH '$[{place}]'",
        ascii="LENGTH({0}) = CHAR_LENGTH({0})",
        trim="REGEXP_REPLACE({0}, '^[[:space:]]+|[[:space:]]+$', '')",
        naive="DATETIME(6)",
        zoned="",
        infinity="1.7976931348623157e308",  # it has none
    ),
    Dialect(
        "snowflake",
        1_000_000,
        "equals",
        fail="CAST({0} || ' It holds: ' || {1} AS BOOLEAN)",
        exact="COLLATE(CAST({} AS TEXT), '')",
        ascii="",
        naive="TIMESTAMP_NTZ",
        zoned="TIMESTAMP_TZ",
    ),
    Dialect(
        "bigquery",
        1_000_000,
        "differs",
        fail="ERROR({0})",
        exact="COLLATE(CAST({} AS STRING), '')",
        let=f"(SELECT {{body}}\nFROM UNNEST([STRUCT({{fields}})]) AS {ROW})",
        naive="DATETIME",
        zoned="TIMESTAMP",
        banned=(".", "`", "\\"),
    ),
    Dialect(
        "trino",
        1_000_000,
        "differs",
        fail="FAIL({0})",
        exact="CAST({} AS VARCHAR)",
        let=f"TRANSFORM(ARRAY[CAST(ROW({{fields}}) AS ROW({{types}}))], {ROW} -> {{body}})[1]",
        field="{value}",
        declared="{name} {type}",
        ascii="LENGTH(TO_UTF8({0})) = LENGTH({0})",
        character="CHR",
        naive="TIMESTAMP(6)",
        zoned="TIMESTAMP(6) WITH TIME ZONE",
    ),
)
DIALECTS = {dialect.name: dialect for dialect in _ALL}


def one_of(value: str, literals: Sequence[str]) -> str:
    return (
        f"{value} = {literals[0]}" if len(literals) == 1 else f"{value} IN ({', '.join(literals)})"
    )

"""The settings that say where a table is and how it is written. Nothing heavy is imported."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar

from id3spark.errors import UserError
from id3spark.options import Options, option
from id3spark.wording import named

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "spaces": " "}
BLANK_ROW = "\0blank row"  # see `Source.marking_blank_rows`


@dataclass(frozen=True)
class Source(Options):
    """A table to read. A CSV setting that is left unset is worked out from the file."""

    marks_blank_rows: ClassVar[bool] = False

    input: str | None = option(None, "text", "A file, a directory or a glob to read.")
    table: str | None = option(None, "text", "A table of Spark's catalog, in place of --input.")
    input_format: str | None = option(
        None,
        "text",
        "csv, excel, arff, parquet, orc, json, delta or any Spark source. Default: by the names.",
    )
    input_options: tuple[str, ...] = option(
        (), "list", "Options for Spark's reader or a Delta table, such as versionAsOf=3."
    )
    sheet: str | None = option(
        None, "text", "A workbook's sheet, by name. Default: the only one that holds a table."
    )
    delimiter: str | None = option(
        None,
        "text",
        "CSV: the character between cells, tab, space, or spaces for aligned columns. "
        "Default: detected.",
    )
    quote: str = option('"', "text", "CSV: the character around cells, or none.")
    escape: str | None = option(
        None,
        "text",
        "CSV: what stands before a quote inside a quoted cell. Default: detected.",
        choices=("quote", "backslash"),
    )
    encoding: str | None = option(
        None, "text", "CSV: the text encoding, such as utf-8, gbk or cp1252. Default: detected."
    )
    header: str = option(
        "auto",
        "text",
        "CSV: whether the first row names the columns. If not, they are c1, c2, ...",
        choices=("auto", "yes", "no"),
    )
    skip_lines: int | None = option(
        None, "int", "CSV: lines above the table, such as a title. Default: detected.", least=0
    )
    skip_footer: int | None = option(
        None, "int", "CSV: lines below the table, such as totals.", least=0, most=1000
    )
    short_rows: bool = option(False, "bool", "CSV: read the absent last cells of a row as missing.")
    decimal: str | None = option(
        None,
        "text",
        "CSV: the decimal mark, as in 1.5 or 1,5. Default: detected.",
        choices=("point", "comma"),
    )
    date_order: str | None = option(
        None,
        "text",
        "CSV: how to read a date such as 01/02/2024. Default: detected.",
        choices=("day-first", "month-first"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.input is not None and self.table is not None:
            raise UserError(f"Give {named('input')} or {named('table')}, not both.")
        if self.delimiter is not None and not _is_mark(self.delimiter_mark):
            raise UserError(
                f"{named('delimiter')} takes one ASCII character, tab, space or spaces, not "
                f"{self.delimiter!r}."
            )
        if self.quote != "none" and (not _is_mark(self.quote) or self.quote == self.delimiter):
            raise UserError(
                f"{named('quote')} takes none, or one ASCII character that is not the delimiter, "
                f"not {self.quote!r}."
            )
        if self.encoding is not None and not _is_text_encoding(self.encoding):
            raise UserError(
                f"{named('encoding')} takes a name such as utf-8 or gbk, not {self.encoding!r}."
            )
        if self.input_options and "=" not in self.input_options[0]:
            raise UserError(
                f"{named('input_options')} takes KEY=VALUE, not {self.input_options[0]!r}."
            )

    @property
    def path(self) -> str:
        if not self.input:
            raise UserError(f"Give the table to read: {named('input')} or {named('table')}.")
        return self.input

    @property
    def delimiter_mark(self) -> str | None:
        return self.delimiter and _DELIMITER_NAMES.get(self.delimiter, self.delimiter)

    @property
    def quote_mark(self) -> str | None:
        return None if self.quote == "none" else self.quote

    @property
    def reader_options(self) -> dict[str, str]:
        return key_values(self.input_options)

    def marking_blank_rows(self) -> Source:
        """This source, read so that rows of empty cells can be counted.

        The CSV and Excel readers then keep such a row, with `BLANK_ROW` in each cell.
        """
        return _MarkingSource(**asdict(self))


class _MarkingSource(Source):
    marks_blank_rows = True


def key_values(items: Sequence[str]) -> dict[str, str]:
    """A flag is split at commas, so an item that starts with no `key=` continues the last value."""
    pairs: list[str] = []
    for item in items:
        if not pairs or re.match(r"[^\s=]+=", item):
            pairs.append(item)
        else:
            pairs[-1] += f",{item}"
    return dict(pair.split("=", 1) for pair in pairs)


def _is_mark(text: str | None) -> bool:
    return text is not None and len(text) == 1 and text.isascii() and text not in "\r\n\0"


def _is_text_encoding(name: str) -> bool:
    try:
        "".encode(name)
    except LookupError, UnicodeError:
        return False
    return True

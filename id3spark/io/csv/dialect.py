"""How a CSV file is written. That is settled once, from its start, for whoever reads it."""

import codecs
import io
import itertools
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from id3spark.core.columns.spelling import Spelling
from id3spark.errors import UserError, refuse_duplicates
from id3spark.io.csv import headers
from id3spark.io.csv.grammar import Grammar, read_rows
from id3spark.io.csv.headers import Row
from id3spark.io.csv.number_format import settle_spelling
from id3spark.io.csv.other_formats import refuse_other_formats
from id3spark.io.csv.sample import Sample, find_delimiter
from id3spark.io.encodings import encoding_of
from id3spark.io.source import Source
from id3spark.wording import named

log = logging.getLogger("id3spark")

SAMPLE_BYTES = 1 << 20
MOST_COLUMNS = 20_000
_SPARK_PART = re.compile(r"part-\d{5}-[0-9a-f-]{36}[.-]c\d{3}\.")


@dataclass(frozen=True)
class Dialect:
    encoding: str
    delimiter: str
    quote: str | None
    backslash: bool  # whether a backslash, not a second quote, escapes a quote in a quoted cell
    names: tuple[str, ...]
    width: int  # cells in a row: more than the names where every row ends in a delimiter
    header: bool
    top_lines: int  # lines above the first row of data
    footer_lines: int | None  # None refuses a last row that looks like totals
    header_line: str | None  # where it comes again, as in files joined end to end, it is skipped
    all_quoted: bool  # then "" is the only way to write a missing value
    line_per_row: bool  # as far as the sample shows, the byte of a line feed always ends a row
    spelling: Spelling
    gap: int = 0  # in aligned columns, the fewest spaces between two cells; the delimiter is a tab
    short_rows: bool = False  # whether a row may lack its last cells
    marks_blank_rows: bool = False

    @property
    def grammar(self) -> Grammar:
        return Grammar(self.delimiter, self.quote, self.backslash, self.gap)


def settle(
    file: str, chunks: Iterator[bytes], source: Source, like: Dialect | None = None
) -> Dialect | None:
    """The dialect of a file, or None if it is blank.

    The first chunk is the sample; later ones only help to tell the encoding. A file that is
    `like` another one of its table has that one's columns, in any order.
    """
    head, more = next(chunks, b""), next(chunks, b"")
    encoding = source.encoding or encoding_of(file, itertools.chain([head, more], chunks))
    encoding = codecs.lookup(encoding).name.removesuffix("-sig")
    # The reader decodes strictly, and names the line of a fault.
    text = head.decode(encoding, "replace").removeprefix("\ufeff")
    if source.delimiter is None:
        refuse_other_formats(file, text)
    lines = io.StringIO(text, newline="").readlines()
    if more and len(lines) < 2:
        raise UserError(f"{file} has no line end in its first {len(head):,} bytes.")
    lines = lines[:-1] if more else lines
    usual = like.backslash if like else bool(_SPARK_PART.search(file))
    backslash = source.escape == "backslash" if source.escape else usual
    sample = Sample(lines, source.skip_lines or 0, source.quote_mark, backslash, not source.escape)
    delimiter, gap = find_delimiter(file, sample, source, like.delimiter if like else None)
    sample = sample.plain(delimiter, gap)
    rows: Sequence[Row] = sample.rows(delimiter)
    if not rows:
        if more:
            raise UserError(f"{file} has no row in its first {len(head):,} bytes.")
        return None
    if (width := headers.usual_width(rows)) > MOST_COLUMNS:
        raise UserError(f"{file} has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")
    widths = {row.first_line: len(row.cells) for row in rows}
    if source.short_rows:
        rows = headers.fitted(rows, max(widths.values()))
    if gap and source.header != "no":
        rows = headers.with_row_names(rows)
    if like is None:
        rows, header = _find_header(file, rows, source)
    else:
        rows, header = _find_header_like(file, rows, like), like.header
    if source.short_rows and header:
        rows = headers.fitted(rows, widths[rows[0].first_line])
    elif source.short_rows and like:
        rows = headers.fitted(rows, like.width)
    top = rows[0].last_line if header else rows[0].first_line - 1
    header_line = sample.lines[top - 1] if header and headers.only_names(rows) else None
    if header and len(rows) > 1 and headers.is_rule(rows[1]):
        top, rows = rows[1].last_line, [rows[0], *rows[2:]]
    names, width = _names(file, rows, header, like)
    if like is None:
        body = read_rows(sample.lines[top:], delimiter, sample.quote)
        cells = itertools.chain.from_iterable(cells for cells, _ in body)
        spelling = settle_spelling(file, cells, delimiter, source)
    if rows[0].first_line > 1 and source.skip_lines is None:
        log.info("%s: the table starts at line %d.", file, rows[0].first_line)
    return Dialect(
        encoding=encoding,
        delimiter=delimiter,
        quote=source.quote_mark,
        backslash=sample.backslash,
        names=names,
        width=width,
        header=header,
        top_lines=top,
        footer_lines=source.skip_footer,
        header_line=header_line if width > 1 else None,
        all_quoted=sample.all_quoted(delimiter, rows[1:] or rows),
        line_per_row=not encoding.startswith(("utf-16", "utf-32"))
        and not lines[0].endswith("\r")
        and all(row.first_line == row.last_line for row in rows),
        spelling=like.spelling if like else spelling,
        gap=gap,
        short_rows=source.short_rows,
        marks_blank_rows=source.marks_blank_rows,
    )


def _find_header(file: str, rows: Sequence[Row], source: Source) -> tuple[Sequence[Row], bool]:
    """The rows of the table, and whether the first of them is its header."""
    if source.skip_lines is None and source.header != "no":
        rows = headers.skip_title(rows)
    if source.header != "auto":
        return rows, source.header == "yes"
    if header := headers.has_header(file, rows):
        headers.refuse_second_header(file, rows)
    else:
        log.info("%s has no header, so its columns are named c1, c2, ...", file)
    return rows, header


def _find_header_like(file: str, rows: Sequence[Row], like: Dialect) -> Sequence[Row]:
    if not like.header:
        return rows
    wanted = {name.casefold() for name in like.names}
    shared = [len(wanted & {_name(cell).casefold() for cell in row.cells}) for row in rows]
    return rows[shared.index(max(shared)) :]


def _names(
    file: str, rows: Sequence[Row], header: bool, like: Dialect | None
) -> tuple[tuple[str, ...], int]:
    """The names of the columns, and the number of cells in a row."""
    given = [_name(cell) for cell in rows[0].cells] if header else []
    body = rows[header:] or rows
    width = len(rows[0].cells)
    # A delimiter at the end of the header, of the rows or of both makes no column.
    used = max(_reach(row.cells) for row in rows if len(row.cells) in (width, len(body[0].cells)))
    if used <= min(width, len(body[0].cells)) and len({len(row.cells) for row in body}) == 1:
        width = len(body[0].cells)
    count = min(width, len(like.names) if like and not header else used)
    given += [""] * count
    names = [given[i] or f"c{i + 1}" for i in range(count)]
    refuse_duplicates(names, file, f" If the first row is data, give {named('header', 'no')}.")
    return tuple(_named_like(file, names, like) if like else names), width


def _named_like(file: str, names: list[str], like: Dialect) -> list[str]:
    folded = {name.casefold(): name for name in like.names}
    names = [name if name in like.names else folded.get(name.casefold(), name) for name in names]
    if lacking := [name for name in like.names if name not in names]:
        hint = f" If the files have no header, give {named('header', 'no')}." * like.header
        raise UserError(f"{file} lacks the column {lacking[0]!r}, which the first file has.{hint}")
    if extra := [name for name in names if name not in like.names] or names[len(like.names) :]:
        raise UserError(f"{file} has a column {extra[0]!r}, which the first file lacks.")
    return names


def _name(cell: str) -> str:
    return unicodedata.normalize("NFC", cell)


def _reach(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)

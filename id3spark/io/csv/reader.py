"""Reading CSV into text columns, a block at a time. Both engines read it with this code."""

import codecs
import io
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from id3spark.errors import UserError
from id3spark.io.csv.dialect import Dialect
from id3spark.io.csv.grammar import count_lines, read_rows
from id3spark.io.files import compression_of
from id3spark.io.source import BLANK_ROW
from id3spark.io.streams import read_chunks
from id3spark.wording import named

MOST_CELL_BYTES = 1 << 20
BLOCK_BYTES = 4 << 20  # also the longest row that is sure to be read
_BLOCK_COLUMNS, _MOST_BLOCKS = 500, 6
_TOTALS = re.compile(r"(?:grand )?totals?:?|sum|summe|gesamt|合计|总计", re.IGNORECASE)


class RowError(Exception):
    """What is wrong with a row, and how many lines lie above it in the text at hand."""

    def __init__(self, above: int, problem: str) -> None:
        super().__init__(problem)
        self.above = above


@dataclass(frozen=True)
class CsvPiece:
    """The rows of a local file that lie between two offsets."""

    file: str
    dialect: Dialect
    start: int = 0
    stop: int | None = None

    def __call__(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        def place(line: int) -> str:
            before = read_chunks(self.file, BLOCK_BYTES, 0, self.start)
            return f"{self.file}, line {line + sum(c.count(10) for c in before)}"

        chunks = read_chunks(self.file, block_bytes(self.dialect), self.start, self.stop)
        for table in parse(chunks, self.dialect, self.start == 0, self.stop is None, place):
            yield from table.select(columns).to_batches()


def block_bytes(dialect: Dialect) -> int:
    """Wide rows come in larger blocks, as each block has a cost per column."""
    return BLOCK_BYTES * min(1 + dialect.width // _BLOCK_COLUMNS, _MOST_BLOCKS)


def csv_pieces(file: str, dialect: Dialect, piece_bytes: int) -> list[CsvPiece]:
    """Cut a file at row ends. Only UTF-8 that is not compressed can be read from the middle."""
    starts = [0]
    if dialect.encoding == "utf-8" and not compression_of(file):
        grammar = dialect.grammar
        size, window = os.path.getsize(file), 2 * MOST_CELL_BYTES
        count = round(size / max(piece_bytes, 2 * window))
        for offset in (size * i // count for i in range(1, count)):
            start = grammar.row_start(next(read_chunks(file, window, offset)))
            starts += [] if start is None else [offset + start]
    return [CsvPiece(file, dialect, *span) for span in itertools.zip_longest(starts, starts[1:])]


def parse(
    chunks: Iterable[bytes], dialect: Dialect, first: bool, last: bool, place: Callable[[int], str]
) -> Iterator[pa.Table]:
    """Tables from a run of a file's bytes, which may be its `first` and its `last`.

    `place` words a line of the run, counted from 1, for a message.
    """
    grammar = dialect.grammar
    decoder = codecs.getincrementaldecoder(dialect.encoding)()
    above, rest = 0, b""
    try:
        for chunk, final in _with_final(chunks):
            text = rest + _decode(decoder, chunk, final, rest, dialect)
            if first:
                text = text.removeprefix(codecs.BOM_UTF8)
                top = re.match(rb"(?:[^\r\n]*(?:\r\n?|\n|\Z)){%d}" % dialect.top_lines, text)
                text, above, first = text[top.end() if top else 0 :], dialect.top_lines, False
            if final:
                text = _without_footer(text, (dialect.footer_lines or 0) * last) + b"\n"
            rows, rest = grammar.whole_rows(text)
            table = _table(rows, dialect)
            filled = _filled_rows(table)
            data = table if filled is None else table.filter(filled)
            if rest and (final or len(rest) > BLOCK_BYTES):
                raise RowError(count_lines(rows), _unfinished(rest, dialect))
            if final and last and dialect.footer_lines is None:
                _refuse_totals(data, rows)
            if dialect.marks_blank_rows and filled is not None:
                data = pa.table([pc.if_else(filled, c, BLANK_ROW) for c in table], dialect.names)
            yield data
            above += count_lines(rows) if b"\r" in rows else rows.count(b"\n")
    except RowError as error:
        raise UserError(f"{place(above + error.above + 1)}: {error}") from None


def _with_final(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """The last two chunks come as one, so that the final one holds the whole footer."""
    held: list[bytes] = []
    for chunk in chunks:
        held.append(chunk)
        if len(held) > 2:
            yield held.pop(0), False
    yield b"".join(held), True


def _decode(
    decoder: codecs.IncrementalDecoder, chunk: bytes, final: bool, rest: bytes, dialect: Dialect
) -> bytes:
    """The chunk as UTF-8."""
    try:
        return decoder.decode(chunk, final).encode()
    except UnicodeError as error:
        good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        raise RowError(
            count_lines(rest + good.decode(dialect.encoding, "replace").encode()),
            f"the text is not {dialect.encoding}. Give {named('encoding')}, such as cp1252 or gbk.",
        ) from None


def _without_footer(text: bytes, lines: int) -> bytes:
    for _ in range(lines):
        text = text.rstrip()
        text = text[: max(text.rfind(b"\n"), text.rfind(b"\r"), 0)]
    return text


def _unfinished(rest: bytes, dialect: Dialect) -> str:
    if dialect.quote and dialect.quote.encode() in rest:
        advice = _escape_advice(rest, dialect) or (
            "Write a quote inside a cell twice; or, if quotes are plain text in this file, "
            f"give {named('quote', 'none')}."
        )
        return f"a quoted cell is not closed, or text follows its closing quote. {advice}"
    return f"the row is longer than the limit of {BLOCK_BYTES >> 20} MiB."


def _escape_advice(text: bytes, dialect: Dialect) -> str | None:
    """The setting to give, if the other escape may be why the text is not rows."""
    if dialect.backslash:
        cure = named("escape", "quote")
        return f"Mend the row; or, if a quote inside a cell is written twice, give {cure}."
    if dialect.quote and b"\\" + dialect.quote.encode() in text:
        cure = named("escape", "backslash")
        return f"If a backslash escapes a quote, as in Spark's files, give {cure}."
    return None


def _table(rows: bytes, dialect: Dialect) -> pa.Table:
    """Arrow parses even rows. Any others are first mended, or refused, a row at a time."""
    columns = len(dialect.names)
    try:
        table = _even_rows(rows, dialect)
        suspect = any(pc.any(_filled(column)).as_py() for column in table.columns[columns:]) or any(
            (pc.max(pc.binary_length(column)).as_py() or 0) > MOST_CELL_BYTES
            for column in table.columns
            if column.get_total_buffer_size() > MOST_CELL_BYTES
        )
    except pa.ArrowInvalid:
        suspect = True
    if suspect:
        table = _even_rows("".join(_mended(rows, dialect)).encode(), dialect)
    return pa.Table.from_arrays(table.columns[:columns], dialect.names)


def _even_rows(rows: bytes, dialect: Dialect) -> pa.Table:
    text = b"\n" + rows  # Arrow refuses empty input
    if dialect.header_line:
        text = text.replace(b"\n" + dialect.header_line.encode(), b"\n")
    places = [str(i) for i in range(dialect.width)]
    return arrow_csv.read_csv(
        pa.BufferReader(text),
        arrow_csv.ReadOptions(column_names=places, use_threads=False, block_size=len(text) + 1),
        arrow_csv.ParseOptions(
            delimiter=dialect.delimiter, quote_char=dialect.quote or False, newlines_in_values=True
        ),
        arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(places, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=dialect.all_quoted,
        ),
    )


def _mended(rows: bytes, dialect: Dialect) -> Iterator[str]:
    """The text of each row with the table's number of cells."""
    lines, above = io.StringIO(rows.decode(), newline="").readlines(), 0
    columns, width = len(dialect.names), dialect.width
    for cells, end in read_rows(lines, dialect.delimiter, dialect.quote):
        text, lacks = "".join(lines[above:end]), width - len(cells)
        if not "".join(cells).strip():
            yield dialect.delimiter * (width - 1) * (len(cells) > 1) + "\n"
        elif text == dialect.header_line:
            pass
        elif lacks < 0 or (lacks and not dialect.short_rows) or "".join(cells[columns:]).strip():
            raise RowError(above, _uneven(text, len(cells), width if lacks else columns, dialect))
        elif len((cell := max(cells, key=len)).encode()) > MOST_CELL_BYTES:
            name, limit = dialect.names[cells.index(cell)], f"{MOST_CELL_BYTES >> 20} MiB"
            raise RowError(above, f"the cell of {name!r} is longer than the limit of {limit}.")
        else:
            yield text.rstrip("\r\n") + dialect.delimiter * lacks + "\n"
        above = end


def _uneven(row: str, cells: int, expected: int, dialect: Dialect) -> str:
    flags = ", ".join(map(named, ("delimiter", "quote", "skip_lines")))
    advice = f"Mend the row, or see {flags} and {named('skip_footer')}."
    if not dialect.backslash and (escape := _escape_advice(row.encode(), dialect)):
        advice = escape
    elif dialect.gap:
        advice = "In aligned columns, write ? in an empty cell, and quote a cell that has spaces."
    elif cells < expected:
        advice = f"If its absent last cells are missing, give {named('short_rows')}. {advice}"
    return f"the row has {cells} cell{'s' * (cells != 1)}, but the table has {expected}. {advice}"


def _filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    length = pc.binary_length(pc.ascii_trim_whitespace(column))
    return pc.and_kleene(column.is_valid(), length.cast(pa.bool_()))


def _filled_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """Which rows have a cell that is not blank; None if all have."""
    filled = None
    for column in table.columns:
        filled = _filled(column) if filled is None else pc.or_(filled, _filled(column))
        if pc.all(filled, min_count=0).as_py():
            return None
    return filled


def _refuse_totals(table: pa.Table, rows: bytes) -> None:
    if len(table) < 3:
        return
    for column in table.columns:
        word = (column[-1].as_py() or "").strip()
        if _TOTALS.fullmatch(word) and pc.sum(pc.match_substring(column, word)).as_py() == 1:
            raise RowError(
                count_lines(rows[: rows.rindex(word.encode())]),
                f"the last row, {word!r}, looks like totals. Give {named('skip_footer', 1)} to "
                f"leave it out, or {named('skip_footer', 0)} to keep it.",
            )

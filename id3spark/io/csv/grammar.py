"""Where the rows of CSV text end. A quoted cell may hold line ends, so that takes a grammar.

Arrow's parser accepts a quote that is never closed, and takes the rows after it for one cell.
Text is therefore checked against the grammar first, which also finds where it is safe to cut.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import offsets


class Grammar:
    """Patterns over UTF-8 bytes, in the syntax that Python and Arrow's RE2 have in common.

    With `backslash`, a quoted cell writes a quote as \\" and a backslash as two, as Spark does.
    Arrow's own escape character would also swallow the backslashes of unquoted cells.

    With a `gap`, the columns are aligned: that many spaces or more stand for the delimiter, a tab.
    """

    def __init__(self, delimiter: str, quote: str | None, backslash: bool, gap: int = 0) -> None:
        self._gap = gap
        self._quote = quote.encode() if quote else None
        self._d, self._q = rf"\x{ord(delimiter):02x}", rf"\x{ord(quote or chr(0)):02x}"
        self._pad = "" if delimiter == " " else " *"
        self._backslash, q = backslash, self._q
        escaped = rf"{q}[^{q}\\]*(?:\\[\s\S][^{q}\\]*)*{q}"
        self._quoted = escaped if backslash else f"(?:{q}[^{q}]*{q})+"

    def _row(self, padded: bool, stray_quotes: bool) -> str:
        d, q, pad = self._d, self._q, self._pad
        rest = rf"[^{d}\r\n]*" if stray_quotes else rf"[^{d}{q}\r\n]*"
        quoted = pad + self._quoted + pad if padded else self._quoted
        cell = rf"(?:{quoted}|{pad}(?:[^ {d}{q}\r\n]{rest})?)"
        return rf"{cell}(?:{d}{cell})*[\r\n]"

    @cached_property
    def _any_row(self) -> re.Pattern[bytes]:
        return re.compile(self._row(padded=True, stray_quotes=True).encode())

    def _has_quote(self, text: bytes) -> bool:
        return self._quote is not None and self._quote in text

    def whole_rows(self, text: bytes) -> tuple[bytes, bytes]:
        """The whole rows at the start of `text`, ready for Arrow's parser, and the rest."""
        # A last \r may be half of a \r\n, so it waits for more text.
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        if self._gap:
            rows = self._with_tabs(text[:end])
            text, end = rows + text[end:], len(rows)
        rows = text[:end]
        if not self._has_quote(rows):
            return rows, text[end:]
        tight = self.matches(rows, padded=False)
        if not tight and not self.matches(rows, padded=True):
            end = _reach(self._any_row, rows)
            rows = text[:end]
            tight = self.matches(rows, padded=False)
        if tight and not (self._backslash and b"\\" in rows):
            return rows, text[end:]
        return self._rewritten(rows), text[end:]

    def _with_tabs(self, lines: bytes) -> bytes:
        """Aligned lines with one tab for each gap between two cells."""
        parts = [lines]
        if self._has_quote(lines):
            parts = re.split(rf"(?<!\S)({self._quoted})(?!\S)".encode(), lines)
        codes = np.frombuffer(b"\n" + b"\xff".join(parts[::2]), np.uint8)  # no byte of UTF-8
        tab = codes == ord("\t")
        gap = tab | (codes == ord(" "))
        if self._gap > 1:
            gap &= tab | np.roll(gap, 1) | np.roll(gap, -1)
        text = np.where(gap, np.uint8(ord("\t")), codes)[~(gap & np.roll(gap, 1))].tobytes()
        for line_end in (b"\n", b"\r"):
            text = text.replace(line_end + b"\t", line_end).replace(b"\t" + line_end, line_end)
        parts[::2] = text[1:].split(b"\xff")
        return b"".join(parts)

    def _rewritten(self, rows: bytes) -> bytes:
        """Quoted cells without spaces around them, and with each quote inside them doubled."""
        cell = rf"(?<![^{self._d}\r\n]){self._pad}({self._quoted}){self._pad}"
        parts = re.split(cell.encode(), rows)
        if self._backslash and self._quote and len(parts) > 1:
            # All cells at once. UTF-8 has neither of these two bytes.
            cells = b"\xff".join(parts[1::2]).replace(b"\\\\", b"\xfe")
            cells = cells.replace(b"\\" + self._quote, 2 * self._quote).replace(b"\xfe", b"\\")
            parts[1::2] = cells.split(b"\xff")
        return b"".join(parts)

    def matches(self, rows: bytes, padded: bool, stray_quotes: bool = True) -> bool:
        """Whether all is rows. A stray quote is one inside a cell that is not quoted."""
        buffers = [None, pa.py_buffer(offsets([len(rows)])), pa.py_buffer(rows)]
        array = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
        pattern = rf"\A(?:{self._row(padded, stray_quotes)})*\z"
        return pc.match_substring_regex(array, pattern)[0].as_py()

    def row_start(self, window: bytes) -> int | None:
        """A place where a row starts, in a window from the middle of a file.

        Read from inside a quoted cell, its closing quote is out of place. So a line starts a row
        if well-formed rows follow it for longer than a cell can be, which is half the window.
        """
        row = re.compile(self._row(padded=True, stray_quotes=False).encode())
        for line_end, _ in zip(re.finditer(b"\n", window), range(100), strict=False):
            start = line_end.end()
            enough = start + len(window) // 2
            if not self._has_quote(window) or _reach(row, window, start, enough) >= enough:
                return start
        return None


def _reach(row: re.Pattern[bytes], text: bytes, start: int = 0, enough: int | None = None) -> int:
    """How far whole rows reach from `start`."""
    while start < (enough or len(text)) and (match := row.match(text, start)):
        start = match.end()
    return start


def read_rows(
    lines: Iterable[str], delimiter: str, quote: str | None
) -> Iterator[tuple[list[str], int]]:
    """The cells of each row, however many, and the number of lines up to its end."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quotechar=quote,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=delimiter != " ",
    )
    return ((cells, reader.line_num) for cells in reader)


def escaped_by_backslash(text: bytes, delimiter: str, quote: str | None, usual: bool) -> bool:
    """Whether the text reads better if a backslash escapes a quote. A tie goes the `usual` way."""
    if quote is None or not (usual or b"\\" + quote.encode() in text):
        return False

    def flaws(backslash: bool) -> tuple[int, int, bool]:
        """The bytes that are not rows, the different widths of rows, and any stray quote."""
        grammar = Grammar(delimiter, quote, backslash)
        rows, rest = grammar.whole_rows(text)
        lines = io.StringIO(rows.decode(), newline="")
        widths = {len(cells) for cells, _ in read_rows(lines, delimiter, quote) if cells}
        strict = grammar.matches(text[: len(text) - len(rest)], padded=True, stray_quotes=False)
        return len(rest), len(widths), not strict

    return min((usual, not usual), key=flaws)


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")

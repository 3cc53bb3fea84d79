"""The first lines of a CSV file, and the delimiter that they show."""

import functools
import io
import re
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

from id3spark.errors import UserError
from id3spark.io.csv import headers
from id3spark.io.csv.grammar import Grammar, count_lines, escaped_by_backslash, read_rows
from id3spark.io.csv.headers import Row
from id3spark.io.source import Source
from id3spark.wording import named

_LAYOUT_ROWS, _DELIMITER_LINES = 200, 2000
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Sample:
    """Lines, of which the first `skip` are not to be read."""

    lines: list[str]
    skip: int
    quote: str | None
    backslash: bool
    detect: bool  # whether the lines may overrule `backslash`

    def plain(self, delimiter: str, gap: int) -> Sample:
        """The sample with its escape settled, quotes doubled, and any gaps turned into tabs."""
        text, backslash = "".join(self.lines[self.skip :]).encode() + b"\n", self.backslash
        if self.detect:
            backslash = escaped_by_backslash(text, " " if gap else delimiter, self.quote, backslash)
        if not (backslash or gap):
            return replace(self, backslash=False)
        text = b"".join(Grammar(delimiter, self.quote, backslash, gap).whole_rows(text))[:-1]
        lines = io.StringIO(text.decode(), newline="").readlines()
        return replace(self, lines=self.lines[: self.skip] + lines, backslash=backslash)

    def rows(self, delimiter: str) -> list[Row]:
        rows: list[Row] = []
        line = self.skip
        for cells, lines in read_rows(self.lines[self.skip :], delimiter, self.quote):
            first, line = line + 1, self.skip + lines
            if any(cells := [cell.strip() for cell in cells]):
                rows.append(Row(cells, first, line))
            if len(rows) == _LAYOUT_ROWS:
                break
        return rows

    def all_quoted(self, delimiter: str, rows: Sequence[Row]) -> bool:
        if self.quote is None:
            return False
        quote = re.escape(self.quote)
        cell = f"(?:{quote}[^{quote}]*{quote})+"
        whole = re.compile(rf"{cell}(?:{re.escape(delimiter)}{cell})*\s*")
        texts = ("".join(self.lines[row.first_line - 1 : row.last_line]) for row in rows)
        return all(map(whole.fullmatch, texts))


def find_delimiter(file: str, sample: Sample, source: Source, usual: str | None) -> tuple[str, int]:
    """The delimiter and the gap that cut the most rows into one and the same number of cells.

    The `usual` delimiter, that of the table's other files, wins a tie.
    """
    if source.delimiter_mark and source.delimiter != "spaces":
        return source.delimiter_mark, 0
    start = replace(sample, lines=sample.lines[: sample.skip + _DELIMITER_LINES])
    text = "".join(sample.lines[sample.skip : sample.skip + _LAYOUT_ROWS])

    @functools.cache
    def fit(mark: str, gap: int = 0) -> tuple[float, int]:
        """The share of the rows that have the usual number of cells, and that number."""
        rows = start.plain(mark, gap).rows(mark)
        width = headers.usual_width(rows) if rows else 1
        return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0, width

    def aligned() -> tuple[str, int]:
        return "\t", max((1, 2), key=lambda gap: fit("\t", gap)[0])

    if source.delimiter:
        return aligned()
    shares = {mark: fit(mark)[0] for mark in _DELIMITERS if mark != sample.quote}
    top = max(shares.values())
    best = [mark for mark in shares if shares[mark] == top]
    # Commas that stand only inside numbers give way to any other mark.
    firm = [mark for mark in best if mark != "," or re.search(r"\D,|,\D", text)]
    spaced = 2 * len(re.findall(r"\S  +\S[^\r\n]*", text)) > count_lines(text.encode())
    if spaced and top < fit(*aligned())[0] == 1:
        return aligned()
    if top > 0.5 and firm == ["\t"]:
        # Tabs are the delimiter, unless spaces align most lines too, or several tabs make one gap.
        if spaced and fit(*aligned()) > fit("\t"):
            return aligned()
        if "\t\t" in text and top < fit("\t", 2)[0] == 1:
            return "\t", 2
    elif top <= 0.5 or not firm:
        padded = re.search(r"(?m)^ +\S|\S[ \t]{2,}\S", text)
        if padded and 0.5 < fit(*aligned())[0] >= max(top, fit(" ")[0]):
            return aligned()
        if top <= 0.5 and fit(" ")[0] == 1:
            return " ", 0
    if top == 0:
        return ",", 0
    if usual and usual in best:
        return usual, 0
    if len(best := firm or best) > 1 and "\t" not in best:
        raise UserError(
            f"Cannot tell whether {best[0]!r} or {best[1]!r} separates the cells of {file}. "
            f"Give {named('delimiter')}."
        )
    return "\t" if "\t" in best else best[0], 0

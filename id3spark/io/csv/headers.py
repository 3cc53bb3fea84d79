"""Where the table starts among the first rows of a text file, and whether it has a header."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

from id3spark.core.columns.spelling import ANY_NUMBER, MARKERS
from id3spark.errors import UserError
from id3spark.wording import named

_MOST_TITLE_ROWS = 30
_NUMBER_OR_TIME = re.compile(rf"[-+]?{ANY_NUMBER}|\d[\d\s.,:/TZ+-]*")


@dataclass(frozen=True)
class Row:
    """A row that is not blank. Its cells are trimmed, and lines are counted from 1."""

    cells: list[str]
    first_line: int
    last_line: int


@dataclass(frozen=True)
class Votes:
    """Evidence that a row holds names, and that it holds data, in powers of ten."""

    names: float
    data: float

    @property
    def surely_names(self) -> bool:
        """It holds even if a name is also a value of its column, as `late` may be."""
        return self.names >= 4 + 2 * self.data

    @property
    def verdict(self) -> bool | None:
        """Whether the row is a header. It is where nothing speaks against that."""
        if self.data == 0 or self.names - self.data >= 1:
            return True
        if self.names < 0.3 or self.data - self.names >= 2:
            return False
        return None


def usual_width(rows: Sequence[Row]) -> int:
    """The width of the rows that hold most of the cells."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: width * counts[width])


def votes(row: Row, below: Sequence[Row]) -> Votes:
    """Compare each cell with its column: a name is unlike the values under it."""
    names = data = 0.0
    numbers: list[str] = []
    columns = zip(*(r.cells for r in below if len(r.cells) == len(row.cells)), strict=True)
    for cell in row.cells:
        seen = Counter(next(columns, ()))
        if cell.lower() in MARKERS:
            data += 0.5 * (cell != "" and cell in seen)
            continue
        values = {text: n for text, n in seen.items() if text.lower() not in MARKERS}
        total = sum(values.values())
        numeric = sum(n for text, n in values.items() if _NUMBER_OR_TIME.fullmatch(text))
        if _NUMBER_OR_TIME.fullmatch(cell) and (numeric or not total):
            numbers.append(cell)
        elif cell in values:
            data += 1.5
        elif numeric > 0.8 * total:
            names += 4
        elif total:
            # The share of values seen once estimates the chance of a new one (Good and Turing).
            once = sum(n == 1 for n in values.values())
            names -= math.log10((once + 1) / (total + 1))
    # Years and positions do name columns, and then several at once, so numbers vote together.
    if numbers:
        could_be_names = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
        data += 2 if could_be_names else 4
    if len(numbers) > 2 and numbers == [str(i) for i in range(len(numbers))]:
        names += 1.5
    return Votes(names, data)


def skip_title(rows: Sequence[Row]) -> Sequence[Row]:
    """The rows from the header on, if only short or sparse rows stand above a clear header."""
    width = usual_width(rows)
    used = [any(row.cells[i] for row in rows if len(row.cells) == width) for i in range(width)]
    for at, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        # The first column may lack a name: it is where pandas and R write their row names.
        if len(row.cells) != width or any(used[i] and not row.cells[i] for i in range(1, width)):
            continue
        if at == 0:
            break
        found = votes(row, rows[at + 1 :])
        titles = all(len(r.cells) < width and _filled(r) == 1 for r in rows[:at])
        likely = found.data == 0 and found.names >= min(2, math.log10(len(rows) - at))
        if found.surely_names or likely or (titles and found.verdict):
            return rows[at:]
        break
    return rows


def fitted(rows: Sequence[Row], width: int) -> Sequence[Row]:
    """The rows cut to a width, or filled up to it with empty cells."""
    return [replace(row, cells=(row.cells + [""] * width)[:width]) for row in rows]


def with_row_names(rows: Sequence[Row]) -> Sequence[Row]:
    """R and pandas print a name before each row, and nothing above those names."""
    header, *body = rows
    named_rows = {row.cells[0] for row in body if len(row.cells) == len(header.cells) + 1}
    if len(header.cells) > 1 and len(named_rows) == len(body) > 1:
        return [replace(header, cells=["", *header.cells]), *body]
    return rows


def has_header(file: str, rows: Sequence[Row]) -> bool:
    """Whether the first row names the columns."""
    verdict = votes(rows[0], rows[1:]).verdict
    if verdict is None or (not verdict and only_names(rows)):
        raise UserError(
            f"{file}, line {rows[0].first_line}: cannot tell whether {_shown(rows[0])} names the "
            f"columns or is a row of data. Give {named('header', 'yes')} or "
            f"{named('header', 'no')}."
        )
    return verdict


def only_names(rows: Sequence[Row]) -> bool:
    """Whether nothing in the first row is like data, apart from copies of the whole row."""
    return votes(rows[0], [row for row in rows if row.cells != rows[0].cells]).data == 0


def is_rule(row: Row) -> bool:
    """Whether a row is only dashes, as under a header. One dash alone is a missing value."""
    return len(row.cells) > 1 and not "".join(row.cells).strip("-")


def refuse_second_header(file: str, rows: Sequence[Row]) -> None:
    """Stop at a row of names or units that would otherwise be learned from as data."""
    for at in range(1, min(len(rows), _MOST_TITLE_ROWS)):
        row = rows[at]
        if at > 1 and row.first_line == rows[at - 1].last_line + 1:
            continue
        if votes(row, rows[at + 1 :]).surely_names and not is_rule(row):
            raise UserError(
                f"{file}, line {row.first_line}: {_shown(row)} looks like column names or units, "
                f"not data. If it is the header, give {named('skip_lines', row.first_line - 1)}; "
                f"if it is data, give {named('header', 'yes')}; otherwise remove it."
            )


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _shown(row: Row) -> str:
    text = ", ".join(row.cells)
    return repr(text if len(text) <= 60 else text[:60] + "...")

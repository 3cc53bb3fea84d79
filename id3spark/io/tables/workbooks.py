"""A sheet of an Excel or OpenDocument workbook, as the CSV text that it stands for.

Titles, headers, totals and the kinds of columns are then judged as they are in CSV, so a sheet
gives the same model as the CSV file with its cells.
"""

import csv
import datetime
import io
import logging
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from id3spark.errors import EmptyInputError, UserError, suggestion
from id3spark.io.source import Source
from id3spark.io.tables.whole import MOST_CELLS, refuse_large
from id3spark.wording import named

log = logging.getLogger("id3spark")

MOST_UNPACKED_BYTES = 2 << 30
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ODS = b"opendocument.spreadsheet"  # in the first entry of its zip archive


def is_workbook(start: bytes) -> bool:
    """Many programs save plain text under the name of a workbook."""
    return start.startswith((_ZIP, _OLE))


def sheet_as_csv(file: str, content: bytes, source: Source) -> bytes:
    """UTF-8 with commas, in which a line has the number of its row in the sheet."""
    merges = _ODS not in content[:200]  # calamine does not know the merged cells of ODS
    try:
        if content.startswith(_ZIP):
            entries = zipfile.ZipFile(io.BytesIO(content)).infolist()
            refuse_large(file, sum(entry.file_size for entry in entries), MOST_UNPACKED_BYTES)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheet = _chosen_sheet(file, book, source.sheet, merges)
    except PasswordError:
        raise UserError(f"{file} is protected by a password. Save it without one.") from None
    except (CalamineError, zipfile.BadZipFile) as error:
        if "limit exceeded" in str(error):
            raise UserError(
                f"A sheet of {file} spans over {MOST_CELLS:,} cells, the limit. Delete any stray "
                "cell far from the table, or save it as CSV."
            ) from None
        raise UserError(f"Cannot read {file} as a workbook: {error}.") from None
    if sheet.start is None:
        return b""
    text = io.TextIOWrapper(out := io.BytesIO(), "utf-8", newline="")
    text.write("\n" * sheet.start[0])
    csv.writer(text).writerows(_rows(sheet, merges, source.decimal == "comma"))
    text.flush()
    return out.getvalue()


def _chosen_sheet(
    file: str, book: CalamineWorkbook, wanted: str | None, merges: bool
) -> CalamineSheet:
    """The named sheet, or else the one visible sheet that holds a table."""

    def load(name: str) -> CalamineSheet:
        return book.get_sheet_by_name(name, load_merged_cells=merges)

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        for name in names:
            if name.strip().casefold() == wanted.strip().casefold():
                return load(name)
        raise UserError(
            f"{file} has no sheet {wanted!r}. It has {', '.join(map(repr, names))}."
            + suggestion(wanted, names)
        )
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    loaded = [load(name) for name in visible or names]
    filled = [sheet for sheet in loaded if sheet.start is not None]
    # One row or one column beside a table is a note.
    found = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if not found:
        raise EmptyInputError(f"{file} is empty.")
    if len(found) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in found)
        raise UserError(f"{file} has data in the sheets {listed}. Name one with {named('sheet')}.")
    if len(names) > 1:
        log.info("%s: reading the sheet %r.", file, found[0].name)
    return found[0]


def _rows(sheet: CalamineSheet, merges: bool, decimal_comma: bool) -> Iterator[list[Any]]:
    """The cells as text. A cell that is merged down several rows stands in each of them."""
    assert sheet.start is not None
    top, left = sheet.start
    writers = dict(_WRITERS)
    if decimal_comma:  # as in the cells that hold numbers as text
        writers[float] = lambda number: _number(number).replace(".", ",")
    repeated: dict[int, list[int]] = {}
    merged = sheet.merged_cell_ranges if merges else []
    for (first, column), (last, _) in merged:
        if first >= top and 0 <= column - left < sheet.width:
            for row in range(first + 1, min(last + 1, top + sheet.height)):
                repeated.setdefault(row - top, []).append(column - left)
    above: list[Any] = []
    rows: Sequence[Sequence[Any]] = sheet.to_python(preserve_errors=True)
    for at, cells in enumerate(rows):
        texts = [cell if type(cell) is str else writers[type(cell)](cell) for cell in cells]
        for column in repeated.get(at, ()):
            texts[column] = above[column]
        yield (above := texts)


def _number(number: float) -> str:
    return repr(number).removesuffix(".0")


def _duration(span: datetime.timedelta) -> str:
    seconds = round(span.total_seconds())
    minutes, second = divmod(abs(seconds), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{second:02}"


_WRITERS: dict[type, Callable[[Any], str]] = {
    float: _number,
    bool: lambda truth: "TRUE" if truth else "FALSE",
    datetime.timedelta: _duration,
    CellError: lambda error: error.value,
    **dict.fromkeys((int, datetime.date, datetime.time, datetime.datetime), str),
}

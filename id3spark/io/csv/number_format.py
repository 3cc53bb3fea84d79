"""Which decimal mark and order of day and month a text file uses, judged from a sample."""

import re
from collections.abc import Iterable

from id3spark.core.columns.spelling import Spelling, number_syntax
from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.wording import named


def _cell(pattern: str) -> re.Pattern[str]:
    """A search for a whole cell in cells that are joined by NULs. The literal makes it fast."""
    return re.compile(rf"\0 *({pattern}) *(?=\0)")


def _fraction(mark: str, other: str, either: bool) -> re.Pattern[str]:
    """A number with `mark` before decimals, which `either` is or is not one with `other` too."""
    rival = rf"(?{'=' if either else '!'}{number_syntax(other)} *\0)"
    return _cell(rf"[-+]?(?=[^\0{mark}]*[{mark}]\d){rival}{number_syntax(mark)}")


_POINT, _COMMA = _fraction(".", ",", False), _fraction(",", ".", False)
_EITHER = {".": _fraction(".", ",", True), ",": _fraction(",", ".", True)}
_ABOVE_12 = r"(?:1[3-9]|2\d|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_YEAR_AND_TIME = r"(?:/\d\d|[/-]\d{4})(?:[ T,][^\0]*)?"
_DAY_FIRST = _cell(rf"{_ABOVE_12}[/-]{_MONTH}{_YEAR_AND_TIME}")
_MONTH_FIRST = _cell(rf"{_MONTH}[/-]{_ABOVE_12}{_YEAR_AND_TIME}")


def settle_spelling(file: str, cells: Iterable[str], delimiter: str, source: Source) -> Spelling:
    text = "\0" + "\0".join(dict.fromkeys(cells)) + "\0"
    if source.decimal is None:
        decimal = _decimal_mark(file, text, delimiter)
    else:
        decimal = "," if source.decimal == "comma" else "."
    if source.date_order is not None:
        return Spelling(decimal, source.date_order == "day-first")
    day_first, month_first = bool(_DAY_FIRST.search(text)), bool(_MONTH_FIRST.search(text))
    return Spelling(decimal, day_first if day_first != month_first else None)


def _decimal_mark(file: str, text: str, delimiter: str) -> str:
    point, comma = _POINT.search(text), "," in text and _COMMA.search(text)
    if comma and not point:
        return ","
    # Those who write decimal commas mostly separate cells by something else.
    if delimiter == "," or (point and not comma):
        return "."
    if point and comma:
        doubt = f"it holds both {point[1]!r} and {comma[1]!r}"
    elif either := _EITHER[","].search(text) or (delimiter == ";" and _EITHER["."].search(text)):
        doubt = f"{either[1]!r} may be in the thousands or have three decimals"
    else:
        return "."
    raise UserError(
        f"Cannot tell the decimal mark of {file}: {doubt}. Give {named('decimal', 'point')} or "
        f"{named('decimal', 'comma')}."
    )

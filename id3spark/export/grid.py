"""Cells in aligned columns, for a terminal."""

import unicodedata
from collections.abc import Collection, Sequence


def grid(rows: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> list[str]:
    """A line for each row. The columns numbered in `left` stand left, the others right."""
    columns: list[Sequence[str]] = list(zip(*rows, strict=True))
    for place, cells in enumerate(columns):
        if place in left and place == len(columns) - 1:
            break
        widths = list(map(_width, cells))
        widest, pad = max(widths), str.ljust if place in left else str.rjust
        pairs = zip(cells, widths, strict=True)
        columns[place] = [pad(cell, len(cell) + widest - width) for cell, width in pairs]
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)

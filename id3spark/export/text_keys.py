"""How an export matches a text column's values as scoring does.

The export turns each cell into a key, once, and its conditions compare keys. A cell's key is its
folded text. Where several trained values fold to that text, it is the cell as it is written.
"""

from collections.abc import Iterable

import pyarrow as pa

from id3spark.core.columns.column import MISSING, Column
from id3spark.core.columns.folding import replacements
from id3spark.core.columns.spelling import tidy
from id3spark.core.columns.values import Categories


def holds_text(column: Column) -> bool:
    """Whether its values are texts in a database, as integers beyond 64 bits are too."""
    return column.type == "text" or (column.type == "integer" and column.storage == "string")


class TextKeys:
    """The keys of one categorical column."""

    def __init__(self, column: Column) -> None:
        categories = Categories(column)
        folded = categories.keys()
        self.replacements = replacements(folded)
        self.shared = [key for key, code in folded.items() if code == column.size]
        self._by_code: list[list[str]] = [[] for _ in range(column.size + 1)]
        for key, code in folded.items():
            self._by_code[code].append(key)
        twins = [v for code, v in enumerate(column.values, 1) if not self._by_code[code]]
        written = pa.array(twins, pa.string())
        written = pa.concat_arrays([written, tidy(written).drop_null()]).unique()
        for text, code in zip(written.to_pylist(), categories.codes(written, None), strict=True):
            if code != MISSING:
                self._by_code[code].append(text)

    def of(self, codes: Iterable[int]) -> list[str]:
        """Every key that stands for one of these values."""
        return [key for code in codes for key in self._by_code[code]]

"""The description of a column, which gives each of its values a small integer code."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from id3spark.core.arrays import Floats, Ints

Kind = Literal["categorical", "numeric"]
Type = Literal["text", "boolean", "integer", "float", "date", "timestamp"]

MISSING = 0  # the code of a missing value, in every column


@dataclass(frozen=True, eq=False)
class Column:
    """A feature or the label.

    Categorical: `values[i]` has code `i + 1`. Values are sorted as their type sorts, and written
    as `values.as_text` writes them.

    Numeric: code `i + 1` stands for `edges[i - 1] < x <= edges[i]`, and one more code for what
    lies above the last edge. Numbers are compared as 64-bit floats; a date is its days, and a
    timestamp its microseconds, since 1970 in UTC. In training, the edges of an `exact` column are
    its distinct values. A finished model keeps only about ten edges, to measure drift by.
    """

    name: str
    kind: Kind
    type: Type
    values: tuple[str, ...] = ()
    edges: Floats = field(default_factory=lambda: np.zeros(0))
    counts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # training rows by code
    exact: bool = False
    storage: str = "string"  # the Arrow type of the input, which predictions of a label take
    naive: bool = False  # whether its times had no zone. Older models say no, and so read UTC
    zone: str = "UTC"  # in which a time of the other sort is converted: see `zones`

    @property
    def numeric(self) -> bool:
        return self.kind == "numeric"

    @property
    def size(self) -> int:
        """The number of codes. A value that training never saw gets `size` itself."""
        return len(self.edges) + 2 if self.numeric else len(self.values) + 1

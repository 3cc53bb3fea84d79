"""Conditions such as `outlook=sunny` or `age<=30`, as tests on a column's codes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Bools
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.columns.values import Categories, as_numbers
from id3spark.errors import UserError, suggestion
from id3spark.settings import Settings
from id3spark.wording import named

_OPERATOR = re.compile(r" ?(<=|>|=) ?")
_OR_MISSING = " or missing"


class Where(NamedTuple):
    name: str
    operator: str
    value: str

    @staticmethod
    def parse(texts: Sequence[str], names: Sequence[str]) -> list[Where]:
        """A name may hold an operator, so the longest name that fits is taken."""
        clauses = []
        for text in texts:
            fits = [
                Where(name, found[1], text[found.end() :])
                for name in names
                if text.startswith(name) and (found := _OPERATOR.match(text, len(name)))
            ]
            if not fits:
                raise _unreadable(text, names)
            clauses.append(max(fits, key=lambda clause: len(clause.name)))
        return clauses

    def test(self, features: Sequence[Column], settings: Settings) -> tuple[int, Bools]:
        """The feature's place, and which of its codes pass."""
        places = [place for place, column in enumerate(features) if column.name == self.name]
        if not places:
            raise UserError(f"{named('where')} names {self.name!r}, which is not a feature.")
        column = features[places[0]]
        codes = np.arange(column.size)
        absent = self.value in ("", "<missing>", *settings.null_values)
        if self.operator == "=" and absent and self.value not in column.values:
            return places[0], codes == MISSING
        if column.numeric:
            return places[0], self._numbers(column)
        return places[0], codes == self._code(column, settings)

    def _code(self, column: Column, settings: Settings) -> int:
        if self.operator != "=":
            raise UserError(
                f"Column {self.name!r} is categorical, so {named('where')} takes "
                f"{self.name}=VALUE. To compare it, list it in {named('numeric')}."
            )
        names = (settings.display_names or {}).get(self.name, {})
        meant = [self.value, *(value for value, word in names.items() if word == self.value)]
        for code in Categories(column).codes(pa.array(meant), None):
            if code < column.size:
                return int(code)
        raise UserError(
            f"No row has {self.value!r} in column {self.name!r}."
            + suggestion(self.value, column.values[:10_000])
        )

    def _numbers(self, column: Column) -> Bools:
        text = self.value.removesuffix(_OR_MISSING)
        number = as_numbers(pa.array([text]), column.name, column.type, None)[0][0]
        if np.isnan(number):
            raise UserError(f"Column {self.name!r} holds {column.type}s, and {text!r} is none.")
        if not column.exact and (self.operator == "=" or number not in column.edges):
            raise UserError(
                f"Column {self.name!r} is counted in bins, so {named('where')} can part it only "
                "at a threshold that a tree or `gains` prints for it."
            )
        tops = np.r_[column.edges, np.inf]  # the greatest value of each code
        passes = {"=": tops == number, "<=": tops <= number, ">": tops > number}[self.operator]
        return np.r_[text != self.value, passes]


def _unreadable(text: str, names: Sequence[str]) -> UserError:
    name, *rest = _OPERATOR.split(text)
    if not rest:
        return UserError(
            f"{named('where')} takes COL=VALUE, COL<=NUMBER or COL>NUMBER, not {text!r}."
        )
    return UserError(
        f"{named('where')} names the column {name!r}, which the table lacks."
        + suggestion(name, names)
    )

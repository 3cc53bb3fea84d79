"""Conditions such as `outlook=sunny` or `age<=30`, as tests on a column's codes."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Bools
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.columns.values import Categories, as_numbers
from id3spark.errors import UserError, suggestion
from id3spark.settings import Settings
from id3spark.wording import named

_OPERATOR = re.compile(r" ?(<=|>=|>|=|(?<= )(?:not )?in(?= \{)) ?")
_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_MEMBER = re.compile(rf"\s*({_QUOTED}|[^,]+)")
_OR_MISSING = " or missing"


class Where(NamedTuple):
    name: str
    operator: str
    value: str

    @staticmethod
    def parse(texts: Sequence[str], names: Sequence[str]) -> list[Where]:
        """Read conditions. A name may hold an operator, so the longest name that fits is taken."""
        clauses = []
        for text in texts:
            if text.startswith("(") and text.endswith((" or missing)", " or unseen)")):
                text = text[1:-1]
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
        if self.operator == "=" and self.value == "<present>" and self.value not in column.values:
            return places[0], codes != MISSING
        if self.operator == "=" and _absent(self.value, column, settings):
            return places[0], codes == MISSING
        if column.numeric:
            return places[0], self._numbers(column)
        return places[0], self._categories(column, settings)

    def _categories(self, column: Column, settings: Settings) -> Bools:
        codes = np.arange(column.size)
        if self.operator == "=":
            return codes == self._code(self.value, column, settings)
        if self.operator in ("in", "not in"):
            members = _MEMBER.findall(self.value[1:].removesuffix("}"))
            listed = [self._code(member.rstrip(), column, settings) for member in members]
            return np.isin(codes, listed, invert=self.operator == "not in")
        if self.name not in (settings.ordered or ()):
            raise UserError(
                f"Column {self.name!r} is categorical, so {named('where')} takes "
                f"{self.name}=VALUE. To compare it, list it in {named('numeric')} or "
                f"{named('ordered')}."
            )
        text = self.value.removesuffix(" or unseen")
        bound = self._code(text.removesuffix(_OR_MISSING), column, settings)
        passes = {"<=": codes <= bound, ">": codes > bound, ">=": codes >= bound}[self.operator]
        return np.r_[text.endswith(_OR_MISSING), passes[1:]]

    def _code(self, text: str, column: Column, settings: Settings) -> int:
        """The code of a value as a rule prints it: plain, quoted or under its display name."""
        if _absent(text, column, settings):
            return MISSING
        meant = [text]
        if re.fullmatch(_QUOTED, text):
            with suppress(SyntaxError):
                meant.append(ast.literal_eval(text))
        names = (settings.display_names or {}).get(self.name, {})
        meant += [value for value, word in names.items() if word in meant]
        for code in Categories(column).codes(pa.array(meant), None):
            if code < column.size:
                return int(code)
        raise UserError(
            f"No row has {text!r} in column {self.name!r}."
            + suggestion(text, column.values[:10_000])
        )

    def _numbers(self, column: Column) -> Bools:
        if self.operator not in ("=", "<=", ">"):
            raise UserError(
                f"Column {self.name!r} is numeric, so {named('where')} compares it by =, <= or >."
            )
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


def _absent(text: str, column: Column, settings: Settings) -> bool:
    return text in ("", "<missing>", *settings.null_values) and text not in column.values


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

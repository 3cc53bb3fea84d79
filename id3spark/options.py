"""Declaring a setting once, so that flags, TOML keys and Params can follow from it."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from id3spark.errors import UserError, suggestion
from id3spark.wording import named

Form = Literal[
    "text",
    "int",
    "float",
    "bool",
    "list",
    "class",
    "weights",
    "costs",
    "directions",
    "orders",
    "names",
]


@dataclass(frozen=True)
class Option:
    """What a setting accepts. `_EXPECTED` describes each form."""

    form: Form
    help: str
    choices: tuple[str, ...] = ()
    least: float = -math.inf
    most: float = math.inf
    param: str | None = None  # the Param's name, where it is not the setting's in camelCase
    classes: bool = False  # whether it applies only where the label has classes

    def check(self, name: str, value: Any) -> Any:
        """The value in its stored form. Flags arrive as text, so text is read too."""
        try:
            value = _READERS[self.form](value)
        except TypeError, ValueError, AttributeError, OverflowError:
            raise UserError(f"{named(name)} takes {_EXPECTED[self.form]}, not {value!r}.") from None
        if self.choices and (value := value.replace("_", "-")) not in self.choices:
            raise UserError(
                f"{named(name)} takes one of {', '.join(self.choices)}, not {value!r}."
                + suggestion(value, self.choices)
            )
        if self.form in ("int", "float") and not self.least <= value <= self.most:
            upper = f" and at most {self.most:,}" if self.most < math.inf else ""
            raise UserError(f"{named(name)} must be at least {self.least:,}{upper}, not {value}.")
        return value


def option(default: Any, form: Form, help: str, **rules: Any) -> Any:
    """A dataclass field that carries its `Option`."""
    return dataclasses.field(default=default, metadata={"option": Option(form, help, **rules)})


@dataclass(frozen=True)
class Options:
    """A group of settings, checked on construction. None stands for the default."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            checked = (
                field.default
                if value is None
                else field.metadata["option"].check(field.name, value)
            )
            object.__setattr__(self, field.name, checked)

    @classmethod
    def fields(cls, wanted: Callable[[str, Option], bool]) -> list[tuple[str, Any, Any]]:
        """Some of the settings, in the form that `dataclasses.make_dataclass` takes."""
        return [
            (own.name, own.type, dataclasses.field(default=own.default, metadata=own.metadata))
            for own in dataclasses.fields(cls)
            if wanted(own.name, own.metadata["option"])
        ]

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {field.name: field.metadata["option"] for field in dataclasses.fields(cls)}


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _float(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(float(value)):
        raise ValueError
    return float(value)


def _int(value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, str | numbers.Integral):
        raise TypeError
    return int(value)


def _bool(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError
    return bool(value)


def _list(value: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(map(_text, value.split(",") if isinstance(value, str) else value))


def _key(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _class(value: Any) -> str:
    if not isinstance(value, str | numbers.Number) and not hasattr(value, "isoformat"):
        value = value.item()  # NumPy's truth values
    return _key(value)


def _pairs(value: str | Mapping[Any, Any]) -> dict[str, Any]:
    pairs = [p.rsplit("=", 1) for p in _list(value)] if isinstance(value, str) else value.items()
    return {_key(name): item for name, item in pairs}


def _weights(value: str | Mapping[Any, Any]) -> str | dict[str, float]:
    if value == "balanced":
        return "balanced"
    weights = {name: _float(number) for name, number in _pairs(value).items()}
    if min(weights.values()) <= 0:
        raise ValueError
    return weights


def _costs(value: str | Mapping[Any, Any]) -> dict[str, float | dict[str, float]]:
    def cost(number: Any) -> float:
        if _float(number) < 0:
            raise ValueError
        return float(number)

    return {
        name: {_key(k): cost(v) for k, v in row.items()} if isinstance(row, Mapping) else cost(row)
        for name, row in _pairs(value).items()
    }


def _directions(value: str | Mapping[str, Any]) -> dict[str, str]:
    words = {"up": "up", "1": "up", "+1": "up", "down": "down", "-1": "down"}
    try:
        return {name: words[str(word)] for name, word in _pairs(value).items()}
    except KeyError:
        raise ValueError from None


def _orders(value: str | Mapping[str, Any]) -> dict[str, list[str]]:
    pairs = [p.split("=", 1) for p in _list(value)] if isinstance(value, str) else value.items()
    orders = {
        _text(name): [_key(item) for item in (own.split("<") if isinstance(own, str) else own)]
        for name, own in pairs
    }
    if any(len(set(order)) < len(order) for order in orders.values()):
        raise ValueError
    return orders


def _names(value: str | Mapping[str, Mapping[Any, str]]) -> dict[str, dict[str, str]]:
    if not isinstance(value, str):
        return {c: {_key(k): _text(v) for k, v in words.items()} for c, words in value.items()}
    names: dict[str, dict[str, str]] = {}
    for item in _list(value):
        place, word = item.split("=", 1)
        column, code = place.rsplit(":", 1)
        names.setdefault(column, {})[code] = word
    return names


_READERS: dict[Form, Any] = {
    "text": _text,
    "int": _int,
    "float": _float,
    "bool": _bool,
    "list": _list,
    "class": _class,
    "weights": _weights,
    "costs": _costs,
    "directions": _directions,
    "orders": _orders,
    "names": _names,
}
_EXPECTED: dict[Form, str] = {
    "text": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "list": "a list of names such as A,B",
    "weights": "'balanced' or positive numbers by class such as yes=3,no=1",
    "class": "one of the label's values",
    "costs": "costs of 0 or more by class such as bad=10,good=1",
    "directions": "up or down by column such as debt=up,age=down",
    "orders": "each value once, in order, by column such as size=small<medium<large",
    "names": "words by column and value such as loan:1=granted,loan:0=refused",
}

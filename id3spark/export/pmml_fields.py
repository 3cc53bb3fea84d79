"""A model's columns in PMML: their fields, the keys of their texts, and conditions on them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched
from xml.sax.saxutils import escape, quoteattr

from id3spark.core.columns.column import Column
from id3spark.core.columns.values import TIMES
from id3spark.errors import UserError
from id3spark.export.conditions import Condition, null_numbers, number_text
from id3spark.export.text_keys import TextKeys

_OPERATORS = {"<=": "lessOrEqual", ">": "greaterThan"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PLAIN = re.compile(r'[^\s"\\]+( [^\s"\\]+)*')  # what every evaluator reads alike in an array
_NESTED_CALLS = 50  # in one derived field


class Names:
    """Gives new fields names that no other has."""

    def __init__(self, taken: Sequence[str]) -> None:
        self._taken = set(taken)

    def new(self, name: str) -> str:
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        return name


class Feature:
    """One feature. Conditions on a text compare its key, which is a derived field."""

    def __init__(self, column: Column, null_values: Sequence[str], names: Names) -> None:
        self._column, self._null_values, self._names = column, null_values, names
        self._keys = TextKeys(column) if column.type == "text" else None
        self._name = names.new(f"key({column.name})") if self._keys else column.name

    def data_field(self) -> str:
        """No valid values are listed, so a value that training never saw is valid too."""
        column = self._column
        type, marks = _data_type(column), list(self._null_values)
        if type != "string":
            numbers = null_numbers(column, self._null_values).tolist()
            marks = [*map(_number, numbers), "NaN"] if type == "double" else []
        values = "".join(f'<Value value={quoted(mark)} property="missing"/>' for mark in marks)
        # pypmml takes a categorical double for an index into the listed values.
        return f"<DataField {_typed(column, type, type == 'double')}>{values}</DataField>"

    def derived_fields(self) -> Iterator[str]:
        if not self._keys:
            return
        name = self._column.name
        text = cell = field_ref(name)
        for steps in batched(_steps(self._keys.replacements), _NESTED_CALLS, strict=False):
            for pattern, new in steps:
                text = apply("replace", text, _text(pattern), _text(new))
            step = self._names.new(f"folded({name})")
            yield _derived(step, cell, text)
            text = field_ref(step)
        key = apply("trimBlanks", text)
        if shared := self._keys.shared:
            key = apply("if", apply("isIn", key, *map(_text, shared)), cell, key)
        yield _derived(self._name, cell, key)

    def predicate(self, condition: Condition) -> str:
        field = f"field={quoted(self._name)}"
        if condition.test in _OPERATORS:
            operator, limit = _OPERATORS[condition.test], _number(condition.threshold)
            tests = [f'<SimplePredicate {field} operator="{operator}" value="{limit}"/>']
        elif condition.test == "in":
            tests = self._comparisons(condition, field, "isIn", "equal")
        elif condition.codes:
            tests = [_compound("and", self._comparisons(condition, field, "isNotIn", "notEqual"))]
        else:
            tests = [f'<SimplePredicate {field} operator="isNotMissing"/>']
        tests += [f'<SimplePredicate {field} operator="isMissing"/>'] * condition.missing
        return _compound("or", tests)

    def _comparisons(self, condition: Condition, field: str, many: str, one: str) -> list[str]:
        values = self._keys.of(condition.codes) if self._keys else condition.values
        if len(values) > 1 and self._keys and all(map(_PLAIN.fullmatch, values)):
            array = " ".join(f'"{escape(_checked(value))}"' for value in values)
            return [
                f'<SimpleSetPredicate {field} booleanOperator="{many}">'
                f'<Array type="string">{array}</Array></SimpleSetPredicate>'
            ]
        return [f'<SimplePredicate {field} operator="{one}" value={quoted(v)}/>' for v in values]


def label_field(label: Column) -> str:
    values = "".join(f"<Value value={quoted(value)}/>" for value in label.values)
    return f"<DataField {_typed(label, label_type(label), label.numeric)}>{values}</DataField>"


def label_type(label: Column) -> str:
    small = label.type == "integer" and not label.numeric and _largest(label) < 2**31
    return "integer" if small else _data_type(label)


def _data_type(column: Column) -> str:
    """PMML's integers may have only 32 bits, so whole numbers are doubles, or past those, texts."""
    if column.numeric:
        return "double"
    if column.type == "integer":
        return "double" if _largest(column) < 2**53 else "string"
    return {"boolean": "boolean", "float": "double"}.get(column.type, "string")


def _largest(column: Column) -> int:
    return max((abs(int(value)) for value in column.values), default=0)


def _typed(column: Column, type: str, continuous: bool) -> str:
    name = f"name={quoted(column.name)}"
    if column.numeric and column.type in TIMES:
        unit = "days" if column.type == "date" else "microseconds"
        name += f" displayName={quoted(f'{column.name}, in {unit} since 1970')}"
    return f'{name} optype="{"continuous" if continuous else "categorical"}" dataType="{type}"'


def _compound(operator: str, tests: Sequence[str]) -> str:
    if len(tests) == 1:
        return tests[0]
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(tests)}</CompoundPredicate>'


def _derived(name: str, cell: str, expression: str) -> str:
    """A text that is missing where the cell is."""
    field = f'name={quoted(name)} optype="categorical" dataType="string"'
    guarded = apply("if", apply("isNotMissing", cell), expression)
    return f"<DerivedField {field}>{guarded}</DerivedField>"


def _steps(replacements: dict[str, str]) -> list[tuple[str, str]]:
    """Regular expressions and their replacements: one for all that become the same text."""
    patterns = defaultdict[tuple[int, str], list[str]](list)
    for old, new in replacements.items():
        escaped = "".join(c if c.isalnum() else f"\\u{ord(c):04x}" for c in old)
        patterns[len(old), re.sub(r"[\\$]", r"\\\g<0>", new)].append(escaped)
    return [
        (f"[{''.join(olds)}]" if size == 1 else "|".join(olds), new)
        for (size, new), olds in patterns.items()
    ]


def _text(text: str) -> str:
    return f'<Constant dataType="string">{quoted(text)[1:-1]}</Constant>'


def _number(number: float) -> str:
    return number_text(number).replace("inf", "INF")


def apply(function: str, *arguments: str) -> str:
    return f'<Apply function="{function}">{"".join(arguments)}</Apply>'


def field_ref(name: str) -> str:
    return f"<FieldRef field={quoted(name)}/>"


def quoted(text: str) -> str:
    return quoteattr(_checked(text))


def _checked(text: str) -> str:
    if _NOT_XML.search(text):
        raise UserError(f"XML cannot hold the control character in {text[:80]!r}, so PMML cannot.")
    return text

"""A model as PMML 4.4: a TreeModel, or for a forest a MiningModel that averages its trees."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from id3spark.core.arrays import Floats
from id3spark.core.columns.column import Column
from id3spark.core.columns.values import TIMES
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.export.conditions import Condition, null_numbers, number_text
from id3spark.export.view import View, check_length
from id3spark.version import __version__
from id3spark.wording import named

MAX_DEPTH = 250  # XML parsers refuse documents that nest deeper than 256
_TYPES = {"boolean": "boolean", "integer": "integer", "float": "double"}
_OPERATORS = {"<=": "lessOrEqual", ">": "greaterThan"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PLAIN = re.compile(r'[^\s"\\]+( [^\s"\\]+)*')  # what every evaluator reads alike in an array
_LEAN = 1e-10  # PMML leaves ties open, so a forest's shares lean this far to the first classes


def pmml(model: Model) -> str:
    if model.depth > MAX_DEPTH:
        raise UserError(
            f"The tree is {model.depth:,} levels deep, and PMML readers take at most {MAX_DEPTH}. "
            f"Train with {named('max_depth')}, or use {named('format', 'sql')}."
        )
    lines = sum(len(tree) + tree.counts.size for tree in model.trees)
    check_length(100 * lines, "The PMML", "Train a smaller model.")
    columns = [model.features[feature] for feature in model.used]
    fields = [_field(column, model.settings.null_values) for column in columns]
    return "\n".join(
        [
            '<?xml version="1.0" encoding="UTF-8"?>',
            '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4">',
            f'<Header><Application name="id3spark" version="{__version__}"/></Header>',
            "<DataDictionary>",
            *fields,
            _label(model.label),
            "</DataDictionary>",
            *(_tree(View(model), columns) if len(model.trees) == 1 else _forest(model, columns)),
            "</PMML>\n",
        ]
    )


def _field(column: Column, null_values: tuple[str, ...]) -> str:
    """No valid values are listed, so a value that training never saw is valid too."""
    type, marks = _type(column), list(null_values)
    if type != "string":
        numbers = null_numbers(column, null_values).tolist()
        whole = [str(int(number)) for number in numbers if number.is_integer()]
        marks = {"double": [*map(_number, numbers), "NaN"], "integer": whole, "boolean": []}[type]
    values = "".join(f'<Value value={_quoted(mark)} property="missing"/>' for mark in marks)
    return f"<DataField {_typed(column)}>{values}</DataField>"


def _label(label: Column) -> str:
    values = "".join(f"<Value value={_quoted(value)}/>" for value in label.values)
    return f"<DataField {_typed(label)}>{values}</DataField>"


def _typed(column: Column) -> str:
    name = f"name={_quoted(column.name)}"
    if not column.numeric:
        return f'{name} optype="categorical" dataType="{_type(column)}"'
    if column.type in TIMES:
        unit = "days" if column.type == "date" else "microseconds"
        name += f" displayName={_quoted(f'{column.name}, in {unit} since 1970')}"
    return f'{name} optype="continuous" dataType="double"'


def _type(column: Column) -> str:
    if column.numeric:
        return "double"
    return "string" if column.storage == "string" else _TYPES.get(column.type, "string")


def _number(number: float) -> str:
    return number_text(number).replace("inf", "INF")


def _opening(model: Model, element: str, columns: list[Column], rules: str = "") -> Iterator[str]:
    function = "regression" if model.regression else "classification"
    yield f'<{element} functionName="{function}"{rules}>'
    yield "<MiningSchema>"
    for column in columns:
        yield f'<MiningField name={_quoted(column.name)} invalidValueTreatment="asIs"/>'
    yield f'<MiningField name={_quoted(model.label.name)} usageType="target"/>'
    yield "</MiningSchema>"


def _forest(model: Model, columns: list[Column]) -> Iterator[str]:
    yield from _opening(model, "MiningModel", columns)
    yield '<Segmentation multipleModelMethod="average">'
    for number in range(len(model.trees)):
        yield f'<Segment id="{number}"><True/>'
        yield from _tree(View(model, number), columns)
        yield "</Segment>"
    yield "</Segmentation>\n</MiningModel>"


def _tree(view: View, columns: list[Column]) -> Iterator[str]:
    model, tree, order = view.model, view.tree, view.order
    rules = ' missingValueStrategy="none" noTrueChildStrategy="returnLastPrediction"'
    yield from _opening(model, "TreeModel", columns, rules)
    predicates = [*map(_predicate, view.branches.conditions), "<True/>"]
    scores, mixes = _scores(view)
    last = -1
    parts = (order, tree.depth[order], view.branches.places[order], tree.rows[order])
    for node, depth, branch, rows in zip(*(part.tolist() for part in parts), strict=True):
        yield (
            f'{"</Node>" * (last - depth + 1)}<Node id="{node}" score={scores[node]} '
            f'recordCount="{number_text(rows)}">{predicates[branch]}{mixes[node]}'
        )
        last = depth
    yield "</Node>" * (last + 1) + "\n</TreeModel>"


def _scores(view: View) -> tuple[list[str], list[str]]:
    """Each node's quoted prediction, and its class distribution."""
    model, tree = view.model, view.tree
    if model.regression:
        return [f'"{mean!r}"' for mean in tree.mean.tolist()], [""] * len(tree)
    classes, shares = list(map(_quoted, model.label.values)), _shares(view)
    made: dict[bytes, str] = {}
    mixes = []
    for counts, own in zip(tree.counts, shares, strict=True):
        if (key := counts.tobytes() + own.tobytes()) not in made:
            made[key] = "".join(
                f'<ScoreDistribution value={name} recordCount="{number_text(count)}" '
                f'probability="{number_text(share)}"/>'
                for name, count, share in zip(classes, counts.tolist(), own.tolist(), strict=True)
            )
        mixes.append(made[key])
    return [classes[winner] for winner in model.winners(tree).tolist()], mixes


def _shares(view: View) -> Floats:
    shares = view.model.outputs(view.tree)
    if len(view.model.trees) == 1:
        return shares
    falling = np.arange(shares.shape[1], 0, -1)
    return (1 - _LEAN) * shares + _LEAN * falling / falling.sum()


def _predicate(condition: Condition) -> str:
    field, values = f"field={_quoted(condition.column.name)}", condition.values
    if condition.test == "present":
        tests = [f'<SimplePredicate {field} operator="isNotMissing"/>']
    elif condition.test != "in":
        limit = _number(condition.threshold)
        operator = _OPERATORS[condition.test]
        tests = [f'<SimplePredicate {field} operator="{operator}" value="{limit}"/>']
    elif len(values) > 1 and condition.column.type == "text" and all(map(_PLAIN.fullmatch, values)):
        array = " ".join(f'"{escape(_checked(value))}"' for value in values)
        tests = [
            f'<SimpleSetPredicate {field} booleanOperator="isIn">'
            f'<Array type="string">{array}</Array></SimpleSetPredicate>'
        ]
    else:
        tests = [f'<SimplePredicate {field} operator="equal" value={_quoted(v)}/>' for v in values]
    tests += [f'<SimplePredicate {field} operator="isMissing"/>'] * condition.missing
    if len(tests) == 1:
        return tests[0]
    return f'<CompoundPredicate booleanOperator="or">{"".join(tests)}</CompoundPredicate>'


def _quoted(text: str) -> str:
    return quoteattr(_checked(text))


def _checked(text: str) -> str:
    if _NOT_XML.search(text):
        raise UserError(f"XML cannot hold the control character in {text[:80]!r}, so PMML cannot.")
    return text

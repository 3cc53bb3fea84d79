"""A model as PMML 4.4: a TreeModel, or for a forest a MiningModel that averages its trees."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from id3spark.core.arrays import Floats
from id3spark.core.trees.model import Model
from id3spark.core.trees.probabilities import TIE
from id3spark.errors import UserError
from id3spark.export.conditions import number_text
from id3spark.export.pmml_fields import (
    Feature,
    Names,
    apply,
    field_ref,
    label_field,
    label_type,
    quoted,
)
from id3spark.export.view import View, check_length
from id3spark.version import __version__
from id3spark.wording import named

MAX_DEPTH = 250  # XML parsers refuse documents that nest deeper than 256
_LEAN = 1e-10  # PMML leaves ties open, so a forest's shares lean this far to the first classes
_TREE_RULES = ' missingValueStrategy="none" noTrueChildStrategy="returnLastPrediction"'


def pmml(model: Model) -> str:
    if model.depth > MAX_DEPTH:
        raise UserError(
            f"The tree is {model.depth:,} levels deep, and PMML readers take at most {MAX_DEPTH}. "
            f"Train with {named('max_depth')}, or use {named('format', 'sql')}."
        )
    lines = sum(map(len, model.trees)) * (1 + max(len(model.label.values), 1))
    check_length(100 * lines, "The PMML", "Train a smaller model.")
    return "\n".join(_Writer(model).document())


class _Writer:
    """Each method gives lines of XML."""

    def __init__(self, model: Model) -> None:
        self._model, self._classes = model, list(map(quoted, model.label.values))
        self._names = Names([column.name for column in (*model.used_columns, model.label)])
        nulls = model.settings.null_values
        self._features = {c.name: Feature(c, nulls, self._names) for c in model.used_columns}

    def document(self) -> Iterator[str]:
        model, features = self._model, self._features.values()
        yield '<?xml version="1.0" encoding="UTF-8"?>'
        yield '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4">'
        yield f'<Header><Application name="id3spark" version="{__version__}"/></Header>'
        fields = [*(feature.data_field() for feature in features), label_field(model.label)]
        yield from _element("DataDictionary", fields)
        if derived := [field for feature in features for field in feature.derived_fields()]:
            yield from _element("TransformationDictionary", derived)
        if len(model.trees) == 1:
            yield from self._tree(View(model))
        elif model.regression or model.decision.plain or len(self._classes) == 1:
            yield from self._forest()
        else:
            yield from self._deciding_forest()
        yield "</PMML>\n"

    def _opening(
        self, element: str, inputs: Iterable[str], outputs: Sequence[str] = (), rules: str = ""
    ) -> Iterator[str]:
        function = "regression" if self._model.regression else "classification"
        yield f'<{element} functionName="{function}"{rules}>'
        fields = [f'<MiningField name={quoted(n)} invalidValueTreatment="asIs"/>' for n in inputs]
        fields.append(f'<MiningField name={quoted(self._model.label.name)} usageType="target"/>')
        yield from _element("MiningSchema", fields)
        if outputs:
            yield from _element("Output", outputs)

    def _mining_model(
        self, method: str, segments: Iterable[Iterable[str]], outputs: Sequence[str]
    ) -> Iterator[str]:
        yield from self._opening("MiningModel", self._features, outputs)
        yield f'<Segmentation multipleModelMethod="{method}">'
        for number, lines in enumerate(segments):
            yield f'<Segment id="{number}"><True/>'
            yield from lines
            yield "</Segment>"
        yield "</Segmentation>\n</MiningModel>"

    def _forest(self, outputs: Sequence[str] = ()) -> Iterator[str]:
        trees = (self._tree(View(self._model, n)) for n in range(len(self._model.trees)))
        return self._mining_model("average", trees, outputs)

    def _deciding_forest(self) -> Iterator[str]:
        """A chain: the forest gives probabilities, and a small tree chooses the class by them."""
        label = self._model.label
        means = [self._names.new(f"mean({value})") for value in label.values]
        outputs = [
            _output(name, f'feature="probability" value={value} isFinalResult="false"')
            for name, value in zip(means, self._classes, strict=True)
        ]
        shares = list(map(field_ref, means))
        margins, nodes = [], []
        for place, margin in self._margins(shares, outputs):
            margins.append(name := self._names.new(f"margin({label.values[place]})"))
            outputs.append(_computed(name, margin, final=False))
            nodes.append(
                f"<Node score={self._classes[place]}><SimplePredicate field={quoted(name)} "
                'operator="greaterOrEqual" value="0"/></Node>'
            )
        results = [
            _computed(self._names.new(f"probability_{value}"), share, final=True)
            for value, share in zip(label.values, shares, strict=True)
        ]
        predicted = quoted(self._names.new(f"predicted_{label.name}"))
        typed = f'optype="categorical" dataType="{label_type(label)}"'
        results.append(f'<OutputField name={predicted} {typed} feature="predictedValue"/>')
        choice = [
            *self._opening("TreeModel", [*means, *margins], results, _TREE_RULES),
            f"<Node score={self._classes[0]}><True/>",
            *nodes,
            "</Node>\n</TreeModel>",
        ]
        return self._mining_model("modelChain", [self._forest(outputs), choice], ())

    def _margins(self, shares: list[str], outputs: list[str]) -> Iterator[tuple[int, str]]:
        """Classes with a number each: the first whose number is not negative is the one that
        `Decision.classes` chooses. Fields that those numbers read are added to `outputs`."""
        decision, merits = self._model.decision, dict(enumerate(shares))

        def field(name: str, expression: str) -> str:
            outputs.append(_computed(name := self._names.new(name), expression, final=False))
            return field_ref(name)

        if decision.threshold is not None:
            assert decision.positive is not None
            least = _constant(decision.threshold * (1 - TIE))
            yield decision.positive, apply("-", merits.pop(decision.positive), least)
            slack = 1 - TIE
        else:
            assert decision.costs is not None
            for place, costs in enumerate(decision.costs.T):
                terms = [apply("*", s, _constant(-c)) for s, c in zip(shares, costs, strict=True)]
                name = f"payoff({self._model.label.values[place]})"
                merits[place] = field(name, apply("sum", *terms))
            slack = 1 + TIE
        best = apply("max", *merits.values()) if len(merits) > 1 else next(iter(merits.values()))
        enough = field("enough", apply("*", best, _constant(slack)))
        yield from ((place, apply("-", merit, enough)) for place, merit in merits.items())

    def _tree(self, view: View) -> Iterator[str]:
        tree, order = view.tree, view.order
        yield from self._opening("TreeModel", self._features, rules=_TREE_RULES)
        conditions = view.branches.conditions
        predicates = [*(self._features[c.column.name].predicate(c) for c in conditions), "<True/>"]
        scores, mixes = self._scores(view)
        last = -1
        parts = (order, tree.depth[order], view.branches.places[order], view.rows[order])
        for node, depth, branch, rows in zip(*(part.tolist() for part in parts), strict=True):
            yield (
                f'{"</Node>" * (last - depth + 1)}<Node id="{node}" score={scores[node]} '
                f'recordCount="{number_text(rows)}">{predicates[branch]}{mixes[node]}'
            )
            last = depth
        yield "</Node>" * (last + 1) + "\n</TreeModel>"

    def _scores(self, view: View) -> tuple[list[str], list[str]]:
        """Each node's quoted prediction, and its class distribution."""
        model, tree, classes = self._model, view.tree, self._classes
        outputs = model.outputs(tree)
        if model.regression:
            return [f'"{number!r}"' for number in outputs[:, 0].tolist()], [""] * len(tree)
        if len(model.trees) > 1 and model.decision.plain:
            outputs = _leaning(outputs)
        made: dict[bytes, str] = {}
        mixes = []
        for counts, own in zip(model.true_counts(tree), outputs, strict=True):
            if (key := counts.tobytes() + own.tobytes()) not in made:
                made[key] = "".join(
                    f'<ScoreDistribution value={name} recordCount="{number_text(rows)}" '
                    f'probability="{number_text(p)}"/>'
                    for name, rows, p in zip(classes, counts.tolist(), own.tolist(), strict=True)
                )
            mixes.append(made[key])
        return [classes[winner] for winner in model.winners(tree).tolist()], mixes


def _leaning(shares: Floats) -> Floats:
    falling = np.arange(shares.shape[1], 0, -1)
    return (1 - _LEAN) * shares + _LEAN * falling / falling.sum()


def _element(name: str, lines: Iterable[str]) -> list[str]:
    return [f"<{name}>", *lines, f"</{name}>"]


def _output(name: str, attributes: str, expression: str = "") -> str:
    typed = f'name={quoted(name)} optype="continuous" dataType="double"'
    return f"<OutputField {typed} {attributes}>{expression}</OutputField>"


def _computed(name: str, expression: str, final: bool) -> str:
    attributes = f'feature="transformedValue" isFinalResult="{str(final).lower()}"'
    return _output(name, attributes, expression)


def _constant(number: float) -> str:
    return f'<Constant dataType="double">{number_text(number)}</Constant>'

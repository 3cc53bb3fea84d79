"""A model's prediction, or the probability of one class, as one SQL expression."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats, Ints
from id3spark.core.columns.values import as_text
from id3spark.core.trees.decisions import class_places
from id3spark.core.trees.model import Model
from id3spark.core.trees.probabilities import TIE
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.errors import UserError, suggestion
from id3spark.export.conditions import Branches
from id3spark.export.sql_dialects import DIALECTS, Dialect, Variable
from id3spark.export.sql_terms import Literals, Terms
from id3spark.export.view import subtree_sizes
from id3spark.wording import named

# Parsers recurse. Above this many levels, a node's largest branch goes on in the node's own CASE,
# so the nesting grows only with the logarithm of the tree's size.
_NESTED_LEVELS = 6
_TERMS_IN_A_ROW = 16
_LEAST_CHARACTERS = 16  # of a node


def sql(model: Model, dialect: str, probability: object = None) -> str:
    """`probability` names a class, whose probability takes the place of the prediction."""
    if dialect not in DIALECTS:
        raise UserError(
            f"{named('dialect')} takes one of {', '.join(DIALECTS)}, not {dialect!r}."
            + suggestion(dialect, DIALECTS)
        )
    if model.regression and probability is not None:
        raise UserError(f"This model predicts a number, so it takes no {named('probability')}.")
    writer = _Writer(model, DIALECTS[dialect])
    if model.regression:
        body = writer.mean(0)
    elif probability is not None:
        name = as_text(pa.array([probability])).to_pylist()
        body = writer.mean(int(class_places(model.label, name, "probability")[0]))
    else:
        body = writer.decision()
    return writer.whole(body) + "\n"


class _Writer:
    """Writes trees as CASE expressions, and stops as soon as they outgrow the target."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        self._model, self._dialect, self._room = model, dialect, dialect.most_characters
        self._spend(sum(map(len, model.trees)) * _LEAST_CHARACTERS)
        self._room = dialect.most_characters
        self._label = Literals(model.label, dialect)
        nulls = model.settings.null_values
        self._terms = {c.name: Terms(c, dialect, nulls) for c in model.used_columns}
        self._tests = []
        for tree in model.trees:
            conditions, index = Branches.of(model, tree)
            texts = [self._terms[found.column.name].condition(found) for found in conditions]
            self._tests.append([texts[place] for place in index[1:]])

    def whole(self, body: str) -> str:
        """The body, after the checks of the columns and with the variables that it reads."""
        dialect, checks = self._dialect, ""
        variables: list[Variable] = []
        for name, terms in self._terms.items():
            variables += filter(None, [terms.reading.variable])
            held = dialect.cast(dialect.column(name), "TEXT")
            for fails, message in terms.reading.checks:
                error = dialect.fail.format(dialect.text(f"id3spark: {name} {message}"), held)
                checks += f"\n  WHEN {fails}\n    THEN {error}"
        text = dialect.with_variables(variables, body)
        if checks:
            text = f"CASE WHEN CASE{checks}\n  ELSE TRUE\nEND THEN {text} END"
        self._spend(len(text) - len(body))
        return text

    def mean(self, place: int) -> str:
        """The mean over the trees of one class's probability, or with 0 of the number."""
        total, trees = self._total(place), len(self._model.trees)
        return total if trees == 1 else f"({total} / {trees})"

    def decision(self) -> str:
        """The class that `Decision.classes` chooses."""
        model, double = self._model, self._label.double
        decision, places = model.decision, range(len(model.label.values))
        if len(model.trees) == 1 or len(places) == 1:
            return self._case(0, model.winners(model.trees[0]), self._class)
        if decision.threshold is not None:
            assert decision.positive is not None
            least = double(len(model.trees) * decision.threshold * (1 - TIE))
            others = self._most_probable([p for p in places if p != decision.positive])
            test = f"{self._total(decision.positive)} >= {least}"
            return f"CASE WHEN {test} THEN {self._class(decision.positive)} ELSE {others} END"
        if len(places) == 2:
            if decision.costs is None:
                test = f"{self._total(1)} > {double(len(model.trees) / (2 - TIE))}"
            else:
                saved = decision.costs[:, 0] - decision.costs[:, 1] * (1 + TIE)
                test = f"{self._sum([shares @ saved for shares in self._outputs])} > 0"
            return f"CASE WHEN {test} THEN {self._class(1)} ELSE {self._class(0)} END"
        if decision.costs is None:
            return self._most_probable(places)
        # Costs may span many powers of ten, so their logarithms are compared.
        expected = (self._sum([s @ costs for s in self._outputs]) for costs in decision.costs.T)
        return self._largest(places, [f"(1e3 - LN({cost} + 1e-300))" for cost in expected])

    @cached_property
    def _outputs(self) -> list[Floats]:
        return [self._model.outputs(tree) for tree in self._model.trees]

    def _class(self, place: int) -> str:
        return self._label.literal(self._model.label.values[place])

    def _most_probable(self, places: Sequence[int]) -> str:
        if len(places) == 1:
            return self._class(places[0])
        return self._largest(places, [self._total(place) for place in places])

    def _largest(self, places: Sequence[int], votes: list[str]) -> str:
        """The first class with the most votes. To use each sum once, it heads a text of 18 digits
        and the class, and the greatest text is taken."""
        dialect, classes, keys = self._dialect, self._model.label.values, []
        for place, vote in zip(places, votes, strict=True):
            whole = dialect.cast(f"ROUND({vote} * 1e8)", "BIGINT")
            digits = dialect.cast(f"{whole} * 10000 + {10**17 + len(classes) - place}", "TEXT")
            keys.append(dialect.joined(digits, dialect.text(classes[place])))
        greatest = "MAX" if dialect.name == "sqlite" else "GREATEST"
        return self._label.typed(f"SUBSTR({greatest}({', '.join(keys)}), 19)")

    def _total(self, place: int) -> str:
        return self._sum([outputs[:, place] for outputs in self._outputs])

    def _sum(self, outputs: Sequence[Floats]) -> str:
        """The sum over the trees of a number that each one has for every node."""
        terms = [self._case(tree, own, self._label.double) for tree, own in enumerate(outputs)]
        while len(terms) > 1:
            starts = range(0, len(terms), _TERMS_IN_A_ROW)
            terms = ["(" + "\n+ ".join(terms[i : i + _TERMS_IN_A_ROW]) + ")" for i in starts]
        return terms[0]

    def _case(self, tree: int, outputs: Ints | Floats, literal: Callable[..., str]) -> str:
        pieces = []
        for piece in _Layout(self._model.trees[tree], self._tests[tree], outputs, literal).pieces():
            self._spend(len(piece))
            pieces.append(piece)
        return "".join(pieces)

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise UserError(
                f"The model's {sum(map(len, self._model.trees)):,} nodes make more SQL than the "
                f"limit for {self._dialect.name}, {self._dialect.most_characters:,} characters. "
                "Train a smaller model, or use `id3spark score`."
            )


class _Layout:
    """One tree's CASE. A row that takes no branch falls to ELSE, the node's own output."""

    def __init__(
        self, tree: Tree, tests: list[str], outputs: Ints | Floats, literal: Callable[..., str]
    ) -> None:
        self._tree, self._tests, self._literal = tree, ["", *tests], literal
        self._outputs, self._sizes = outputs.tolist(), subtree_sizes(tree, tree.levels).tolist()
        height = np.zeros(len(tree), np.int64)  # of the part below whose outputs vary
        for level in tree.levels[:0:-1]:
            parent = tree.parent[level]
            varies = (height[level] > 0) | (outputs[level] != outputs[parent])
            np.maximum.at(height, parent, (height[level] + 1) * varies)
        rest = np.full(len(tree), LEAF)  # each node's rest branch
        rest[tree.parent[tree.rest]] = np.flatnonzero(tree.rest)
        self._height, self._rest = height.tolist(), rest.tolist()

    def pieces(self) -> Iterator[str]:
        stack = [self._node(0, "\n")]
        while stack:
            if (piece := next(stack[-1], None)) is None:
                stack.pop()
            elif isinstance(piece, str):
                yield piece
            else:
                stack.append(self._node(*piece))

    def _node(self, node: int, line: str) -> Iterator[str | tuple[int, str]]:
        """Text, and the children to write in between, with the start of their lines."""
        if not self._height[node]:
            yield self._literal(self._outputs[node])
            return
        yield "CASE"
        inner = line + "  "
        while self._height[node]:
            children, onward = self._tree.children(node), self._rest[node]
            if self._height[node] > _NESTED_LEVELS:
                onward = max(children, key=self._sizes.__getitem__)
            for child in children:
                if child != onward:
                    yield f"{inner}WHEN {self._tests[child]} THEN "
                    yield child, inner
            if onward == LEAF:
                break
            if self._rest[node] == LEAF:  # with a rest branch, no row stops at the node
                output = self._literal(self._outputs[node])
                yield f"{inner}WHEN NOT COALESCE({self._tests[onward]}, FALSE) THEN {output}"
            node = onward
        yield f"{inner}ELSE {self._literal(self._outputs[node])}{line}END"

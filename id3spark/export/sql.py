"""A model's prediction as one SQL expression."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sqlglot import exp

from id3spark.core.arrays import Floats, Ints
from id3spark.core.trees.decisions import class_places
from id3spark.core.trees.model import Model
from id3spark.core.trees.probabilities import TIE
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.errors import UserError, suggestion
from id3spark.export.conditions import Branches
from id3spark.export.sql_terms import DIALECTS, Terms
from id3spark.export.view import subtree_sizes
from id3spark.wording import named

# Parsers recurse. Above this many levels, a node's largest branch goes on in the node's own CASE,
# so the nesting grows only with the logarithm of the tree's size.
_NESTED_LEVELS = 6
_TERMS_IN_A_ROW = 16
_LEAST_CHARACTERS = 16  # of a node


def sql(model: Model, dialect: str, probability: object = None) -> str:
    if dialect not in DIALECTS:
        raise UserError(
            f"{named('dialect')} takes one of {', '.join(DIALECTS)}, not {dialect!r}."
            + suggestion(dialect, DIALECTS)
        )
    writer = _Writer(model, dialect)
    label, trees = writer.label, model.trees
    if model.regression or probability is not None:
        place = (
            0
            if probability is None
            else class_places(model.label, [str(probability)], "probability")[0]
        )
        total = writer.sum([model.outputs(tree)[:, place] for tree in trees])
        return f"{total}\n" if len(trees) == 1 else f"({total} / {len(trees)})\n"
    classes = model.label.values
    if len(trees) == 1 or len(classes) == 1:
        return writer.case(0, model.winners(trees[0]), lambda c: label.literal(classes[c])) + "\n"
    outputs = [model.outputs(tree) for tree in trees]
    if len(classes) > 2:
        votes = [writer.sum([shares[:, c] for shares in outputs]) for c in range(len(classes))]
        return _largest(votes, classes, label, dialect) + "\n"
    second, half = writer.sum([shares[:, 1] for shares in outputs]), len(trees) / (2 - TIE)
    yes, no = label.literal(classes[1]), label.literal(classes[0])
    return f"CASE WHEN {second} > {label.double(half)} THEN {yes} ELSE {no} END\n"


def _largest(votes: list[str], classes: Sequence[str], label: Terms, dialect: str) -> str:
    """The first class with the most votes. An expression has no variables, so to use each sum
    once, it heads a text of 18 digits and the class, and the greatest text is taken."""
    keys = []
    for place, (vote, name) in enumerate(zip(votes, classes, strict=True)):
        whole = label.cast(f"ROUND({vote} * 1e8)", "BIGINT")
        digits = label.cast(f"{whole} * 10000 + {10**17 + len(votes) - place}", "TEXT")
        keys.append(exp.DPipe(this=exp.var(digits), expression=exp.var(label.text(name))))
    greatest, texts = "MAX" if dialect == "sqlite" else "GREATEST", [k.sql(dialect) for k in keys]
    return label.typed(f"SUBSTR({greatest}({', '.join(texts)}), 19)")


class _Writer:
    """Writes trees as CASE expressions, and stops as soon as they outgrow the target."""

    def __init__(self, model: Model, dialect: str) -> None:
        self._model, self._dialect = model, dialect
        self._room = DIALECTS[dialect].most_characters
        if sum(map(len, model.trees)) * _LEAST_CHARACTERS > self._room:
            raise self._too_large()
        self.label = Terms(model.label, dialect)
        terms = {c.name: Terms(c, dialect, model.settings.null_values) for c in model.features}
        self._tests = []
        for tree in model.trees:
            conditions, index = Branches.of(model, tree)
            texts = [terms[condition.column.name].condition(condition) for condition in conditions]
            self._tests.append([texts[place] for place in index[1:]])

    def sum(self, outputs: Sequence[Floats]) -> str:
        """Of each tree's output by node."""
        terms = [self.case(tree, own, self.label.double) for tree, own in enumerate(outputs)]
        while len(terms) > 1:
            starts = range(0, len(terms), _TERMS_IN_A_ROW)
            terms = ["(" + "\n+ ".join(terms[i : i + _TERMS_IN_A_ROW]) + ")" for i in starts]
        return terms[0]

    def case(self, tree: int, outputs: Ints | Floats, literal: Callable[..., str]) -> str:
        pieces = []
        layout = _Layout(self._model.trees[tree], self._tests[tree], outputs, literal)
        for piece in layout.pieces():
            self._room -= len(piece)
            if self._room < 0:
                raise self._too_large()
            pieces.append(piece)
        return "".join(pieces)

    def _too_large(self) -> UserError:
        return UserError(
            f"The model's {sum(map(len, self._model.trees)):,} nodes make more SQL than the limit "
            f"for {self._dialect}, {DIALECTS[self._dialect].most_characters:,} characters. "
            "Train a smaller model, or use `id3spark score`."
        )


class _Layout:
    """One tree's CASE. A row that takes no branch falls to ELSE, the node's own output."""

    def __init__(
        self, tree: Tree, tests: list[str], outputs: Ints | Floats, literal: Callable[..., str]
    ) -> None:
        self._tree, self._tests, self._literal = tree, ["", *tests], literal
        self._outputs, self._sizes = outputs.tolist(), subtree_sizes(tree, tree.levels).tolist()
        self._height = np.zeros(len(tree), np.int64)  # of the part below whose outputs vary
        for level in tree.levels[:0:-1]:
            parent = tree.parent[level]
            varies = (self._height[level] > 0) | (outputs[level] != outputs[parent])
            np.maximum.at(self._height, parent, (self._height[level] + 1) * varies)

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
        while True:
            children, output = self._tree.children(node), self._literal(self._outputs[node])
            onward = LEAF
            if self._height[node] > _NESTED_LEVELS:
                onward = max(children, key=self._sizes.__getitem__)
            for child in children:
                if child != onward:
                    yield f"{inner}WHEN {self._tests[child]} THEN "
                    yield child, inner
            if onward == LEAF:
                break
            yield f"{inner}WHEN NOT COALESCE({self._tests[onward]}, FALSE) THEN {output}"
            node = onward
        yield f"{inner}ELSE {output}{line}END"

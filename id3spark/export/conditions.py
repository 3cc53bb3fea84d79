"""The one place where a branch becomes a condition, and a condition becomes words."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Floats, Ints, offsets
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.columns.values import TIMES, Categories, as_numbers
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import Tree

MISSING_WORD = "<missing>"
ALWAYS = "(always)"  # the rule of a root

# What would read as a separator, as a missing value or as nothing, unless it stood in quotes.
_UNCLEAR = r'^$|^[ {]| $|"|(^| )(&|->)( |$)|^(?i:null|<missing>|<present>)$'
_UNCLEAR_VALUE = re.compile(_UNCLEAR)
_UNCLEAR_MEMBER = re.compile(_UNCLEAR + "|[,{}]")
_UNCLEAR_NAME = re.compile(_UNCLEAR + r"|[=<>{]|^\(")
_BRIEF_VALUES = 8  # that stand for a set of more than twice as many


class Condition(NamedTuple):
    """What a row must hold to take a branch: a value that passes `test`, or none if `missing`."""

    column: Column
    test: Literal["in", "<=", ">", "present"]
    codes: tuple[int, ...] = ()  # for "in", without MISSING; a branch for missing alone has none
    threshold: float = math.nan
    missing: bool = False

    @staticmethod
    def of(column: Column, threshold: float, second: bool, codes: Sequence[int]) -> Condition:
        """The branch with these `Tree.codes`, which may be the `second` of a numeric split."""
        missing = MISSING in codes
        if not column.numeric:
            return Condition(column, "in", tuple(codes[missing:]), missing=missing)
        if threshold == math.inf:
            return Condition(column, "in" if second else "present", missing=missing)
        return Condition(column, ">" if second else "<=", (), threshold, missing)

    @property
    def values(self) -> list[str]:
        return [self.column.values[code - 1] for code in self.codes]


class Branches(NamedTuple):
    """A tree's distinct conditions. Node `i` is reached by `conditions[places[i]]`."""

    conditions: list[Condition]
    places: Ints  # -1 for the root

    @staticmethod
    def of(model: Model, tree: Tree, nodes: int | None = None) -> Branches:
        """Of all nodes, or of the first `nodes`."""
        below = np.arange(1, len(tree) if nodes is None else nodes)
        parent = tree.parent[below]
        feature, threshold = tree.feature[parent], tree.threshold[parent]
        second = (below > tree.first_child[parent]) & ~np.isnan(threshold)
        codes = tree.codes.take(below)
        buffers = [None, pa.py_buffer(codes.starts * codes.items.itemsize)]
        packed = pa.Array.from_buffers(
            pa.large_binary(), len(below), [*buffers, pa.py_buffer(codes.items)]
        )
        first, index = distinct(feature, threshold, second, packed.dictionary_encode().indices)
        splits = zip(*(a[first].tolist() for a in (feature, threshold, second)), strict=True)
        conditions = [
            Condition.of(model.features[asked], limit, above, codes[place].tolist())
            for place, (asked, limit, above) in zip(first.tolist(), splits, strict=True)
        ]
        return Branches(conditions, np.r_[-1, index])


class Words:
    """Names, values and conditions as a reader sees them: on one line, and no two alike."""

    def __init__(
        self, display_names: dict[str, dict[str, str]] | None, brief: bool = False
    ) -> None:
        self._display_names, self._brief = display_names or {}, brief
        self._shown: dict[str, Sequence[str]] = {}
        self._members: dict[str, list[str]] = {}

    def shown(self, column: Column) -> Sequence[str]:
        """A categorical column's values under their display names, without quotes."""
        if column.name not in self._shown:
            names = self._display_names.get(column.name)
            self._shown[column.name] = _renamed(column, names) if names else column.values
        return self._shown[column.name]

    def name(self, column: Column) -> str:
        return _clear(column.name, _UNCLEAR_NAME)

    def value(self, column: Column, code: int) -> str:
        return MISSING_WORD if code == MISSING else value_text(self.shown(column)[code - 1])

    def branch(self, condition: Condition) -> str:
        """`sunny`, `{rain, sunny}` or `<=2.5 or missing`: a condition without its column."""
        column, test, codes, threshold, missing = condition
        if test == "present":
            return "<present>"
        if test != "in":
            return f"{test}{threshold_text(column, threshold)}{' or missing' * missing}"
        if len(codes) + missing == 1:
            return self.value(column, MISSING if missing else codes[0])
        if column.name not in self._members:
            self._members[column.name] = [_clear(v, _UNCLEAR_MEMBER) for v in self.shown(column)]
        members = self._members[column.name]
        listed = codes[:_BRIEF_VALUES] if self._brief and len(codes) > 2 * _BRIEF_VALUES else codes
        words = [members[code - 1] for code in listed] + [MISSING_WORD] * missing
        more = f", ... {len(codes) - len(listed):,} more" if len(listed) < len(codes) else ""
        return "{" + ", ".join(words) + more + "}"

    def condition(self, condition: Condition) -> str:
        """`outlook=sunny`, `outlook in {rain, sunny}` or `(width<=2.5 or missing)`."""
        name, branch = self.name(condition.column), self.branch(condition)
        if condition.test in ("<=", ">"):
            return f"({name}{branch})" if condition.missing else name + branch
        return name + (" in " if len(condition.codes) + condition.missing > 1 else "=") + branch


class Rules:
    """The rules of one tree's nodes. Keep it between calls: it words the conditions once.

    A `brief` rule lacks the conditions that later ones imply, and cuts long sets of values short.
    """

    def __init__(self, model: Model, tree: Tree, brief: bool = False) -> None:
        self._model, self._tree, self._brief = model, tree, brief

    @cached_property
    def conditions(self) -> pa.Array:
        """The words of the branch that leads to each node, as a dictionary array."""
        words = Words(self._model.settings.display_names, self._brief)
        conditions, index = Branches.of(self._model, self._tree)
        texts = [ALWAYS, *map(words.condition, conditions)]
        return pa.DictionaryArray.from_arrays(index + 1, pa.array(texts, pa.large_string()))

    def of(self, nodes: Ints) -> pa.Array:
        """`a=x & b=y` for each node, as large strings. Nodes may repeat and come in any order."""
        tree = self._tree
        nodes, places = np.unique(nodes, return_inverse=True)
        starts = offsets(np.maximum(tree.depth[nodes], 1))
        paths, place = np.empty(starts[-1], np.int32), starts[1:] - 1
        while len(nodes):
            paths[place] = nodes
            climbing = tree.parent[nodes] > 0
            nodes, place = tree.parent[nodes[climbing]], place[climbing] - 1
        if self._brief:
            paths, starts = self._tightest(paths, starts)
        steps = self.conditions.take(paths).dictionary_decode()
        separator = pa.scalar(" & ", pa.large_string())
        return pc.binary_join(pa.LargeListArray.from_arrays(starts, steps), separator).take(places)

    def _tightest(self, paths: Ints, starts: Ints) -> tuple[Ints, Ints]:
        """Of a path's value sets on one column, or bounds on one side of it, only the last."""
        tree = self._tree
        above = tree.parent[paths].clip(0)
        threshold, second = tree.threshold[above], paths > tree.first_child[above]
        side = np.where(np.isnan(threshold), 0, second + 2 * np.isinf(threshold))
        rule = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        kept = np.sort(
            len(paths) - 1 - distinct(*(k[::-1] for k in (rule, tree.feature[above], side)))[0]
        )
        return paths[kept], np.searchsorted(kept, starts)


def value_text(value: str) -> str:
    return _clear(value, _UNCLEAR_VALUE)


def number_text(number: float) -> str:
    """The shortest text that reads back as the same 64-bit float."""
    return repr(float(number)).removesuffix(".0")


def threshold_text(column: Column, threshold: float) -> str:
    """A threshold in the column's own terms. Days and microseconds are whole numbers."""
    if column.type not in TIMES or not math.isfinite(threshold):
        return number_text(threshold)
    if column.type == "date":
        return str(np.datetime64(math.floor(threshold), "D"))
    moment = str(np.datetime64(math.floor(threshold), "us"))
    return moment.replace("T", " ").removesuffix(".000000")


def null_numbers(column: Column, null_values: Sequence[str]) -> Floats:
    """Those of a model's null values that are numbers or times, on the column's scale."""
    numbers = as_numbers(pa.array(null_values, pa.string()), column.name, column.type, None)[0]
    return numbers[~np.isnan(numbers)]


def distinct(*keys: Any) -> tuple[Ints, Ints]:
    """The first place of each distinct row across these arrays, and each row's number."""
    columns = [np.asarray(key, np.float64) for key in keys]
    rows = np.ascontiguousarray(np.column_stack(columns))
    row_type = pa.binary(rows.shape[1] * rows.itemsize)
    packed = pa.Array.from_buffers(row_type, len(rows), [None, pa.py_buffer(rows)])
    index = packed.dictionary_encode().indices.to_numpy()
    # Numbers are given out in order, so a row is new where the greatest number so far rises.
    return np.flatnonzero(np.diff(np.maximum.accumulate(index), prepend=-1)), index


def _renamed(column: Column, names: dict[str, str]) -> list[str]:
    words = list(column.values)
    codes = Categories(column).codes(pa.array(list(names)), None).tolist()
    for code, word in zip(codes, names.values(), strict=True):
        if MISSING < code < column.size:
            words[code - 1] = word
    uses = Counter(words)
    pairs = zip(words, column.values, strict=True)
    return [word if uses[word] == 1 else f"{word} ({value})" for word, value in pairs]


def _clear(text: str, unclear: re.Pattern[str]) -> str:
    if text.isprintable() and not unclear.search(text):
        return text
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character in '"\\':
        return "\\" + character
    return character if character.isprintable() else character.encode("unicode_escape").decode()

"""The one place where a branch becomes a condition, and a condition becomes words."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Floats, Ints, Ragged, offsets, spans
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.columns.values import TIMES, Categories, as_numbers
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import LEAF, Tree
from id3spark.settings import Settings

MISSING_WORD = "<missing>"
OTHER_WORD = "<other>"  # every value that the other branches of a split do not list
ALWAYS = "(always)"  # the rule of a root

# What would read as a separator, as a missing value or as nothing, unless it stood in quotes.
_UNCLEAR = r'^$|^[ {]| $|"|(^| )(&|->)( |$)|^(?i:null|<missing>|<present>|<other>)$'
_UNCLEAR_VALUE = re.compile(_UNCLEAR)
_UNCLEAR_MEMBER = re.compile(_UNCLEAR + "|[,{}]")
_UNCLEAR_BOUND = re.compile(_UNCLEAR + "|[=<>]| or ")
_UNCLEAR_NAME = re.compile(_UNCLEAR + r"|[=<>{]|^\(")
_BRIEF_VALUES = 8  # that stand for a set of more than twice as many


class Condition(NamedTuple):
    """What a row must hold to take a branch: a value that passes `test`, or none if `missing`.

    "not in" is a rest branch: it lists its siblings' codes, and takes unseen values too.
    "between" is `low < x <= threshold`, which only `both` makes.
    """

    column: Column
    test: Literal["in", "not in", "<=", ">", "between", "present"]
    codes: tuple[int, ...] = ()  # ascending, without MISSING; a branch for missing alone has none
    threshold: float = math.nan
    missing: bool = False
    low: float = math.nan

    @staticmethod
    def of(
        column: Column, threshold: float, second: bool, codes: Sequence[int], rest: bool = False
    ) -> Condition:
        """The branch with these `Tree.codes`, which may be the `second` of a numeric split.

        For a `rest` branch, give its siblings' codes.
        """
        missing = MISSING in codes
        if not column.numeric:
            listed = tuple(sorted(codes)[missing:])
            return Condition(column, "not in" if rest else "in", listed, missing=missing != rest)
        if threshold == math.inf:
            return Condition(column, "in" if second else "present", missing=missing)
        return Condition(column, ">" if second else "<=", (), threshold, missing)

    @property
    def values(self) -> list[str]:
        return [self.column.values[code - 1] for code in self.codes]

    def both(self, other: Condition) -> Condition:
        """The one condition that takes what this and another on the same column both take."""
        column, missing = self.column, self.missing and other.missing
        if not column.numeric:
            if self.test == other.test == "not in":
                codes = tuple(sorted({*self.codes, *other.codes}))
                return Condition(column, "not in", codes, missing=missing)
            listed, sieve = (other, self) if other.test == "in" else (self, other)
            named, wanted = set(sieve.codes), sieve.test == "in"
            codes = tuple(code for code in listed.codes if (code in named) == wanted)
            return Condition(column, "in", codes, missing=missing)
        if "in" in (self.test, other.test):
            return Condition(column, "in", missing=missing)
        (low, high), (other_low, other_high) = self._bounds, other._bounds
        low = other_low if math.isnan(low) or other_low > low else low
        high = min(high, other_high)
        if math.isnan(low):
            return Condition(column, "<=" if high < math.inf else "present", (), high, missing)
        if high == math.inf:
            return Condition(column, ">", (), low, missing)
        return Condition(column, "between", (), high, missing, low)

    @property
    def _bounds(self) -> tuple[float, float]:
        """The numbers that pass are in (low, high]. `low` is NaN where even -inf passes."""
        if self.test == ">":
            return self.threshold, math.inf
        return self.low, math.inf if self.test == "present" else self.threshold


class Branches(NamedTuple):
    """A tree's distinct conditions. Node `i` is reached by `conditions[places[i]]`."""

    conditions: list[Condition]
    places: Ints  # -1 for the root

    @staticmethod
    def of(model: Model, tree: Tree, nodes: int | None = None) -> Branches:
        """The branches to all nodes, or to the first `nodes`."""
        below = np.arange(1, len(tree) if nodes is None else nodes)
        parent, rest = tree.parent[below], tree.rest[below]
        feature, threshold = tree.feature[parent], tree.threshold[parent]
        second = (below > tree.first_child[parent]) & ~np.isnan(threshold)
        codes = listed_codes(tree, below)
        buffers = [None, pa.py_buffer(codes.starts * codes.items.itemsize)]
        packed = pa.Array.from_buffers(
            pa.large_binary(), len(below), [*buffers, pa.py_buffer(codes.items)]
        )
        keys = (feature, threshold, second, rest)
        first, index = distinct(*keys, packed.dictionary_encode().indices)
        splits = zip(first.tolist(), *(key[first].tolist() for key in keys), strict=True)
        conditions = [
            Condition.of(model.features[asked], limit, above, codes[place].tolist(), others)
            for place, asked, limit, above, others in splits
        ]
        return Branches(conditions, np.r_[-1, index])

    def merged(self, earlier: Ints) -> Branches:
        """Each node's condition joined with all above it on its column. See `earlier_branches`."""
        conditions, places = list(self.conditions), self.places.tolist()
        made: dict[tuple[int, int], int] = {}
        nodes = np.flatnonzero(earlier >= 0)
        for node, above in zip(nodes.tolist(), earlier[nodes].tolist(), strict=True):
            if (pair := (places[above], places[node])) not in made:
                made[pair] = len(conditions)
                conditions.append(conditions[pair[0]].both(conditions[pair[1]]))
            places[node] = made[pair]
        used, index = np.unique(np.array(places[1:], np.int64), return_inverse=True)
        return Branches([conditions[place] for place in used.tolist()], np.r_[-1, index])


def listed_codes(tree: Tree, nodes: Ints) -> Ragged:
    """The codes that `Condition.of` takes for each node: its own, or a rest branch's siblings'."""
    parent, rest, starts = tree.parent[nodes], tree.rest[nodes], tree.codes.starts
    first = starts[np.where(rest, tree.first_child[parent], nodes)]
    sizes = starts[np.where(rest, tree.first_child[parent + 1], nodes + 1)] - first
    return Ragged(offsets(sizes), tree.codes.items[spans(first, sizes)])


def earlier_branches(tree: Tree, nodes: int | None = None) -> Ints:
    """For each node, its nearest ancestor whose branch is on the same column as its own, or -1."""
    parent = tree.parent[:nodes]
    asked = np.where(parent >= 0, tree.feature[parent], LEAF)
    earlier, climbing = np.full(len(parent), -1), np.flatnonzero(parent > 0)
    above = parent[climbing]
    while len(climbing):
        same = asked[above] == asked[climbing]
        earlier[climbing[same]] = above[same]
        further = ~same & (parent[above] > 0)
        climbing, above = climbing[further], parent[above[further]]
    return earlier


class Words:
    """Names, values and conditions as a reader sees them: on one line, and no two alike.

    With `brief`, a long set shows its first values and counts the rest. Values that follow each
    other in one of the `ordered` columns read as a range.
    """

    def __init__(
        self,
        display_names: dict[str, dict[str, str]] | None,
        brief: bool = False,
        ordered: Collection[str] = (),
    ) -> None:
        self._display_names, self._brief, self._ordered = display_names or {}, brief, ordered
        self._shown: dict[str, Sequence[str]] = {}
        self._members: dict[str, list[str]] = {}
        self._names: dict[str, str] = {}

    @staticmethod
    def of(settings: Settings, brief: bool = False) -> Words:
        return Words(settings.display_names, brief, settings.ordered or ())

    def shown(self, column: Column) -> Sequence[str]:
        """A categorical column's values under their display names, without quotes."""
        if column.name not in self._shown:
            names = self._display_names.get(column.name)
            self._shown[column.name] = _renamed(column, names) if names else column.values
        return self._shown[column.name]

    def name(self, column: Column) -> str:
        if column.name not in self._names:
            self._names[column.name] = _clear(column.name, _UNCLEAR_NAME)
        return self._names[column.name]

    def value(self, column: Column, code: int) -> str:
        return MISSING_WORD if code == MISSING else value_text(self.shown(column)[code - 1])

    def branch(self, condition: Condition) -> str:
        """`sunny`, `{rain, sunny}`, `<other>` or `<=2.5 or missing`: a branch beside its siblings,
        without its column."""
        if bounds := self._bounds(condition):
            return f"{bounds[0]}{'…' * bool(bounds[0])}{bounds[1]}{_besides(condition)}"
        if condition.test in ("present", "not in"):
            return "<present>" if condition.test == "present" else OTHER_WORD
        if len(condition.codes) + condition.missing == 1:
            return self.value(condition.column, *condition.codes or [MISSING])
        return self._set(condition.column, condition.codes, condition.missing)

    def condition(self, condition: Condition, ranges: bool = True) -> str:
        """`outlook=sunny`, `outlook not in {rain}`, `(width>2.5 or missing)` or `1<width<=3`.

        Without `ranges` the last reads `width>1 & width<=3`.
        """
        column, test, codes, high, missing, low = condition
        if test == "between" and not ranges:
            above = self.condition(Condition(column, ">", (), low, missing))
            return f"{above} & {self.condition(Condition(column, '<=', (), high, missing))}"
        name = self.name(column)
        if bounds := self._bounds(condition):
            besides = _besides(condition)
            return f"({name.join(bounds)}{besides})" if besides else name.join(bounds)
        if test == "not in":
            return f"{name} not in {self._set(column, codes, not missing)}"
        single = test == "present" or len(codes) + missing == 1
        return name + ("=" if single else " in ") + self.branch(condition)

    def _bounds(self, condition: Condition) -> tuple[str, str] | None:
        """The words before and after the column's name, if the condition is a range."""
        column, test, codes, threshold, _, low = condition
        if test in ("<=", ">"):
            return "", test + threshold_text(column, threshold)
        if test == "between":
            return f"{threshold_text(column, low)}<", f"<={threshold_text(column, threshold)}"
        if column.numeric or column.name not in self._ordered:
            return None
        if test == "not in":
            codes = tuple(sorted(set(range(1, column.size)).difference(codes)))
        if len(codes) < 2 or codes[-1] - codes[0] >= len(codes):
            return None
        first, last = (
            _clear(self.shown(column)[codes[end] - 1], _UNCLEAR_BOUND) for end in (0, -1)
        )
        if codes[0] == 1:
            return "", f"<={last}"
        return ("", f">={first}") if codes[-1] == column.size - 1 else (f"{first}<=", f"<={last}")

    def _set(self, column: Column, codes: Sequence[int], missing: bool) -> str:
        if column.name not in self._members:
            self._members[column.name] = [_clear(v, _UNCLEAR_MEMBER) for v in self.shown(column)]
        members = self._members[column.name]
        listed = codes[:_BRIEF_VALUES] if self._brief and len(codes) > 2 * _BRIEF_VALUES else codes
        words = [members[code - 1] for code in listed] + [MISSING_WORD] * missing
        more = f", ... {len(codes) - len(listed):,} more" if len(listed) < len(codes) else ""
        return "{" + ", ".join(words) + more + "}"


def _besides(condition: Condition) -> str:
    """What a range takes beside the values in it."""
    return " or missing" * condition.missing + " or unseen" * (condition.test == "not in")


class Rules:
    """The rules of one tree's nodes. Keep it between calls: it words the conditions once.

    A rule has a condition for each branch on its path. The `shortest` rule takes the same rows
    with the conditions on each column merged. A `brief` rule is that with long sets of values cut
    short. With `ranges`, two bounds on a number read as `1<x<=3`.
    """

    def __init__(
        self,
        model: Model,
        tree: Tree,
        brief: bool = False,
        shortest: bool = False,
        ranges: bool = False,
    ) -> None:
        self._model, self._tree = model, tree
        self._brief, self._shortest, self._ranges = brief, shortest or brief, ranges

    @cached_property
    def replaces(self) -> Ints:
        """For each node, the ancestor whose condition its own stands for, or -1."""
        return earlier_branches(self._tree) if self._shortest else np.full(len(self._tree), -1)

    @cached_property
    def conditions(self) -> pa.Array:
        """The words of each node's last condition, as a dictionary array."""
        words = Words.of(self._model.settings, self._brief)
        branches = Branches.of(self._model, self._tree)
        conditions, index = branches.merged(self.replaces) if self._shortest else branches
        texts = [ALWAYS, *(words.condition(condition, self._ranges) for condition in conditions)]
        return pa.DictionaryArray.from_arrays(index + 1, pa.array(texts, pa.large_string()))

    def lengths(self) -> Ints:
        """About how many characters each node's rule has, found without writing any."""
        tree, conditions = self._tree, self.conditions
        own = pc.utf8_length(conditions.dictionary).to_numpy()[conditions.indices.to_numpy()] + 3
        lengths = own - np.r_[own, 0][self.replaces]
        for level in tree.levels[2:]:
            lengths[level] += lengths[tree.parent[level]]
        return lengths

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
        if self._shortest:
            replacing = np.flatnonzero(self.replaces[paths] >= 0)
            later = paths[replacing]
            kept = np.ones(len(paths), np.bool_)
            kept[replacing - tree.depth[later] + tree.depth[self.replaces[later]]] = False
            paths, starts = paths[kept], np.r_[0, np.cumsum(kept)][starts]
        steps = self.conditions.take(paths).dictionary_decode()
        separator = pa.scalar(" & ", pa.large_string())
        return pc.binary_join(pa.LargeListArray.from_arrays(starts, steps), separator).take(places)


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

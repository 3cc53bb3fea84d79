"""What differs between two models: their first different nodes, and the rules that came and went.

Nodes are compared by 64-bit sums of their conditions' hashes, so only what is shown is worded,
and a rule is the same rule in any order of its conditions.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from id3spark.core.arrays import Ints
from id3spark.core.trees.model import Model
from id3spark.core.trees.tree import LEAF
from id3spark.export.conditions import Rules, Words, number_text, value_text
from id3spark.export.facts import score_text
from id3spark.export.grid import grid
from id3spark.export.view import View, counted
from id3spark.wording import named

Report = dict[str, Any]

_PLACES = 5  # first differences that are listed
_BRANCHES = 6  # of a split that is described
_ODD = np.uint64(0x9E3779B97F4A7C15)


def compare(before: Model, after: Model, limit: int) -> Report:
    """The differences as JSON data, with the `limit` largest rules that came and that went."""
    old, new = ([_Keyed(View(m, n)) for n in range(len(m.trees))] for m in (before, after))
    places: list[Report] = []
    for pair in zip(old, new, strict=False):
        places += _first_differences(*pair, _PLACES - len(places))
    old_rules, new_rules = (np.concatenate([tree.rules for tree in trees]) for trees in (old, new))
    return {
        "same": not places
        and len(old) == len(new)
        and all(map(_same_counts, old, new, strict=True)),
        "a": _summary(before),
        "b": _summary(after),
        "settings": {
            name: [getattr(before.settings, name), getattr(after.settings, name)]
            for name in before.settings.declared()
            if getattr(before.settings, name) != getattr(after.settings, name)
        },
        "first_differences": places,
        "rules_kept": int(np.isin(old_rules, new_rules).sum()),
        "rules_removed": _absent(old, ~np.isin(old_rules, new_rules), limit),
        "rules_added": _absent(new, ~np.isin(new_rules, old_rules), limit),
    }


def diff_lines(report: Report) -> list[str]:
    """The text of a report from `compare`, which may hold what `Changes` found under `data`."""
    lines = [_summary_text(side, report[side]) for side in "ab"]
    for name, pair in report["settings"].items():
        a, b = (json.dumps(value, ensure_ascii=False) for value in pair)
        lines.append(f"{named(name)}: {a} in A, {b} in B")
    if report["same"]:
        lines += ["", "The trees are the same."]
    elif not report["first_differences"] and report["a"]["trees"] == report["b"]["trees"]:
        lines += ["", "The trees have the same rules, from other rows."]
    for number, place in enumerate(report["first_differences"]):
        tree = (
            f" of tree {place['tree']}" if report["a"]["trees"] + report["b"]["trees"] > 2 else ""
        )
        lines += ["", f"{'Also' if number else 'First difference'} at {place['at']}{tree}"]
        lines += [f"  A {place['a']}", f"  B {place['b']}"]
    gone, came = report["rules_removed"], report["rules_added"]
    if gone["count"] or came["count"]:
        kept = report["rules_kept"]
        lines += ["", f"Rules: {kept:,} kept, {gone['count']:,} removed, {came['count']:,} added"]
        lines += [*_rule_lines("-", gone), *_rule_lines("+", came)]
    if "data" in report:
        lines += ["", *_data_lines(report["data"], *(report[side]["classes"] for side in "ab"))]
    return lines


class _Keyed:
    """A tree with keys for its nodes, which do not depend on its codes or display names."""

    def __init__(self, view: View) -> None:
        self.view, self.tree = view, view.tree
        self.texts = Rules(view.model, view.tree, brief=True)
        conditions, index = view.branches
        step = _hashes([*map(Words(None).condition, conditions), ""])[index]
        self.path, unordered = step.copy(), step.copy()
        for level in self.tree.levels[1:]:
            self.path[level] += self.path[self.tree.parent[level]] * _ODD
            unordered[level] += unordered[self.tree.parent[level]]
        # What a node does: the branches that it has, or as a leaf what it predicts.
        self.does = self._predictions() * (self.tree.feature == LEAF)
        np.add.at(self.does, self.tree.parent[1:], step[1:])
        self.rules = (unordered + self.does * _ODD)[self.tree.leaves]

    def _predictions(self) -> Ints:
        model = self.view.model
        if model.regression:
            return self.view.outputs[:, 0].view(np.uint64)
        return _hashes(model.label.values)[self.view.winners]

    def describe(self, node: int) -> str:
        view, children = self.view, self.tree.children(node)
        rows = counted(view.rows[node], "row")
        if not children:
            exact = number_text(view.outputs[node, 0]) if view.model.regression else ""
            return f"predicts {exact or view.predictions[node]} ({rows})"
        conditions = [
            view.branches.conditions[i] for i in view.branches.places[children[:_BRANCHES]]
        ]
        more = f" and {len(children) - _BRANCHES:,} more" if len(children) > _BRANCHES else ""
        branches = " | ".join(map(view.brief_words.condition, conditions))
        return f"splits into {branches}{more} ({rows})"


def _first_differences(old: _Keyed, new: _Keyed, most: int) -> list[Report]:
    """The shallowest nodes that do different things, below nodes that all do the same."""
    _, mine, theirs = np.intersect1d(old.path, new.path, return_indices=True)
    twin, differs = np.zeros(len(old.tree), np.int64), np.ones(len(old.tree), np.bool_)
    twin[mine], differs[mine] = theirs, old.does[mine] != new.does[theirs]
    below = np.zeros(len(old.tree), np.bool_)
    for level in old.tree.levels[1:]:
        below[level] = below[old.tree.parent[level]] | differs[old.tree.parent[level]]
    return [
        {
            "tree": old.view.number,
            "at": old.texts.of(np.array([node]))[0].as_py() if node else "the root",
            "a": old.describe(node),
            "b": new.describe(twin[node]),
        }
        for node in np.flatnonzero(differs & ~below)[:most].tolist()
    ]


def _same_counts(old: _Keyed, new: _Keyed) -> bool:
    one, other = old.tree.tallies, new.tree.tallies
    alike = (len(one), one.width) == (len(other), other.width)
    return alike and all(map(np.array_equal, one.parts(), other.parts(), strict=True))


def _absent(trees: list[_Keyed], absent: np.ndarray, limit: int) -> Report:
    """How many leaves `absent` marks, tree after tree, and the largest ones' rules."""
    numbers = np.repeat(np.arange(len(trees)), [len(tree.rules) for tree in trees])[absent]
    leaves = np.concatenate([keyed.tree.leaves for keyed in trees])[absent]
    rows = np.concatenate([keyed.view.rows[keyed.tree.leaves] for keyed in trees])[absent]
    chosen, rules = np.sort(np.argsort(-rows, kind="stable")[:limit]), []
    for number in np.unique(numbers[chosen]).tolist():
        keyed, nodes = trees[number], leaves[chosen[numbers[chosen] == number]]
        rules += [
            {
                "tree": number,
                "rule": f"{text} -> {keyed.view.predictions[node]}",
                "rows": float(keyed.view.rows[node]),
            }
            for text, node in zip(keyed.texts.of(nodes).to_pylist(), nodes.tolist(), strict=True)
        ]
    return {"count": len(leaves), "rules": sorted(rules, key=lambda rule: -rule["rows"])}


def _summary(model: Model) -> Report:
    return {
        "label": model.label.name,
        "classes": dict(zip(model.label.values, View(model).classes, strict=True)),
        "trees": len(model.trees),
        "leaves": sum(len(tree.leaves) for tree in model.trees),
        "depth": model.depth,
        "rows": model.training["rows"],
    }


def _summary_text(side: str, model: Report) -> str:
    trees = f"{model['trees']:,} trees, " * (model["trees"] > 1)
    return (
        f"{side.upper()}: {trees}{counted(model['leaves'], 'leaf', 'leaves')}, depth "
        f"{model['depth']:,}, from {counted(model['rows'], 'row')}, "
        f"predicts {value_text(model['label'])}"
    )


def _rule_lines(sign: str, absent: Report) -> list[str]:
    lines = [f"{sign} {r['rule']}  [{counted(r['rows'], 'row')}]" for r in absent["rules"]]
    if more := absent["count"] - len(lines):
        lines.append(f"{sign} and {more:,} more; raise {named('limit')} to list them")
    return lines


def _data_lines(data: Report, old: dict[str, str], new: dict[str, str]) -> list[str]:
    share = data["changed"] / data["rows"]
    lines = [f"Prediction changes for {data['changed']:,} of {data['rows']:,} rows ({share:.2%})"]
    if "mean_change" in data:
        lines.append(f"  by {data['mean_change']:.6g} on average, over all rows")
    moves = [
        [f"  {old[m['a']]} -> {new[m['b']]}", counted(m["rows"], "row")]
        for m in data.get("moves", ())[:10]
    ]
    lines += grid(moves)
    return lines + [f"{side.upper()}: {score_text(data[side])}" for side in "ab" if side in data]


def _hashes(texts: Iterable[str]) -> Ints:
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), np.uint64)

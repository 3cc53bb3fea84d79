"""A tree as an indented outline, as rules and as a nested dictionary; a forest as a summary."""

import json
from collections.abc import Iterator

import numpy as np

from id3spark.core.trees.model import Model
from id3spark.export.conditions import Condition, Rules, Words, value_text
from id3spark.export.facts import facts
from id3spark.export.view import View, check_length, pick, shape
from id3spark.wording import named

_LISTED = 20  # features by importance, and trees of a forest
_BAR = 24


def outline(view: View) -> str:
    check_length(4.0 * view.tree.depth[: view.size].sum(), "The outline")
    lines = [view.title, *facts(view.model), "", *_outline(view)]
    if notes := list(filter(None, (view.shrinkage_note, view.cut_note))):
        lines += ["", *notes]
    return "\n".join([*lines, *_importance(view.model), ""])


def title(model: Model) -> str:
    """What a model predicts, and its size."""
    if len(model.trees) == 1:
        return View(model).title
    name, leaves = Words(None).name(model.label), sum(len(tree.leaves) for tree in model.trees)
    return f"Random forest for {name}: {len(model.trees):,} trees, {leaves:,} leaves"


def summary(model: Model) -> str:
    """A forest's size, its facts and the shapes of its first trees."""
    trees, lines = model.trees, [title(model), *facts(model), ""]
    lines += [f"tree {number}: {shape(tree)}" for number, tree in enumerate(trees[:_LISTED])]
    if len(trees) > _LISTED:
        lines.append(f"and {len(trees) - _LISTED:,} more")
    lines.append(f"Show one with {named('tree')}, from 0 to {len(trees) - 1}.")
    return "\n".join([*lines, *_importance(model), ""])


def rules(view: View) -> str:
    """One line per leaf. A node at the cut stands for its leaves, and says what it hides."""
    texts, nodes = Rules(view.model, view.top), view.order[view.ends[view.order]]
    check_length(int(texts.lengths()[nodes].sum()), "The rules")
    lines = []
    for part in np.array_split(nodes, len(nodes) // 50_000 + 1):
        ends = zip(
            texts.of(part).to_pylist(), part.tolist(), view.hidden[part].tolist(), strict=True
        )
        lines.append("".join(f"{r} -> {view.predictions[n]}{_more(h)}\n" for r, n, h in ends))
    return "".join(lines)


def dictionary(view: View) -> str:
    """JSON of the form `{feature: {value: subtree or prediction}}`, written without recursion."""
    tree, order = view.tree, view.order
    keys = [f"{_json(_key(view.words, condition))}: " for condition in view.branches.conditions]
    keys = pick([*keys, ""], view.branches.places)
    opening = ["{" + _json(column.name) + ": {" for column in view.model.features]
    answers, parts, last = _answers(view), [], -1
    columns = (order, tree.depth[order], tree.feature[order], view.ends[order])
    for node, depth, feature, end in zip(*(c.tolist() for c in columns), strict=True):
        if depth <= last:
            parts.append("}}" * (last - depth) + ", ")
        parts.append(keys[node] + (answers[node] if end else opening[feature]))
        last = depth
    return "".join(parts) + "}}" * last + "\n"


def _outline(view: View) -> Iterator[str]:
    tree, order = view.tree, view.order
    conditions = [*map(view.brief_words.condition, view.branches.conditions), "all"]
    conditions, mixes = pick(conditions, view.branches.places), view.mixes
    predictions, regression = view.predictions, view.model.regression
    youngest = order + 1 == tree.first_child[tree.parent[order] + 1]
    columns = (order, tree.depth[order], youngest, view.ends[order], view.hidden[order])
    stem = ""
    for node, depth, last, end, hidden in zip(*(c.tolist() for c in columns), strict=True):
        line = conditions[node]
        if depth:
            stem = stem[: 4 * depth - 4]
            line = stem + ("└── " if last else "├── ") + line
            stem += "    " if last else "│   "
        if end:
            yield f"{line} -> {predictions[node]}  [{mixes[node]}]{_more(hidden)}"
        else:
            number = f"; {view.number_word}: {predictions[node]}" if regression else ""
            yield f"{line}  [{mixes[node]}{number}]"


def _more(hidden: int) -> str:
    return f" (+{hidden:,} nodes hidden)" if hidden else ""


def _importance(model: Model) -> list[str]:
    shares = list(model.importance.items())
    lines = [
        f"{share:7.1%}  {'█' * round(share * _BAR):<{_BAR}}  {value_text(name)}"
        for name, share in shares[:_LISTED]
    ]
    if len(shares) > _LISTED:
        lines.append(f"and {len(shares) - _LISTED:,} more")
    return ["", "Importance", *lines] if lines else []


def _key(words: Words, condition: Condition) -> str:
    """A branch as a key. A single value needs no quotes of its own, unless it looks like a set."""
    if condition.test == "in" and len(condition.codes) == 1 and not condition.missing:
        value = words.shown(condition.column)[condition.codes[0] - 1]
        if not value.startswith(('"', "{", "<missing>", "<other>")):
            return value
    return words.branch(condition)


def _answers(view: View) -> list[str]:
    model, label = view.model, view.model.label
    if model.regression:
        answers = list(map(repr, view.outputs[:, 0].tolist()))
    else:
        shown = view.words.shown(label)
        bare = label.type in ("integer", "boolean") and shown is label.values
        classes = [value if bare else _json(value) for value in shown]
        answers = pick(classes, view.winners)
    for node in np.flatnonzero(view.hidden).tolist():
        answers[node] = _json(view.predictions[node] + _more(int(view.hidden[node])))
    return answers


def _json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

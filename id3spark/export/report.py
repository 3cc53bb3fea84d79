"""The HTML report: one file that holds the page, its style, its scripts and the model as JSON."""

import base64
import dataclasses
import hashlib
import html
import json
import math
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from id3spark.core.columns.column import Column
from id3spark.core.columns.spelling import MARKERS
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.export.conditions import Words
from id3spark.export.pictures import class_colours
from id3spark.export.text import facts
from id3spark.export.view import View, digits
from id3spark.version import __version__
from id3spark.wording import named

MAX_NUMBERS = 40_000_000  # that a page may hold; browsers refuse a text of 512 MB
_NUMBERS_PER_NODE = 14  # beside those per class
_SCRIPTS = ("model.js", "dom.js", "outline.js", "node.js", "trace.js", "cards.js", "main.js")


def report(views: Sequence[View], evaluation: dict[str, Any] | None = None) -> str:
    """Of one tree, or of all trees of a forest. `evaluation` is what `evaluate` reports."""
    model, nodes = views[0].model, sum(view.size for view in views)
    per_node = _NUMBERS_PER_NODE + len(model.label.values) * (2 if model.settings.smoothing else 1)
    if nodes * per_node > MAX_NUMBERS:
        raise UserError(
            f"The report would hold {nodes:,} nodes; for this model the limit is "
            f"{MAX_NUMBERS // per_node:,}. Cut it with {named('max_depth')}, or pick one tree "
            f"with {named('tree')}."
        )
    data = json.dumps(_data(views, evaluation), ensure_ascii=False, separators=(",", ":"))
    style, script = _asset("report.css"), "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("report.html")).substitute(
        title=html.escape(model.label.name),
        policy=f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        style=style,
        script=script,
        data=data.replace("<", "\\u003c"),
    )


def _data(views: Sequence[View], evaluation: dict[str, Any] | None) -> dict[str, Any]:
    model, words = views[0].model, views[0].words
    training, used = model.training, set(model.used)
    if evaluation is not None:
        evaluation = {"method": "given table"} | evaluation
    elif own := training.get("validation") or training.get("out_of_bag"):
        evaluation = {"method": "out of bag"} | own
    settings = dataclasses.asdict(model.settings)
    return {
        "version": __version__,
        "label": words.name(model.label),
        "regression": model.regression,
        "forestSize": len(model.trees),
        "facts": facts(model),
        "classes": views[0].classes,
        "colours": class_colours(model),
        "features": [_feature(model, words, c, i in used) for i, c in enumerate(model.features)],
        "leftOut": list(training.get("left_out", {}).items()),
        "settings": {name: value for name, value in settings.items() if value not in (None, ())},
        "markers": MARKERS,
        "evaluation": evaluation,
        "trees": list(map(_tree, views)),
    }


def _feature(model: Model, words: Words, column: Column, used: bool) -> dict[str, Any]:
    """Only a feature that some node asks about brings its values."""
    values = column.values if used else ()
    return {
        "name": words.name(column),
        "kind": column.kind,
        "type": column.type,
        "distinct": len(column.values),
        "missing": float(column.counts[:1].sum() / (column.counts.sum() or 1)),
        "importance": model.importance.get(column.name),
        "values": values,
        "words": [words.value(column, code + 1) for code in range(len(values))],
    }


def _tree(view: View) -> dict[str, Any]:
    model, tree, size = view.model, view.tree, view.size
    conditions, index = view.branches
    splits = np.flatnonzero(tree.feature[:size] >= 0)
    data = {
        "number": view.number,
        "leaves": len(tree.leaves),
        "depth": tree.height,
        "note": view.cut_note,
        "conditions": [
            [view.words.condition(c), c.test, c.codes, _finite(c.threshold), c.missing]
            for c in conditions
        ],
        "branch": index.tolist(),
        "parent": tree.parent[:size].tolist(),
        "feature": tree.feature[:size].tolist(),
        "counts": _short(tree.counts[:size]),
        "hidden": view.hidden.tolist() if view.cut_note else None,
        # These are by split, in the order of the nodes.
        "gain": _rounded(tree.gain[splits]),
        "ranks": tree.rivals.shape[1],
        "rivals": tree.rivals[splits].ravel().tolist(),
        "rivalGains": _rounded(tree.rival_gains[splits]),
    }
    if model.regression:
        return data | {"means": tree.mean[:size].tolist(), "digits": digits(tree.mean)}
    shares = _short(model.outputs(tree)[:size]) if model.settings.smoothing else None
    return data | {"winners": model.winners(tree)[:size].tolist(), "shares": shares}


def _short(numbers: np.ndarray) -> list[Any]:
    whole = (numbers == np.floor(numbers)).all() and numbers.max() < 2.0**53
    return (numbers.astype(np.int64) if whole else numbers).ravel().tolist()


def _rounded(numbers: np.ndarray) -> list[float]:
    return [float(f"{n:.6g}") for n in np.nan_to_num(numbers).ravel().tolist()]


def _finite(number: float) -> float | str:
    """JSON has no other numbers, so those go as the text that JavaScript reads them from."""
    return number if math.isfinite(number) else json.dumps(number)


def _asset(name: str) -> str:
    return files("id3spark.export").joinpath("page", name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()

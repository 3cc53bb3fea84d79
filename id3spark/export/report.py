"""The HTML report: one file that holds the page, its style, its scripts and the model as JSON."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from id3spark.errors import UserError
from id3spark.export.report_model import adjustments, model_data
from id3spark.export.report_trees import tree_data
from id3spark.export.view import View
from id3spark.wording import named

MAX_CHARACTERS = 500_000_000  # of the data: browsers refuse a longer text
MAX_NUMBERS = 45_000_000  # that fit in it, known before any is written
_NUMBERS_PER_NODE = 16  # beside those per class
_STYLES = "base cards tree print"
_SCRIPTS = """model dom lines scroller outline search node drawing leaves fields trace
    evaluation plot threshold plots cards print main"""


def report(views: Sequence[View], evaluation: dict[str, Any] | None = None) -> str:
    """The page for one tree, or for all trees of a forest. `evaluation` is `evaluate`'s report."""
    _check_size(views)
    data = model_data(views[0], evaluation)
    data["trees"] = [tree_data(view, evaluation) for view in views]
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    text = text.replace("<", "\\u003c")  # so that no value can end the script element
    if len(text) > MAX_CHARACTERS:
        raise UserError(
            f"The report would hold {len(text):,} characters; browsers read {MAX_CHARACTERS:,}. "
            + _remedy()
        )
    style, script = _joined(_STYLES, "css"), _joined(_SCRIPTS, "js")
    return Template(_joined("report", "html")).substitute(
        title=html.escape(views[0].model.label.name),
        policy=f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        style=style,
        script=script,
        data=text,
    )


def _check_size(views: Sequence[View]) -> None:
    model, nodes = views[0].model, sum(view.size for view in views)
    per_class = 2 if adjustments(model) else 1
    limit = MAX_NUMBERS // (_NUMBERS_PER_NODE + per_class * len(model.label.values))
    if nodes > limit:
        raise UserError(
            f"The report would hold {nodes:,} nodes; for this model the limit is {limit:,}. "
            + _remedy()
        )


def _remedy() -> str:
    return f"Cut it with {named('max_depth')}, or pick one tree with {named('tree')}."


def _joined(names: str, suffix: str) -> str:
    folder = files("id3spark.export") / "page"
    return "\n".join((folder / f"{name}.{suffix}").read_text("utf-8") for name in names.split())


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()

"""The entry point for every export."""

from copy import replace
from typing import Any

from id3spark.core.trees.model import Model
from id3spark.errors import UserError, suggestion
from id3spark.export import pictures, text
from id3spark.export.leaf_table import leaf_text
from id3spark.export.pmml import pmml
from id3spark.export.report import report
from id3spark.export.view import View
from id3spark.wording import named
lazy from id3spark.export.sql import sql

_OF_ONE_TREE = {
    "text": text.outline,
    "rules": text.rules,
    "dict": text.dictionary,
    "dot": pictures.dot,
}
FORMATS = (*_OF_ONE_TREE, "leaves", "svg", "png", "html", "sql", "pmml")


def render(
    model: Model,
    format: str = "text",
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    dialect: str = "spark",
    evaluation: dict[str, Any] | None = None,
    probability: object = None,
) -> str | bytes:
    """A model in one of `FORMATS`: bytes for png, else text.

    `tree` picks one tree of a forest, counting from 0. `dialect` is for sql, and so is
    `probability`: a class whose probability to give in place of the prediction. `evaluation`, as
    `evaluate` reports it, is for html and leaves.
    """
    if probability is not None and format != "sql":
        raise UserError(f"{named('probability')} belongs to {named('format', 'sql')}.")
    if format not in FORMATS:
        raise UserError(
            f"{named('format')} takes one of {', '.join(FORMATS)}, not {format!r}."
            + suggestion(format, FORMATS)
        )
    if format in ("sql", "pmml"):
        model = whole(model, format, tree, max_depth)
        if format == "pmml":
            return pmml(model)
        return sql(model, dialect, probability)
    if format == "html":
        return report(_views(model, tree, max_depth), evaluation)
    if format == "text" and len(_views(model, tree, max_depth)) > 1:
        return text.summary(model)
    view = one_view(model, format, tree, max_depth)
    if format == "leaves":
        return leaf_text(view, evaluation)
    if format in _OF_ONE_TREE:
        return _OF_ONE_TREE[format](view)
    picture = pictures.draw(view, format)
    return picture if format == "png" else picture.decode()


def one_view(model: Model, format: str, tree: int | None, max_depth: int | None) -> View:
    """The tree to show, for a format that holds only one."""
    if len(views := _views(model, tree, max_depth)) > 1:
        raise UserError(
            f"{named('format', format)} shows one tree of a forest: add {named('tree')}."
        )
    return views[0]


def _views(model: Model, tree: int | None, max_depth: int | None) -> list[View]:
    if max_depth is not None and max_depth < 0:
        raise UserError(f"{named('max_depth')} must be at least 0, not {max_depth}.")
    return [View(model, number, max_depth) for number in _numbers(model, tree)]


def whole(model: Model, format: str, tree: int | None, max_depth: int | None) -> Model:
    """The model, or one tree of it, for a format that predicts and so must hide nothing."""
    if max_depth is not None:
        raise UserError(
            f"{named('format', format)} holds whole trees, so it takes no {named('max_depth')}."
        )
    trees = tuple(model.trees[number] for number in _numbers(model, tree))
    return model if tree is None else replace(model, trees=trees)


def _numbers(model: Model, tree: int | None) -> range:
    if tree is None:
        return range(len(model.trees))
    if not 0 <= tree < len(model.trees):
        raise UserError(
            f"{named('tree')} takes 0 to {len(model.trees) - 1} for this model, not {tree}."
        )
    return range(tree, tree + 1)

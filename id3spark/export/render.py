"""The entry point for every export. Each format's module is imported when it is asked for."""

from id3spark.core.model import Model
from id3spark.errors import UserError, suggestion
from id3spark.export import text
from id3spark.export.view import View

FORMATS = ("text", "rules", "dict")


def render(
    model: Model, format: str = "text", *, tree: int | None = None, max_depth: int | None = None
) -> str:
    """A model in one of `FORMATS`. `tree` picks one tree of a forest, counting from 0."""
    if format not in FORMATS:
        raise UserError(
            f"--format takes one of {', '.join(FORMATS)}, not {format!r}."
            + suggestion(format, FORMATS)
        )
    if tree is not None and not 0 <= tree < len(model.trees):
        raise UserError(f"--tree takes 0 to {len(model.trees) - 1} for this model, not {tree}.")
    if max_depth is not None and max_depth < 0:
        raise UserError(f"--max-depth must be at least 0, not {max_depth}.")
    if tree is None and len(model.trees) > 1:
        if format == "text":
            return text.summary(model)
        raise UserError(f"--format {format} shows one tree of a forest: add --tree N.")
    view = View(model, tree or 0, max_depth)
    return {"text": text.outline, "rules": text.rules, "dict": text.dictionary}[format](view)

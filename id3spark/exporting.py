"""Every format of `show` and of `ID3Model.export`: those of `export`, and the nested JSON."""

from typing import Any

from id3spark.core.trees.model import Model
from id3spark.export.render import render, whole
from id3spark.io.nested import to_nested


def export(
    model: Model,
    format: str,
    tree: int | None,
    max_depth: int | None,
    dialect: str,
    evaluation: dict[str, Any] | None = None,
    *,
    probability: object = None,
) -> Any:
    """Bytes for png, else text."""
    if format == "json" and probability is None:
        return to_nested(whole(model, format, tree, max_depth))
    return render(
        model,
        format,
        tree=tree,
        max_depth=max_depth,
        dialect=dialect,
        evaluation=evaluation,
        probability=probability,
    )

"""Every format of `show` and of `ID3Model.export`: those of `render`, the nested JSON and CSV."""

from typing import Any

from id3spark.core.trees.model import Model
from id3spark.export.leaf_table import leaf_table
from id3spark.export.render import one_view, render, whole
from id3spark.io.nested import to_nested
from id3spark.io.scores.csvlines import header_line, lines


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
    if format == "csv" and probability is None:
        table = leaf_table(one_view(model, format, tree, max_depth), evaluation)
        rows = lines([column.combine_chunks() for column in table.columns]).to_pylist()
        return "\n".join([header_line(table.column_names), *rows, ""])
    return render(
        model,
        format,
        tree=tree,
        max_depth=max_depth,
        dialect=dialect,
        evaluation=evaluation,
        probability=probability,
    )

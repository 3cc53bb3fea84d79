"""`id3spark show`: a model as text, as a picture or a page, or as code for another system."""

import sys
from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from id3spark.cli.command import Command, Given
from id3spark.cli.engine import Engine, Runtime
from id3spark.cli.evaluate import Labels
from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.options import Options, option
lazy from id3spark.core.table import Table
lazy from id3spark.core.trees.model import Model
lazy from id3spark.export.render import whole
lazy from id3spark.exporting import export
lazy from id3spark.io.files import local_path
lazy from id3spark.io.storage.publishing import Destination

_FORMATS = (
    *("text", "rules", "leaves", "csv", "json", "dict"),
    *("dot", "svg", "png", "html", "sql", "pmml"),
)
_WITH_TABLE = ("leaves", "csv", "html")


@dataclass(frozen=True)
class Showing(Options):
    """The model, and how to show it."""

    model: str = option(None, "text", "The model to show.")
    format: str | None = option(
        None,
        "text",
        "Default: what --output ends in, else text. csv is the table of leaves.",
        choices=_FORMATS,
    )
    output: str | None = option(None, "text", "A file to write. Default: standard output.")
    overwrite: bool = option(False, "bool", "Replace that file if it exists.")
    tree: int | None = option(None, "int", "One tree of a forest, counting from 0.", least=0)
    max_depth: int | None = option(None, "int", "Hide the nodes below this depth.", least=0)
    dialect: str | None = option(
        None, "text", "Of sql: spark, duckdb, postgres, bigquery and others. Default: spark."
    )
    display_names: Mapping[str, Any] | None = option(
        None, "names", "Words for coded values, such as loan:1=granted. Default: the model's."
    )
    probability: str | None = option(
        None, "class", "Of sql: give this class's probability, not the prediction."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dialect is not None and self.chosen_format != "sql":
            raise UserError("--dialect belongs to --format sql.")

    @property
    def chosen_format(self) -> str:
        suffix = PurePath(self.output or "").suffix.lower()[1:]
        if (self.format, suffix) == ("leaves", "csv"):
            return "csv"
        return self.format or (suffix if suffix in _FORMATS else "text")


def _run(given: Given) -> None:
    asked, labels, source = given[Showing], given[Labels], given[Source]
    has_table = bool(source.input or source.table or source.input_format)
    if has_table and asked.chosen_format not in _WITH_TABLE:
        raise UserError(
            "A table is for the report or the leaves: add --format html or --format leaves."
        )
    if asked.chosen_format == "png" and asked.output is None and sys.stdout.isatty():
        raise UserError("A terminal cannot show --format png: add --output FILE.")
    with Runtime(given[Engine]) as runtime:
        model, destination = runtime.load_nearby(asked.model), None
        if asked.chosen_format != "json":  # which is the saved model itself
            model = _as_asked(model, asked, labels)
        table = runtime.open(source) if has_table else None
        if asked.output is not None:
            spark = runtime.spark if local_path(asked.output) is None else None
            destination = Destination(asked.output, "an export", asked.overwrite, spark)
            destination.check(
                {"the model": [asked.model], "the input": table.files if table else ()}
            )
        evaluation = _evaluation(runtime, model, table, asked, labels) if table else None
        parts = (asked.chosen_format, asked.tree, asked.max_depth, asked.dialect or "spark")
        content = export(model, *parts, evaluation, probability=asked.probability)
        if destination is not None:
            destination.write(content if isinstance(content, bytes) else content.encode())
        elif isinstance(content, bytes):
            sys.stdout.buffer.write(content)
        else:
            sys.stdout.write(content)


def _as_asked(model: Model, asked: Showing, labels: Labels) -> Model:
    if asked.display_names is not None:
        settings = replace(model.settings, display_names=dict(asked.display_names))
        model = replace(model, settings=settings)
    return model.deciding(labels.positive)


def _evaluation(
    runtime: Runtime, model: Model, table: Table, asked: Showing, labels: Labels
) -> dict[str, Any] | None:
    """The scores on the table: the whole model's for the report, else those of the shown tree."""
    if asked.chosen_format != "html":
        model = whole(model, asked.chosen_format, asked.tree, None)
        if len(model.trees) > 1:
            return None  # `export` asks for --tree
    evaluator = labels.evaluator(model, table, by_node=True)
    return evaluator.report(table, runtime.send(evaluator))


COMMAND = Command(_run, (Showing, Labels, Source, Engine), required=("model",))

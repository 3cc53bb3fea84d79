"""`id3spark show`: a model as text, as a picture or a page, or as code for another system."""

import sys
from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from id3spark.cli.command import Command, Given
from id3spark.cli.engine import Engine, Runtime
from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.options import Options, option
lazy from id3spark.core.inspection.evaluate import Evaluator
lazy from id3spark.core.table import Table
lazy from id3spark.core.trees.model import Model
lazy from id3spark.exporting import export
lazy from id3spark.io.files import local_path
lazy from id3spark.io.storage.publishing import Destination

_FORMATS = ("text", "rules", "json", "dict", "dot", "svg", "png", "html", "sql", "pmml")


@dataclass(frozen=True)
class Showing(Options):
    """The model, and how to show it."""

    model: str = option(None, "text", "The model to show.")
    format: str | None = option(
        None, "text", "Default: what --output ends in, else text.", choices=_FORMATS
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
    label: str | None = option(None, "text", "The true labels in --input. Default: the model's.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dialect is not None and self.chosen_format != "sql":
            raise UserError("--dialect belongs to --format sql.")

    @property
    def chosen_format(self) -> str:
        suffix = PurePath(self.output or "").suffix.lower()[1:]
        return self.format or (suffix if suffix in _FORMATS else "text")


def _run(given: Given) -> None:
    asked, source = given[Showing], given[Source]
    has_table = bool(source.input or source.table or source.input_format)
    if has_table and asked.chosen_format != "html":
        raise UserError("A table gives the report its confusion matrix: add --format html.")
    if asked.chosen_format == "png" and asked.output is None and sys.stdout.isatty():
        raise UserError("A terminal cannot show --format png: add --output FILE.")
    with Runtime(given[Engine]) as runtime:
        model, destination = runtime.load_nearby(asked.model), None
        table = runtime.open(source) if has_table else None
        if asked.output is not None:
            spark = runtime.spark if local_path(asked.output) is None else None
            destination = Destination(asked.output, "an export", asked.overwrite, spark)
            destination.check(
                {"the model": [asked.model], "the input": table.files if table else ()}
            )
        evaluation = _evaluation(runtime, model, table, asked) if table else None
        content = _content(model, asked, evaluation)
        if destination is not None:
            destination.write(content if isinstance(content, bytes) else content.encode())
        elif isinstance(content, bytes):
            sys.stdout.buffer.write(content)
        else:
            sys.stdout.write(content)


def _evaluation(runtime: Runtime, model: Model, table: Table, asked: Showing) -> dict[str, Any]:
    evaluator = Evaluator.of(model, table, table.header, asked.label)
    return evaluator.report(table, runtime.send(evaluator))


def _content(model: Model, asked: Showing, evaluation: dict[str, Any] | None) -> str | bytes:
    if asked.display_names is not None and asked.chosen_format != "json":
        model = replace(
            model, settings=replace(model.settings, display_names=dict(asked.display_names))
        )
    dialect = asked.dialect or "spark"
    return export(model, asked.chosen_format, asked.tree, asked.max_depth, dialect, evaluation)


COMMAND = Command(_run, (Showing, Source, Engine), required=("model",))

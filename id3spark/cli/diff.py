"""`id3spark diff`: two models side by side, and on a table if one is given."""

import logging
from dataclasses import dataclass
from typing import Any

from id3spark.cli.command import Command, Given, Printing
from id3spark.cli.engine import Engine, Runtime
from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.options import Options, option
lazy from id3spark.core.inspection.diff import Changes
lazy from id3spark.core.inspection.evaluate import Evaluator
lazy from id3spark.core.table import Table
lazy from id3spark.core.trees.model import Model
lazy from id3spark.export.diff import compare, diff_lines

log = logging.getLogger("id3spark")


@dataclass(frozen=True)
class Comparison(Options):
    """The models to compare."""

    model_a: str = option(None, "text", "The older model.")
    model_b: str = option(None, "text", "The newer model.")
    limit: int = option(20, "int", "The most rules to list as removed, and as added.", least=0)
    label: str | None = option(None, "text", "The true labels in --input. Default: the models'.")
    null_values: tuple[str, ...] = option(
        (), "list", "Texts that mean a missing value, beside those of training."
    )


def _run(given: Given) -> None:
    asked, source = given[Comparison], given[Source]
    with Runtime(given[Engine]) as runtime:
        before, after = runtime.load_nearby(asked.model_a), runtime.load_nearby(asked.model_b)
        report = compare(before, after, asked.limit)
        if source.input or source.table or source.input_format:
            report["data"] = _on_table(runtime, runtime.open(source), before, after, asked)
    given[Printing].print(report, diff_lines(report))


def _on_table(
    runtime: Runtime, table: Table, before: Model, after: Model, asked: Comparison
) -> dict[str, Any]:
    header = table.header
    changes = Changes.of(before, after, table, header, asked.null_values)
    report = changes.report(table, runtime.send(changes))
    for side, model in (("a", before), ("b", after)):
        try:
            evaluator = Evaluator.of(model, table, header, asked.label, None, asked.null_values)
            report[side] = evaluator.report(table, runtime.send(evaluator))
        except UserError as error:  # the features were read above, so it is about the label
            if asked.label is not None:
                raise
            log.warning(f"No score for {side.upper()}. {error}")
    return report


COMMAND = Command(_run, (Comparison, Printing, Source, Engine), positional=("model_a", "model_b"))

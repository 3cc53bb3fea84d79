"""`id3spark evaluate`."""

from dataclasses import dataclass

from id3spark.cli.command import Command, Given, Printing
from id3spark.cli.engine import Engine, Runtime
from id3spark.io.source import Source
from id3spark.options import Options, option
lazy from id3spark.cli.summaries import evaluation_text
lazy from id3spark.core.inspection.evaluate import Evaluator
lazy from id3spark.io.models import model_hash


@dataclass(frozen=True)
class Evaluation(Options):
    """The model, and what to compare it with."""

    model: str = option(None, "text", "The model to evaluate.")
    label: str | None = option(None, "text", "The column of true labels. Default: the model's.")
    weight: str | None = option(
        None, "text", "A column of row weights. Default: each row counts once."
    )
    null_values: tuple[str, ...] = option(
        (), "list", "Texts that mean a missing value, beside those of training."
    )


def _run(given: Given) -> None:
    asked = given[Evaluation]
    with Runtime(given[Engine]) as runtime:
        table, model = runtime.open(given[Source]), runtime.load(asked.model)
        evaluator = Evaluator.of(
            model, table, table.header, asked.label, asked.weight, asked.null_values
        )
        report = evaluator.report(table, runtime.send(evaluator))
    report["model_hash"] = model_hash(model)
    given[Printing].print(report, evaluation_text(model, report))


COMMAND = Command(_run, (Evaluation, Printing, Source, Engine), required=("input", "model"))

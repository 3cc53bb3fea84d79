"""`id3spark evaluate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from id3spark.cli.command import Command, Given, Printing
from id3spark.cli.engine import Engine, Runtime
from id3spark.io.source import Source
from id3spark.options import Options, option
lazy from id3spark.cli.summaries import evaluation_text
lazy from id3spark.core.inspection.evaluate import Evaluator
lazy from id3spark.core.inspection.permutation import permutation_importance
lazy from id3spark.core.table import Table
lazy from id3spark.core.trees.model import Model
lazy from id3spark.io.models import model_hash


@dataclass(frozen=True)
class Labels(Options):
    """How the table's rows are judged."""

    label: str | None = option(None, "text", "The column of true labels. Default: the model's.")
    weight: str | None = option(
        None, "text", "A column of row weights. Default: each row counts once."
    )
    frequency: str | None = option(
        None, "text", "A column of tallies. Default: training's, if the table has it."
    )
    null_values: tuple[str, ...] = option(
        (), "list", "Texts that mean a missing value, beside those of training."
    )
    positive: str | None = option(
        None, "class", "The class that rates, lift and AUC are about. Default: the model's."
    )

    def evaluator(self, model: Model, table: Table, **more: Any) -> Evaluator:
        columns = (self.label, self.weight, self.null_values)
        return Evaluator.of(model, table, table.header, *columns, frequency=self.frequency, **more)


@dataclass(frozen=True)
class Evaluation(Options):
    """The model, and what to measure."""

    model: str = option(None, "text", "The model to evaluate.")
    threshold: float | None = option(
        None,
        "float",
        "Predict the positive class from this probability up. Default: as the model does.",
        least=0,
        most=1,
    )
    costs: Mapping[str, Any] | None = option(
        None,
        "costs",
        "Price the model's mistakes, such as bad=10,good=1. Default: the model's costs.",
    )
    permutation_importance: bool = option(
        False, "bool", "Measure how much worse the model scores without each column's values."
    )


def _run(given: Given) -> None:
    asked, labels = given[Evaluation], given[Labels]
    with Runtime(given[Engine]) as runtime:
        table, saved = runtime.open(given[Source]), runtime.load(asked.model)
        model = saved.deciding(labels.positive, asked.threshold)
        evaluator = labels.evaluator(model, table, costs=asked.costs)
        fetch = runtime.send(evaluator)
        report = evaluator.report(table, fetch)
        if asked.permutation_importance:
            importance = permutation_importance(evaluator, table, fetch, report)
            report["permutation_importance"] = importance
    report["model_hash"] = model_hash(saved)
    given[Printing].print(report, evaluation_text(model, report))


COMMAND = Command(_run, (Evaluation, Labels, Printing, Source, Engine), required=("input", "model"))

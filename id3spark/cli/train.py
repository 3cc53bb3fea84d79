"""`id3spark train`."""

from copy import replace
from dataclasses import dataclass

from id3spark.cli.command import LOW_SCORE, Command, Given, LimitError, Printing
from id3spark.cli.engine import Engine, Runtime
from id3spark.io.source import Source
from id3spark.options import Options, option
from id3spark.settings import Execution, Settings
lazy from id3spark.cli.summaries import training_data, training_text
lazy from id3spark.core.fitting.training import train
lazy from id3spark.core.trees.model import Model
lazy from id3spark.io.models import ModelDestination
lazy from id3spark.io.storage.checkpoints import CheckpointStore

_FOLDS = 5  # for --min-score: unlike a holdout, cross-validation leaves the model as it is


@dataclass(frozen=True)
class Saving(Options):
    """Where the model goes."""

    model: str = option(
        None, "text", "The directory to save the model in, or a file that ends in .json."
    )
    overwrite: bool = option(False, "bool", "Replace an older model, once the new one is whole.")
    min_score: float | None = option(
        None,
        "float",
        f"Save nothing, and exit with status {LOW_SCORE}, if the validation accuracy (in "
        f"regression, R²) is lower. Without a validation, it cross-validates in {_FOLDS} folds.",
        least=-1,
        most=1,
    )


def _run(given: Given) -> None:
    saving, execution = given[Saving], given[Execution]
    with Runtime(given[Engine]) as runtime:
        destination = ModelDestination(saving.model, saving.overwrite, runtime.spark)
        checkpoint = execution.checkpoint
        destination.check({"the checkpoint": [checkpoint] if checkpoint else []})
        table = runtime.open(given[Source], execution.scratch)
        destination.keep_apart({"the input": table.files})
        store = CheckpointStore(checkpoint, runtime.spark) if checkpoint else None

        model = train(table, _validated(given[Settings], saving), execution, store)
        if not (shortfall := _shortfall(model, saving.min_score)):
            destination.save(model)
        if store:  # also after a low score: the next run will have other data or settings
            store.clear()
    path = None if shortfall else saving.model
    try:
        given[Printing].print(training_data(model, path), training_text(model, path))
    finally:  # a closed pipe must not hide the refusal
        if shortfall:
            raise LimitError(f"{shortfall} The model was not saved.", LOW_SCORE)


def _validated(settings: Settings, saving: Saving) -> Settings:
    if saving.min_score is None or settings.holdout or settings.cross_validate:
        return settings
    return settings if settings.trees > 1 else replace(settings, cross_validate=_FOLDS)


def _shortfall(model: Model, least: float | None) -> str | None:
    if least is None:
        return None
    report = model.training.get("validation") or model.training.get("out_of_bag") or {}
    key, measure = ("r2", "R²") if model.regression else ("accuracy", "accuracy")
    if (score := report.get(key)) is None:
        return f"The rows are too few or too alike to give the {measure} that --min-score needs."
    if score < least:
        method = report.get("method", "out of bag")
        return f"The {measure} ({method}) is {score}, below --min-score {least:g}."
    return None


COMMAND = Command(
    _run, (Saving, Printing, Settings, Source, Execution, Engine), required=("input", "model")
)

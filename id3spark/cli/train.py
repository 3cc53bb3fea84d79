"""`id3spark train`."""

from copy import replace
from dataclasses import dataclass

from id3spark.cli.command import LOW_SCORE, Command, Given, LimitError, Printing
from id3spark.cli.engine import Engine, Runtime
from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.options import Options, option
from id3spark.settings import Execution, Settings
from id3spark.spark.session.compiling import compile_ahead
lazy from id3spark.cli.summaries import training_data, training_text
lazy from id3spark.core.fitting.training import train
lazy from id3spark.core.scoring.metrics import LOWER_IS_BETTER
lazy from id3spark.core.trees.model import Model
lazy from id3spark.io.models import ModelDestination
lazy from id3spark.io.storage.checkpoints import CheckpointStore

_MEASURES = {"r2": "R²", "auc": "AUC", "f1": "F1", "rmse": "RMSE", "mae": "MAE"}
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
        f"Save nothing, and exit with status {LOW_SCORE}, if the validation score is worse, or "
        "no better than a constant's. The score is the metric, by default accuracy or R². "
        f"Without a validation, it cross-validates in {_FOLDS} folds.",
        least=-1,
    )


def _run(given: Given) -> None:
    saving, execution = given[Saving], given[Execution]
    if given[Engine].engine == "spark":
        compile_ahead()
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
    if (saving.min_score or 0) > 1 and (settings.metric or "").replace(
        "-", "_"
    ) not in LOWER_IS_BETTER:
        raise UserError(f"--min-score must be at most 1, not {saving.min_score:g}.")
    if (
        saving.min_score is None
        or settings.holdout
        or settings.holdout_by
        or settings.cross_validate
    ):
        return settings
    return settings if settings.trees > 1 else replace(settings, cross_validate=_FOLDS)


def _shortfall(model: Model, least: float | None) -> str | None:
    if least is None:
        return None
    report = model.training.get("validation") or model.training.get("out_of_bag") or {}
    metric = model.settings.metric or ("r2" if model.regression else "accuracy")
    key, measure = metric.replace("-", "_"), _MEASURES.get(metric, metric.replace("-", " "))
    if (score := report.get(key)) is None:
        return f"The rows are too few or too alike to give the {measure} that --min-score needs."
    sign, constant = -1 if key in LOWER_IS_BETTER else 1, report["constant"][key]
    found = f"The {measure} ({report.get('method', 'out of bag')}) is {score}"
    if sign * score < sign * least:
        return f"{found}, {'below' if sign > 0 else 'above'} --min-score {least:g}."
    if sign * (score - constant) <= 0:
        hint = " For a rare class, give --metric auc or average-precision." * (key == "accuracy")
        return f"{found}, no better than the {constant} of a constant prediction.{hint}"
    return None


COMMAND = Command(
    _run, (Saving, Printing, Settings, Source, Execution, Engine), required=("input", "model")
)

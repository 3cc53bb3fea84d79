"""Training, from a table to a model. It is the same on every engine."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from copy import replace
from functools import partial
from typing import Any

import numpy as np

from id3spark.core.arrays import Floats
from id3spark.core.columns.blocks import Encoded, Layout
from id3spark.core.columns.column import MISSING, Column
from id3spark.core.columns.describing import Description, describe
from id3spark.core.columns.encoding import encode, layout_of
from id3spark.core.dataset import Item
from id3spark.core.fitting import validation
from id3spark.core.fitting.forest import fit_forests
from id3spark.core.fitting.selection import Fitted, fit_trees, needs_choice
from id3spark.core.fitting.windowing import fit_windowed
from id3spark.core.growing.checkpoint import Checkpoint, Store, digest
from id3spark.core.growing.passes import Grower
from id3spark.core.growing.sampling import Fold, Sample, distinct, hashes, mix, stream
from id3spark.core.table import Table
from id3spark.core.trees.decisions import Decision
from id3spark.core.trees.model import Model, class_factors
from id3spark.errors import UserError
from id3spark.settings import Execution, Settings
from id3spark.version import __version__

log = logging.getLogger("id3spark")
_TOO_FEW = "The table has too few rows to hold some out."


def train(
    table: Table, settings: Settings, execution: Execution | None = None, store: Store | None = None
) -> Model:
    """`store` is the directory that `execution.checkpoint` names."""
    settings, began = settings.resolved(), time.perf_counter()
    grower = Grower(execution or Execution(), Checkpoint())
    with ExitStack() as stack:
        description, encoded = prepare(table, settings, grower, stack)
        _log_columns(description, time.perf_counter() - began)
        if store is not None:
            identity = _identity(description, encoded, settings)
            grower = replace(grower, checkpoint=Checkpoint.open(store, identity))
        model = _fit(grower, encoded, description, settings)
    model.training["columns"] = table.schema.names
    return model


def prepare(
    table: Table, settings: Settings, grower: Grower, stack: ExitStack
) -> tuple[Description, Encoded]:
    """Describe and encode a table. Its blocks stay cached while the stack is open."""
    description, chunks = describe(table, settings, stack)
    Decision.of(description.label, settings)  # a class that is misnamed shows before any growing
    layout, rows = layout_of(description), description.survey.rows
    task_rows = grower.task_rows(layout)
    chunks = chunks.coalesce(
        max(chunks.parallelism if rows > 1 << 16 else 1, -(-2 * rows // task_rows))
    )
    encoded = Encoded(encode(chunks, description, layout, table.spelling), layout, rows)
    drawn = settings.holdout or settings.cross_validate or settings.window or settings.trees > 1
    blocks = distinct(encoded, task_rows) if drawn or needs_choice(settings) else encoded.blocks
    if blocks is not encoded.blocks and layout.unit == 1 and description.survey.copies > 10 * rows:
        log.warning(
            f"each whole weight in {settings.weight!r} counts as that many rows, so copies of a "
            "row fall on both sides of each fold; if they are not counts, divide them by their mean"
        )
    encoded = replace(encoded, blocks=stack.enter_context(blocks.cached()))
    weights = _class_weights(encoded, description.label, settings)
    layout = replace(layout, class_weights=weights)
    return description, replace(encoded, layout=layout)


def _fit(grower: Grower, table: Encoded, description: Description, settings: Settings) -> Model:
    seed = stream(settings.seed, 4)
    samples = [Sample((Fold(seed, 0, settings.holdout),) if settings.holdout else ())]
    samples += [Sample((fold,)) for fold in Fold.partition(seed, settings.cross_validate or 0)]
    fits: Sequence[Fitted]
    if settings.trees > 1:
        fits = fit_forests(grower, table, settings, samples)
    elif settings.window:
        fits = [fit_windowed(grower, table, settings, sample) for sample in samples]
    else:
        fits = fit_trees(grower, table, settings, samples)
    if not all(fit.trees and fit.trees[0].rows[0] for fit in fits):
        raise UserError(_TOO_FEW)

    label, features, survey = description.label, description.profiled(), description.survey
    stated: dict[str, Any] = {"label": label.name, "task": settings.task or "classification"}
    weights = tuple(table.layout.class_weights.tolist())
    models = [
        Model(label, features, fit.trees, replace(fit.plans[0].settings, **stated), {}, weights)
        for fit in fits
    ]
    model = models[0]
    skipped = survey.skipped + (0 if label.numeric else int(label.counts[MISSING]))
    model.training.update(
        rows=survey.rows + survey.skipped - skipped,
        rows_skipped=skipped,
        left_out=description.left_out,
        **fits[0].notes,
    )
    if held := [pair for pair in zip(models, samples, strict=True) if pair[1].without]:
        report = validation.held_out(table, held)
        if not report["rows"]:
            raise UserError(_TOO_FEW)
        method = f"{len(held)}-fold cross-validation" if len(held) > 1 else "holdout"
        model.training["validation"] = {"method": method} | report
    if settings.trees > 1:
        bags = [plan.sample for plan in fits[0].plans]
        if (report := validation.out_of_bag(table, model, bags))["rows"]:
            model.training["out_of_bag"] = report
    return model


def _log_columns(description: Description, seconds: float) -> None:
    survey = description.survey
    log.info(f"read {survey.rows:,} rows, {seconds:.1f} s")
    if survey.skipped:
        log.info(f"skipped {survey.skipped:,} rows with no label or no weight")
    for kind in ("categorical", "numeric"):
        if names := [column.name for column in description.features if column.kind == kind]:
            more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
            log.info(f"{kind}: {', '.join(names[:20])}{more}")


def _class_weights(table: Encoded, label: Column, settings: Settings) -> Floats:
    if settings.class_weights is None and settings.class_priors is None:
        return table.layout.class_weights
    totals = table.blocks.map(partial(_class_totals, table.layout)).reduce(sum, 1, "weigh classes")
    return class_factors(label, settings, totals[0])


def _class_totals(layout: Layout, items: Iterator[Item]) -> Iterable[Item]:
    return ((0, layout.sum_by_group(b, np.zeros(b.size, np.int64), 1)[0]) for _, b in items)


def _identity(description: Description, table: Encoded, settings: Settings) -> str:
    """A hash of everything that the model depends on."""

    def content(items: Iterator[Item]) -> Iterable[Item]:
        for _, block in items:
            yield 0, int((mix(hashes(block)) * block.weights.astype(np.uint64)).sum())

    rows = table.blocks.map(content).reduce(sum, 1, "fingerprint the rows")[0] % 2**64
    columns = (description.label, *description.features)
    described = [part for c in columns for part in (c.name, c.kind, c.values, c.edges)]
    return digest([__version__, settings, rows, table.layout.unit, table.layout.step, *described])

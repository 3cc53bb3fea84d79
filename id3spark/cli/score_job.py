"""The scoring job: check everything, score into a staged place, judge the input, then publish."""

import json
import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from id3spark.cli.command import BAD_INPUT, LimitError
from id3spark.cli.engine import Runtime
from id3spark.cli.score_outputs import FolderOutput, NoColumns, TableOutput, report_destination
from id3spark.cli.score_settings import Gates, Scoring
from id3spark.core.scoring.drift import Shift
from id3spark.core.scoring.gates import LARGE_DRIFT, drifted_columns, stray_rows, unusable_columns
from id3spark.core.scoring.matching import in_zone
from id3spark.core.table import Table
from id3spark.core.trees.model import Model
from id3spark.errors import EmptyInputError, UserError
from id3spark.export.reasons import scorer_for
from id3spark.io.models import model_hash
from id3spark.io.scores.partitions import partition_of
from id3spark.io.scores.parts import Written
from id3spark.io.scores.rows import OutputRows
from id3spark.io.source import Source
from id3spark.io.storage.switching import REPORT
from id3spark.outputs import Outputs
from id3spark.wording import named

log = logging.getLogger("id3spark")


def score_table(
    runtime: Runtime, source: Source, scoring: Scoring, gates: Gates, outputs: Outputs
) -> dict[str, Any]:
    """Publish the scores and give the report, or raise `LimitError` and publish nothing."""
    began, partition = time.time(), partition_of(scoring.partition)
    table, saved = _opened(runtime, source), runtime.load(scoring.model)
    model = in_zone(_deciding(saved, scoring), table.zone)
    output = (
        TableOutput(runtime, scoring, partition, table, source)
        if scoring.output_table
        else FolderOutput(runtime, scoring, partition, table)
    )
    copy = report_destination(runtime, scoring, table)
    scorer = scorer_for(model, outputs, table.spelling, scoring.null_values)
    if isinstance(table, NoColumns):
        stage = output.stage_nothing(Written(0, scorer.counter.empty()))
    else:
        layout = table.schema, table.header, scoring.keep, scoring.csv, partition
        stage = output.stage(OutputRows.of(scorer, *layout))
    with stage as (written, files):
        rows, counts = written.run_counts.rows, scorer.counter.report(written.run_counts)
        shifts = scorer.counter.shifts(written.run_counts)
        refusal = next(_refusals(gates, rows, counts, shifts), None)
        report = {
            "id3spark_report": 1,
            "published": refusal is None,
            "refusal": refusal,
            "started": datetime.fromtimestamp(began, UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - began, 3),
            "model": scoring.model,
            "model_hash": model_hash(saved),
            "input": source.table or source.input,
            "output": output.name,
            "classes": list(model.label.values),
            "threshold": model.settings.threshold,
            "rows_in": rows,
            "rows_out": 0 if refusal else written.rows,
            **counts,
        }
        text = json.dumps(report, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"
        if refusal:
            if copy:
                copy.write(text)
            raise LimitError(f"{refusal} Nothing was published.", BAD_INPUT)
        files[REPORT] = text
    if copy:
        copy.write(text)
    findings = unusable_columns(shifts), drifted_columns(shifts, LARGE_DRIFT)
    for finding in filter(None, [*stray_rows(counts, rows), *findings]):
        log.warning(finding)
    return report


def _opened(runtime: Runtime, source: Source) -> Table:
    try:
        return runtime.open(source.marking_blank_rows())
    except EmptyInputError:
        return NoColumns(pa.schema([]), (), files=(source.path,))


def _deciding(model: Model, scoring: Scoring) -> Model:
    if scoring.threshold is None and scoring.positive is None:
        return model
    if scoring.threshold is None:
        raise UserError(f"{named('positive')} names the class for {named('threshold')}: add that.")
    if model.regression:
        raise UserError(f"{named('threshold')} needs classes, and this model predicts a number.")
    return model.deciding(scoring.positive, scoring.threshold)


def _refusals(
    gates: Gates, rows: int, counts: dict[str, Any], shifts: list[Shift]
) -> Iterator[str]:
    """The reasons not to publish, gravest first."""
    anyway = f"To publish all the same, add {named('allow_bad_input', True)}."
    if gates.min_rows is not None and rows < gates.min_rows:
        least = named("min_rows", gates.min_rows)
        yield f"The input has {rows:,} row{'s' * (rows != 1)}, fewer than {least}."
    if not gates.allow_bad_input:
        if not rows and gates.min_rows is None:
            yield f"The input has no rows. {anyway}"
        if unusable := unusable_columns(shifts):
            yield f"{unusable}. {anyway}"
    if gates.max_unseen is not None:
        for finding in stray_rows(counts, rows, gates.max_unseen):
            yield f"{finding}, which is more than {named('max_unseen', gates.max_unseen)}."
    if gates.max_drift is not None and (drifted := drifted_columns(shifts, gates.max_drift)):
        yield f"{drifted}, by more than {named('max_drift', gates.max_drift)}."

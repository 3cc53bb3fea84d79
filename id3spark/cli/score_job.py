"""The scoring job: check everything, score into a staged folder, report, and then publish."""

import json
import logging
import time
from datetime import UTC, datetime
from typing import Any, cast

from id3spark.cli.command import TOO_MANY_UNSEEN, LimitError
from id3spark.cli.engine import Runtime
from id3spark.cli.score_settings import Scoring
from id3spark.core.table import Table
from id3spark.export.reasons import scorer_for
from id3spark.io.models import model_hash
from id3spark.io.scores.partitions import partition_folders, partition_of, refuse_mixture
from id3spark.io.scores.parts import Written, write_parts
from id3spark.io.scores.rows import OutputRows
from id3spark.io.source import Source
from id3spark.io.storage.filesystems import RenamingStorage
from id3spark.io.storage.publishing import Destination
from id3spark.outputs import Outputs
from id3spark.wording import named
lazy from id3spark.spark.engine.table import FrameTable
lazy from id3spark.spark.scoring.writing import write_frame
lazy from id3spark.spark.session.broadcast import Broadcast

log = logging.getLogger("id3spark")

REPORT = "_report.json"
_REPORT_START = b'{\n  "id3spark_report": '
_MOST_NAMED = 5


def score_table(
    runtime: Runtime, source: Source, scoring: Scoring, outputs: Outputs
) -> dict[str, Any]:
    began, partition = time.time(), partition_of(scoring.partition)
    table, model = runtime.open(source), runtime.load(scoring.model)
    destination, copy = _destinations(runtime, scoring, partition, table)
    scorer = scorer_for(model, outputs, table.spelling, scoring.null_values)
    output_rows = OutputRows.of(
        scorer, table.schema, table.header, scoring.keep, scoring.csv, partition
    )
    with destination.stage() as folder:
        written = _write(runtime, table, output_rows, destination, folder)
        counts = scorer.counter.report(written.run_counts)
        excess = _excess(counts, written.run_counts.rows, scoring.max_unseen)
        report = {
            "id3spark_report": 1,
            "published": excess is None,
            "started": datetime.fromtimestamp(began, UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - began, 3),
            "model": scoring.model,
            "model_hash": model_hash(model),
            "input": source.table or source.input,
            "output": destination.name,
            "classes": list(model.label.values),
            "rows_in": written.run_counts.rows,
            "rows_out": 0 if excess else written.rows,
            **counts,
        }
        text = json.dumps(report, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"
        if excess:
            if copy:
                copy.write(text)
            raise LimitError(excess, TOO_MANY_UNSEEN)
        destination.storage.write(f"{folder}/{REPORT}", text)
        destination.storage.write(f"{folder}/_SUCCESS", b"")
    if copy:
        copy.write(text)
    for finding in _findings(counts, written.run_counts.rows).values():
        log.warning(finding)
    return report


def _destinations(
    runtime: Runtime, scoring: Scoring, partition: dict[str, str], table: Table
) -> tuple[Destination, Destination | None]:
    """Where the rows go, and the copy of the report."""
    folders = partition_folders(partition)
    path = "/".join([scoring.output.rstrip("/"), *folders]) if folders else scoring.output
    protect = {"the input": table.files, "the model": (scoring.model,)}
    destination = Destination(path, "scores", scoring.overwrite, runtime.spark)
    destination.check(protect)
    refuse_mixture(destination.storage, destination.path, partition)
    if scoring.report is None:
        return destination, None
    copy = Destination(scoring.report, "a report", scoring.overwrite, runtime.spark)
    if not copy.overwrite and copy.storage.entry(copy.path) == "file":  # last night's may go
        copy.overwrite = (copy.storage.read(copy.path) or b"").startswith(_REPORT_START)
    copy.check(protect | {"the output": (scoring.output,)})
    return destination, copy


def _write(
    runtime: Runtime, table: Table, output_rows: OutputRows, destination: Destination, folder: str
) -> Written:
    if runtime.spark is None:
        return write_parts(table, output_rows, folder, lambda: output_rows)
    table = cast("FrameTable", table)
    if (
        table.pieces and destination.local
    ):  # tasks that can read the driver's files can write there too
        return write_parts(
            table, output_rows, folder, Broadcast.of(output_rows, runtime.spark).open
        )
    return write_frame(table.frame, output_rows, cast(RenamingStorage, destination.storage), folder)


def _findings(counts: dict[str, Any], rows: int) -> dict[str, str]:
    """A sentence on the unseen rows and one on the stopped rows, where there are any."""
    phrases = {
        "unseen": "hold a value that training never saw",
        "stopped": "stopped at a node with no branch for them",
    }
    findings = {}
    for key, phrase in phrases.items():
        if count := counts[f"rows_{key}"]:
            ranked = sorted(counts["columns"].items(), key=lambda column: -column[1][key])
            worst = ", ".join(f"{n!r}: {c[key]:,}" for n, c in ranked[:_MOST_NAMED] if c[key])
            findings[key] = f"{count:,} of {rows:,} rows {phrase} ({worst})"
    return findings


def _excess(counts: dict[str, Any], rows: int, limit: float | None) -> str | None:
    for key, finding in _findings(counts, rows).items():
        if limit is not None and counts[f"rows_{key}"] / rows > limit:
            return (
                f"{finding}, which is more than {named('max_unseen', limit)}. "
                "Nothing was published."
            )
    return None

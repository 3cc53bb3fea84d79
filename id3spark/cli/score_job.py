"""The scoring job: check everything, score into a staged folder, report, and then publish."""

import json
import logging
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, cast

from id3spark.cli.command import TOO_MANY_UNSEEN, LimitError
from id3spark.cli.engine import Input, Runtime
from id3spark.core.outputs import Outputs
from id3spark.core.table import Table
from id3spark.export.reasons import scorer_for
from id3spark.io.models import model_hash
from id3spark.io.partitions import partition_folders, partition_of, refuse_mixture
from id3spark.io.parts import Written, write_parts
from id3spark.io.publishing import Target
from id3spark.io.scored import Plan
from id3spark.io.source import Source
from id3spark.io.storage import RenamingStorage

if TYPE_CHECKING:
    from id3spark.cli.score import Scoring
    from id3spark.spark.table import FrameTable

log = logging.getLogger("id3spark")

REPORT = "_report.json"
_REPORT_START = b'{\n  "id3spark_report": '
_MOST_NAMED = 5


def score_table(
    runtime: Runtime, source: Source, scoring: "Scoring", outputs: Outputs
) -> dict[str, Any]:
    began, partition = time.time(), partition_of(scoring.partition)
    opened, model = runtime.open(source), runtime.load(scoring.model)
    target, copy = _targets(runtime, scoring, partition, opened)
    table = opened.table
    scorer = scorer_for(model, outputs, table.spelling, scoring.null_values)
    plan = Plan.of(scorer, table.schema, opened.header, scoring.keep, scoring.csv, partition)
    with target.stage() as folder:
        written = _write(runtime, table, plan, target, folder)
        counts = scorer.tallier.report(written.tally)
        excess = _excess(counts, written.tally.rows, scoring.max_unseen)
        report = {
            "id3spark_report": 1,
            "published": excess is None,
            "started": datetime.fromtimestamp(began, UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - began, 3),
            "model": scoring.model,
            "model_hash": model_hash(model),
            "input": source.table or source.input,
            "output": target.name,
            "classes": list(model.label.values),
            "rows_in": written.tally.rows,
            "rows_out": 0 if excess else written.rows,
            **counts,
        }
        text = json.dumps(report, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"
        if excess:
            if copy:
                copy.write(text)
            raise LimitError(excess, TOO_MANY_UNSEEN)
        target.storage.write(f"{folder}/{REPORT}", text)
        target.storage.write(f"{folder}/_SUCCESS", b"")
    if copy:
        copy.write(text)
    for finding in _findings(counts, written.tally.rows).values():
        log.warning(finding)
    return report


def _targets(
    runtime: Runtime, scoring: "Scoring", partition: dict[str, str], opened: Input
) -> tuple[Target, Target | None]:
    """Where the rows go, and the copy of the report."""
    folders = partition_folders(partition)
    path = "/".join([scoring.output.rstrip("/"), *folders]) if folders else scoring.output
    protect = {"the input": opened.files, "the model": (scoring.model,)}
    target = Target(path, "scores", scoring.overwrite, runtime.spark)
    target.check(protect)
    refuse_mixture(target.storage, target.path, partition)
    if scoring.report is None:
        return target, None
    copy = Target(scoring.report, "a report", scoring.overwrite, runtime.spark)
    if not copy.overwrite and copy.storage.entry(copy.path) == "file":  # last night's may go
        copy.overwrite = (copy.storage.read(copy.path) or b"").startswith(_REPORT_START)
    copy.check(protect | {"the output": (scoring.output,)})
    return target, copy


def _write(runtime: Runtime, table: Table, plan: Plan, target: Target, folder: str) -> Written:
    if runtime.spark is None:
        return write_parts(table, plan, folder, lambda: plan)
    from id3spark.spark.parcels import Parcel
    from id3spark.spark.writing import write_frame

    table = cast("FrameTable", table)
    if table.pieces and target.local:  # tasks that can read the driver's files can write there too
        return write_parts(table, plan, folder, Parcel.of(plan, runtime.spark).open)
    return write_frame(table.frame, plan, cast(RenamingStorage, target.storage), folder)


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
            return f"{finding}, which is more than --max-unseen {limit:g}. Nothing was published."
    return None

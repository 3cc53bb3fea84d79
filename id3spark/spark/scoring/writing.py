"""Scoring into files with Spark's own reader and writer, which reach any source and file system.

Each task's counts ride on one of its rows and are taken off by an observed metric. Spark counts a
metric only for the attempt whose files it commits, so a retried task counts once.
"""

import json
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F

from id3spark.errors import UserError
from id3spark.io.scores import csvlines
from id3spark.io.scores.parts import Written, finish
from id3spark.io.scores.rows import OutputRows
from id3spark.io.storage.filesystems import LocalStorage, RenamingStorage
from id3spark.spark.engine.crossing import Crossing, column, packed
from id3spark.spark.engine.dataset import named_job
from id3spark.spark.scoring import RUN_COUNTS, scored_frame
from id3spark.spark.session.broadcast import Broadcast
from id3spark.spark.session.pandas_warning import without_pandas_warning
from id3spark.wording import named

_TASK = "_id3spark_task"
_PART = re.compile(r"part-(\d+)-")


def write_frame(
    frame: DataFrame, output: OutputRows, storage: RenamingStorage, folder: str
) -> Written:
    """Score a DataFrame into part files in `folder`, a resolved path of `storage`."""
    uri = f"file:{folder}" if isinstance(storage, LocalStorage) else folder
    aliases = {name: f"_id3spark_{place}" for place, name in enumerate(frame.columns)}
    frame = frame.toDF(*aliases.values())
    try:
        with named_job(frame.sparkSession, "score"):
            seen = (_write_csv if output.csv else _write_parquet)(frame, aliases, output, uri)
    except (PySparkException, Py4JJavaError) as error:
        if cause := re.search(r"java\.io\.IOException: (.+)", str(error)):
            raise UserError(f"Spark could not write the scored rows: {cause[1]}") from error
        raise
    finish(output, storage, folder, _parts(storage, folder, set(seen["tasks"])))
    all_counts = map(pickle.loads, seen["all_counts"])
    return Written(seen["rows"], sum(all_counts, output.scorer.counter.empty()))


def _parts(storage: RenamingStorage, folder: str, tasks: set[int]) -> list[str]:
    """The files of the tasks that had rows. Whatever else Spark has left is removed."""
    parts = []
    for name in storage.names(folder):
        if (part := _PART.match(name)) and int(part[1]) in tasks:
            parts.append((int(part[1]), f"{folder}/{name}"))
        else:
            storage.remove(f"{folder}/{name}")
    if tasks - {task for task, _ in parts}:
        raise UserError(
            "Executors wrote files that the driver cannot see. "
            f"Name an {named('output')} on a file system that they share."
        )
    return [file for _, file in sorted(parts)]


def _observed(frame: DataFrame, observation: Observation, rows: Column, *more: Column) -> DataFrame:
    """The frame, with its rows, its tasks' counts and the numbers of those tasks observed."""
    task = F.when(F.col(RUN_COUNTS).isNotNull(), F.col(_TASK))
    return frame.withColumn(_TASK, F.spark_partition_id()).observe(
        observation,
        rows.alias("rows"),
        F.collect_list(RUN_COUNTS).alias("all_counts"),
        F.collect_list(task).alias("tasks"),
        *more,
    )


def _write_parquet(
    frame: DataFrame, aliases: dict[str, str], output: OutputRows, uri: str
) -> dict[str, Any]:
    return _save_rows(frame, aliases, output, lambda rows: rows.write.parquet(uri))


def write_rows(frame: DataFrame, output: OutputRows, save: Callable[[DataFrame], None]) -> Written:
    """Score a DataFrame, and hand the rows to `save`, which must compute them once."""
    aliases = {name: f"_id3spark_{place}" for place, name in enumerate(frame.columns)}
    with named_job(frame.sparkSession, "score"):
        seen = _save_rows(frame.toDF(*aliases.values()), aliases, output, save)
    all_counts = map(pickle.loads, seen["all_counts"])
    return Written(seen["rows"], sum(all_counts, output.scorer.counter.empty()))


def _save_rows(
    frame: DataFrame, aliases: dict[str, str], output: OutputRows, save: Callable[[DataFrame], None]
) -> dict[str, Any]:
    scored = scored_frame(
        frame, output.scorer, [aliases[name] for name in output.used], counted=True
    )
    strays = []
    for name, value in output.constants.items():
        text = F.col(aliases[name]).cast("string")
        stray = F.when(~text.eqNullSafe(value), F.to_json(F.array(text)))
        strays.append(F.max(stray).alias(aliases[name]))
    names = [*(aliases[name] for name in output.kept.names), *output.scorer.schema.names]
    rows = _observed(scored, observation := Observation(), F.count("*"), *strays)
    save(rows.select(*map(column, names)).toDF(*output.schema.names))
    seen = observation.get
    for name in output.constants:
        if found := seen[aliases[name]]:
            raise output.outside_partition(name, json.loads(found)[0])
    return seen


def _write_csv(
    frame: DataFrame, aliases: dict[str, str], output: OutputRows, uri: str
) -> dict[str, Any]:
    """Tasks make the lines, as they do on the local engine, and Spark stores them as text."""
    crossing, packs = packed(frame, [aliases[name] for name in output.reads])
    task = partial(_lines, Broadcast.of(output, frame.sparkSession), crossing)
    with without_pandas_warning():
        lines = frame.select(*packs).mapInArrow(task, f"line string, {RUN_COUNTS} binary")
    # A task with rows gives a header line and counts, and one without gives neither.
    lines = _observed(lines, observation := Observation(), F.count("line") - F.count(RUN_COUNTS))
    writer = lines.where("line is not null").select("line").write
    writer.option("maxRecordsPerFile", 0).text(uri, compression="none", lineSep="\n")
    return observation.get


def _lines(
    broadcast: Broadcast[OutputRows], crossing: Crossing, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    output = broadcast.open()
    run_counts = output.scorer.counter.empty()
    unpacked = (
        pa.record_batch(crossing.unpack(b.columns), output.reads) for b in batches if len(b)
    )
    for batch, counted in output.rows(unpacked):
        if not run_counts.rows:
            yield _batch(pa.array([csvlines.header_line(output.schema.names)]))
        run_counts += counted
        yield _batch(csvlines.lines(batch.columns))
    if run_counts.rows:
        yield pa.record_batch(
            {"line": pa.nulls(1, pa.string()), RUN_COUNTS: [pickle.dumps(run_counts)]}
        )


def _batch(lines: pa.Array) -> pa.RecordBatch:
    return pa.record_batch(
        {"line": lines.cast(pa.string()), RUN_COUNTS: pa.nulls(len(lines), pa.binary())}
    )

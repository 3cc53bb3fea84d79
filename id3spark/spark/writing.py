"""Scoring into files with Spark's own reader and writer, which reach any source and file system.

Each task's tally rides on one of its rows and is taken off by an observed metric. Spark counts a
metric only for the attempt whose files it commits, so a retried task counts once.
"""

import json
import pickle
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F

from id3spark.errors import UserError
from id3spark.io import csvlines
from id3spark.io.parts import Written, finish
from id3spark.io.scored import Plan
from id3spark.io.storage import LocalStorage, RenamingStorage
from id3spark.spark.crossing import Crossing, column, packed
from id3spark.spark.dataset import named_job
from id3spark.spark.parcels import Parcel
from id3spark.spark.scoring import TALLY, scored_frame

_TASK = "_id3spark_task"
_PART = re.compile(r"part-(\d+)-")


def write_frame(frame: DataFrame, plan: Plan, storage: RenamingStorage, folder: str) -> Written:
    """Score a DataFrame into part files in `folder`, a resolved path of `storage`."""
    uri = f"file:{folder}" if isinstance(storage, LocalStorage) else folder
    aliases = {name: f"_id3spark_{place}" for place, name in enumerate(frame.columns)}
    frame = frame.toDF(*aliases.values())
    try:
        with named_job(frame.sparkSession, "score"):
            seen = (_write_csv if plan.csv else _write_parquet)(frame, aliases, plan, uri)
    except (PySparkException, Py4JJavaError) as error:
        if cause := re.search(r"java\.io\.IOException: (.+)", str(error)):
            raise UserError(f"Spark could not write the scored rows: {cause[1]}") from error
        raise
    finish(plan, storage, folder, _parts(storage, folder, set(map(int, seen["tasks"].split()))))
    tallies = (pickle.loads(bytes.fromhex(tally)) for tally in seen["tallies"].split())
    return Written(seen["rows"], sum(tallies, plan.scorer.tallier.empty()))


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
            "Name an --output on a file system that they share."
        )
    return [file for _, file in sorted(parts)]


def _observed(frame: DataFrame, observation: Observation, rows: Column, *more: Column) -> DataFrame:
    """Lists are joined into texts: Spark 4.0 hands an observed array over as a JVM object."""
    task = F.when(F.col(TALLY).isNotNull(), F.col(_TASK).cast("string"))
    return frame.withColumn(_TASK, F.spark_partition_id()).observe(
        observation,
        rows.alias("rows"),
        F.concat_ws(" ", F.collect_list(F.hex(TALLY))).alias("tallies"),
        F.concat_ws(" ", F.collect_list(task)).alias("tasks"),
        *more,
    )


def _write_parquet(
    frame: DataFrame, aliases: dict[str, str], plan: Plan, uri: str
) -> dict[str, Any]:
    scored = scored_frame(frame, plan.scorer, [aliases[name] for name in plan.used], tallied=True)
    strays = []
    for name, value in plan.constants.items():
        text = F.col(aliases[name]).cast("string")
        stray = F.when(~text.eqNullSafe(value), F.to_json(F.array(text)))
        strays.append(F.max(stray).alias(aliases[name]))
    names = [*(aliases[name] for name in plan.kept.names), *plan.scorer.schema.names]
    rows = _observed(scored, observation := Observation(), F.count("*"), *strays)
    rows.select(*map(column, names)).toDF(*plan.schema.names).write.parquet(uri)
    seen = observation.get
    for name in plan.constants:
        if found := seen[aliases[name]]:
            raise plan.outside_partition(name, json.loads(found)[0])
    return seen


def _write_csv(frame: DataFrame, aliases: dict[str, str], plan: Plan, uri: str) -> dict[str, Any]:
    """Tasks make the lines, as they do on the local engine, and Spark stores them as text."""
    crossing, packs = packed(frame, [aliases[name] for name in plan.reads])
    task = partial(_lines, Parcel.of(plan, frame.sparkSession), crossing)
    lines = frame.select(*packs).mapInArrow(task, f"line string, {TALLY} binary")
    # A task with rows gives a header line and a tally, and one without gives neither.
    lines = _observed(lines, observation := Observation(), F.count("line") - F.count(TALLY))
    writer = lines.where("line is not null").select("line").write
    writer.option("maxRecordsPerFile", 0).text(uri, compression="none", lineSep="\n")
    return observation.get


def _lines(
    parcel: Parcel[Plan], crossing: Crossing, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    plan = parcel.open()
    tally = plan.scorer.tallier.empty()
    unpacked = (pa.record_batch(crossing.unpack(b.columns), plan.reads) for b in batches if len(b))
    for batch, counted in plan.rows(unpacked):
        if not tally.rows:
            yield _batch(pa.array([csvlines.header_line(plan.schema.names)]))
        tally += counted
        yield _batch(csvlines.lines(batch.columns))
    if tally.rows:
        yield pa.record_batch({"line": pa.nulls(1, pa.string()), TALLY: [pickle.dumps(tally)]})


def _batch(lines: pa.Array) -> pa.RecordBatch:
    return pa.record_batch(
        {"line": lines.cast(pa.string()), TALLY: pa.nulls(len(lines), pa.binary())}
    )

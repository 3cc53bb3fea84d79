"""Scoring a table on Spark into files or into a table, on any file system.

Each task's counts ride on one of its rows and are taken off by an observed metric. Spark counts a
metric only for the attempt whose files it commits, so a retried task counts once.
"""

import json
import mmap
import pickle
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F

from id3spark.core.dataset import Item
from id3spark.errors import UserError
from id3spark.io.scores.parts import Written, finish, total, write_part
from id3spark.io.scores.rows import OutputRows
from id3spark.io.storage.filesystems import LocalStorage, RenamingStorage
from id3spark.io.tables.pieces import in_types
from id3spark.spark.engine.crossing import arrow_schema, column, spark_schema
from id3spark.spark.engine.dataset import named_job
from id3spark.spark.engine.table import FileTable, SparkTable
from id3spark.spark.scoring import RUN_COUNTS, scored_frame
from id3spark.spark.session.broadcast import Broadcast
from id3spark.wording import named

Save = Callable[[DataFrame], None]

_TASK = "_id3spark_task"
_PART = re.compile(r"part-(\d+)-")
_LINE_BYTES, _LINES_AT_ONCE = 1 << 14, 256


def write_scores(
    table: SparkTable, output: OutputRows, storage: RenamingStorage, folder: str
) -> Written:
    """Score a table into part files in `folder`, a resolved path of `storage`."""
    uri = f"file:{folder}" if isinstance(storage, LocalStorage) else folder
    try:
        if output.csv or isinstance(table, FileTable):
            written, tasks = _write_bytes(table, output, uri)
        else:  # Spark's writer keeps the types that only Spark has
            written, tasks = _write_frame(table, output, lambda rows: rows.write.parquet(uri))
    except (PySparkException, Py4JJavaError) as error:
        if cause := re.search(r"java\.io\.IOException: (.+)", str(error)):
            raise UserError(f"Spark could not write the scored rows: {cause[1]}") from error
        raise
    finish(output, storage, folder, _parts(storage, folder, tasks))
    return written


def write_rows(table: SparkTable, output: OutputRows, save: Save) -> Written:
    """Score a table into a DataFrame of the output's columns, which `save` writes once."""
    if not isinstance(table, FileTable):
        return _write_frame(table, output, save)[0]
    aliased = pa.schema((f"c{place}", kind) for place, kind in enumerate(output.schema.types))
    struct = spark_schema(aliased.append(pa.field(RUN_COUNTS, pa.binary())))
    task = partial(_scored_rows, Broadcast.of(output, table.spark), arrow_schema(struct))
    names = output.schema.names
    return _through_tasks(table, output, task, struct, lambda rows: save(rows.toDF(*names)))[0]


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


def _observed(frame: DataFrame, observation: Observation, *more: Column) -> DataFrame:
    """The frame, with its tasks' counts and the numbers of those tasks observed."""
    task = F.when(F.col(RUN_COUNTS).isNotNull(), F.col(_TASK))
    return frame.withColumn(_TASK, F.spark_partition_id()).observe(
        observation,
        F.collect_list(RUN_COUNTS).alias("all_counts"),
        F.collect_list(task).alias("tasks"),
        *more,
    )


def _write_frame(table: SparkTable, output: OutputRows, save: Save) -> tuple[Written, set[int]]:
    """Only the model's columns go to Python, and the kept ones stay in the JVM."""
    aliases = {name: f"_id3spark_{place}" for place, name in enumerate(table.frame.columns)}
    frame, used = table.frame.toDF(*aliases.values()), [aliases[name] for name in output.used]
    scored = scored_frame(frame, output.scorer, used, counted=True)
    strays = []
    for name, value in output.constants.items():
        text = F.col(aliases[name]).cast("string")
        stray = F.when(~text.eqNullSafe(value), F.to_json(F.array(text)))
        strays.append(F.max(stray).alias(aliases[name]))
    names = [*(aliases[name] for name in output.kept.names), *output.scorer.schema.names]
    rows = _observed(scored, observation := Observation(), F.count("*").alias("rows"), *strays)
    with named_job(table.spark, "score"):
        save(rows.select(*map(column, names)).toDF(*output.schema.names))
    if table.check:
        table.check()
    seen = observation.get
    for name in output.constants:
        if found := seen[aliases[name]]:
            raise output.outside_partition(name, json.loads(found)[0])
    all_counts = map(pickle.loads, seen["all_counts"])
    return Written(seen["rows"], sum(all_counts, output.scorer.counter.empty())), set(seen["tasks"])


def _through_tasks(
    table: SparkTable, output: OutputRows, task: Any, schema: Any, save: Save
) -> tuple[Written, set[int]]:
    """Save what tasks make of their batches. A task's last row holds only its `Written`."""
    batches = table.batches(output.reads)
    made = _observed(batches.to_frame(task, schema), observation := Observation())
    with named_job(table.spark, "score"):
        save(made.where(F.col(RUN_COUNTS).isNull()).drop(RUN_COUNTS, _TASK))
    if batches.check:
        batches.check()
    seen = observation.get
    parts = dict(zip(seen["tasks"], map(pickle.loads, seen["all_counts"]), strict=True))
    return total(output, parts.values()), {task for task, part in parts.items() if part.rows}


def _write_bytes(table: SparkTable, output: OutputRows, uri: str) -> tuple[Written, set[int]]:
    """Tasks make the files, as they do on the local engine, and Spark stores their bytes.

    Spark's text writer copies each row's bytes and adds a separator. So a file is cut into rows at
    the byte that it ends with: a line feed in CSV, and the `1` of Parquet's closing `PAR1`.
    """
    end = "\n" if output.csv else "1"

    def save(lines: DataFrame) -> None:
        writer = lines.select(F.col("line").cast("string")).write.option("maxRecordsPerFile", 0)
        writer.text(uri, compression="none", lineSep=end)

    task = partial(_file_lines, Broadcast.of(output, table.spark), end.encode())
    return _through_tasks(table, output, task, f"line binary, {RUN_COUNTS} binary", save)


def _file_lines(
    broadcast: Broadcast[OutputRows], end: bytes, items: Iterator[Item]
) -> Iterator[pa.RecordBatch]:
    schema = pa.schema({"line": pa.binary(), RUN_COUNTS: pa.binary()})
    with tempfile.TemporaryDirectory() as folder:
        written = write_part(broadcast.open(), items, file := Path(folder, "part"))
        for lines in batched(_cut(file, end) if written.rows else (), _LINES_AT_ONCE, strict=False):
            yield pa.record_batch([list(lines), [None] * len(lines)], schema=schema)
    yield _last_row(schema, written)


def _cut(file: Path, end: bytes) -> Iterator[bytes]:
    """Parts of a file that give its bytes if each is followed by `end`, its last byte."""
    with file.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = 0
        while start < len(content):
            stop = content.find(end, min(start + _LINE_BYTES, len(content) - 1))
            yield content[start:stop]
            start = stop + 1


def _scored_rows(
    broadcast: Broadcast[OutputRows], schema: pa.Schema, items: Iterator[Item]
) -> Iterator[pa.RecordBatch]:
    output = broadcast.open()
    written = total(output, [])
    for batch, counted in output.rows(batch for _, batch in items):
        written = total(output, [written, Written(len(batch), counted)])
        yield in_types(batch.append_column(RUN_COUNTS, pa.nulls(len(batch))), schema)
    yield _last_row(schema, written)


def _last_row(schema: pa.Schema, written: Written) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([{RUN_COUNTS: pickle.dumps(written)}], schema)

"""Scoring a task's rows into a file, on either engine, and the files' last touches."""

import base64
import itertools
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from id3spark.core.batches import gathered
from id3spark.core.dataset import Item
from id3spark.core.scoring.drift import RunCounts
from id3spark.core.table import Table
from id3spark.errors import UserError
from id3spark.io.scores import csvlines
from id3spark.io.scores.rows import OutputRows
from id3spark.io.storage.filesystems import LocalStorage, RenamingStorage
from id3spark.io.tables.pieces import plain_type

_GROUP_ROWS, _GROUP_BYTES = 1 << 19, 32 << 20  # a row group ends before it passes either


class Written(NamedTuple):
    rows: int
    run_counts: RunCounts


def total(output: OutputRows, parts: Iterable[Written]) -> Written:
    rows, run_counts = 0, output.scorer.counter.empty()
    for part in parts:
        rows, run_counts = rows + part.rows, run_counts + part.run_counts
    return Written(rows, run_counts)


def write_parts(table: Table, output: OutputRows, folder: str) -> Written:
    """Score a table into a folder of this machine, on the local engine."""
    Path(folder).mkdir(parents=True, exist_ok=True)

    def task(items: Iterator[Item]) -> Iterable[Item]:
        file = Path(folder, f"_{uuid.uuid4().hex}")
        return [(0, (str(file), write_part(output, items, file)))]

    parts = dict(part for _, part in table.batches(output.reads).map(task).collect("score"))
    finish(output, LocalStorage(), folder, [file for file, part in parts.items() if part.rows])
    return total(output, parts.values())


def finish(output: OutputRows, storage: RenamingStorage, folder: str, parts: Sequence[str]) -> None:
    """Number the files that hold rows. With no rows, one file still says what the columns are."""
    suffix = "csv" if output.csv else "parquet"
    if not parts:
        storage.write(
            f"{folder}/part-00000.{suffix}", _header(output) if output.csv else _empty(output)
        )
    elif output.csv and isinstance(storage, LocalStorage):  # pandas reads no folder of CSV files
        _append(parts[0], parts[1:], skip=len(_header(output)))
        parts = parts[:1]
    for number, part in enumerate(parts):
        storage.move(part, f"{folder}/part-{number:05}.{suffix}")


def _append(whole: str, parts: Sequence[str], skip: int) -> None:
    with open(whole, "ab") as out:
        for part in parts:
            with open(part, "rb") as rest:
                rest.seek(skip)
                shutil.copyfileobj(rest, out, 1 << 20)
            os.remove(part)


def _header(output: OutputRows) -> bytes:
    return csvlines.header_line(output.schema.names).encode() + b"\n"


def _empty(output: OutputRows) -> bytes:
    pq.write_table(output.schema.empty_table(), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def write_part(output: OutputRows, items: Iterator[Item], file: Path) -> Written:
    """Score one task's batches into a file. Without rows there is no file."""
    run_counts = output.scorer.counter.empty()

    def scored() -> Iterator[pa.RecordBatch]:
        nonlocal run_counts
        for batch, counted in output.rows(batch for _, batch in items):
            run_counts += counted
            yield batch

    batches = filter(len, scored())
    if (first := next(batches, None)) is None:
        return Written(0, run_counts)
    try:
        if output.csv:
            rows = _write_csv(file, _header(output), itertools.chain([first], batches))
        else:
            rows = _write_parquet(file, _compact_schema(first), itertools.chain([first], batches))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise UserError(f"Cannot write the scored rows: {reason}.") from error
    return Written(rows, run_counts)


def _write_csv(file: Path, header: bytes, batches: Iterable[pa.RecordBatch]) -> int:
    rows = 0
    with file.open("wb") as out:
        out.write(header)
        for batch in batches:
            out.write(csvlines.file_bytes(csvlines.lines(batch.columns)))
            rows += len(batch)
    return rows


def _write_parquet(file: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    rows = 0
    with pq.ParquetWriter(file, schema, store_schema=False) as writer:
        # Dictionaries are the fast way to write text, but readers are to see plain text.
        plain = pa.schema([(field.name, plain_type(field.type)) for field in schema])
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(plain.serialize())})
        alike = (b if b.schema == schema else b.cast(schema) for b in batches)
        for group in map(pa.Table.from_batches, gathered(alike, _GROUP_ROWS, _GROUP_BYTES)):
            writer.write_table(group.unify_dictionaries())
            rows += len(group)
    return rows


def _compact_schema(batch: pa.RecordBatch) -> pa.Schema:
    """A dictionary is written whole in each row group, so only one that is small stays one."""

    def compact(column: pa.Array) -> pa.DataType:
        small = pa.types.is_dictionary(column.type) and len(column.dictionary) <= len(column) // 4
        return column.type if small else plain_type(column.type)

    return pa.schema(zip(batch.schema.names, map(compact, batch.columns), strict=True))

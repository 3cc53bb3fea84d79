"""CSV on Spark. Spark moves the bytes, and tasks parse them with the local engine's parser."""

import dataclasses
import functools
import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from id3spark.core.table import LocalTable
from id3spark.errors import UserError
from id3spark.io.csv.dialect import SAMPLE_BYTES, Dialect, settle
from id3spark.io.csv.reader import block_bytes, parse
from id3spark.io.files import Listing
from id3spark.io.source import Source
from id3spark.io.streams import read_chunks
from id3spark.io.tables.pieces import FilePiece, with_partitions
from id3spark.spark.reading.files import head
from id3spark.spark.session.pandas_warning import without_pandas_warning
from id3spark.spark.session.shipping import ship
from id3spark.wording import named

Reader = Callable[[list[str], Iterator[pa.RecordBatch]], Iterable[pa.RecordBatch]]


def _whole_files() -> str:
    return named("input_options", "wholetext=true")


def frame_of(spark: SparkSession, table: LocalTable) -> DataFrame:
    """A table of text whose pieces tasks can reach, as a DataFrame."""
    pieces = table.pieces

    def read(names: list[str], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for index in [index for batch in batches for index in batch.column(0).to_pylist()]:
            yield from pieces[index](names)

    return _text_frame(spark.range(len(pieces), numPartitions=len(pieces)), table.schema, read)


def far_csv(
    spark: SparkSession, path: str, listing: Listing, source: Source
) -> tuple[DataFrame, Dialect]:
    """CSV files that only Spark can reach, and the dialect of the first one."""
    options = source.reader_options
    for uri in listing.files:
        start = head(spark, uri, options)
        chunks = (start[at : at + SAMPLE_BYTES] for at in range(0, len(start), SAMPLE_BYTES))
        if dialect := settle(unquote(uri), chunks, source):
            break
    else:
        raise UserError(f"{source.path} is empty.")
    whole = options.get("wholetext") == "true" or not dialect.line_per_row
    lines = spark.read.options(**options).text(path, wholetext=whole, lineSep="\n")
    text = F.col("value").cast("binary")
    at, length, size = (
        F.col(f"_metadata.file_{n}") for n in ("block_start", "block_length", "size")
    )
    parts = lines.select(
        (text if whole else F.concat(text, F.lit(b"\n"))).alias("text"),
        F.concat_ws(" ", at, size - at - length, F.col("_metadata.file_path")).alias("part"),
    )
    schema = with_partitions(pa.schema(dict.fromkeys(dialect.names, pa.string())), listing, False)
    reader = _PartReader(source, dialect, schema, listing.keys)
    return _text_frame(parts, schema, reader), dialect


def _text_frame(parts: DataFrame, schema: pa.Schema, read: Reader) -> DataFrame:
    names = schema.names
    aliases = [f"c{i}" for i in range(len(names))]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (batch.rename_columns(aliases) for batch in read(names, iter(batches)))

    ship(parts.sparkSession)
    with without_pandas_warning():
        return parts.mapInArrow(task, ", ".join(f"{alias} string" for alias in aliases)).toDF(
            *names
        )


@dataclasses.dataclass(frozen=True)
class _PartReader:
    """Parses parts of files, each named by its start, the bytes after it, and its file."""

    source: Source
    first: Dialect
    schema: pa.Schema
    keys: tuple[str, ...]

    def __call__(
        self, names: list[str], batches: Iterator[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        # All input is taken before any output is given: a task that does both at once can stall.
        with tempfile.TemporaryDirectory() as folder:
            for part, copy in _spool(batches, folder).items():
                start, after, uri = part.split(" ", 2)
                file = unquote(uri)
                piece = functools.partial(self._parse, copy, file, int(start), after == "0")
                yield from FilePiece(file, piece, self.schema, self.keys)(names)

    def _parse(
        self, copy: str, file: str, start: int, last: bool, columns: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        dialect: Dialect | None = self.first
        if start == 0:
            samples = itertools.islice(read_chunks(copy, SAMPLE_BYTES), 2)
            dialect = settle(file, samples, self.source, like=self.first)
        if dialect is None:
            return
        if not last and replace(dialect, top_lines=self.first.top_lines) != self.first:
            escaped = dialect.backslash and not self.first.backslash
            cure = f"{named('escape', 'backslash')}" if escaped else _whole_files()
            raise UserError(f"{file} is not written like the first file. Give {cure}.")
        where = f" after byte {start:,}" if start else ""
        chunks = read_chunks(copy, block_bytes(dialect))
        try:
            for table in parse(
                chunks, dialect, not start, last, lambda n: f"{file}, line {n}{where}"
            ):
                yield from table.select(columns).to_batches()
        except UserError as error:
            cut = "" if last and not start else f" If cells hold line ends, give {_whole_files()}."
            raise UserError(f"{error}{cut}") from None


def _spool(batches: Iterator[pa.RecordBatch], folder: str) -> dict[str, str]:
    """Copy each part's bytes to a file of its own."""
    copies: dict[str, str] = {}
    for batch in batches:
        runs, start = pc.run_end_encode(batch.column("part")), 0
        for part, stop in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            with open(
                copies.setdefault(part, os.path.join(folder, str(len(copies)))), "ab"
            ) as copy:
                copy.writelines(batch.column("text")[start:stop].to_pylist())
            start = stop
    return copies

"""CSV on Spark. Spark moves the bytes, and tasks parse them with the local engine's parser."""

import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from id3spark.errors import EmptyInputError, UserError
from id3spark.io.csv.dialect import SAMPLE_BYTES, Dialect, settle
from id3spark.io.csv.reader import block_bytes, parse
from id3spark.io.files import compression_of
from id3spark.io.source import Source
from id3spark.io.streams import read_chunks
from id3spark.io.tables.pieces import FilePiece, with_partitions
from id3spark.spark.engine.table import Batches, Feed, FileTable
from id3spark.spark.reading.files import LISTING_OPTIONS, StoredFiles, reading_options
from id3spark.wording import named

_SAMPLES = 64  # of a file, searched for text that tells its encoding
_SHARED_BYTES = 16 << 20  # a larger file is cut up if cores would otherwise stand idle
_HADOOPS_CODECS = (".deflate", ".snappy", ".lz4", ".lzo", ".gzip", ".zstd")


def _whole_files() -> str:
    return named("input_options", "wholetext=true")


def open_stored_csv(stored: StoredFiles, source: Source) -> FileTable:
    for key in reading_options(stored.options):
        if key != "wholetext":
            raise UserError(
                f"For CSV, {named('input_options')} takes {', '.join(LISTING_OPTIONS)}, wholetext "
                f"and fs.*, not {key}. How the files are written is set by {named('delimiter')} "
                "and the other CSV flags."
            )
    listing = stored.listing
    for file in listing.files:
        start = stored.head(file)
        chunks = (start[at : at + SAMPLE_BYTES] for at in range(0, len(start), SAMPLE_BYTES))
        if dialect := settle(file, chunks, source):
            break
    else:
        raise EmptyInputError(f"{source.path} is empty.")
    schema = with_partitions(pa.schema(dict.fromkeys(dialect.names, pa.string())), listing, False)
    return FileTable(
        stored.spark,
        schema,
        partial(_feed, stored, _Parser(source, dialect, schema, listing.keys)),
        spelling=dialect.spelling,
        files=listing.files,
        header=dialect.header,
        check=stored.check_unchanged,
    )


def _feed(stored: StoredFiles, parser: _Parser, names: list[str]) -> Feed:
    """Files cross whole if they can. Otherwise Spark cuts them at line ends, and lines cross."""
    files = stored.listing.files
    whole = stored.options.get("wholetext") == "true" or not parser.first.line_per_row
    busy = whole or len(files) >= stored.cluster.parallelism or stored.largest <= _SHARED_BYTES
    if stored.fit_in_tasks and busy and not any(file.endswith(_HADOOPS_CODECS) for file in files):
        return stored.fetch(partial(parser.whole_file, names))
    lines = stored.reader().text(stored.path, wholetext=whole, lineSep="\n")
    text = F.col("value").cast("binary")
    at, length, size = (
        F.col(f"_metadata.file_{n}") for n in ("block_start", "block_length", "size")
    )
    parts = lines.select(
        (text if whole else F.concat(text, F.lit(b"\n"))).alias("text"),
        F.concat_ws(" ", at, size - at - length, F.col("_metadata.file_path")).alias("part"),
    )
    tasks = stored.cluster.tasks_for_bytes(stored.size)
    return Feed(parts.coalesce(tasks), partial(parser.parts, names), stored.check_unchanged, tasks)


@dataclass(frozen=True)
class _Parser:
    """Parses files or parts of them, from a copy on the task's own disk."""

    source: Source
    first: Dialect
    schema: pa.Schema
    keys: tuple[str, ...]

    def whole_file(self, names: list[str], file: str, content: pa.Buffer, _: int) -> Batches:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "copy" + (PurePath(file).suffix if compression_of(file) else ""))
            copy.write_bytes(content)
            yield from self._rows(names, str(copy), file, 0, True)

    def parts(self, names: list[str], batches: Batches) -> Batches:
        """Each line names its part: by its start, the bytes after it, and its file."""
        runs = itertools.chain.from_iterable(map(_runs, batches))
        for part, texts in itertools.groupby(runs, lambda run: run[0]):
            with tempfile.TemporaryDirectory() as folder:
                with open(copy := os.path.join(folder, "copy"), "wb") as out:
                    out.writelines(text for _, text in texts)
                start, after, uri = part.split(" ", 2)
                yield from self._rows(names, copy, unquote(uri), int(start), after == "0")

    def _rows(self, names: list[str], copy: str, file: str, start: int, last: bool) -> Batches:
        piece = partial(self._parse, copy, file, start, last)
        return FilePiece(file, piece, self.schema, self.keys)(names)

    def _parse(
        self, copy: str, file: str, start: int, last: bool, columns: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        dialect: Dialect | None = self.first
        if start == 0:
            samples = itertools.islice(read_chunks(copy, SAMPLE_BYTES), _SAMPLES if last else 2)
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
            raise UserError(f"{str(error).replace(copy, file)}{cut}") from error


def _runs(batch: pa.RecordBatch) -> Iterator[tuple[str, pa.Buffer]]:
    """The bytes of each run of lines that belong to one part."""
    runs, texts = pc.run_end_encode(batch["part"]), batch["text"].cast(pa.large_binary())
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64, offset=8 * texts.offset)
    ends = bounds[[0, *runs.run_ends.to_pylist()]].tolist()
    for part, (start, stop) in zip(runs.values.to_pylist(), itertools.pairwise(ends), strict=True):
        yield part, content[start:stop]

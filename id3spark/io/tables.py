"""Opening files as a table that this process reads. Each format's reader is imported on need."""

import itertools
import math
import os
from dataclasses import dataclass

import pyarrow as pa

from id3spark.core.dataset import local_threads
from id3spark.core.table import LocalTable
from id3spark.errors import UserError
from id3spark.io.delimited import csv_pieces
from id3spark.io.dialect import SAMPLE_BYTES, Dialect, settle
from id3spark.io.files import Listing, format_of, list_files, local_path
from id3spark.io.pieces import Fitted, chained, with_partitions
from id3spark.io.source import Source
from id3spark.io.streams import read_chunks

_ENCODING_SAMPLES = 64  # how many samples' worth of a table is searched for text that is not ASCII
_PIECE_BYTES = (4 << 20, 128 << 20)


@dataclass(frozen=True)
class FileTable(LocalTable):
    """Without a `header`, the columns are c1, c2, ... and only their positions mean anything."""

    files: tuple[str, ...] = ()
    header: bool = True


def open_table(source: Source) -> FileTable:
    if source.table is not None:
        raise UserError("--table names a table of Spark's catalog, so it needs --engine spark.")
    if source.input_options:
        raise UserError("--input-options go to Spark's reader, so they need --engine spark.")
    if (path := local_path(source.path)) is None:
        raise UserError(f"{source.path} is not on this machine, so it needs --engine spark.")
    listing = list_files(path)
    match source.input_format or format_of(listing.files):
        case "csv":
            return open_csv(listing, source)
        case "parquet":
            from id3spark.io.parquet import open_parquet as open_files
        case "orc":
            from id3spark.io.orc import open_orc as open_files
        case "json":
            from id3spark.io.jsonlines import open_json as open_files
        case other:
            raise UserError(
                f"The local engine reads csv, parquet, orc and json; {other} needs --engine spark."
            )
    schema, pieces = open_files(listing)
    return FileTable(schema, pieces, None, listing.files)


def open_csv(listing: Listing, source: Source) -> FileTable:
    dialects: dict[str, Dialect] = {}
    first = None
    samples = max(_ENCODING_SAMPLES // len(listing.files), 2)
    for file in listing.files:
        chunks = itertools.islice(read_chunks(file, SAMPLE_BYTES), samples)
        if dialect := settle(file, chunks, source, like=first):
            dialects[file], first = dialect, first or dialect
    if first is None:
        raise UserError(f"{source.path} is empty.")
    schema = with_partitions(pa.schema(dict.fromkeys(first.names, pa.string())), listing, False)
    total, threads = sum(map(os.path.getsize, dialects)), local_threads()
    least, most = _PIECE_BYTES
    share = max(total // (threads * math.ceil(total / (threads * most))), least)
    parts = [part for file in dialects for part in csv_pieces(file, dialects[file], share)]
    sizes = [(part.stop or os.path.getsize(part.file)) - part.start for part in parts]
    fitted = [Fitted(part.file, part, schema, listing.keys) for part in parts]
    pieces = chained(fitted, sizes, share / 2)
    return FileTable(schema, pieces, first.spelling, listing.files, first.header)

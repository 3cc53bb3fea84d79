"""Opening files as a table that this process reads. Each format's reader is imported on need."""

import itertools
import math
import os
from collections.abc import Sequence
from copy import replace

import pyarrow as pa

from id3spark.core.dataset import local_threads
from id3spark.core.table import LocalTable
from id3spark.errors import UserError
from id3spark.io.csv.dialect import SAMPLE_BYTES, Dialect, settle
from id3spark.io.csv.reader import csv_pieces
from id3spark.io.files import Listing, format_of, list_files, local_path
from id3spark.io.source import Source
from id3spark.io.streams import read_chunks
from id3spark.io.tables.pieces import FilePiece, chained, with_partitions
from id3spark.wording import named
lazy from id3spark.io.tables.jsonlines import open_json
lazy from id3spark.io.tables.orc import open_orc
lazy from id3spark.io.tables.parquet import open_parquet

_ENCODING_SAMPLES = 64  # how many samples' worth of a table is searched for text that is not ASCII
_PIECE_BYTES = (4 << 20, 128 << 20)


def open_table(source: Source) -> LocalTable:
    if source.table is not None:
        raise UserError(
            f"{named('table')} names a table of Spark's catalog, so it needs "
            f"{named('engine', 'spark')}."
        )
    if source.input_options:
        raise UserError(
            f"{named('input_options')} go to Spark's reader, so they need "
            f"{named('engine', 'spark')}."
        )
    if (path := local_path(source.path)) is None:
        raise UserError(
            f"{source.path} is not on this machine, so it needs {named('engine', 'spark')}."
        )
    listing = list_files(path)
    match source.input_format or format_of(listing.files):
        case "csv":
            return open_csv(listing, source)
        case "parquet":
            schema, pieces = open_parquet(listing)
        case "orc":
            schema, pieces = open_orc(listing)
        case "json":
            schema, pieces = open_json(listing)
        case other:
            raise UserError(
                f"The local engine reads csv, parquet, orc and json; {other} needs "
                f"{named('engine', 'spark')}."
            )
    return LocalTable(schema, pieces, None, listing.files)


def _dialects(files: Sequence[str], source: Source) -> dict[str, Dialect]:
    """The dialect of each file that is not blank."""
    samples = max(_ENCODING_SAMPLES // len(files), 2)

    def settled(file: str, like: Dialect | None) -> Dialect | None:
        chunks = itertools.islice(read_chunks(file, SAMPLE_BYTES), samples)
        return settle(file, chunks, source, like)

    dialects: dict[str, Dialect] = {}
    like = None
    for file in files:
        if (dialect := settled(file, like)) is None:
            continue
        if like and dialect.backslash and not like.backslash:
            # The files before it showed no escape, and are likely by the same writer.
            like = replace(like, backslash=True)
            dialects = {name: settled(name, like) or old for name, old in dialects.items()}
        dialects[file], like = dialect, like or dialect
    return dialects


def open_csv(listing: Listing, source: Source) -> LocalTable:
    if not (dialects := _dialects(listing.files, source)):
        raise UserError(f"{source.path} is empty.")
    first = next(iter(dialects.values()))
    schema = with_partitions(pa.schema(dict.fromkeys(first.names, pa.string())), listing, False)
    total, threads = sum(map(os.path.getsize, dialects)), local_threads()
    least, most = _PIECE_BYTES
    share = max(total // (threads * math.ceil(total / (threads * most))), least)
    parts = [part for file in dialects for part in csv_pieces(file, dialects[file], share)]
    sizes = [(part.stop or os.path.getsize(part.file)) - part.start for part in parts]
    fitted = [FilePiece(part.file, part, schema, listing.keys) for part in parts]
    pieces = chained(fitted, sizes, share / 2)
    return LocalTable(schema, pieces, first.spelling, listing.files, first.header)

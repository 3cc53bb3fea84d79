"""Opening files as a table that this process reads. Each format's reader is imported on need."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import replace

import pyarrow as pa

from id3spark.core.columns.spelling import Spelling
from id3spark.core.dataset import local_threads
from id3spark.core.table import LocalTable
from id3spark.errors import EmptyInputError, UserError
from id3spark.io.csv.dialect import SAMPLE_BYTES, Dialect, settle
from id3spark.io.csv.reader import block_bytes, csv_pieces, parse
from id3spark.io.files import Listing, format_of, list_files, local_path, local_table
from id3spark.io.source import Source
from id3spark.io.streams import in_chunks, read_chunks
from id3spark.io.tables.pieces import FilePiece, chained, with_partitions
from id3spark.io.tables.whole import HeldPiece, whole_file
from id3spark.wording import named
lazy from id3spark.io.tables.arff import read_arff
lazy from id3spark.io.tables.delta import open_delta
lazy from id3spark.io.tables.jsonlines import open_json
lazy from id3spark.io.tables.orc import open_orc
lazy from id3spark.io.tables.parquet import open_parquet
lazy from id3spark.io.tables.workbooks import is_workbook, sheet_as_csv

WHOLE_FILE_FORMATS = ("excel", "arff")  # read into memory, and on Spark by the driver
_ENCODING_SAMPLES = 64  # how many samples' worth of a table is searched for text that is not ASCII
_PIECE_BYTES = (4 << 20, 128 << 20)


def open_table(source: Source) -> LocalTable:
    spark = named("engine", "spark")
    if source.table is not None:
        raise UserError(f"{named('table')} names a table of Spark's catalog, so it needs {spark}.")
    if (path := local_path(source.path)) is None:
        raise UserError(f"{source.path} is not on this machine, so it needs {spark}.")
    if source.input_format in (None, "delta") and _is_delta_root(path):
        return open_delta(os.path.abspath(path), source.reader_options)
    listing = list_files(path)
    if source.input_options:
        raise UserError(f"{named('input_options')} go to Spark's reader, so they need {spark}.")
    match source.input_format or format_of(listing.files):
        case "csv":
            return open_csv(listing, source)
        case "excel":
            return _open_workbooks(listing, source)
        case "arff":
            return _open_arff(listing, source)
        case "parquet":
            schema, pieces = open_parquet(listing)
        case "orc":
            schema, pieces = open_orc(listing)
        case "json":
            schema, pieces = open_json(listing)
        case "delta":
            raise UserError(f"{source.path} is not a Delta table: it has no folder _delta_log.")
        case other:
            raise UserError(
                "The local engine reads csv, excel, arff, parquet, orc, json and delta; "
                f"{other} needs {spark}."
            )
    return LocalTable(schema, pieces, None, listing.files)


def _is_delta_root(path: str) -> bool:
    table = local_table(path)
    return table is not None and (table.format, table.root) == ("delta", os.path.abspath(path))


def _dialects(
    files: Sequence[str],
    source: Source,
    chunks_of: Callable[[str, int], Iterator[bytes]] = read_chunks,
) -> dict[str, Dialect]:
    """The dialect of each file that is not blank."""
    samples = max(_ENCODING_SAMPLES // len(files), 2)

    def settled(file: str, like: Dialect | None) -> Dialect | None:
        return settle(file, itertools.islice(chunks_of(file, SAMPLE_BYTES), samples), source, like)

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
    if not dialects:
        raise EmptyInputError(f"{source.path} is empty.")
    return dialects


def open_csv(listing: Listing, source: Source) -> LocalTable:
    dialects = _dialects(listing.files, source)
    first = next(iter(dialects.values()))
    schema = with_partitions(pa.schema(dict.fromkeys(first.names, pa.string())), listing, False)
    total, threads = sum(map(os.path.getsize, dialects)), local_threads()
    least, most = _PIECE_BYTES
    share = max(total // (threads * math.ceil(total / (threads * most))), least)
    parts = [part for file in dialects for part in csv_pieces(file, dialects[file], share)]
    sizes = [(part.stop or os.path.getsize(part.file)) - part.start for part in parts]
    fitted = [
        FilePiece(part.file, part, schema, listing.keys, stamp=listing.stamps.get(part.file))
        for part in parts
    ]
    pieces = chained(fitted, sizes, share / 2)
    return LocalTable(schema, pieces, first.spelling, listing.files, first.header)


def _open_workbooks(listing: Listing, source: Source) -> LocalTable:
    if not any(is_workbook(next(read_chunks(file, 8), b"")) for file in listing.files):
        return open_csv(listing, source)
    texts = {file: sheet_as_csv(file, whole_file(file, listing), source) for file in listing.files}
    source = replace(source, delimiter=",", quote='"', escape="quote", encoding="utf-8")
    dialects = _dialects(listing.files, source, lambda file, size: in_chunks(texts[file], size))

    def rows(file: str, dialect: Dialect) -> pa.Table:
        chunks = in_chunks(texts.pop(file), block_bytes(dialect))
        return pa.concat_tables(parse(chunks, dialect, True, True, lambda n: f"{file}, row {n}"))

    first = next(iter(dialects.values()))
    tables = {file: rows(file, dialect) for file, dialect in dialects.items()}
    return _held(tables, listing, first.spelling, first.header)


def _open_arff(listing: Listing, source: Source) -> LocalTable:
    read = {f: read_arff(f, whole_file(f, listing), source.encoding) for f in listing.files}
    first, spelling = read[listing.files[0]]
    for file, (table, own) in read.items():
        if (set(table.schema.names), own.declared) != (set(first.schema.names), spelling.declared):
            raise UserError(f"{file} declares other attributes than {listing.files[0]}.")
    return _held({file: table for file, (table, _) in read.items()}, listing, spelling, True)


def _held(
    tables: Mapping[str, pa.Table], listing: Listing, spelling: Spelling, header: bool
) -> LocalTable:
    schema = with_partitions(next(iter(tables.values())).schema, listing, False)
    pieces = [FilePiece(f, HeldPiece(table), schema, listing.keys) for f, table in tables.items()]
    return LocalTable(schema, pieces, spelling, listing.files, header)

"""Reading JSON Lines. Every line is seen before the types are fixed."""

import codecs
import contextlib
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.json as arrow_json

from id3spark.core.table import Piece
from id3spark.errors import EmptyInputError, UserError
from id3spark.io.files import Listing
from id3spark.io.streams import read_chunks
from id3spark.io.tables.pieces import FilePiece, merged_schema, with_partitions
from id3spark.io.tables.whole import refuse_large

_BLOCK_BYTES = 8 << 20
_ORDER_LINES = 5000  # of the first file, which settle the order of the columns


@dataclass(frozen=True)
class JsonPiece:
    file: str
    schema: pa.Schema

    def __call__(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema([self.schema.field(name) for name in columns])
        for table in _tables(self.file, wanted if columns else None):
            yield from table.select(columns).to_batches()


def open_json(listing: Listing) -> tuple[pa.Schema, list[Piece]]:
    schema = pa.schema([])
    for file in listing.files:
        for table in _tables(file, None):
            schema = merged_schema({"": schema, file: _without_times(table.schema)})
    if not schema:
        raise EmptyInputError(f"{listing.files[0]} is empty.")
    start = b"".join(itertools.islice(filter(None, _blocks(listing.files[0])), 2))
    schema = pa.schema(map(schema.field, in_written_order(schema.names, start)))
    whole = with_partitions(schema, listing, typed=True)
    return whole, [
        FilePiece(
            file, JsonPiece(file, schema), whole, listing.keys, stamp=listing.stamps.get(file)
        )
        for file in listing.files
    ]


def in_written_order(names: Sequence[str], start: bytes) -> list[str]:
    """The keys in the order of a file's first records, and then any others by name.

    The order settles ties and the default label, so a key that earlier records lack goes before
    the one that follows it in its own record.
    """
    order: list[str] = []
    known: set[str] = set()
    for line in start.removeprefix(codecs.BOM_UTF8).split(b"\n", _ORDER_LINES)[:_ORDER_LINES]:
        with contextlib.suppress(ValueError, RecursionError):  # reading names a bad line
            found = json.loads(line)
            for record in found if isinstance(found, list) else [found]:
                if isinstance(record, dict) and not known.issuperset(record):
                    order = _merged(order, list(record), known)
                    known.update(record)
    places = {name: place for place, name in enumerate(order)}
    return sorted(names, key=lambda name: (places.get(name, len(order)), name))


def _merged(order: list[str], keys: list[str], known: set[str]) -> list[str]:
    before: dict[str, list[str]] = {}
    new: list[str] = []
    for key in keys:
        if key in known:
            before[key], new = new, []
        else:
            new.append(key)
    return [name for key in order for name in (*before.get(key, ()), key)] + new


def _without_times(schema: pa.Schema) -> pa.Schema:
    """Arrow takes some texts for timestamps. JSON has no such type, so they stay text."""
    return pa.schema(
        f.with_type(pa.string()) if pa.types.is_timestamp(f.type) else f for f in schema
    )


def _tables(file: str, schema: pa.Schema | None) -> Iterator[pa.Table]:
    """A table for each block of lines: with the columns of `schema`, or else with all."""
    options = None
    if schema is not None:
        options = arrow_json.ParseOptions(
            explicit_schema=schema, unexpected_field_behavior="ignore"
        )
    above = 0
    for block in _blocks(file):
        if block.strip():
            whole = arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 1)
            try:
                table = arrow_json.read_json(pa.BufferReader(block), whole, options)
            except pa.ArrowException:
                table = _by_line(file, block, above, schema)
            yield table
        above += block.count(b"\n")


def _by_line(file: str, block: bytes, above: int, schema: pa.Schema | None) -> pa.Table:
    """The slow way, which names a bad line. Like Spark, it takes NaN and a list of objects."""
    rows: list[dict[str, object]] = []
    for number, line in enumerate(block.split(b"\n"), above + 1):
        try:
            found = json.loads(line.decode()) if line.strip() else []
            rows += (found := found if isinstance(found, list) else [found])
            problem = None if all(isinstance(row, dict) for row in found) else "it is no object"
        except UnicodeError:
            problem = "the text is not UTF-8"
        except (json.JSONDecodeError, RecursionError) as error:
            problem = getattr(error, "msg", "it is nested too deeply")
        if problem:
            raise UserError(
                f"Cannot read {file} as JSON Lines, which has one whole object on each line. "
                f"Line {number}: {problem}."
            )
    columns = {}
    for key in schema.names if schema else dict.fromkeys(key for row in rows for key in row):
        values = [row.get(key) for row in rows]
        types = {float if type(value) is int else type(value) for value in values} - {type(None)}
        if len(types) > 1:
            raise UserError(f"In {file}, the key {key!r} has values of two types.")
        try:
            columns[key] = pa.array(values, schema and schema.field(key).type)
        except (pa.ArrowException, OverflowError) as error:
            raise UserError(f"Cannot read the key {key!r} of {file}: {error}") from None
    return pa.table(columns)


def _blocks(file: str) -> Iterator[bytes]:
    rest = b""
    for chunk in read_chunks(file, _BLOCK_BYTES):
        block, end, rest = (rest + chunk).removeprefix(codecs.BOM_UTF8).rpartition(b"\n")
        refuse_large(f"A line of {file}", len(rest))
        yield block + end
    yield rest

"""Reading JSON Lines. Every line is seen before the types are fixed."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import json

from id3spark.core.table import Piece
from id3spark.errors import UserError
from id3spark.io.files import Listing
from id3spark.io.streams import read_chunks
from id3spark.io.tables.pieces import FilePiece, merged_schema, with_partitions

_BLOCK_BYTES = 8 << 20


@dataclass(frozen=True)
class JsonPiece:
    file: str
    schema: pa.Schema

    def __call__(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.schema([self.schema.field(name) for name in columns])
        options = json.ParseOptions(explicit_schema=wanted, unexpected_field_behavior="ignore")
        for table in _tables(self.file, options if columns else None):
            yield from table.select(columns).to_batches()


def open_json(listing: Listing) -> tuple[pa.Schema, list[Piece]]:
    schema = pa.schema([])
    for file in listing.files:
        for table in _tables(file, None):
            schema = merged_schema({"": schema, file: _without_times(table.schema)})
    whole = with_partitions(schema, listing, typed=True)
    return whole, [
        FilePiece(
            file, JsonPiece(file, schema), whole, listing.keys, stamp=listing.stamps.get(file)
        )
        for file in listing.files
    ]


def _without_times(schema: pa.Schema) -> pa.Schema:
    """Arrow takes some texts for timestamps. JSON has no such type, so they stay text."""
    return pa.schema(
        f.with_type(pa.string()) if pa.types.is_timestamp(f.type) else f for f in schema
    )


def _tables(file: str, options: json.ParseOptions | None) -> Iterator[pa.Table]:
    for block in _blocks(file):
        if not block.strip():
            continue
        whole = json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        try:
            yield json.read_json(pa.BufferReader(block), whole, options)
        except pa.ArrowException as error:
            raise UserError(
                f"Cannot read {file} as JSON Lines, which has one object to a line and one type "
                f"to a key: {error}"
            ) from None


def _blocks(file: str) -> Iterator[bytes]:
    rest = b""
    for chunk in read_chunks(file, _BLOCK_BYTES):
        block, _, rest = (rest + chunk).removeprefix(codecs.BOM_UTF8).rpartition(b"\n")
        yield block
    yield rest

"""Reading ORC files, from a disk or from their bytes, a stripe at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import orc

from id3spark.core.table import Piece
from id3spark.errors import UserError
from id3spark.io.files import Listing
from id3spark.io.tables.pieces import BATCH_ROWS, FilePiece, Footer, chained, table_schema

# Spark reads ORC's dates by another calendar, its times by the JVM's zone, and `char` as text.
_READ_OTHERWISE = ("date32[", "timestamp[", "fixed_size_binary[")


def read_footer(file: str, content: pa.Buffer | None = None) -> Footer:
    """`content` is the file's bytes, if it is not on this machine."""
    try:
        reader = _open(content or file)
        schema = reader.schema
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {file} as ORC: {error}") from error
    sizes = dict.fromkeys(schema.names, reader.content_length / max(len(schema), 1))
    unlike = any(mark in str(type) for type in schema.types for mark in _READ_OTHERWISE)
    # Hive keeps the names in its catalog, and Spark notes its own types beside the columns.
    unlike |= schema.names[:1] == ["_col0"] or any(
        b"udt" in note or b"interval" in note
        for field in schema
        for note in (field.metadata or {}).values()
    )
    return Footer(file, schema, reader.nrows, sizes, spark_types=unlike)


def _open(source: str | pa.Buffer) -> orc.ORCFile:
    return orc.ORCFile(source if isinstance(source, str) else pa.BufferReader(source))


@dataclass(frozen=True)
class Stripes:
    """Every `step`-th stripe from the `first` on, of a file given by its path or its bytes."""

    source: str | pa.Buffer
    first: int
    step: int

    def __call__(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        reader = _open(self.source)
        # ORC takes a dot in a name for a step into a nested column.
        wanted = None if any("." in name for name in columns) else columns or None
        for stripe in range(self.first, reader.nstripes, self.step):
            yield reader.read_stripe(stripe, wanted).select(columns)


def open_orc(listing: Listing) -> tuple[pa.Schema, list[Piece]]:
    footers = [read_footer(file) for file in listing.files]
    schema = table_schema(footers, listing)
    return schema, orc_pieces(footers, schema, listing)


def orc_pieces(footers: Sequence[Footer], schema: pa.Schema, listing: Listing) -> list[Piece]:
    """A piece for each stripe, or for several small files."""
    pieces, sizes = [], []
    for footer in footers:
        count = _open(footer.file).nstripes
        for stripe in range(count):
            pieces.append(
                FilePiece.of(footer, Stripes(footer.file, stripe, count), schema, listing)
            )
            sizes.append(footer.rows // count)
    return chained(pieces, sizes, BATCH_ROWS)

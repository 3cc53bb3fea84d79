"""Reading ORC files, a stripe to a piece."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import orc

from id3spark.core.table import Piece
from id3spark.errors import UserError
from id3spark.io.files import Listing
from id3spark.io.tables.pieces import FilePiece, merged_schema, with_partitions


@dataclass(frozen=True)
class Stripe:
    file: str
    index: int

    def __call__(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        reader = orc.ORCFile(self.file)
        # ORC takes a dot in a name for a step into a nested column.
        wanted = None if any("." in name for name in columns) else columns or None
        yield reader.read_stripe(self.index, wanted).select(columns)


def open_orc(listing: Listing) -> tuple[pa.Schema, list[Piece]]:
    schemas, stripes = {}, []
    for file in listing.files:
        try:
            reader = orc.ORCFile(file)
            schemas[file] = reader.schema
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"Cannot read {file} as ORC: {error}") from None
        stripes += [Stripe(file, index) for index in range(reader.nstripes)]
    schema = with_partitions(merged_schema(schemas), listing, typed=True)
    names = frozenset(schema.names)
    return schema, [
        FilePiece(s.file, s, schema, listing.keys, names - set(schemas[s.file].names))
        for s in stripes
    ]

"""What the formats that are read whole, into memory, have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from id3spark.errors import UserError
from id3spark.io.files import Listing, Stamp, changed
from id3spark.io.streams import read_chunks

MOST_FILE_BYTES = 256 << 20
MOST_CELLS = 100_000_000  # calamine's own limit
_CHUNK_BYTES = 8 << 20


def refuse_large(file: str, size: int, limit: int = MOST_FILE_BYTES) -> None:
    if size > limit:
        raise UserError(
            f"{file} holds over {limit >> 20:,} MiB, the limit for a format that is read whole. "
            "Save it as CSV or Parquet, which have none."
        )


def whole_file(file: str, listing: Listing) -> bytes:
    """A file's bytes, decompressed."""
    stamp = listing.stamps.get(file) or Stamp.of(file)
    refuse_large(file, stamp.size)
    content = bytearray()
    for chunk in read_chunks(file, _CHUNK_BYTES):
        content += chunk
        refuse_large(file, len(content))
    if Stamp.of(file) != stamp:
        raise changed(file)
    return bytes(content)


@dataclass(frozen=True)
class HeldPiece:
    """Rows that are in memory."""

    table: pa.Table

    def __call__(self, columns: Sequence[str]) -> list[pa.RecordBatch]:
        return self.table.select(columns).to_batches()

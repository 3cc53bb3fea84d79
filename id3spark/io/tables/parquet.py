"""Reading Parquet files in pieces of equal numbers of rows."""

import logging
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from id3spark.core.dataset import local_threads
from id3spark.core.table import Piece
from id3spark.errors import UserError
from id3spark.io.files import Listing
from id3spark.io.tables.pieces import (
    BATCH_ROWS,
    Chain,
    FilePiece,
    merged_schema,
    plain_type,
    with_partitions,
)

log = logging.getLogger("id3spark")

_LEAST_ROWS = 50_000
_MOST_BYTES = 96 << 20  # of a piece, decoded
_STAMPED_BYTES = 1 << 16
_SECONDS_TO_1900 = -2_208_988_800
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Footer:
    file: str
    schema: pa.Schema
    metadata: pq.FileMetaData
    stamp: int

    @staticmethod
    def read(file: str) -> Footer:
        try:
            with _open(file) as reader:
                schema, metadata, stamp = reader.schema_arrow, reader.metadata, _stamp(file)
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"Cannot read {file} as Parquet: {error}") from None
        # Spark writes instants as INT96, in UTC, but Arrow gives those no zone.
        instants = {column.path for column in metadata.schema if column.physical_type == "INT96"}
        fields = [
            f.with_type(pa.timestamp("us", "UTC")) if f.name in instants else f for f in schema
        ]
        return Footer(file, pa.schema(fields), metadata, stamp)

    @property
    def julian(self) -> bool | None:
        """Whether old dates are in the Julian calendar. None where the writer does not say."""
        notes = self.metadata.metadata or {}
        if (version := notes.get(b"org.apache.spark.version")) is None:
            return None
        legacy = any(key.startswith(b"org.apache.spark.legacy") for key in notes)
        return legacy or version.startswith((b"1.", b"2.", b"3.0."))

    @property
    def may_hold_old_dates(self) -> bool:
        """Before 1900 the calendars differ. Nested and INT96 columns keep no usable statistics."""
        places = {column.path: i for i, column in enumerate(self.metadata.schema)}
        for field in self.schema:
            if not any(word in str(field.type) for word in ("timestamp[", "date32[", "date64[")):
                continue
            if field.name not in places:
                return True
            unit = getattr(field.type, "unit", None)
            floor = _SECONDS_TO_1900 * _PER_SECOND[unit] if unit else _SECONDS_TO_1900 // 86_400
            for group in range(self.metadata.num_row_groups):
                chunk = self.metadata.row_group(group).column(places[field.name])
                stats = None if chunk.physical_type == "INT96" else chunk.statistics
                if stats is None or not stats.has_min_max or stats.min_raw < floor:
                    return True
        return False


def _open(file: str, dictionaries: Sequence[str] = ()) -> pq.ParquetFile:
    return pq.ParquetFile(
        file,
        read_dictionary=list(dictionaries),
        coerce_int96_timestamp_unit="us",  # nanoseconds wrap around outside 1677 to 2262
        pre_buffer=False,
        buffer_size=1 << 20,
    )


def _stamp(file: str) -> int:
    """A checksum of the file's end, where the footer has the sizes and ranges of its columns."""
    with pa.OSFile(file) as stream:
        stream.seek(max(stream.size() - _STAMPED_BYTES, 0))
        return zlib.crc32(stream.read())


@dataclass(frozen=True)
class ParquetPiece:
    """The rows of a file from `start` up to `stop`, as long as it has this stamp."""

    file: str
    stamp: int
    start: int
    stop: int

    def __call__(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with _open(self.file) as reader:
            texts = [f.name for f in reader.schema_arrow if plain_type(f.type) == pa.string()]
        with _open(self.file, texts) as reader:
            if _stamp(self.file) != self.stamp:
                raise UserError(f"{self.file} changed while it was being read.")
            end = 0
            for group in range(reader.num_row_groups):
                at, end = end, end + reader.metadata.row_group(group).num_rows
                if end <= self.start:
                    continue
                for batch in reader.iter_batches(BATCH_ROWS, [group], columns, use_threads=False):
                    skip = max(self.start - at, 0)
                    if skip < len(batch):
                        yield batch.slice(skip, self.stop - at - skip)
                    if (at := at + len(batch)) >= self.stop:
                        return


def parquet_pieces(
    footers: Sequence[Footer], schema: pa.Schema, keys: Sequence[str]
) -> list[Piece]:
    """Equal shares of the rows, as many as keep every thread busy to the end."""
    total, threads = sum(footer.metadata.num_rows for footer in footers), local_threads()
    row_bytes = sum(1 if field.type == pa.string() else 8 for field in schema)
    count = threads * math.ceil(total * row_bytes / (threads * _MOST_BYTES))
    least = min(_LEAST_ROWS, _MOST_BYTES // max(row_bytes, 1))
    share = max(math.ceil(total / max(count, 1)), least)
    shares: list[list[Piece]] = [[] for _ in range(0, total, share)]
    at = 0
    for footer in footers:
        file, rows, start = footer.file, footer.metadata.num_rows, 0
        lacks = frozenset(schema.names) - set(footer.schema.names)
        while start < rows:
            stop = min(rows, start + share - at % share)
            piece = ParquetPiece(file, footer.stamp, start, stop)
            shares[at // share].append(FilePiece(file, piece, schema, tuple(keys), lacks))
            at, start = at + stop - start, stop
    return [Chain(pieces) for pieces in shares]


def open_parquet(listing: Listing) -> tuple[pa.Schema, list[Piece]]:
    footers = [Footer.read(file) for file in listing.files]
    if old := next((f for f in footers if f.julian and f.may_hold_old_dates), None):
        log.warning("%s has an old calendar: only Spark reads its dates before 1900.", old.file)
    schema = merged_schema({footer.file: footer.schema for footer in footers})
    schema = with_partitions(schema, listing, typed=True)
    return schema, parquet_pieces(footers, schema, listing.keys)

"""Making the pieces of several files into pieces of one table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from id3spark.core.arrays import runs
from id3spark.core.table import Piece
from id3spark.errors import UserError, refuse_duplicates
from id3spark.io.files import Listing, Stamp, changed, partition_values

BATCH_ROWS = 100_000
_PARTITION_TYPES = (pa.int32(), pa.int64(), pa.float64(), pa.date32(), pa.timestamp("us"))


@dataclass(frozen=True)
class FilePiece:
    """A piece of a file, with its table's types and partition columns, and nulls for the rest.

    With a `stamp`, it refuses a local file that has another one before or after the reading.
    """

    file: str
    piece: Piece
    schema: pa.Schema
    keys: tuple[str, ...]
    lacks: frozenset[str] = frozenset()
    stamp: Stamp | None = None

    def __call__(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        self._check()
        try:
            yield from self._read(columns)
        except UserError:
            self._check()  # a change is the likelier cause, and the one to name
            raise
        self._check()

    def _check(self) -> None:
        if self.stamp and self.stamp != Stamp.of(self.file):
            raise changed(self.file)

    def _read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        constants = dict.fromkeys(self.lacks) | partition_values(self.file, self.keys)
        types = [self.schema.field(name).type for name in columns]
        try:
            for batch in self.piece([name for name in columns if name not in constants]):
                for start in range(0, len(batch), BATCH_ROWS):
                    yield _fit(batch.slice(start, BATCH_ROWS), columns, types, constants)
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"Cannot read {self.file}: {error}") from None


def _fit(
    batch: pa.RecordBatch,
    names: Sequence[str],
    types: Sequence[pa.DataType],
    constants: Mapping[str, str | None],
) -> pa.RecordBatch:
    def column(name: str, type: pa.DataType) -> pa.Array:
        if name not in constants:
            array = batch.column(name)
            return array if plain_type(array.type) == type else array.cast(type)
        if (text := constants[name]) is None:
            return pa.nulls(len(batch), type)
        return pa.repeat(pa.array([text]).cast(type)[0], len(batch))

    if not names:
        return batch.select([])
    return pa.RecordBatch.from_arrays(
        list(map(column, names, types, strict=True)), names=list(names)
    )


@dataclass(frozen=True)
class Chain:
    pieces: Sequence[Piece]

    def __call__(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for piece in self.pieces:
            yield from piece(columns)


def chained(pieces: Sequence[Piece], sizes: Sequence[int], budget: float) -> list[Piece]:
    """Join small neighbours, so that many small files do not cost a task each."""
    return [Chain(pieces[run]) for run in runs(sizes, budget)]  # type: ignore[arg-type]


def plain_type(type: pa.DataType) -> pa.DataType:
    """One type for the several ways in which Arrow can hold the same values."""
    if pa.types.is_dictionary(type):
        type = type.value_type
    if pa.types.is_large_string(type) or pa.types.is_string_view(type):
        return pa.string()
    return type


def merged_schema(schemas: Mapping[str, pa.Schema]) -> pa.Schema:
    """The columns of all files, matched by name, in types that hold the values of each."""
    merged = pa.schema([])
    for file, schema in schemas.items():
        refuse_duplicates(schema.names, file)
        plain = pa.schema([(field.name, plain_type(field.type)) for field in schema])
        try:
            merged = pa.unify_schemas([merged, plain], promote_options="permissive")
        except pa.ArrowException as error:
            raise UserError(f"{file} does not match the rows before it: {error}") from None
    return merged


def with_partitions(schema: pa.Schema, listing: Listing, typed: bool) -> pa.Schema:
    """Add the partition columns: as text, or `typed` as Spark would."""
    types = dict(zip(schema.names, schema.types, strict=True))
    rows = [partition_values(file, listing.keys) for file in listing.files]
    for key in listing.keys:
        values = pa.array({row[key] for row in rows}, pa.string())
        fitting = (type for type in _PARTITION_TYPES if typed and _castable(values, type))
        types[key] = next(fitting, pa.string())
    return pa.schema(types)


def _castable(values: pa.Array, type: pa.DataType) -> bool:
    try:
        values.cast(type)
    except pa.ArrowInvalid:
        return False
    return True

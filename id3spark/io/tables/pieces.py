"""Making the pieces of several files into pieces of one table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from id3spark.core.arrays import runs
from id3spark.core.table import Piece
from id3spark.errors import UserError, refuse_duplicates
from id3spark.io.files import Listing, Stamp, changed, partition_values

BATCH_ROWS = 100_000
_PARTITION_TYPES = (pa.int32(), pa.int64(), pa.float64(), pa.date32(), pa.timestamp("us"))


@dataclass(frozen=True)
class Footer:
    """What a Parquet or ORC file says of itself."""

    file: str
    schema: pa.Schema
    rows: int
    sizes: Mapping[str, float]  # each column's bytes in the file
    old_calendar: bool = False  # whether it may hold dates that only Spark converts
    spark_types: bool = False  # whether Spark gives some column another type than Arrow does

    @property
    def needs_spark(self) -> bool:
        return self.old_calendar or self.spark_types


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
    spelled: Mapping[str, str] = field(default_factory=dict)  # the file's own names for columns

    @staticmethod
    def of(footer: Footer, piece: Piece, schema: pa.Schema, listing: Listing) -> FilePiece:
        """For a file whose columns may be other ones than the table's, or in another case."""
        own = _by_table_name(footer.schema.names, schema.names)
        lacks = frozenset(schema.names) - own.keys()
        spelled = {name: written for name, written in own.items() if name != written}
        stamp = listing.stamps.get(footer.file)
        return FilePiece(footer.file, piece, schema, listing.keys, lacks, stamp, spelled)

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
        stored = [name for name in columns if name not in constants]
        try:
            for batch in self.piece([self.spelled.get(name, name) for name in stored]):
                batch = batch.rename_columns(stored) if self.spelled and stored else batch
                for start in range(0, len(batch), BATCH_ROWS):
                    yield _fit(batch.slice(start, BATCH_ROWS), columns, types, constants)
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"Cannot read {self.file}: {error}") from error


def _fit(
    batch: pa.RecordBatch,
    names: Sequence[str],
    types: Sequence[pa.DataType],
    constants: Mapping[str, str | None],
) -> pa.RecordBatch:
    def column(name: str, type: pa.DataType) -> pa.Array:
        if name not in constants:
            array = batch.column(name)
            return array if plain_type(array.type) == type else _cast(array, type)
        if (text := constants[name]) is None:
            return pa.nulls(len(batch), type)
        return pa.repeat(pa.array([text]).cast(type)[0], len(batch))

    if not names:
        return batch.select([])
    return pa.RecordBatch.from_arrays(
        list(map(column, names, types, strict=True)), names=list(names)
    )


def in_types(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch's columns, by position, with exactly the schema's names and types."""
    return pa.record_batch(
        list(map(_cast, batch.columns, schema.types, strict=True)), schema=schema
    )


def _cast(array: pa.Array, type: pa.DataType) -> pa.Array:
    """A whole number beside other files' floats is rounded, and so is a time to Spark's units."""
    return array.cast(type, safe=not (pa.types.is_floating(type) or _coarser(type, array.type)))


def _coarser(type: pa.DataType, than: pa.DataType) -> bool:
    return getattr(than, "unit", None) == "ns" and pa.types.is_temporal(type)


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


def table_schema(footers: Iterable[Footer], listing: Listing) -> pa.Schema:
    """The files' columns, each spelled as in the first file that has it, then the partitions'."""
    schemas: dict[str, pa.Schema] = {}
    names: dict[str, None] = {}
    last = None
    for footer in footers:
        if last is None or not footer.schema.equals(last):
            last = footer.schema
            known = {own: name for name, own in _by_table_name(last.names, list(names)).items()}
            fields = [column.with_name(known.get(column.name, column.name)) for column in last]
            schemas[footer.file] = pa.schema(fields)
            names |= dict.fromkeys(schemas[footer.file].names)
    return with_partitions(merged_schema(schemas), listing, typed=True)


def _by_table_name(written: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """A file's names for the table's columns that it has. As in Spark, `X` stands for `x`."""
    own, unclaimed = set(written), {name.lower(): name for name in sorted({*written} - {*names})}
    found = {name: name if name in own else unclaimed.pop(name.lower(), None) for name in names}
    return {name: spelling for name, spelling in found.items() if spelling is not None}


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

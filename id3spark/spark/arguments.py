"""The arguments of the scoring UDF: how the used columns leave the JVM, and arrive in a task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from id3spark.core.matching import match_columns
from id3spark.core.model import Model
from id3spark.core.values import storage_type
from id3spark.errors import UserError
from id3spark.spark import udfs
from id3spark.spark.crossing import Crossing, column, packed

# From a batch of the UDF's arguments to one array per used column.
Unpack = Callable[[Model, Sequence[pa.Array]], Sequence[pa.Array]]

_INSTANT = pa.timestamp("us", "UTC")
_GATHER_ROWS, _GATHER_BYTES = 50_000, 16 << 20


class Arguments(NamedTuple):
    frame: DataFrame  # the input, with the `temporary` columns after its own
    temporary: list[str]
    columns: list[Column]
    unpack: Unpack


def frame_arguments(frame: DataFrame, names: Sequence[str]) -> Arguments:
    """The last argument is the packs' total size, which tasks ignore.

    Spark folds an expression that is used once into the UDF's own step, which then reads and
    queues every column on its own, at more than twice the cost. Measuring the packs uses each a
    second time. It also gives the UDF of a single leaf an argument, and so a number of rows.
    """
    if udfs.THROUGH_PANDAS:
        return _through_pandas(frame, names)
    crossing, packs = packed(frame, names)
    frame, temporary, size = _with_packs(frame, crossing, packs)
    columns = [*map(F.col, temporary), size]
    return Arguments(frame, temporary, columns, lambda _, arrays: crossing.unpack(arrays[:-1]))


def _with_packs(
    frame: DataFrame, crossing: Crossing, packs: Sequence[Column]
) -> tuple[DataFrame, list[str], Column]:
    names = [f"_id3spark_pack{number}" for number in range(len(packs))]
    sizes = [
        f"{'octet_length' if text else 'size'}({name})"
        for name, (text, _) in zip(names, crossing.packs, strict=True)
    ]
    frame = frame.select("*", *(p.alias(n) for p, n in zip(packs, names, strict=True)))
    return frame, names, F.expr(" + ".join(["0", *sizes]))


def gathered(batches: Iterable[Sequence[pa.Array]]) -> Iterator[list[pa.Array]]:
    """Join Spark's small batches, in which the fixed cost per column outweighs the rows'."""
    held: list[Sequence[pa.Array]] = []
    rows = size = 0
    for arrays in batches:
        # Through pandas, a column's type depends on the values in its batch.
        unlike = held and [a.type for a in arrays] != [a.type for a in held[0]]
        if unlike or rows >= _GATHER_ROWS or size >= _GATHER_BYTES:
            yield list(map(pa.concat_arrays, zip(*held, strict=True)))
            held, rows, size = [], 0, 0
        held.append(arrays)
        rows, size = rows + len(arrays[0]), size + sum(array.nbytes for array in arrays)
    if held:
        yield list(map(pa.concat_arrays, zip(*held, strict=True)))


def sql_arguments(time_zone: str) -> Unpack:
    """A query gives the used columns in order, or one struct in which they are found by name."""
    return partial(_from_sql, time_zone if udfs.THROUGH_PANDAS else None)


def _from_sql(zone: str | None, model: Model, arguments: Sequence[pa.Array]) -> Sequence[pa.Array]:
    if pa.types.is_struct(arguments[0].type) and len(arguments) == 1:
        row = pa.RecordBatch.from_arrays(arguments[0].flatten(), arguments[0].type.names)
        arguments = [row[name] for name in match_columns(model, row.schema)]
    columns = [model.features[feature] for feature in model.used]
    if columns and len(arguments) != len(columns):
        raise UserError(
            f"The function takes struct(*), or the columns {', '.join(c.name for c in columns)}."
        )
    # pandas gives an instant as the time on the session's clock, with no zone.
    return [
        pc.assume_timezone(array, zone, ambiguous="earliest")
        if zone and pa.types.is_timestamp(array.type) and storage_type(used.storage) == _INSTANT
        else array
        for used, array in zip(columns, arguments, strict=False)
    ]


def _through_pandas(frame: DataFrame, names: Sequence[str]) -> Arguments:
    """pandas rounds long integers that stand beside a null, and shifts instants: send digits."""
    types = {field.name: field.dataType for field in frame.schema}
    texts = [name for name in names if isinstance(types[name], T.StringType | T.LongType)]
    instants = [name for name in names if isinstance(types[name], T.TimestampType)]
    others = sorted(set(names).difference(texts, instants))
    crossing = Crossing.of([T.StringType()] * len(texts))
    frame, temporary, size = _with_packs(frame, crossing, crossing.pack(texts))
    count = len(temporary)
    micros = [F.unix_micros(column(name)).cast("string") for name in instants]

    def unpack(model: Model, arguments: Sequence[pa.Array]) -> Sequence[pa.Array]:
        arrays = [*crossing.unpack(arguments[:count]), *arguments[count:-1]]
        by_name = dict(zip([*texts, *instants, *others], arrays, strict=True))
        by_name |= {name: by_name[name].cast(pa.int64()).cast(_INSTANT) for name in instants}
        return [by_name[name] for name in names]

    columns = [*map(F.col, temporary), *micros, *map(column, others), size]
    return Arguments(frame, temporary, columns, unpack)

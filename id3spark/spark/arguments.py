"""The arguments of the scoring UDF: how the used columns leave the JVM, and arrive in a task."""

from collections.abc import Callable, Sequence
from functools import partial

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


def frame_arguments(frame: DataFrame, names: Sequence[str]) -> tuple[list[Column], Unpack]:
    if not names:  # a UDF needs an argument to know the number of rows
        return [F.lit(True)], lambda model, arguments: []
    if udfs.THROUGH_PANDAS:
        return _through_pandas(frame, names)
    crossing, packs = packed(frame, names)
    return packs, lambda model, arguments: crossing.unpack(arguments)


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


def _through_pandas(frame: DataFrame, names: Sequence[str]) -> tuple[list[Column], Unpack]:
    """pandas rounds long integers that stand beside a null, and shifts instants: send digits."""
    types = {field.name: field.dataType for field in frame.schema}
    texts = [name for name in names if isinstance(types[name], T.StringType | T.LongType)]
    instants = [name for name in names if isinstance(types[name], T.TimestampType)]
    others = sorted(set(names).difference(texts, instants))
    crossing = Crossing.of([T.StringType()] * len(texts))
    packs, count = crossing.pack(texts), len(crossing.packs)
    micros = [F.unix_micros(column(name)).cast("string") for name in instants]

    def unpack(model: Model, arguments: Sequence[pa.Array]) -> Sequence[pa.Array]:
        arrays = [*crossing.unpack(arguments[:count]), *arguments[count:]]
        by_name = dict(zip([*texts, *instants, *others], arrays, strict=True))
        by_name |= {name: by_name[name].cast(pa.int64()).cast(_INSTANT) for name in instants}
        return [by_name[name] for name in names]

    return [*packs, *micros, *map(column, others)], unpack

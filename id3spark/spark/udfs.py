"""A function over Arrow batches as a vectorised UDF, on Spark 4.0 too, which has only pandas'."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

# From batches of arguments to batches of results: as many rows, in runs of any length.
BatchFunction = Callable[[Iterator[tuple[pa.Array, ...]]], Iterator[pa.RecordBatch]]
Udf = Any  # pyspark has no public type for what its decorators return

THROUGH_PANDAS = not hasattr(F, "arrow_udf")
_SIGNED = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def batch_udf(function: BatchFunction, schema: pa.Schema) -> Udf:
    """The UDF gives a struct with the fields of `schema`, in the nearest types that Spark has."""
    schema = pa.schema([(field.name, _SIGNED.get(field.type, field.type)) for field in schema])
    struct = from_arrow_schema(schema, prefer_timestamp_ntz=True)

    def arrow(batches: Iterator[tuple[pa.Array, ...]]) -> Iterator[pa.Array]:
        for result in function(map(_as_tuple, batches)):
            yield result.cast(schema).to_struct_array()

    def pandas(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        for result in arrow(tuple(map(_from_pandas, _as_tuple(batch))) for batch in batches):
            yield pa.RecordBatch.from_struct_array(result).to_pandas(types_mapper=_kept_in_arrow)

    if THROUGH_PANDAS:
        return F.pandas_udf(pandas, struct)  # type: ignore[attr-defined]
    return F.arrow_udf(arrow, struct)  # type: ignore[attr-defined]


def _as_tuple(arguments: Any) -> tuple[Any, ...]:
    return arguments if isinstance(arguments, tuple) else (arguments,)


def _from_pandas(argument: pd.Series | pd.DataFrame) -> pa.Array:
    if isinstance(argument, pd.DataFrame):
        return pa.RecordBatch.from_pandas(argument, preserve_index=False).to_struct_array()
    return pa.Array.from_pandas(argument)


def _kept_in_arrow(type: pa.DataType) -> pd.ArrowDtype | None:
    """Lists and texts would become a Python object per row."""
    return pd.ArrowDtype(type) if pa.types.is_list(type) or pa.types.is_string(type) else None

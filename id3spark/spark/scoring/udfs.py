"""A function over Arrow batches as a vectorised UDF."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F

from id3spark.spark.engine.crossing import nearest_types, spark_schema
from id3spark.spark.session.pandas_warning import without_pandas_warning

# From batches of arguments to batches of results: as many rows, in runs of any length.
BatchFunction = Callable[[Iterator[tuple[pa.Array, ...]]], Iterator[pa.RecordBatch]]
Udf = Any  # pyspark has no public type for what its decorators return


def batch_udf(function: BatchFunction, schema: pa.Schema) -> Udf:
    """The UDF gives a struct with the fields of `schema`, in the nearest types that Spark has."""
    schema, struct = nearest_types(schema), spark_schema(schema)

    def arrow(batches: Iterator[tuple[pa.Array, ...]]) -> Iterator[pa.Array]:
        for result in function(map(_as_tuple, batches)):
            yield result.cast(schema).to_struct_array()

    with without_pandas_warning():
        return F.arrow_udf(arrow, struct)  # type: ignore[attr-defined]


def _as_tuple(arguments: Any) -> tuple[Any, ...]:
    return arguments if isinstance(arguments, tuple) else (arguments,)

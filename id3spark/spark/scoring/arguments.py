"""The arguments of the scoring UDF: how the used columns leave the JVM, and arrive in a task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from id3spark.core.batches import gathered
from id3spark.core.scoring.matching import match_columns
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.spark.engine.crossing import packed

# From a batch of the UDF's arguments to one array per used column.
Unpack = Callable[[Model, Sequence[pa.Array]], Sequence[pa.Array]]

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
    crossing, packs = packed(frame, names)
    temporary = [f"_id3spark_pack{number}" for number in range(len(packs))]
    sizes = [
        f"{'octet_length' if text else 'size'}({name})"
        for name, (text, _) in zip(temporary, crossing.packs, strict=True)
    ]
    frame = frame.select("*", *(p.alias(n) for p, n in zip(packs, temporary, strict=True)))
    columns = [*map(F.col, temporary), F.expr(" + ".join(["0", *sizes]))]
    return Arguments(frame, temporary, columns, lambda _, arrays: crossing.unpack(arrays[:-1]))


def larger_batches(batches: Iterable[Sequence[pa.Array]]) -> Iterator[list[pa.Array]]:
    """Join Spark's small batches, in which the fixed cost per column outweighs the rows'."""
    records = (pa.record_batch(list(b), list(map(str, range(len(b))))) for b in batches)
    for group in gathered(records, _GATHER_ROWS, _GATHER_BYTES):
        yield pa.concat_batches(group).columns


def sql_arguments(model: Model, arguments: Sequence[pa.Array]) -> Sequence[pa.Array]:
    """A query gives the used columns in order, or one struct in which they are found by name."""
    if pa.types.is_struct(arguments[0].type) and len(arguments) == 1:
        row = pa.RecordBatch.from_arrays(arguments[0].flatten(), arguments[0].type.names)
        return [row[name] for name in match_columns(model, row.schema)]
    names = [column.name for column in model.used_columns]
    if names and len(arguments) != len(names):
        raise UserError(f"The function takes struct(*), or the columns {', '.join(names)}.")
    return arguments[: len(names)]

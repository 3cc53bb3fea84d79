"""A table's rows as each reader gives them, in one order."""

import pyarrow as pa
import pyarrow.parquet as pq

from id3spark.io.tables.opening import open_table


def in_order(rows):
    return sorted(rows, key=lambda row: str(list(row.values())))


def from_batches(table, columns=None):
    items = table.batches(columns or table.schema.names).collect("read")
    return in_order(row for _, batch in items for row in batch.to_pylist())


def from_frame(frame):
    table = frame.toArrow()
    utc = pa.timestamp("us", "UTC")
    types = [utc if getattr(type, "tz", None) else type for type in table.schema.types]
    return in_order(table.cast(pa.schema(zip(table.column_names, types, strict=True))).to_pylist())


def from_local(source):
    return from_batches(open_table(source))


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)

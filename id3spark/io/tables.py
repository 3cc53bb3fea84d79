"""Opening files as a table that this process reads."""

from dataclasses import dataclass

import pyarrow as pa

from id3spark.core.spelling import Spelling
from id3spark.core.table import LocalTable
from id3spark.errors import UserError
from id3spark.io.source import Source


@dataclass(frozen=True)
class FileTable(LocalTable):
    """Without a `header`, the columns are c1, c2, ... and only their positions mean anything."""

    files: tuple[str, ...] = ()
    header: bool = True


def open_table(source: Source) -> FileTable:
    if source.input is None:
        raise UserError("The local engine reads files: give --input.")
    if source.input.endswith(".parquet"):
        import pyarrow.parquet as pq

        whole = LocalTable.of(pq.ParquetFile(source.input).read())
        return FileTable(whole.schema, whole.pieces, None, (source.input,))
    from pyarrow import csv

    header = source.header != "no"
    names = csv.open_csv(source.input).schema.names
    names = names if header else [f"c{i + 1}" for i in range(len(names))]
    cells = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    rows = csv.ReadOptions(column_names=names, skip_rows=int(header))
    whole = LocalTable.of(csv.read_csv(source.input, rows, convert_options=cells))
    return FileTable(whole.schema, whole.pieces, Spelling(), (source.input,), header)

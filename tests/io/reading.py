"""Opening files as the local engine does."""

from pathlib import Path

from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table

SAMPLES = Path(__file__).parent / "samples"


def rows_of(table):
    names = table.schema.names
    batches = [batch for piece in table.pieces for batch in piece(names)]
    return [list(row.values()) for batch in batches for row in batch.to_pylist()]


def read(path, content=None, **settings):
    """The names and then the rows of a file, which is first written if there is `content`."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = open_table(Source(str(path), **settings))
    return [table.schema.names, *rows_of(table)]

"""Reading one version of a Delta table through the deltalake library."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
lazy from deltalake import DeltaTable

from id3spark.core.table import LocalTable
from id3spark.errors import UserError
from id3spark.io.tables.pieces import BATCH_ROWS, FilePiece, merged_schema
from id3spark.wording import named

log = logging.getLogger("id3spark")

_TIME_TRAVEL = ("versionasof", "timestampasof")  # Spark takes options in any letter case


@dataclass(frozen=True)
class DeltaPiece:
    """All rows. The library decodes the files on threads of its own."""

    root: str
    table: DeltaTable

    def __call__(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with _reading(self.root):
            scan = self.table.scan(
                list(columns) or None,
                session_config={"datafusion.execution.batch_size": BATCH_ROWS},
            )
            yield from pa.RecordBatchReader.from_stream(scan)


def open_delta(root: str, options: Mapping[str, str]) -> LocalTable:
    wanted = {key.lower(): value for key, value in options.items()}
    if len(options) > 1 or not wanted.keys() <= set(_TIME_TRAVEL):
        raise UserError(
            f"For a Delta table on the local engine, {named('input_options')} takes either "
            f"versionAsOf or timestampAsOf, not {' and '.join(options)}."
        )
    version, moment = map(wanted.get, _TIME_TRAVEL)
    if version is not None and not version.isdecimal():
        raise UserError(f"versionAsOf takes a whole number, not {version!r}.")
    with _reading(root):
        table = DeltaTable(root, version=None if version is None else int(version))
        if moment is not None:
            _travel(table, root, moment)
        schema = merged_schema({root: pa.schema(table.schema().to_arrow())})
    log.info("%s: reading version %d of the Delta table.", root, table.version())
    return LocalTable(schema, [FilePiece(root, DeltaPiece(root, table), schema, ())], None, (root,))


def _travel(table: DeltaTable, root: str, text: str) -> None:
    """Go to the last version at or before a time. Before the first, deltalake gives the first."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(
            f"timestampAsOf takes a time such as 2024-01-31 10:00, not {text!r}."
        ) from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    table.load_as_version(moment)
    commit = next(table.history(1), {})
    if (made := datetime.fromtimestamp(commit.get("timestamp", 0) / 1000, UTC)) > moment:
        raise UserError(
            f"The Delta table {root} has no version as old as {text}: the oldest is of "
            f"{made.isoformat(' ', 'milliseconds')}."
        )


@contextmanager
def _reading(root: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise UserError(
            f"{root} is a Delta table. The local engine reads it with the deltalake library: "
            'pip install "id3spark[delta]".'
        ) from None
    except UserError:
        raise
    except Exception as error:  # deltalake raises plain exceptions as well as its own
        raise UserError(f"Cannot read the Delta table {root}: {error}") from None

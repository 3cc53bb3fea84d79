"""Where `id3spark score` publishes: a folder or a catalog table, and a copy of the report."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple, cast
from urllib.parse import unquote

from id3spark.cli.engine import Runtime
from id3spark.cli.score_settings import Scoring
from id3spark.core.table import LocalTable, Table
from id3spark.errors import UserError
from id3spark.io.files import local_path
from id3spark.io.scores.partitions import partition_folders, refuse_mixture
from id3spark.io.scores.parts import Written, write_parts
from id3spark.io.scores.rows import OutputRows
from id3spark.io.source import Source
from id3spark.io.storage.filesystems import RenamingStorage, errors_named
from id3spark.io.storage.publishing import Destination
from id3spark.io.storage.switching import SUCCESS
from id3spark.io.table_formats import find_table
from id3spark.wording import named
lazy from id3spark.spark.engine.table import SparkTable
lazy from id3spark.spark.scoring.writing import write_rows, write_scores
lazy from id3spark.spark.storage.tables import TableDestination

_REPORT_START = b'{\n  "id3spark_report": '


class NoColumns(LocalTable):
    """An empty day that does not even name its columns, such as a file of no bytes."""


class Staged(NamedTuple):
    """Scores that are written but not published. A folder's get `files` beside them."""

    written: Written
    files: dict[str, bytes]


class FolderOutput:
    """`--output`, checked on construction."""

    def __init__(
        self, runtime: Runtime, scoring: Scoring, partition: dict[str, str], table: Table
    ) -> None:
        self._runtime, self._table = runtime, table
        self._destination = destination = Destination(
            scoring.output, "scores", scoring.overwrite, runtime.spark, partition_folders(partition)
        )
        self.name = destination.name
        if logged := find_table([destination.path], destination.storage.names):
            raise UserError(
                f"{self.name} lies in {logged}, which shows only the files in its log. Write to "
                f"that table with {named('output_table')}, or name another {named('output')}."
            )
        destination.check(_protected(scoring, table))
        refuse_mixture(destination.storage, destination.path, partition)
        if partition:
            destination.repair_neighbours()

    def stage(self, rows: OutputRows) -> AbstractContextManager[Staged]:
        return self._stage(partial(self._write, rows))

    def stage_nothing(self, nothing: Written) -> AbstractContextManager[Staged]:
        """There is no part file, since a guess at its columns could mislead a table's readers."""
        return self._stage(lambda _: nothing)

    @contextmanager
    def _stage(self, write: Callable[[str], Written]) -> Iterator[Staged]:
        with self._destination.stage() as folder:
            yield (staged := Staged(write(folder), {}))
            with errors_named(self.name):
                for name, data in {**staged.files, SUCCESS: b""}.items():
                    self._destination.storage.write(f"{folder}/{name}", data)

    def _write(self, rows: OutputRows, folder: str) -> Written:
        if self._runtime.spark is None:
            return write_parts(self._table, rows, folder)
        storage = cast(RenamingStorage, self._destination.storage)
        return write_scores(cast("SparkTable", self._table), rows, storage, folder)


class TableOutput:
    """`--output-table`, checked on construction."""

    def __init__(
        self,
        runtime: Runtime,
        scoring: Scoring,
        partition: dict[str, str],
        table: Table,
        source: Source,
    ) -> None:
        if runtime.spark is None:
            raise UserError(f"{named('output_table')} needs {named('engine', 'spark')}.")
        self._table = cast("SparkTable", table)
        self._destination = TableDestination(
            runtime.spark, str(scoring.output_table), partition, scoring.overwrite
        )
        self.name = self._destination.name
        frame = runtime.spark.range(0) if isinstance(table, NoColumns) else self._table.frame
        self._destination.check(frame, source.table)

    @contextmanager
    def stage(self, rows: OutputRows) -> Iterator[Staged]:
        with self._destination.stage() as save:
            yield Staged(write_rows(self._table, rows, save), {})

    @contextmanager
    def stage_nothing(self, nothing: Written) -> Iterator[Staged]:
        yield Staged(nothing, {})
        self._destination.empty()


def report_destination(runtime: Runtime, scoring: Scoring, table: Table) -> Destination | None:
    """Where `--report` goes. An earlier report there is replaced without `--overwrite`."""
    if (path := scoring.report) is None:
        return None
    copy = Destination(path, "a report", scoring.overwrite, runtime.spark)
    if not isinstance(copy.storage, RenamingStorage) and local_path(path) is not None:
        copy = Destination(path, "a report", scoring.overwrite)  # on the Connect client's disk
    copy.keep_apart({"the output": [scoring.output] if scoring.output else []})
    copy.overwrite = True
    copy.check(_protected(scoring, table))  # which also repairs a dead run's report
    earlier = copy.storage.read(copy.path)
    copy.overwrite = scoring.overwrite or (earlier or b"").startswith(_REPORT_START)
    copy.check()
    return copy


def _protected(scoring: Scoring, table: Table) -> Mapping[str, Sequence[str]]:
    return {"the input": table.files or _files_behind(table), "the model": (scoring.model,)}


def _files_behind(table: Table) -> list[str]:
    """One file from each folder that a catalog table or a view reads."""
    if isinstance(table, LocalTable):
        return []
    uris = cast("SparkTable", table).frame.inputFiles()
    files = (uri if uri.startswith("file:") else unquote(uri) for uri in uris)  # as `resolve` reads
    return list({os.path.dirname(file): file for file in files}.values())

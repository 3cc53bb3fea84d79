"""Putting scores into a catalog table, all or nothing.

The rows go to a staging table beside it, where they wait for the run's gates. A table that commits
its own writes, as Delta and Iceberg do, then takes them in one overwrite.

A table of plain files has no such commit: Spark deletes the old files before it writes the new. So
the catalog is pointed at the staging table's folder, which is one step; the rows are copied to the
table's own folder, its home; and the catalog is pointed back. A second helper table stands for the
home meanwhile, and tells the next run where that is if this one dies.
"""

import logging
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import replace

from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.catalog import Table

from id3spark.errors import TransientError, UserError
from id3spark.io.storage.runs import Run, new_run
from id3spark.spark.storage.catalog import Slice, quoted
from id3spark.wording import named

log = logging.getLogger("id3spark")


class TableDestination:
    """A table or one partition of it. A table that is not there yet is created."""

    def __init__(
        self, spark: SparkSession, name: str, partition: Mapping[str, str], overwrite: bool
    ) -> None:
        self.name = f"{name} ({_listed(partition)})" if partition else name
        self._target, self._overwrite = Slice.of(spark, name, partition), overwrite
        self._prefix = f"id3spark_{zlib.crc32(self._target.table.lower().encode()):08x}_"

    def check(self, source: DataFrame, source_name: str | None) -> None:
        """Refuse what would fail or do harm."""
        with self._plain_errors():
            if self._target.exists():
                self._check_apart(source, source_name)
                self._check_format(self._target)
                self._check_keys()
                self._check_replaceable()

    @contextmanager
    def stage(self) -> Iterator[Callable[[DataFrame], None]]:
        """A function that takes the rows. They are published if the context ends without error."""
        with new_run() as run:
            try:
                yield lambda rows: self._fill(self._staging(run), rows)
                with self._plain_errors():
                    self._publish(run)
            finally:
                self._clear(run)

    def empty(self) -> None:
        """Publish no rows. A table that is not there stays so, as nothing tells its columns."""
        if self._target.exists():
            with self.stage() as save:
                save(self._target.whole().drop(*self._target.partition).limit(0))

    def _staging(self, run: Run) -> Slice:
        return self._target.sibling(f"{self._prefix}{run.name('_')}_rows")

    def _home(self, run: Run) -> Slice:
        return self._target.sibling(f"{self._prefix}{run.name('_')}_home")

    def _run_in(self, text: str | None) -> Run | None:
        """The run whose helper table a name or a location belongs to."""
        found = re.search(rf"{self._prefix}(\w+)_(rows|home)\b", text or "")
        return found and Run.named(found[1])

    def _check_apart(self, source: DataFrame, source_name: str | None) -> None:
        catalog = self._target.spark.catalog
        own = catalog.getTable(self._target.name)
        if own.isTemporary or own.tableType == "VIEW":
            raise UserError(f"{self.name} is a view. Name a table.")
        same = False
        if source_name and catalog.tableExists(source_name):
            same = _full_name(catalog.getTable(source_name)) == _full_name(own)
        read = set(source.inputFiles())
        if same or (read and not read.isdisjoint(self._target.whole().inputFiles())):
            raise UserError(f"{self.name} is the input. Name another table.")

    def _check_format(self, table: Slice) -> None:
        if not table.replaceable():
            raise UserError(
                f"{self.name} is no table of files, Delta, Iceberg, Hudi or Paimon, so it cannot "
                "be replaced all or nothing. Score into such a table, and load this one from it."
            )

    def _check_keys(self) -> None:
        """Also spell the partition as the table does, so that `01` and `1` are the same number."""
        target, keys = self._target, self._target.keys()
        given = {key.lower(): value for key, value in target.partition.items()}
        if (target.is_files() or not given) and set(map(str.lower, keys)) != set(given):
            layout = f"partitioned by {', '.join(keys)}" if keys else "not partitioned"
            remedy = "Give each key in" if keys else "Leave out"
            raise UserError(f"The table {target.table} is {layout}. {remedy} {named('partition')}.")
        partition = {}
        for field in target.whole().schema:
            if (value := given.pop(field.name.lower(), None)) is not None:
                typed = F.lit(value).try_cast(field.dataType).cast("string")
                if (text := target.spark.range(1).select(typed).collect()[0][0]) is None:
                    kind = field.dataType.simpleString()
                    raise UserError(f"In {target.table}, {field.name} is {kind}, unlike {value!r}.")
                partition[field.name] = text
        if given:
            raise UserError(f"The table {target.table} has no column {min(given)!r}.")
        self._target = replace(target, partition=partition)

    def _check_replaceable(self) -> None:
        if not self._overwrite and not self._target.rows().isEmpty():
            raise UserError(
                f"{self.name} already holds rows. Add {named('overwrite', True)} to replace them."
            )

    def _fill(self, staging: Slice, rows: DataFrame) -> None:
        target = self._target
        with self._plain_errors():
            keys = [F.lit(value).alias(key) for key, value in target.partition.items()]
            if not target.exists():
                staging.create((rows := rows.select("*", *keys)).schema)
                self._check_format(staging)
            else:
                rows = self._conformed(rows.select("*", *keys), target.whole().schema)
                if target.is_files():
                    staging.create_like(target)
                else:
                    replace(staging, partition={}).create(rows.schema, target.provider())
            rows.write.insertInto(staging.name)

    def _conformed(self, rows: DataFrame, schema: T.StructType) -> DataFrame:
        """The rows in the table's order and types. A table of other columns is not ours to fill."""
        types = {field.name.lower(): field.dataType for field in rows.schema}
        wanted = set(map(str.lower, schema.names))
        lacking = [name for name in rows.columns if name.lower() not in wanted]
        extra = [name for name in schema.names if name.lower() not in types]
        if lacking or extra:
            fault = f"lacks the column {lacking[0]!r}" if lacking else f"has a column {extra[0]!r}"
            raise UserError(
                f"The table {self._target.table} {fault}, unlike the scores. Choose their columns "
                f"with {named('keep')}, or name another table."
            )
        keys = set(map(str.lower, self._target.partition))
        for field in schema:
            own = types[field.name.lower()]
            if field.name.lower() not in keys and not _holds(field.dataType, own):
                raise UserError(
                    f"The column {field.name!r} is {field.dataType.simpleString()} in the table "
                    f"{self._target.table}, and {own.simpleString()} in the scores."
                )
        return rows.select([F.col(quoted(f.name)).cast(f.dataType).alias(f.name) for f in schema])

    def _publish(self, run: Run) -> None:
        target, staging = self._target, self._staging(run)
        if not target.exists():
            try:
                target.create(staging.whole().schema)
            except AnalysisException:
                if not target.exists():  # else a run for another partition was quicker
                    raise
        self._check_replaceable()  # again: another run may have finished first
        if not target.is_files():
            staging.whole().writeTo(target.name).overwrite(target.condition())
        elif (location := target.location()) is None:
            target.overwrite_from(staging)  # a new partition is listed only once it is whole
        else:
            earlier = self._run_in(location)
            staging.add()
            self._home(run).create_like(
                target, self._home(earlier).location() if earlier else location
            )
            target.point_at(staging.location())
            self._bring_home(run, target.partition)

    def _bring_home(self, run: Run, partition: Mapping[str, str]) -> None:
        """Copy a run's rows to the folder that they belong in, and point the table back there."""
        slices = self._target, self._staging(run), self._home(run)
        target, staging, home = (replace(one, partition=partition) for one in slices)
        home.overwrite_from(staging)
        if self._run_in(target.location()) != run:
            return  # a later run has replaced these rows, and will point the table home
        if home.rows().count() != staging.rows().count():
            raise TransientError(f"Another run was writing {self.name} at the same time.")
        target.point_at(home.location())

    def _clear(self, own: Run) -> None:
        """Drop the helper tables of this run and of dead ones, whose copies are finished first."""
        try:
            runs = {self._run_in(helper.table) for helper in self._target.siblings(self._prefix)}
            for run in (run for run in runs if run and (run == own or run.over)):
                if (partition := self._pointing_at(run)) is not None:
                    if run == own:
                        continue
                    self._bring_home(run, partition)
                self._home(run).drop()
                self._staging(run).drop()
        except (PySparkException, Py4JError, ConnectionError, TransientError) as error:
            log.warning(f"could not clear away the tables {self._prefix}*: {_reason(error)}")

    def _pointing_at(self, run: Run) -> Mapping[str, str] | None:
        """The partition whose rows the catalog finds in a run's staging table, if there is one."""
        if self._home(run).exists() and self._target.exists():
            for partition in self._staging(run).partitions():
                if self._run_in(replace(self._target, partition=partition).location()) == run:
                    return partition
        return None

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except AnalysisException as error:
            raise UserError(f"Spark cannot write {self.name}: {_reason(error)}") from error


def _holds(table: T.DataType, scores: T.DataType) -> bool:
    """Whether a table's column takes the scores' with no loss, or else fails on an overflow."""
    if table.simpleString() == scores.simpleString():
        return True
    if isinstance(table, T.StringType):
        return isinstance(scores, T.AtomicType)
    if isinstance(scores, T.IntegralType):
        return isinstance(table, T.IntegralType | T.DecimalType)
    return isinstance(scores, T.FloatType) and isinstance(table, T.DoubleType)


def _full_name(table: Table) -> str:
    return ".".join([table.catalog or "", *(table.namespace or ()), table.name]).lower()


def _listed(partition: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(partition.items()))


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(" SQLSTATE")[0]

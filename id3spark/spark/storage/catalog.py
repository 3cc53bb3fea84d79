"""A table of Spark's catalog, or one partition of it, in statements that Connect also runs."""

import re
from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from id3spark.errors import UserError
from id3spark.wording import named

_PART = r"(?:\w+|`(?:[^`]|``)+`)"
# Tables that are a plain folder of files, and those that commit an overwrite in one step.
_FILE_PROVIDERS = ("parquet", "orc", "avro", "csv", "json", "xml", "text", "hive")
_ATOMIC_PROVIDERS = ("delta", "iceberg", "hudi", "paimon")


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


@dataclass(frozen=True)
class Slice:
    """The rows of a table that have the values in `partition`: all rows, if it is empty."""

    spark: SparkSession
    namespace: tuple[str, ...]
    table: str
    partition: Mapping[str, str]

    @staticmethod
    def of(spark: SparkSession, name: str, partition: Mapping[str, str]) -> Slice:
        if not re.fullmatch(rf"{_PART}(\.{_PART})*", name):
            raise UserError(
                f"{named('output_table')} takes a name such as sales.scores, not {name!r}. "
                "Put backticks around a part with other characters."
            )
        parts = [
            part[1:-1].replace("``", "`") if part.startswith("`") else part
            for part in re.findall(_PART, name)
        ]
        return Slice(spark, tuple(parts[:-1]), parts[-1], partition)

    @property
    def name(self) -> str:
        return ".".join(map(quoted, (*self.namespace, self.table)))

    def sibling(self, table: str) -> Slice:
        """The same slice of another table in this namespace."""
        return replace(self, namespace=self._database, table=table)

    @property
    def _database(self) -> tuple[str, ...]:
        """A table that is named by its path, as in delta.`/data/scores`, is in no database."""
        return () if "/" in self.table else self.namespace

    def siblings(self, prefix: str) -> list[Slice]:
        """Those whose names start with a prefix of letters, digits and underscores."""
        within = f"IN {'.'.join(map(quoted, self._database))}" if self._database else ""
        listed = self.spark.sql(f"SHOW TABLES {within} LIKE '{prefix}*'").collect()
        return [self.sibling(row.tableName) for row in listed]

    def exists(self) -> bool:
        """Whether the table does."""
        return self.spark.catalog.tableExists(self.name)

    def whole(self) -> DataFrame:
        return self.spark.table(self.name)

    def condition(self) -> Column:
        condition = F.lit(True)
        for key, value in self.partition.items():
            condition &= F.col(quoted(key)) == F.lit(value)
        return condition

    def rows(self) -> DataFrame:
        self.spark.catalog.refreshTable(self.name)
        return self.whole().where(self.condition())

    def keys(self) -> list[str]:
        """The columns that the table is partitioned by."""
        return [own.name for own in self.spark.catalog.listColumns(self.name) if own.isPartition]

    def partitions(self) -> list[dict[str, str]]:
        """Those of a table of files. One that is not partitioned has the one empty partition."""
        if not self.keys():
            return [{}]
        listed = self.spark.sql(f"SHOW PARTITIONS {self.name}").collect()
        pairs = ([folder.split("=", 1) for folder in path.split("/")] for (path,) in listed)
        return [{unquote(key): unquote(value) for key, value in own} for own in pairs]

    def provider(self) -> str:
        """The table's format. Empty where its catalog names none."""
        return (self._detail("Provider", whole=True) or "").lower()

    def is_files(self) -> bool:
        return self.provider() in _FILE_PROVIDERS

    def replaceable(self) -> bool:
        """Whether its rows can be replaced with no moment in which they are lost."""
        return self.provider() in (*_FILE_PROVIDERS, *_ATOMIC_PROVIDERS)

    def location(self) -> str | None:
        """The folder of a table of files, or of its partition. None if it has no such partition."""
        if self.partition and not self._sql("SHOW PARTITIONS").collect():
            return None
        return self._detail("Location")

    def create(self, schema: StructType, provider: str | None = None) -> None:
        """An empty table, by default in the catalog's own format."""
        nulls = [F.lit(None).cast(field.dataType).alias(field.name) for field in schema]
        writer = self.spark.range(0).select(nulls).writeTo(self.name)
        if self.partition:
            writer = writer.partitionedBy(*(F.col(quoted(key)) for key in self.partition))
        (writer.using(provider) if provider else writer).create()

    def create_like(self, model: Slice, location: str | None = None) -> None:
        """A table of files like another. With a location, dropping it leaves the files."""
        create = f"CREATE TABLE {self.name} LIKE {model.name}"
        if location is None:
            self.spark.sql(create)
        elif self.partition:
            self.spark.sql(f"{create} LOCATION :at", {"at": model._detail("Location", whole=True)})
            self._sql("ALTER TABLE", "LOCATION :at", "ADD", at=location)
        else:
            self.spark.sql(f"{create} LOCATION :at", {"at": location})

    def add(self) -> None:
        """Make sure of the partition, which an insert of no rows does not create."""
        if self.partition:
            self._sql("ALTER TABLE", between="ADD IF NOT EXISTS")

    def point_at(self, location: str | None) -> None:
        self._sql("ALTER TABLE", "SET LOCATION :at", at=location)
        self.spark.catalog.refreshTable(self.name)

    def overwrite_from(self, source: Slice) -> None:
        """Spark deletes the slice's files first, and then writes the new ones."""
        keys = set(map(str.lower, self.partition))
        columns = [quoted(name) for name in self.whole().columns if name.lower() not in keys]
        self._sql("INSERT OVERWRITE TABLE", f"SELECT {', '.join(columns)} FROM {source.name}")

    def drop(self) -> None:
        self.spark.sql(f"DROP TABLE IF EXISTS {self.name}")

    def _sql(self, verb: str, rest: str = "", between: str = "", **values: str | None) -> DataFrame:
        """`VERB table BETWEEN PARTITION (...) REST`. Values travel as parameters, not as text."""
        pairs = [f"{quoted(key)} = :key{place}" for place, key in enumerate(self.partition)]
        values |= {f"key{place}": value for place, value in enumerate(self.partition.values())}
        spec = f"PARTITION ({', '.join(pairs)})" if pairs else ""
        return self.spark.sql(f"{verb} {self.name} {between} {spec} {rest}", values or None)

    def _detail(self, key: str, whole: bool = False) -> str | None:
        described = (replace(self, partition={}) if whole else self)._sql("DESCRIBE TABLE EXTENDED")
        details = False  # the columns come first, and one of them may have the key's name
        for name, value, _ in described.collect():
            details |= name.startswith("# Detailed")
            if details and name == key:
                return value
        return None

"""The engine that a command runs on. Spark starts when it is first needed."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from copy import replace
from dataclasses import dataclass
from functools import cached_property
from typing import Any

lazy from pyspark.sql import SparkSession

from id3spark.errors import UserError
from id3spark.io.files import local_path
from id3spark.io.source import Source, key_values
from id3spark.options import Options, option
from id3spark.wording import named
lazy from id3spark.core.table import Table
lazy from id3spark.core.trees.model import Model
lazy from id3spark.io.models import load_model
lazy from id3spark.io.tables.opening import open_table
lazy from id3spark.spark.reading.opening import open_frame
lazy from id3spark.spark.session.broadcast import Broadcast
lazy from id3spark.spark.session.starting import session


@dataclass(frozen=True)
class Engine(Options):
    """Where the command runs."""

    engine: str = option(
        "spark", "text", "Run on Spark, or in this process with no JVM.", choices=("spark", "local")
    )
    master: str | None = option(
        None, "text", "Spark's master URL. Default: spark-submit's, or all cores of this machine."
    )
    remote: str | None = option(None, "text", "A Spark Connect server, such as sc://host:15002.")
    spark_conf: tuple[str, ...] = option(
        (), "list", "Spark properties, such as spark.driver.memory=8g,spark.ui.enabled=true."
    )
    quiet: bool = option(False, "bool", "Print warnings, but no progress.")
    verbose: bool = option(False, "bool", "Also print Spark's own log.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.master and self.remote:
            raise UserError(f"Give {named('master')} or {named('remote')}, not both.")
        if self.engine == "local" and (self.master or self.remote):
            cluster = named("master" if self.master else "remote")
            raise UserError(f"{cluster} needs {named('engine', 'spark')}.")
        if self.spark_conf and "=" not in self.spark_conf[0]:
            raise UserError(f"{named('spark_conf')} takes KEY=VALUE, not {self.spark_conf[0]!r}.")


class Runtime:
    """`with Runtime(given[Engine]) as runtime:` stops the Spark session if it started one.

    With `catalog`, a session that it starts keeps its tables in a metastore, as Spark's shells do.
    """

    def __init__(self, engine: Engine, catalog: bool = False) -> None:
        self.engine, self._catalog = engine, catalog
        self._stack = ExitStack()

    def __enter__(self) -> Runtime:
        return self

    def __exit__(self, *error: Any) -> None:
        if type(error[1]).__name__ == "Py4JError" and "spark" in vars(self):
            self._stack.callback(self._probe)
        self._stack.__exit__(*error)

    def _probe(self) -> None:
        """py4j may report a dead JVM as a missing class. A second call fails plainly."""
        _ = self.spark and self.spark.version

    @cached_property
    def spark(self) -> SparkSession | None:
        """The session, or None on the local engine. It also says which file system a path is on."""
        if self.engine.engine == "local":
            return None
        engine, conf = self.engine, key_values(self.engine.spark_conf)
        remote = engine.remote or (not engine.master and os.environ.get("SPARK_REMOTE"))
        if self._catalog and not str(remote).startswith("sc:"):  # a server has its own
            conf.setdefault("spark.sql.catalogImplementation", "hive")
        return self._stack.enter_context(
            session(engine.master, engine.remote, conf, engine.verbose)
        )

    def open(self, source: Source, scratch: str | None = None) -> Table:
        """The table that `source` names, on this engine."""
        if self.spark is None:
            return open_table(source)
        return replace(open_frame(self.spark, source), scratch=scratch)

    def send[Sent](self, value: Sent) -> Callable[[], Sent]:
        """A function that gives the value in a task. A large value travels once."""
        if self.spark is None:
            return lambda: value
        return Broadcast.of(value, self.spark).open

    def load(self, path: str) -> Model:
        """A model, from where this engine would have saved it."""
        return load_model(path, self.spark)

    def load_nearby(self, path: str) -> Model:
        """A model, for a command that may need no Spark: only a URI starts it."""
        return load_model(path, self.spark if local_path(path) is None else None)

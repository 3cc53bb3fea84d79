"""Databases that run exported SQL on an Arrow table. Servers listen only on a Unix socket."""

import datetime as dt
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pymysql
import pytest
import sqlglot

from id3spark.export.render import render
from tests.export.support import assert_agrees, scored


class Database:
    """`types` replace the SQL types of some columns. Sessions start in UTC."""

    dialect = ""
    mark = "%s"

    def __init__(self, connection):
        self.connection = connection

    def execute(self, statement):
        cursor = self.connection.cursor()
        cursor.execute(statement)
        return [row[0] for row in cursor.fetchall()] if cursor.description else []

    def load(self, table, **types):
        table = table.append_column("_row", pa.array(range(len(table))))
        columns = [
            f"{self._name(f.name)} {types.get(f.name) or self._type(f.type)}" for f in table.schema
        ]
        self.execute("DROP TABLE IF EXISTS t")
        self.execute(f"CREATE TABLE t ({', '.join(columns)})")
        rows = [list(map(self._cell, row.values())) for row in table.to_pylist()]
        marks = ", ".join([self.mark] * len(columns))
        self.connection.cursor().executemany(f"INSERT INTO t VALUES ({marks})", rows)

    def predict(self, model, probability=None):
        expression = render(model, "sql", dialect=self.dialect, probability=probability)
        return self.execute(f"SELECT {expression} AS found FROM t ORDER BY _row")

    def check(self, model, table, **types):
        """The database predicts for the table what scoring does."""
        table = self.storable(table)
        self.load(table, **types)
        found = self.predict(model)
        if pa.types.is_temporal(kind := scored(model, table[:0])["prediction"].type):
            found = pa.array(found).cast(pa.timestamp("us")).cast(kind).to_pylist()
        elif pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            found = pa.array(found).cast(pa.float64()).cast(kind, safe=False).to_pylist()
        assert_agrees(found, model, table)

    def check_probability(self, model, table, place=0):
        table = self.storable(table)
        self.load(table)
        wanted = [row[place] for row in scored(model, table)["probability"].to_pylist()]
        found = self.predict(model, model.classes[place].as_py())
        np.testing.assert_allclose(np.array(found, float), wanted, rtol=1e-12, atol=1e-15)

    @contextmanager
    def in_zone(self, zone):
        self._set_zone(zone)
        try:
            yield
        finally:
            self._set_zone("UTC")

    def storable(self, table):
        return table

    def _set_zone(self, zone):
        self.execute(f"SET TIME ZONE '{zone}'")

    def _name(self, name):
        return sqlglot.exp.to_identifier(name, quoted=True).sql(self.dialect)

    def _type(self, arrow):
        if pa.types.is_timestamp(arrow):
            return "TIMESTAMPTZ" if arrow.tz else "TIMESTAMP"
        if pa.types.is_decimal(arrow):
            return f"DECIMAL({arrow.precision}, {arrow.scale})"
        names = {"string": "TEXT", "int64": "BIGINT", "bool": "BOOLEAN", "date32[day]": "DATE"}
        return (names | {"double": "DOUBLE PRECISION", "float": "FLOAT(24)"})[str(arrow)]

    def _cell(self, cell):
        return cell


class DuckDB(Database):
    dialect, error = "duckdb", duckdb.Error

    def __init__(self):
        super().__init__(duckdb.connect(config={"threads": 1}))
        self._set_zone("UTC")

    def execute(self, statement):
        result = self.connection.sql(statement)
        return [] if result is None else result.to_arrow_table().column(0).to_pylist()

    def load(self, table, **types):
        numbered = table.append_column("_row", pa.array(range(len(table))))
        self.connection.register("arrow", numbered)
        self.execute("CREATE OR REPLACE TABLE t AS SELECT * FROM arrow")
        for name, type in types.items():
            self.execute(f"ALTER TABLE t ALTER {self._name(name)} TYPE {type}")


class SQLite(Database):
    dialect, error, mark = "sqlite", sqlite3.Error, "?"

    def __init__(self):
        super().__init__(sqlite3.connect(":memory:"))

    def storable(self, table):
        """Its floats are all doubles."""
        wide = [f.with_type(pa.float64()) if f.type == pa.float32() else f for f in table.schema]
        return table.cast(pa.schema(wide))

    def _set_zone(self, zone):
        """SQLite has no session zone."""

    def _type(self, arrow):
        return ""

    def _cell(self, cell):
        return cell if isinstance(cell, int | float | None) else str(cell)


class Spark(Database):
    dialect = "spark"

    def __init__(self, session):
        from pyspark.errors import PySparkException

        super().__init__(session)
        self.error = PySparkException

    def load(self, table, **types):
        from pyspark.sql.pandas.types import from_arrow_schema

        table = table.append_column("_row", pa.array(range(len(table))))
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        frame = self.connection.createDataFrame(table, schema)
        for name, type in types.items():
            frame = frame.withColumn(name, frame[name].cast(type))
        frame.createOrReplaceTempView("t")

    def execute(self, statement):
        return self.connection.sql(statement).toArrow().column(0).to_pylist()

    @contextmanager
    def in_zone(self, zone):
        with session_in(self.connection, zone):
            yield


@contextmanager
def session_in(spark, zone):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        yield
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)


class Postgres(Database):
    dialect, error = "postgres", psycopg.Error


class MySQL(Database):
    dialect, error = "mysql", pymysql.Error

    def storable(self, table):
        """It has neither NaN nor infinity."""
        for place, column in enumerate(table.columns):
            if pa.types.is_floating(column.type):
                finite = pc.if_else(pc.is_finite(column), column, None)
                table = table.set_column(place, table.field(place), finite)
        return table

    def _set_zone(self, zone):
        """A new server knows no names of zones."""
        offsets = {"UTC": "+00:00", "Asia/Tokyo": "+09:00"}
        self.execute(f"SET time_zone = '{offsets[zone]}'")

    def _type(self, arrow):
        if pa.types.is_timestamp(arrow):
            return "TIMESTAMP(6) NULL" if arrow.tz else "DATETIME(6)"
        return super()._type(arrow)

    def _cell(self, cell):
        zoned = isinstance(cell, dt.datetime) and cell.tzinfo
        return cell.astimezone(dt.UTC).replace(tzinfo=None) if zoned else cell


@contextmanager
def postgres():
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, server = (_program(name, *versions) for name in ("initdb", "postgres"))
    with _folder("postgres") as (folder, user):
        setup = [initdb, "-D", folder / "data", "-U", "test", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(setup, user=user, cwd=folder, check=True, capture_output=True)
        start = [server, "-D", folder / "data", "-k", folder, "-h", "", "-F", "-c", "timezone=UTC"]

        def connect():
            return psycopg.connect(host=folder, user="test", dbname="postgres", autocommit=True)

        with _serving(start, folder, user, connect) as connection:
            yield Postgres(connection)


@contextmanager
def mariadb():
    install, server = (_program(name, "/usr/sbin") for name in ("mariadb-install-db", "mariadbd"))
    with _folder("mysql") as (folder, user):
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        setup = [install, *options, "--auth-root-authentication-method=normal"]
        subprocess.run(setup, user=user, cwd=folder, check=True, capture_output=True)
        start = [server, *options, f"--socket={folder}/socket", "--skip-networking"]

        def connect():
            return pymysql.connect(unix_socket=f"{folder}/socket", user="root", autocommit=True)

        with _serving(start, folder, user, connect) as connection:
            database = MySQL(connection)
            database.execute("CREATE DATABASE scores CHARACTER SET utf8mb4")
            database.execute("USE scores")
            database._set_zone("UTC")
            yield database


def _program(name, *folders):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    if found := shutil.which(name, path=path):
        return found
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"{name} is not installed: apt install postgresql mariadb-server")


@contextmanager
def _folder(account):
    """A folder, and who runs the server in it: the servers refuse to run as root."""
    user = account if os.geteuid() == 0 else None
    # Not pytest's folder, which only its owner may enter and whose path is too long for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)
        yield Path(folder), user


@contextmanager
def _serving(command, folder, user, connect):
    log = folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(command, user=user, cwd=folder, stdout=output, stderr=output)
    try:
        for _ in range(1200):
            assert process.poll() is None, log.read_text()
            try:
                connection = connect()
                break
            except psycopg.OperationalError, pymysql.OperationalError:
                time.sleep(0.1)
        else:
            pytest.fail(f"the server did not start:\n{log.read_text()}")
        with closing(connection):
            yield connection
    finally:
        process.terminate()
        process.wait()

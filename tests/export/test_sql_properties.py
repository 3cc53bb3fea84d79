"""For any small model and any way of deciding, SQL gives scoring's class and probabilities."""

from contextlib import closing

import pytest
from hypothesis import given, settings

from tests.export.databases import DuckDB, SQLite
from tests.export.support import random_cases


@pytest.mark.parametrize("kind", [DuckDB, SQLite])
@settings(max_examples=25)
@given(case=random_cases())
def test_sql_agrees_with_scoring(kind, case):
    model, rows = case
    database = kind()
    with closing(database.connection):
        database.check(model, rows)
        if not model.regression:
            database.check_probability(model, rows, len(model.classes) - 1)

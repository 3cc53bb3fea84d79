"""The text of exported SQL. `test_sql_databases` runs it."""

import dataclasses

import pytest
import sqlglot

from id3spark.errors import UserError
from id3spark.export.render import render
from id3spark.export.sql_dialects import DIALECTS
from tests.core.support import with_rest
from tests.export.databases import Spark
from tests.export.support import awkward_case, balanced, chain, example, fit


def test_a_small_tree_reads_as_its_rules():
    assert render(example("weather8.csv"), "sql").endswith(
        ")), _v -> CASE\n"
        "  WHEN _v.`outlook` = 'overcast' THEN 'yes'\n"
        "  WHEN _v.`outlook` = 'rain' THEN CASE\n"
        "    WHEN _v.`wind` = 'strong' THEN 'no'\n"
        "    WHEN _v.`wind` = 'weak' THEN 'yes'\n"
        "    ELSE 'yes'\n"
        "  END\n"
        "  WHEN _v.`outlook` = 'sunny' THEN 'no'\n"
        "  ELSE 'no'\n"
        "END)[0]\n"
    )


def test_a_rest_branch_is_the_else():
    model = with_rest(fit({"x": [1, 2, 3], "y": ["a", "b", "c"]}))
    assert render(model, "sql") == (
        "CASE\n  WHEN `x` = 1 THEN 'a'\n  WHEN `x` = 2 THEN 'b'\n  ELSE 'c'\nEND\n"
    )


def test_awkward_rows_in_spark(spark):
    Spark(spark).check(*awkward_case("id3"))


def test_a_deep_chain_does_not_nest():
    assert render(chain(1200), "sql").count("CASE") < 10


def test_a_probability_needs_one_of_the_classes():
    with pytest.raises(UserError, match="--probability names 'yess', which is no class"):
        render(chain(1), "sql", probability="yess")
    with pytest.raises(UserError, match="predicts a number"):
        render(awkward_case("regression")[0], "sql", probability="yes")
    with pytest.raises(UserError, match="--probability belongs to --format sql"):
        render(chain(1), "pmml", probability="yes")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_as_one_expression_with_the_texts_intact(dialect):
    model, _ = awkward_case("forest")
    if dialect == "bigquery":
        with pytest.raises(UserError, match="cannot name the column"):
            render(model, "sql", dialect=dialect)
        plain = dataclasses.replace(model.features[0], name="two words")
        model = dataclasses.replace(model, features=(plain, *model.features[1:]))
    [parsed] = sqlglot.parse(render(model, "sql", dialect=dialect), dialect)
    texts = {text.this for text in parsed.find_all(sqlglot.exp.Literal)}
    texts |= {bytes.fromhex(text.this).decode() for text in parsed.find_all(sqlglot.exp.HexString)}
    assert {"back\\slash", "it's"} <= texts
    names = {column.name for column in parsed.find_all(sqlglot.exp.Column)}
    assert {name for name in names if name[0] != "_"} >= set(model.importance)


def test_refusals():
    with pytest.raises(UserError, match=r"131,071 nodes .* limit for bigquery, 1,000,000"):
        render(balanced(16), "sql", dialect="bigquery")
    with pytest.raises(UserError, match=r"32,767 nodes .* limit for trino"):
        render(balanced(14), "sql", dialect="trino")
    with pytest.raises(UserError, match="Did you mean 'postgres'"):
        render(chain(1), "sql", dialect="postgresql")
    with pytest.raises(UserError, match="takes no --max-depth"):
        render(chain(1), "sql", max_depth=1)
    with pytest.raises(UserError, match="NUL"):
        render(fit({"x": ["\0", "b"], "y": ["a", "b"]}), "sql")
    with pytest.raises(UserError, match="cannot name the column"):
        render(fit({"${x}": ["a", "b"], "y": ["a", "b"]}), "sql")

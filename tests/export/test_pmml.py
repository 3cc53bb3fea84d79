"""The PMML is well formed, and an independent evaluator predicts with it what we predict."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given

from id3spark.errors import UserError
from id3spark.export.pmml import MAX_DEPTH
from id3spark.export.render import render
from tests.deployment.processes import LIMIT
from tests.export.support import (
    AWKWARD,
    DECIDING,
    LEARNED,
    ODD_NAME,
    TEXTS,
    assert_agrees,
    awkward_case,
    chain,
    deciding_case,
    fit,
    learned_case,
    random_cases,
    reference_cases,
    scored,
    spelling_cases,
)


def as_input(table):
    """PMML takes a time as days or microseconds. JSON has no NaN or infinity but as text."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_temporal(column.type):
            column = column.cast(pa.int32() if pa.types.is_date(column.type) else pa.int64())
        columns[name] = [
            json.dumps(cell) if isinstance(cell, float) and not np.isfinite(cell) else cell
            for cell in column.to_pylist()
        ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def by_class(outputs, label):
    """The probabilities. pypmml groups a class's digits, as in `probability_3,000,000,000`."""
    read = partial(re.sub, r"[^-\d]", "") if label.type == "integer" else str
    names = (name.partition("probability_") for name in outputs)
    found = {read(value): outputs[start + value] for _, start, value in names if start}
    return [found[read(value)] for value in label.values]


def assert_evaluator_agrees(cases, folder):
    jobs = [[render(model, "pmml"), as_input(table)] for model, table in cases]
    command = [sys.executable, Path(__file__).with_name("evaluator.py"), folder / "results"]
    subprocess.run(command, input=json.dumps(jobs), text=True, check=True, timeout=LIMIT)
    results = json.loads((folder / "results").read_text())
    for (model, table), result in zip(cases, results, strict=True):
        found = pa.Table.from_pylist(result).to_pydict()
        assert_agrees(found[f"predicted_{model.label.name}"], model, table)
        if not model.regression:
            shares = np.transpose(by_class(found, model.label))
            wanted = scored(model, table)["probability"].to_pylist()
            np.testing.assert_allclose(shares, wanted, atol=1e-9)


def test_a_tree_keeps_its_nodes_and_texts():
    model = fit({ODD_NAME: TEXTS, "y": TEXTS[::-1]})
    root = ElementTree.fromstring(render(model, "pmml"))
    assert root.tag == "{http://www.dmg.org/PMML-4_4}PMML"
    leaves = root.findall("{*}TreeModel/{*}Node/{*}Node")
    assert {leaf[0].get("field") for leaf in leaves} == {f"key({ODD_NAME})"}
    found = {leaf[0].get("value"): leaf.get("score") for leaf in leaves}
    keys = [text if text == "Plain" else text.strip().lower() for text in TEXTS]
    assert found == dict(zip(keys, TEXTS[::-1], strict=True))


def test_a_forest_is_a_mining_model_and_one_of_its_trees_is_not():
    model, _ = awkward_case("forest")
    root = ElementTree.fromstring(render(model, "pmml"))
    trees = root.findall("{*}MiningModel/{*}Segmentation/{*}Segment/{*}TreeModel")
    assert [len(tree.findall(".//{*}Node")) for tree in trees] == list(map(len, model.trees))
    one = ElementTree.fromstring(render(model, "pmml", tree=2))
    assert len(one.findall("{*}TreeModel//{*}Node")) == len(model.trees[2])


def test_refusals():
    with pytest.raises(UserError, match="1,200 levels deep"):
        render(chain(1200), "pmml")
    with pytest.raises(UserError, match="control character"):
        render(fit({"x": ["\x07", "b"], "y": ["a", "b"]}), "pmml")


def large_integer_cases():
    """Beyond 32 bits and beyond a double, as a category and as a class."""
    for large in (3_000_000_000, 2**53 + 1):
        table = pa.table({"x": [1, 2, large, large], "y": ["a", "b", "c", "c"]})
        yield fit(table), pa.table({"x": [1, 2, large, large - 1, -large, None]})
    yield fit({"x": [1, 2], "y": ["a", "b"]}), pa.table({"x": [2, 3_000_000_000]})
    yield fit({"x": ["a", "b"], "y": [1, 3_000_000_000]}), pa.table({"x": ["a", "b"]})


def test_whole_numbers_are_not_left_to_32_bits():
    for model, _ in large_integer_cases():
        assert 'dataType="integer"' not in render(model, "pmml")


@pytest.mark.slow
def test_awkward_rows(tmp_path):
    deepest = chain(MAX_DEPTH), pa.table({"x": np.arange(-1, MAX_DEPTH + 2, 0.5)})
    cases = [*map(awkward_case, AWKWARD), deepest, *spelling_cases(), *large_integer_cases()]
    assert_evaluator_agrees(cases, tmp_path)


@pytest.mark.slow
def test_rest_branches_and_decisions(tmp_path):
    cases = [*map(deciding_case, DECIDING), *map(learned_case, LEARNED)]

    @given(random_cases())
    def collect(case):  # for one run of the evaluator, which starts a JVM
        cases.append(case)

    collect()
    assert_evaluator_agrees(cases, tmp_path)


@pytest.mark.slow
def test_every_public_test_row(reference_data, tmp_path):
    kinds = (
        {"null_values": "?"},
        {"algorithm": "cart", "alpha": 1e-4},
        {"trees": 4, "max_depth": 6},
    )
    sets = reference_cases(reference_data)
    cases = [(fit(training, **settings), test) for _, training, test in sets for settings in kinds]
    assert len(cases) == 42
    assert_evaluator_agrees(cases, tmp_path)

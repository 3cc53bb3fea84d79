import gzip
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reference import data_sets
from tests.core import naive
from tests.core.support import fit, leaves, predict

FEATURES = ["a", "b", "c", "d"]
CELLS = st.sampled_from(["x", "y", "", None])
ROWS = st.lists(
    st.fixed_dictionaries(dict.fromkeys(FEATURES, CELLS) | {"label": st.sampled_from("pqr")}),
    min_size=1,
    max_size=45,
)
LIMITS = st.fixed_dictionaries(
    {},
    optional={
        "max_depth": st.integers(0, 3),
        "min_rows_split": st.integers(2, 8),
        "min_rows_leaf": st.integers(1, 3),
        "min_gain": st.sampled_from([0.05, 0.3]),
    },
)


@given(ROWS, LIMITS, st.integers(1, 5), st.booleans())
def test_the_tree_is_the_naive_one(rows, limits, partitions, level_by_level):
    table = pa.Table.from_pylist(rows, pa.schema([(n, pa.string()) for n in [*FEATURES, "label"]]))
    model = fit(table, partitions, {"level_by_level": level_by_level}, **limits)
    expected = naive.id3(rows, FEATURES, **limits)
    assert leaves(model) == {path: naive.majority(labels) for path, labels in expected.items()}


def test_the_trees_are_wekas(reference_data):
    nominal = [data for data in data_sets(reference_data) if "weka_id3" in data.facts]
    assert len(nominal) == 11
    for data in nominal:
        weka = data.facts["weka_id3"]
        path = reference_data / weka["tree"]
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        model = fit(data.table("train"))
        ours = {
            " & ".join(f"{name}={value}" for name, value in conditions) + f" -> {label}"
            for conditions, label in leaves(model).items()
        }
        theirs = set(text.decode().splitlines())
        rounded = tuple(f"{start} " for start in weka["subtrees_decided_by_rounding"])
        only_ours, only_theirs = (
            {rule for rule in rules if not rule.startswith(rounded)}
            for rules in (ours - theirs, theirs - ours)
        )
        # Where no feature gains anything Weka stops, and we go on.
        stops = tuple(rule.split(" -> ")[0] + " & " for rule in only_theirs)
        assert len(stops) == (9 if data.name == "connect-4" else 0), data.name
        assert all(rule.startswith(stops) for rule in only_ours), data.name
        root_gain = weka["root_information_gain"][weka["root_feature"]]
        assert model.trees[0].gain[0] == pytest.approx(root_gain, abs=1e-6)


def test_xor_is_learned():
    table = {"a": list("0011"), "b": list("0101"), "label": list("nyyn")}
    assert predict(fit(table), table)[0] == table["label"]


def test_a_subtree_that_changes_nothing_collapses():
    model = fit({"a": list("0011"), "label": list("nyny")})
    assert leaves(model) == {(): "n"}


@pytest.mark.parametrize("cities", [40, 5000])
def test_each_city_gets_a_branch(cities):
    city = np.tile(np.arange(cities), 6)
    table = {"city": city.astype(str), "label": city % 7}
    model = fit(table)
    assert len(model.trees[0].leaves) == cities
    assert predict(model, table)[0] == list(table["label"])


def test_a_chain_1200_deep_grows_and_scores():
    table = {"x": np.arange(1201.0), "label": np.arange(1201) % 2}
    model = fit(table)
    assert model.trees[0].depth.max() == 1200
    assert predict(model, table)[0] == list(table["label"])


def test_2500_columns():
    codes = np.random.default_rng(0).integers(3, size=(2500, 300))
    table = {f"c{index}": column for index, column in enumerate(codes)} | {"label": codes[2400]}
    assert {path[0][0] for path in leaves(fit(table))} == {"c2400"}


@pytest.mark.parametrize("labels", [["yes"], ["yes"] * 3])
def test_one_row_or_one_class_is_a_leaf(labels):
    assert leaves(fit({"a": list("xyz")[: len(labels)], "label": labels})) == {(): "yes"}


def test_the_core_never_imports_pyspark():
    program = (
        "import importlib, pkgutil, sys, id3spark.core as core\n"
        "for module in pkgutil.walk_packages(core.__path__, 'id3spark.core.'):\n"
        "    importlib.import_module(module.name)\n"
        "print('pyspark' in sys.modules, 'id3spark.core.fitting.training' in sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert output.stdout.split() == ["False", "True"]

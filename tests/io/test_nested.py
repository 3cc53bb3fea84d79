import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.io.models import deep_json
from id3spark.io.nested import from_nested, to_nested
from tests.core.support import predict
from tests.io.saved import assert_identical, chain, small

TEXTS = st.text('{}"\\aN\n有', max_size=5) | st.just("NaN")
VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=12,
)
DEPTH = 1500


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_a_plain_walk_of_the_document_predicts_as_the_model_does():
    model = small(split="binary")
    rows = {"colour": ["red", "blue", None, "pink"] * 3, "size": np.repeat([-1, 0.4, np.nan], 4)}

    def walk(node, row):
        if "children" not in node:
            return node["prediction"]
        value = row[node["feature"]]
        if "threshold" in node and not np.isnan(value):
            return walk(node["children"][int(value > float(node["threshold"]))], row)
        value = None if "threshold" in node else value
        takers = [child for child in node["children"] if value in child.get("values", [])]
        return walk(takers[0], row) if takers else node["prediction"]

    [root] = strictly(to_nested(model))["trees"]
    each = [dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)]
    assert [int(walk(root, row)) for row in each] == predict(model, rows)[0]


def test_infinite_thresholds_are_strict_json():
    assert strictly(to_nested(chain(3)))["trees"][0]["threshold"] == "-Infinity"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_document_that_another_tool_has_rewritten_loads(encoding):
    model = small(trees=2)
    text = json.dumps(json.loads(to_nested(model)), indent=1, sort_keys=True).replace(".0,", ",")
    assert_identical(from_nested(text.encode(encoding)), model)


def test_a_chain_of_100000_nodes_takes_text_in_proportion():
    text = to_nested(model := chain(100_000))
    assert len(text) < 200 * len(model.trees[0])
    assert_identical(from_nested(text), model)


@given(VALUES)
def test_deep_json_reads_what_json_reads(value):
    found = deep_json.loads('{"a": [' * DEPTH + json.dumps(value) + "]}" * DEPTH)
    for _ in range(DEPTH):
        [found] = found["a"]
    assert found == value


@given(VALUES, st.data())
def test_every_cut_of_an_object_is_seen_as_truncation(value, data):
    text = json.dumps({"a": value})
    with pytest.raises(deep_json.TruncatedError):
        deep_json.loads(text[: data.draw(st.integers(0, len(text) - 1))])


@pytest.mark.parametrize("text", ["{} {}", "{}}", '{"a": }', "x{}", '{} "'])
def test_other_faults_are_not_truncation(text):
    with pytest.raises(ValueError, match="not valid"):
        deep_json.loads(text)

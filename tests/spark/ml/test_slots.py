"""Taking slots out of unwrapped vectors. No session is needed."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql.pandas.types import to_arrow_type

from id3spark import UserError
from id3spark.spark.ml.slots import Slots


def unwrapped(vectors):
    rows = [None if vector is None else VectorUDT().serialize(vector) for vector in vectors]
    return pa.array(rows, to_arrow_type(VectorUDT.sqlType()))


def colours(*words, place=0):
    nominal = [{"idx": place, "name": "colour", "vals": words}]
    return Slots.of("v", 2, {"nominal": nominal, "numeric": [{"idx": 1 - place, "name": "size"}]})


NUMBERS = st.sampled_from([0.0, 1.5, -2.0, np.nan])
VECTORS = st.one_of(
    st.none(),
    st.lists(NUMBERS, min_size=4, max_size=4).map(Vectors.dense),
    st.dictionaries(st.integers(0, 3), NUMBERS).map(lambda cells: Vectors.sparse(4, cells)),
)


@given(st.lists(VECTORS, min_size=2, max_size=8), st.lists(st.integers(0, 3), unique=True))
def test_dense_sparse_and_null_vectors_in_any_mix(vectors, places):
    reader = Slots.of("v", 4, {}).reader([f"v_{place}" for place in places])
    rows = np.array([[np.nan] * 4 if v is None else v.toArray() for v in vectors[1:]])
    for place, found in zip(places, reader.arrays(unwrapped(vectors)[1:]), strict=True):
        np.testing.assert_array_equal(found, rows[:, place])


def test_slots_are_found_by_name_and_categories_by_their_words():
    reader = colours("red", "blue").reader(["colour"], colours("green", "blue", "red", place=1))
    vectors = unwrapped(Vectors.dense(9, index) for index in (0, 1, 2, 3, 0.5, np.nan))
    assert reader.arrays(vectors)[0].to_pylist() == [-1, 1, 0, -1, -1, None]


def test_slots_without_a_name_or_with_one_name_get_their_own():
    numeric = [{"idx": 0, "name": "a"}, {"idx": 2, "name": "a"}]
    assert Slots.of("v", 3, {"numeric": numeric}).names == ["a_0", "v_1", "a_2"]


def test_other_vectors_are_refused():
    trained, other = colours("red"), Slots.of("w", 2, {"numeric": [{"idx": 0, "name": "size"}]})
    with pytest.raises(UserError, match="'w' lacks the feature 'colour'"):
        trained.reader(["colour"], other)
    with pytest.raises(UserError, match="'w' has 3 features, where 2 are needed"):
        trained.reader(["colour"], Slots.of("w", 3, {}))
    for vector in (Vectors.dense(1, 2, 3), Vectors.sparse(3, {})):
        with pytest.raises(UserError, match="has 3 features, where 2"):
            trained.reader(["size"]).arrays(unwrapped([Vectors.dense(0, 0), vector]))

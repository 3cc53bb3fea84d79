import math

import pytest

from id3spark.errors import UserError
from tests.io.reading import read


def test_what_python_and_pandas_write(tmp_path):
    text = '{"n": 1, "k": "a"}\n{"n": -Infinity}\n[{"n": 2.5, "k": "b"}, {"n": NaN, "k": "c"}]'
    names, *rows, last = read(tmp_path / "t.json", text)
    assert (names, rows) == (["n", "k"], [[1, "a"], [-math.inf, None], [2.5, "b"]])
    assert math.isnan(last[0])


def test_a_key_that_the_first_records_lack_keeps_its_place(tmp_path):
    text = '{"z": 1, "y": 0}\n{"b": 1, "y": 0}\n{"c": 1, "z": 1, "b": 2, "a": 3, "y": 1}\n'
    assert read(tmp_path / "t.json", text)[0] == ["c", "z", "b", "a", "y"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"n": 1}\n\n{"n": 2,}\n', "Line 3: .*trailing comma"),
        ('[\n  {"n": 1}\n]\n', "one whole object on each line. Line 1"),
        ('{"n": 1}\n7\n', "Line 2: it is no object"),
        ('{"n": 1}\n{"n": "n/a"}\n', "the key 'n' has values of two types"),
        ('{"n": 1}\n{"n": true}\n', "the key 'n' has values of two types"),
        ('{"n": 1.5}\n{"n": true}\n', "the key 'n' has values of two types"),
        ('{"n": "é"}\n'.encode("cp1252"), "Line 1: the text is not UTF-8"),
        ("\n", "is empty"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / "t.json", content)

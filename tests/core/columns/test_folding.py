"""A value in another letter case, width or padding is the one trained value that it can be."""

import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3spark.core.columns.column import Column
from id3spark.core.columns.folding import SPACES, folded, replacements
from id3spark.core.columns.values import Categories

TEXTS = st.text("aAａＡsSßẞſiIıİσςΣéÉカｶガﾞ゙1１ \t\u3000\u00a0", max_size=5)


def found(trained, scored, type="text"):
    column = Column("x", "categorical", type, tuple(trained))
    codes = Categories(column).codes(pa.array(scored, pa.string()), None)
    return [(None, *trained, "unseen")[code] for code in codes]


@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        ("Paris", ["PARIS", "paris", " Paris", "Paris\t", "Ｐａｒｉｓ", "\u3000PARIS\u00a0"]),
        ("New York", ["new york", "NEW\u3000YORK"]),
        (" padded ", ["padded", "PADDED  "]),
        ("Straße", ["STRASSE", "STRAẞE"]),
        ("οδός", ["ΟΔΌΣ"]),
        ("Diyarbakır", ["DİYARBAKIR"]),
        ("ガス", ["ｶﾞｽ"]),
        ("ＮＨＫ", ["nhk"]),
    ],
)
def test_these_are_one_value(trained, scored):
    assert found([trained, "other"], scored) == [trained] * len(scored)


def test_these_are_other_values():
    scored = ["Munchen", "Mün chen", "München.", "m2", "カス", "", None]
    assert found(["München", "m²", "ガス"], scored) == ["unseen"] * 6 + [None]


def test_a_value_that_could_be_either_of_two_is_unseen():
    scored = ["Paris", "PARIS", "paris", "Paris ", "ROME"]
    assert found(["PARIS", "Paris", "Rome"], scored) == [*scored[:2], "unseen", "unseen", "Rome"]


def test_numbers_and_truth_values_may_be_padded_too():
    assert found(["1", "2"], [" 1", "２ ", " NA ", "3"], "integer") == ["1", "2", None, "unseen"]
    assert found(["false", "true"], [" TRUE ", "Ｎｏ"], "boolean") == ["true", "false"]
    assert found(["No", "Yes"], [" TRUE ", "0", "y"]) == ["Yes", "No", "unseen"]


def test_many_values_match_as_few_do():
    trained = [f"City {number}" for number in range(5000)]
    assert found(trained, [f" {city.upper()}" for city in trained]) == trained


def test_every_character_folds_with_its_other_cases_and_widths():
    """Python's Unicode tables are the reference, up to the scripts that Arrow may not know yet."""
    pairs = []
    for character in map(chr, np.r_[0x21:0x1C80, 0x1E00:0x2D00, 0xFF01:0xFFEF].tolist()):
        others = [character.upper(), character.lower()]
        if unicodedata.decomposition(character).startswith(("<wide>", "<narrow>")):
            others.append(chr(int(unicodedata.decomposition(character).split()[1], 16)))
        pairs += [(character, other) for other in others if len(other) == 1 and ord(other) < 0xA7C0]
    ones, others = (folded(pa.array(side)).to_pylist() for side in zip(*pairs, strict=True))
    assert [pair for pair, a, b in zip(pairs, ones, others, strict=True) if a != b] == []


@given(st.lists(TEXTS, min_size=1, max_size=4), st.lists(TEXTS, min_size=1, max_size=30))
def test_the_replacements_of_exports_find_the_same_keys(trained, scored):
    keys, texts = set(folded(pa.array(trained)).to_pylist()), trained + scored
    for text, key in zip(texts, folded(pa.array(texts)).to_pylist(), strict=True):
        replaced = text
        for old, new in replacements(keys).items():
            replaced = replaced.replace(old, new)
        assert keys & {replaced.strip(SPACES)} == keys & {key}

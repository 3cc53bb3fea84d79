"""Text without its letter case, its width and the spaces around it.

A value that training never saw is matched to the one trained value that folds to the same text.
Exported SQL and PMML fold by `replacements`, so that they need no database's idea of letter case.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.columns.spelling import matches

SPACES = " \t\n\r"
_OTHER_SPACES = "\u00a0\u2009\u202f\u3000"
_VOICED = "\u3099\u309a"  # half-width kana write these marks as characters of their own
_OTHER_WIDTH = f"[{_OTHER_SPACES}{_VOICED}\uff01-\uffee]"
_MARKED_KANA = re.compile(f"[\u30a1-\u30fd][{_VOICED}]")
_LAST_LETTER = 0x1FFFF  # no later character has a letter case


def folded(texts: pa.Array) -> pa.Array:
    return pc.utf8_trim(_folded_characters(texts), SPACES)


def _folded_characters(texts: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return pc.ascii_lower(texts)
    if (chosen := matches(texts, _OTHER_WIDTH)).any():
        usual = [_usual_width(text) for text in texts.filter(chosen).to_pylist()]
        texts = pc.replace_with_mask(texts, pa.array(chosen), pa.array(usual, texts.type))
    # By way of capitals, so that the two Greek sigmas meet, and the Turkish i and its dotless twin.
    return pc.replace_substring(pc.utf8_lower(pc.utf8_upper(texts)), "ß", "ss")


def _usual_width(text: str) -> str:
    joined = _MARKED_KANA.sub
    return joined(lambda pair: unicodedata.normalize("NFC", pair[0]), text.translate(_widths()))


@cache
def _widths() -> dict[int, str]:
    forms = {code: unicodedata.decomposition(chr(code)).split() for code in range(0xFF01, 0xFFEF)}
    usual = {code: chr(int(form[1], 16)) for code, form in forms.items() if form}
    return usual | dict.fromkeys(map(ord, _OTHER_SPACES), " ")


def replacements(keys: Iterable[str]) -> dict[str, str]:
    """What to replace, in this order, to fold every text that folds to one of these folded `keys`.

    Single characters come first, then pairs. The spaces around a text are still to be trimmed.
    """
    alphabet = {" ", *"".join(keys)}
    parts = {letter: unicodedata.normalize("NFD", letter) for letter in sorted(alphabet)}
    pairs = {pair: letter for letter, pair in parts.items() if _MARKED_KANA.fullmatch(pair)}
    alphabet.update(*pairs)
    return {old: new for old, new in _changes().items() if alphabet.issuperset(new)} | pairs


@cache
def _changes() -> dict[str, str]:
    """Every character that folding changes, with what it becomes."""
    codes = np.r_[1:0xD800, 0xE000 : _LAST_LETTER + 1]
    characters = pa.array(list(map(chr, codes.tolist())))
    becomes = _folded_characters(characters)
    changed = pc.not_equal(characters, becomes)
    olds, news = characters.filter(changed).to_pylist(), becomes.filter(changed).to_pylist()
    return dict(zip(olds, news, strict=True))

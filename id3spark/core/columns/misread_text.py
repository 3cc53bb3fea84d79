"""Text columns that were likely meant as something else."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.columns.spelling import ANY_NUMBER, markers, matches
from id3spark.core.columns.summary import Summary
from id3spark.errors import UserError
from id3spark.wording import named

log = logging.getLogger("id3spark")

_MANY, _FEW = 20, 10  # distinct amounts; distinct texts beside them
_NEARLY_ALL = 0.9
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD)"
_UNIT = r"(?:[\p{Sc}%‰°℃]\pL?|\pL{1,4}(?:[²³]|/\pL{1,3})?| \pL{1,10})"
_AMOUNT = rf"^[-+−(]?(?:{_CURRENCY} ?[-+−(]?{ANY_NUMBER}|{ANY_NUMBER} ?{_UNIT})\)?$"
_LIKE_AN_AMOUNT = rf"^[-+−(]?(?:{_CURRENCY}|[\d.,].*\D$)"  # and far faster to match


def is_amount(text: str) -> bool:
    return bool(matches(pa.array([text]), _AMOUNT)[0])


def judge_amounts(name: str, summary: Summary) -> None:
    """Refuse a text column of many numbers with one unit, and warn of one with several units."""
    assert summary.vocabulary is not None
    texts, counts = summary.vocabulary.texts, summary.vocabulary.counts
    if texts is None:  # too many to list, so the first ones speak for all
        texts = pa.array(summary.first_words, pa.string())
        counts = np.ones(len(texts), np.int64)
    if len(texts) <= _MANY or (amounts := matches(texts, _LIKE_AN_AMOUNT)).sum() <= _MANY:
        return
    amounts[amounts] = matches(texts.filter(amounts), _AMOUNT)
    if amounts.sum() <= _MANY:
        return
    found, filled = texts.filter(amounts), ~markers(texts)
    units = pc.replace_substring_regex(found, r"[-+−()\d,.' ]", "").dictionary_encode()
    index = units.indices.to_numpy()
    rows = np.bincount(index, counts[amounts])
    unit = _first(units.dictionary.filter(rows == rows.max()))
    alike = found.filter(pc.equal(units, unit))
    few_others = len(units.dictionary) == 1 and filled.sum() - len(alike) <= _FEW
    if len(alike) > _MANY and (few_others or rows.max() >= _NEARLY_ALL * counts[filled].sum()):
        raise UserError(
            f"Column {name!r} has numbers with the unit {unit!r}, such as {_first(alike)!r}. "
            f"Remove the unit to have numbers; or list the column in {named('categorical')} or "
            f"{named('exclude')}."
        )
    if 2 * rows.sum() > counts.sum():
        log.warning(
            f"column {name!r} has numbers with a unit, such as {_first(found)!r}, "
            "so it is read as text; remove the unit to have numbers"
        )


def warn_of_twins(name: str, texts: pa.Array) -> None:
    """Values that differ only in letter case, in the width of letters, or by a full stop."""
    folded = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), ".")
    keys = folded.dictionary_encode().indices.to_numpy()
    twins = (np.bincount(keys)[keys] > 1) & (pc.utf8_length(folded).to_numpy() > 1)
    if twins.any():
        key = _first(folded.filter(twins))
        one, other, *_ = sorted(texts.filter(pc.equal(folded, key)).to_pylist())
        log.warning(f"column {name!r} has both {one!r} and {other!r}, which count as two values")


def _first(texts: pa.Array) -> str:
    return pc.min(texts).as_py()

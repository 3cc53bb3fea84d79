"""Warnings for text columns that were likely meant as something else."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Ints
from id3spark.core.spelling import matches

log = logging.getLogger("id3spark")

_MANY = 20
_AMOUNT = r"^[-+]?(\p{Sc} ?[-+]?\d[\d,. ]*|\d[\d,. ]*([\p{Sc}%°]\pL?|\pL{1,4}))$"


def warn_of_amounts(name: str, texts: pa.Array, counts: Ints) -> None:
    amounts = matches(texts, _AMOUNT)
    if amounts.sum() > _MANY and 2 * counts[amounts].sum() > counts.sum():
        log.warning(
            f"column {name!r} has numbers with a unit, such as {_first(texts.filter(amounts))!r}, "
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

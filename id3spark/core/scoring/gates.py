"""Sentences on what is wrong with a scored input, by which a run warns or refuses to publish."""

import math
from collections.abc import Iterable
from typing import Any

from id3spark.core.columns.column import MISSING
from id3spark.core.columns.values import TIMES
from id3spark.core.scoring.drift import CHANCE, Shift

LARGE_DRIFT = 0.25  # by convention
_MOST_NAMED = 5
# Any row may well be missing or new, whatever training saw. So it takes five to condemn a column.
_LEAST_RATE, _FEW_ROWS = 0.25, 5


def unusable_columns(shifts: Iterable[Shift]) -> str | None:
    """Name the used columns that tell the model nothing today, though they did in training."""
    faults = [f"{s.column.name!r} {fault}" for s in shifts if (fault := _fault(s))]
    return f"The column {_listed(faults, '; the column ')}" if faults else None


def drifted_columns(shifts: Iterable[Shift], limit: float) -> str | None:
    """Name the columns whose drift is above the limit, unless chance explains it."""
    judged = (shift for shift in shifts if shift.now.sum() >= _FEW_ROWS)
    found = [shift for shift in judged if shift.drift > limit and shift.beyond_chance]
    found.sort(key=lambda shift: -shift.drift)
    listed = _listed([f"{shift.column.name!r}: {shift.drift:.3g}" for shift in found], ", ")
    return f"The input has drifted from training (stability index {listed})" if found else None


def stray_rows(counts: dict[str, Any], rows: int, limit: float = 0) -> list[str]:
    """Tell of a report's unseen rows, and of its stopped rows, where their share passes a limit."""
    phrases = {
        "unseen": "hold a value that training never saw",
        "stopped": "stopped at a node with no branch for them",
    }
    findings = []
    for key, phrase in phrases.items():
        if (count := counts[f"rows_{key}"]) and count / rows > limit:
            ranked = sorted(counts["columns"].items(), key=lambda column: -column[1][key])
            worst = _listed([f"{name!r}: {own[key]:,}" for name, own in ranked if own[key]], ", ")
            findings.append(f"{count:,} of {rows:,} rows {phrase} ({worst})")
    return findings


def _fault(shift: Shift) -> str | None:
    column, rows = shift.column, int(shift.now.sum())
    # A new category is a fact of life. A text in place of a number is a change of format.
    if column.numeric and shift.unseen > shift.known and shift.unseen >= min(rows, _FEW_ROWS):
        wanted = column.type if column.type in TIMES else "number"
        return f"cannot be read as a {wanted} in {shift.unseen:,} of {rows:,} rows"
    if shift.known or _log_chance(shift) >= math.log(CHANCE):
        return None
    if not shift.unseen:
        return f"is missing in all {rows:,} rows"
    return f"holds no value that training saw, in {rows:,} rows"


def _log_chance(shift: Shift) -> float:
    """How likely rows like training's are to hold only these missing and unseen values.

    The share of values that occurred once estimates that of new ones, after Good and Turing.
    """
    counts = shift.column.counts
    new = 0 if shift.column.numeric else (counts[1:] == 1).sum() / max(counts[1:].sum(), 1)
    missing = shift.before[MISSING] / max(shift.before.sum(), 1)
    pairs = (shift.missing, missing), (shift.unseen, new)
    return sum(rows * math.log(max(rate, _LEAST_RATE)) for rows, rate in pairs)


def _listed(items: list[str], separator: str) -> str:
    more = f", and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return separator.join(items[:_MOST_NAMED]) + more

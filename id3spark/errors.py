"""The errors that reach a user as one plain message."""

import difflib
from collections import Counter
from collections.abc import Iterable

CHANGED_INPUT = (
    "The input gave other rows when Spark computed it again. "
    "Make it deterministic, or write it to a table first."
)


class UserError(ValueError):
    """Bad input or settings. The message alone tells the user what to change."""


class TransientError(UserError):
    """A failure that the same call may not meet again, such as an input that was being replaced."""


class EmptyInputError(UserError):
    """An input that holds nothing, not even the names of its columns."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message when `word` is close to a known one, else nothing."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def refuse_duplicates(names: Iterable[str], place: str = "The table", advice: str = "") -> None:
    """Stop if two columns of `place` have one name. `advice` is a further sentence."""
    for name, count in Counter(names).items():
        if count > 1:
            number = "two" if count == 2 else count
            raise UserError(f"{place} has {number} columns named {name!r}. Rename one.{advice}")

"""Reading JSON whose objects nest deeper than Python's parser recurses."""

import json
import re
from typing import Any

# Up to the next brace outside a string. A quote ends the match only if its string never closes.
_NEXT_BRACE = re.compile(r'(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+([{}"]|\Z)', re.DOTALL)


class TruncatedError(ValueError):
    """The text ends inside an object."""


def loads(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError, ValueError:
        return _inside_out(text)


def _inside_out(text: str) -> Any:
    """Parse each object as it closes, with the constant NaN in place of each object inside it."""
    inner: list[Any] = []
    decoder = json.JSONDecoder(parse_constant=lambda _: inner.pop())
    open_objects: list[tuple[list[str], list[Any]]] = []
    pieces: list[str] = []
    parsed: list[Any] = []
    for match in _NEXT_BRACE.finditer(text):
        if match[1] == "{":
            pieces += match[0][:-1], "NaN"
            open_objects.append((pieces, parsed))
            pieces, parsed = ["{"], []
            continue
        if match[1] != "}" and (open_objects or not text.strip()):
            raise TruncatedError
        inner[:] = parsed[::-1]
        try:
            value = decoder.decode("".join([*pieces, match[0]]))
        except ValueError, IndexError:
            line = text.count("\n", 0, match.end()) + 1
            raise ValueError(f"its JSON is not valid, at or above line {line:,}") from None
        if not open_objects:
            break
        pieces, parsed = open_objects.pop()
        parsed.append(value)
    return value

"""Which encoding a text file has. The chardet library tells, and a close call is refused."""

import codecs
import itertools
import logging
import re
from collections.abc import Iterator

lazy import chardet
lazy from chardet.registry import REGISTRY

from id3spark.errors import UserError
from id3spark.wording import named

log = logging.getLogger("id3spark")

_CLEAR_LEAD = 1.5  # how many times as sure as of the next reading chardet must be
_USUAL = "cp1252"  # needs no lead: its neighbours share most letters, so it seldom has one


def encoding_of(file: str, chunks: Iterator[bytes]) -> str:
    """The encoding of a file, told from the first of its chunks that is more than plain ASCII."""
    sample = next(itertools.dropwhile(lambda c: c.isascii() and b"\0" not in c, chunks), b"")
    if _is_utf8(sample):  # so most tables need no chardet on the executors
        return "utf-8"
    if b"\0" not in sample:
        # chardet judges by language. Beside English cells or digits, it takes Russian for Western.
        cells = dict.fromkeys(re.findall(rb"[^,]+,?", re.sub(rb"[;\t\r\n]", b",", sample)))
        sample = b"".join(cell for cell in cells if not cell.isascii())
    guesses = chardet.detect_all(sample, True, compat_names=False, no_match_encoding=None)
    if (best := guesses[0]["encoding"]) is None:
        raise UserError(
            f"{file} is not a text file ({guesses[0]['mime_type']}). Save it as CSV, Excel or "
            f"Parquet; or give {named('input_format')} or {named('encoding')}."
        )
    if best.startswith("utf"):
        return best
    # Encodings that read the sample alike are one guess. DOS and old Mac ones are only rivals.
    readings: dict[str, tuple[str, float]] = {}
    for guess in guesses:
        if (name := guess["encoding"]) and REGISTRY[name].era & chardet.EncodingEra.MODERN_WEB:
            readings.setdefault(sample.decode(name, "ignore"), (name, guess["confidence"]))
    ranked, text = list(readings.values()), sample.decode(best, "ignore")
    if text == next(iter(readings), None):
        (name, confidence), rival = ranked[0], ranked[1][1] if len(ranked) > 1 else 0
        if text == sample.decode(_USUAL, "ignore"):
            name, rival = _USUAL, 0
        if confidence >= _CLEAR_LEAD * rival:
            log.info("%s is not UTF-8, and is read as %s.", file, name)
            return name
    likely = dict.fromkeys([*(name for name, _ in ranked[:2]), _USUAL, best])
    raise UserError(
        f"{file} is not UTF-8, and its encoding is not clear. Save it as UTF-8, or give "
        f"{named('encoding')}: perhaps {' or '.join(likely)}."
    )


def _is_utf8(sample: bytes) -> bool:
    try:
        codecs.utf_8_decode(sample)
    except UnicodeDecodeError:
        return False
    return b"\0" not in sample

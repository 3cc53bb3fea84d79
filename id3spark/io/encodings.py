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

_USUAL = "cp1252"
_CLEAR_LEAD = 1.5  # how many times as sure as of the next reading chardet must be of any other
_LEAST_BYTES = 4  # and how many different bytes beyond ASCII it must have seen: two Chinese words
# Signs of Windows-1252, as in £5 and 20 °C, in places where other encodings have no letter.
_SIGN = re.compile(
    rb"""(?<![\x80-\xff]) (?:
        [\x80\x85\x94\x96\x97\x99\xa9\xae\xb0-\xb2\xbd] (?![a-z])  # euro, dashes, degree and such
      | \xa3 (?![A-Za-z])  # pound
      | \x92 (?=[A-Z]|[st]\b)  # apostrophe
      | (?<![A-Za-z]) [\x91\x93\xa0\xb5]  # opening quotes, no-break space, micro
    ) (?![\x80-\xff])""",
    re.VERBOSE,
)


def encoding_of(file: str, chunks: Iterator[bytes]) -> str:
    """The encoding of a file, told from the first of its chunks that is more than plain ASCII."""
    sample = next(itertools.dropwhile(lambda c: c.isascii() and b"\0" not in c, chunks), b"")
    if _is_utf8(sample):  # so most tables need no chardet on the executors
        return "utf-8"
    if b"\0" not in sample:
        # chardet judges by language, so it gets only the cells with letters beyond ASCII. Beside
        # English cells it takes Russian for Western, and it takes °C for a Chinese word.
        cells = dict.fromkeys(re.findall(rb"[^,]+,?", re.sub(rb"[;\t\r\n]", b",", sample)))
        sample = b"".join(cell for cell in cells if not _SIGN.sub(b"", cell).isascii())
    name = _clear_guess(file, sample) if sample else _USUAL
    if not name.startswith("utf"):
        log.info("%s is not UTF-8, and is read as %s.", file, name)
    return name


def _clear_guess(file: str, sample: bytes) -> str:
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
        # Windows-1252 seldom leads its neighbours, but must where Turkish has other letters.
        if text == sample.decode(_USUAL, "ignore") == sample.decode("cp1254", "ignore"):
            return _USUAL
        seen = sum(byte > 127 for byte in set(sample))
        if confidence >= _CLEAR_LEAD * rival and seen >= _LEAST_BYTES:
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

"""Which encoding a text file has. One call to chardet tells, and a close call is refused."""

import codecs
import logging
from collections.abc import Iterator

lazy import chardet
lazy from chardet.registry import REGISTRY

from id3spark.errors import UserError
from id3spark.wording import named

log = logging.getLogger("id3spark")

_PLAIN, _USUAL = bytes(range(1, 128)), "cp1252"
# How many times as sure as of the next reading chardet must be: of the usual one, and of any other.
_ANY_LEAD, _CLEAR_LEAD = 1.001, 2
_LEAST_BYTES = 4  # different ones beyond ASCII, that any other must rest on: two Chinese words


def encoding_of(file: str, chunks: Iterator[bytes]) -> str:
    """The encoding of a file, told from the first KiB on that is more than plain ASCII."""
    chunk = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), b"")
    sample = chunk[(len(chunk) - len(chunk.lstrip(_PLAIN))) // 1024 * 1024 :]
    if _is_utf8(sample):  # so most tables need no chardet on the executors
        return "utf-8"
    guesses = chardet.detect_all(
        sample, True, max_bytes=len(sample), compat_names=False, no_match_encoding=None
    )
    if (best := guesses[0]["encoding"]) is None:
        raise UserError(
            f"{file} is not a text file ({guesses[0]['mime_type']}). Save it as CSV, Excel or "
            f"Parquet; or give {named('input_format')} or {named('encoding')}."
        )
    if best.startswith("utf"):
        return best
    named_guesses = [(g["encoding"], g["confidence"]) for g in guesses if g["encoding"]]
    modern = [g for g in named_guesses if REGISTRY[g[0]].era & chardet.EncodingEra.MODERN_WEB]
    text = sample.decode(best, "ignore")

    def leads(rivals: list[tuple[str, float]], factor: float) -> bool:
        """Encodings that read the sample alike are no rivals."""
        others = (sure for name, sure in rivals if sample.decode(name, "ignore") != text)
        return guesses[0]["confidence"] >= factor * next(others, 0)

    if text == sample.decode(_USUAL, "ignore"):
        name, clear = _USUAL, leads(named_guesses, _ANY_LEAD)
    else:  # a DOS or old Mac encoding is never chosen
        name = modern[0][0] if modern else _USUAL
        clear = text == sample.decode(name, "ignore") and leads(modern, _CLEAR_LEAD)
        clear &= sum(byte > 127 for byte in set(sample)) >= _LEAST_BYTES
    if clear:
        log.info("%s is not UTF-8, and is read as %s.", file, name)
        return name
    likely = dict.fromkeys([name, _USUAL, *(name for name, _ in modern[:2]), best])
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

"""Reading the bytes of a local text file, compressed or not."""

import math
from collections.abc import Iterator

import pyarrow as pa

from id3spark.errors import UserError
from id3spark.io.files import compression_of


def read_chunks(file: str, size: int, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    """Chunks of `size` bytes. Only a file that is not compressed can have a start or a stop."""
    left = math.inf if stop is None else stop - start
    try:
        with open(file, "rb") as raw:
            raw.seek(start)
            compression = compression_of(file)
            stream = pa.CompressedInputStream(raw, compression) if compression else raw
            while chunk := stream.read(int(min(size, left))):
                left -= len(chunk)
                yield chunk
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror or error}.") from None


def in_chunks(content: bytes, size: int) -> Iterator[bytes]:
    return (content[start : start + size] for start in range(0, len(content), size))

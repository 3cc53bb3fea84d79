"""Text columns that were joined row by row into one binary value, taken apart again."""

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import offsets, spans
from id3spark.errors import UserError
lazy from id3spark.core.kernels.unpack import unpack

# What follows each text, and what stands for null. UTF-8 never has these bytes, so no text needs
# escaping.
END, NULL = b"\xff", b"\xfe\xfe"


def split_texts(joined: pa.Array, columns: int) -> list[pa.Array]:
    """Each column, dictionary-encoded."""
    joined = joined.cast(pa.large_binary())
    rows, (_, bounds, content) = len(joined), joined.buffers()
    ends = np.frombuffer(bounds, np.int64, rows + 1, joined.offset * 8)
    data = np.full(ends[-1] - ends[0] + 16, END[0], np.uint8)
    data[:-16] = np.frombuffer(content or b"", np.uint8)[ends[0] : ends[-1]]
    words = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))
    hash_table = np.zeros(2 << (rows * columns).bit_length(), np.int32)
    entries, sizes = np.empty((rows * columns, 4), np.int64), np.zeros(columns, np.int64)
    index = np.empty((columns, rows), np.int32)
    found = unpack(words, (ends[1:] - ends[0]).astype(np.uint64), hash_table, entries, sizes, index)
    entries = entries[: max(found, 0)]
    _, starts, lengths, _ = entries[np.argsort(entries[:, 0], kind="stable")].T
    buffers = [None, pa.py_buffer(offsets(lengths)), pa.py_buffer(data[spans(starts, lengths)])]
    values = pa.Array.from_buffers(pa.large_binary(), len(entries), buffers)
    null = (lengths == len(NULL)) & (data[starts] == NULL[0]) & (data[starts + 1] == NULL[1])
    try:
        if found < 0:
            raise pa.ArrowInvalid
        values = values.take(pa.array(np.arange(len(values)), mask=null)).cast(pa.string())
    except pa.ArrowInvalid:
        raise UserError("A text column holds bytes that are not UTF-8.") from None
    firsts, arrays = offsets(sizes), []
    for place, numbers in enumerate(index):
        own = slice(firsts[place], firsts[place + 1])
        dictionary, missing = values[own], None
        if len(nulls := np.flatnonzero(null[own])):  # Arrow cannot join dictionaries with nulls
            dictionary, missing = dictionary.drop_null(), numbers == nulls[0]
            numbers = numbers - (numbers > nulls[0])
        indices = pa.array(numbers, mask=missing)
        arrays.append(pa.DictionaryArray.from_arrays(indices, dictionary, safe=False))
    return arrays

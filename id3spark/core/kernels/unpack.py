"""Split joined texts, and number the distinct ones of each column."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from id3spark.core.arrays import Ints
from id3spark.core.kernels import kernel

U = np.uint64


@kernel
def unpack(
    words: Ints, ends: Ints, hash_table: Ints, entries: Ints, sizes: Ints, index: Ints
) -> int:
    """Fill `index[column, row]` and return the number of entries, or -1 if a row is malformed.

    Every text ends with the byte 0xFF, and `words[i]` is the eight bytes from byte `i` on. The
    `hash_table` is empty. An entry is a distinct text: its column, start, length and number.
    """
    found, place, mask = 0, U(0), U(len(hash_table) - 1)
    for row in range(index.shape[1]):
        for column in range(index.shape[0]):
            start, hashed = place, U(column)
            while True:
                word = words[place]
                stops = (~word - U(0x0101010101010101)) & word & U(0x8080808080808080)
                if stops:
                    break
                hashed = (hashed ^ word ^ (hashed >> U(29))) * U(0x9E3779B97F4A7C15)
                place += U(8)
            rest = U(trailing_zeros(stops)) >> U(3)
            tail = (U(1) << (rest * U(8))) - U(1)
            hashed = (hashed * U(0xBF58476D1CE4E5B9) + (word & tail)) * U(0x9E3779B97F4A7C15)
            whole, length = place - start, place - start + rest
            place += rest + U(1)
            if place > ends[row]:
                return -1
            probe = (hashed >> U(36)) & mask
            while hash_table[probe]:
                entry = U(hash_table[probe] - 1)
                if entries[entry, 0] == column and entries[entry, 2] == length:
                    other, at = U(entries[entry, 1]), U(0)
                    while at < whole and words[other + at] == words[start + at]:
                        at += U(8)
                    if at == whole and not (words[other + at] ^ word) & tail:
                        break
                probe = (probe + U(1)) & mask
            if not hash_table[probe]:
                entries[found, 0], entries[found, 1], entries[found, 2] = column, start, length
                entries[found, 3] = sizes[column]
                sizes[column] += 1
                found += 1
                hash_table[probe] = found
            index[column, row] = entries[U(hash_table[probe] - 1), 3]
        if place != ends[row]:
            return -1
    return found

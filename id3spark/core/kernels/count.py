"""Count (node, feature, value, label). Indices are unsigned, which spares numba a sign test."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from id3spark.core.kernels import helper, kernel

U = np.uint64


@kernel
def count(block: Any, rows: Any, nodes: Any, layout: Any, scratch: Any, out: Any) -> int:
    """Append each node's cells that are not zero, in order, and return how many there are.

    A node's rows are `rows[starts[node]:stops[node]]`. It is counted into the dense `table`, which
    is then emptied. Where the rows touch few cells, two layers of bits in `marks` and `top` say
    which, so the work follows the rows and not the size of the table.
    """
    codes, labels, targets, amounts = block
    starts, stops, keys, tries = nodes
    base, shift = layout
    table, marks, top, chosen = scratch
    cells, sums, ends, low, high = out
    features, width = codes.shape[1], amounts.shape[1]
    filled = 0
    for node in range(len(starts)):
        tried = tries[node]
        if tried < features:
            _choose(chosen, tried, keys[node])
        few = (stops[node] - starts[node]) * tried * 3 < len(table)
        plain = tried == features and not few
        for place in range(starts[node], stops[node]):
            row = U(rows[U(place)])
            if targets.shape[1]:
                low[node] = min(low[node], targets[row, 0])
                high[node] = max(high[node], targets[row, 0])
            for statistic in range(max(width, 1)):
                amount = amounts[row, U(statistic)] if width else 1
                slot = U(labels[row]) + U(statistic)
                if plain:
                    for f in range(features):
                        table[base[U(f)] + (U(codes[row, U(f)]) << shift) + slot] += amount
                    continue
                for index in range(tried):
                    feature = chosen[U(index)] if tried < features else U(index)
                    cell = base[feature] + (U(codes[row, feature]) << shift) + slot
                    table[cell] += amount
                    if few:
                        marks[cell >> U(6)] |= U(1) << (cell & U(63))
                        top[cell >> U(12)] |= U(1) << ((cell >> U(6)) & U(63))
        if few:
            for high_word in range(len(top)):
                while top[high_word]:
                    word = U(high_word * 64) + _pop_bit(top, U(high_word))
                    while marks[word]:
                        filled = _move(table, word * U(64) + _pop_bit(marks, word), out, filled)
        else:
            for index in range(len(table)):
                filled = _move(table, U(index), out, filled)
        ends[node] = filled
    return filled


@helper
def _move(table: Any, cell: Any, out: Any, filled: int) -> int:
    # Always writes, and advances only past a count: a branch here would be unpredictable.
    amount = table[cell]
    table[cell] = 0
    out[0][U(filled)] = cell
    out[1][U(filled)] = amount
    return filled + (amount != 0)


@helper
def _pop_bit(words: Any, index: Any) -> Any:
    word = words[index]
    words[index] = word & (word - U(1))
    return U(trailing_zeros(word))


@helper
def _choose(chosen: Any, tried: int, key: Any) -> None:
    """Put `tried` features, drawn from the node's key, first."""
    for index in range(len(chosen)):
        chosen[index] = index
    for index in range(tried):
        key = key * U(6364136223846793005) + U(1442695040888963407)
        other = U(index) + (((key >> U(32)) * U(len(chosen) - index)) >> U(32))
        chosen[index], chosen[other] = chosen[other], chosen[index]

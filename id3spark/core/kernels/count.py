"""Count (node, feature, value, label). Indices are unsigned, which spares numba a sign test."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from id3spark.core.kernels import helper, kernel, prefetch

U = np.uint64
_AHEAD = 12  # rows


@kernel
def count(block: Any, rows: Any, nodes: Any, layout: Any, scratch: Any, out: Any) -> int:
    """Append each node's slots that are not zero, in order, and return how many there are.

    A node's rows are `rows[starts[node]:stops[node]]`. They are counted into the dense `tables[0]`,
    which is then emptied. Where they touch few slots, two layers of bits in `marks` and `top` say
    which, so the work follows the rows and not the size of the table. A node whose `own` table is
    not 0 keeps its counts there. See `counting.Tables` for `work`.
    """
    targets = block[2]
    starts, stops, keys, tries, work = nodes
    tables, marks, top, chosen = scratch
    _, _, ends, low, high = out
    features, slots = block[0].shape[1], tables.shape[1]
    filled = 0
    for node in range(len(starts)):
        tried = tries[node]
        if tried < features:
            _choose(chosen, tried, keys[node])
        if targets.shape[1]:
            for place in range(starts[node], stops[node]):
                low[node] = min(low[node], targets[U(rows[U(place)]), 0])
                high[node] = max(high[node], targets[U(rows[U(place)]), 0])
        first, last, into, less, own = starts[node], stops[node], 0, 0, 0
        if len(work):
            first, last = work[node, 0], work[node, 1]
            into, less, own = work[node, 2], work[node, 3], work[node, 4]
        few = not own and (last - first) * tried * 3 < slots
        _add(block, rows[first:last], layout, tables[into], scratch, tried, few)
        if less:
            for slot in range(slots):
                tables[less, slot] -= tables[into, slot]
        table = tables[own]
        if few:
            for high_word in range(len(top)):
                while top[high_word]:
                    word = U(high_word * 64) + _pop_bit(top, U(high_word))
                    while marks[word]:
                        slot = word * U(64) + _pop_bit(marks, word)
                        filled = _move(table, slot, False, out, filled)
        else:
            for slot in range(slots):
                filled = _move(table, U(slot), own > 0, out, filled)
        ends[node] = filled
    return filled


@helper
def _add(
    block: Any, rows: Any, layout: Any, table: Any, scratch: Any, tried: int, few: bool
) -> None:
    codes, labels, _, amounts = block
    base, shift = layout
    _, marks, top, chosen = scratch
    features, width = codes.shape[1], amounts.shape[1]
    for statistic in range(max(width, 1)):
        for place in range(len(rows)):
            row, ahead = U(rows[place]), rows[min(place + _AHEAD, len(rows) - 1)]
            prefetch(codes, ahead, 0)
            prefetch(codes, ahead, features - 1)
            amount = amounts[row, U(statistic)] if width else 1
            offset = U(labels[row]) + U(statistic)
            if few:
                for index in range(tried):
                    feature = chosen[index] if tried < features else U(index)
                    slot = base[feature] + (U(codes[row, feature]) << shift) + offset
                    table[slot] += amount
                    marks[slot >> U(6)] |= U(1) << (slot & U(63))
                    top[slot >> U(12)] |= U(1) << ((slot >> U(6)) & U(63))
            elif tried < features:
                for index in range(tried):
                    feature = chosen[index]
                    table[base[feature] + (U(codes[row, feature]) << shift) + offset] += amount
            else:
                for index in range(features):
                    table[base[index] + (U(codes[row, index]) << shift) + offset] += amount


@helper
def _move(table: Any, slot: Any, keep: bool, out: Any, filled: int) -> int:
    # Always writes, and advances only past a count: a branch here would be unpredictable.
    amount = table[slot]
    table[slot] = amount * keep
    out[0][U(filled)] = slot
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

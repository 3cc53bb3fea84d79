"""Count (node, feature, value, label). Indices are unsigned, which spares numba a sign test."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from id3spark.core.arrays import Ints
from id3spark.core.kernels import helper, kernel, prefetch
from id3spark.core.kernels.arguments import Counted, Nodes, Rows, Scratch, Slots

U = np.uint64
_AHEAD = 12  # rows
SQUARE_UNIT = 2.0**60  # what one of the summed squares stands for


@kernel
def count(
    block: Rows, rows: Ints, nodes: Nodes, slots: Slots, scratch: Scratch, out: Counted
) -> int:
    """Append each node's slots that are not zero, in order, and return how many there are.

    A node's rows are counted into the dense `tables[0]`, which is then emptied. Where they touch
    few slots, the bits of `marks` and `top` say which, so the work follows the rows and not the
    size of the table. A node whose `own` table is not 0 keeps its counts there.
    """
    tables, marks, top, work = scratch.tables, scratch.marks, scratch.top, nodes.work
    features, size = block.codes.shape[1], tables.shape[1]
    filled = 0
    for node in range(len(nodes.starts)):
        tried = nodes.tries[node]
        if tried < features:
            _choose(scratch.chosen, tried, nodes.keys[node])
        first, last, into, less, own = nodes.starts[node], nodes.stops[node], 0, 0, 0
        if block.targets.shape[1]:
            _describe_targets(block, rows[first:last], slots.limb_bits, node, out)
        if len(work):
            first, last = work[node, 0], work[node, 1]
            into, less, own = work[node, 2], work[node, 3], work[node, 4]
        few = not own and (last - first) * tried * 3 < size
        _add(block, rows[first:last], slots, tables[into], scratch, tried, few)
        if less:
            for slot in range(size):
                tables[less, slot] -= tables[into, slot]
        table = tables[own]
        if few:
            for high_word in range(len(top)):
                while top[high_word]:
                    word = U(high_word * 64) + _pop_bit(top, U(high_word))
                    while marks[word]:
                        filled = _move(
                            table, word * U(64) + _pop_bit(marks, word), False, out, filled
                        )
        else:
            for slot in range(size):
                filled = _move(table, U(slot), own > 0, out, filled)
        out.ends[node] = filled
    return filled


@helper
def _describe_targets(block: Rows, rows: Ints, bits: np.uint64, node: int, out: Counted) -> None:
    """The node's least and greatest target, and its moments where they are wanted."""
    low, high, moments, width = out.low[node], out.high[node], out.moments, block.amounts.shape[1]
    for row in rows:
        target = block.targets[U(row), 0]
        low, high = min(low, target), max(high, target)
        if moments.shape[1]:
            square, weight = (
                U(float(target) * float(target) / SQUARE_UNIT),
                block.amounts[U(row), 0],
            )
            for statistic in range(width):
                moments[node, statistic] += block.amounts[U(row), statistic]
            for limb in range(width, moments.shape[1]):
                moments[node, limb] += np.int64(square & (U(1) << bits) - U(1)) * weight
                square >>= bits
    out.low[node], out.high[node] = low, high


@helper
def _add(
    block: Rows, rows: Ints, slots: Slots, table: Ints, scratch: Scratch, tried: int, few: bool
) -> None:
    codes, amounts, base, shift = block.codes, block.amounts, slots.base, slots.shift
    marks, top, chosen = scratch.marks, scratch.top, scratch.chosen
    features, width = codes.shape[1], amounts.shape[1]
    if width > 1 and tried == features and not few:  # a row's statistics share a cache line
        for place in range(len(rows)):
            row, ahead = U(rows[place]), rows[min(place + _AHEAD, len(rows) - 1)]
            prefetch(codes, ahead, 0)
            prefetch(amounts, ahead, 0)
            for statistic in range(width):
                amount = amounts[row, U(statistic)]
                for index in range(features):
                    table[base[index] + (U(codes[row, index]) << shift) + U(statistic)] += amount
        return
    for statistic in range(max(width, 1)):
        for place in range(len(rows)):
            row, ahead = U(rows[place]), rows[min(place + _AHEAD, len(rows) - 1)]
            prefetch(codes, ahead, 0)
            prefetch(codes, ahead, features - 1)
            amount = amounts[row, U(statistic)] if width else 1
            offset = U(block.labels[row]) + U(statistic)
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
def _move(table: Ints, slot: np.uint64, keep: bool, out: Counted, filled: int) -> int:
    # Always writes, and advances only past a count: a branch here would be unpredictable.
    amount = table[slot]
    table[slot] = amount * keep
    out.slots[U(filled)] = slot
    out.sums[U(filled)] = amount
    return filled + (amount != 0)


@helper
def _pop_bit(words: Ints, index: np.uint64) -> np.uint64:
    word = words[index]
    words[index] = word & (word - U(1))
    return U(trailing_zeros(word))


@helper
def _choose(chosen: Ints, tried: int, key: np.uint64) -> None:
    """Put `tried` features, drawn from the node's key, first."""
    for index in range(len(chosen)):
        chosen[index] = index
    for index in range(tried):
        key = key * U(6364136223846793005) + U(1442695040888963407)
        other = U(index) + (((key >> U(32)) * U(len(chosen) - index)) >> U(32))
        chosen[index], chosen[other] = chosen[other], chosen[index]

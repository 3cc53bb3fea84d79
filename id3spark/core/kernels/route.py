"""Move rows down a tree, and sort them by node."""

from typing import Any

import numpy as np

from id3spark.core.kernels import kernel

U = np.uint64
LISTED, TABLE = -2, -1  # a split's kind; a threshold has its last code on the left in that place
_LANES = 64


@kernel
def descend(codes: Any, rows: Any, nodes: Any, steps: int, router: Any) -> None:
    """Advance `nodes[i]`, the place of row `rows[i]`, by at most `steps` splits.

    A batch of rows takes each step together, so that the processor overlaps their look-ups.
    """
    splits, table, listed_codes, listed_children, sizes = router
    for first in range(0, len(rows), _LANES):
        for _ in range(steps):
            moved = False
            for lane in range(first, min(first + _LANES, len(rows))):
                node = U(nodes[U(lane)])
                feature, kind = splits[node, 0], splits[node, 1]
                if feature < 0:
                    continue
                code = np.int64(codes[U(rows[U(lane)]), U(feature)])
                start, stop = np.int64(splits[node, 2]), np.int64(splits[node, 3])
                if kind == TABLE:
                    child = np.int64(table[U(start + code)])
                elif kind == LISTED:
                    while stop - start > 1:
                        middle = (start + stop) >> 1
                        below = listed_codes[U(middle)] <= code
                        start, stop = (middle, stop) if below else (start, middle)
                    child = listed_children[U(start)] if listed_codes[U(start)] == code else -1
                elif code == 0:
                    child = stop
                else:
                    child = start + (code > kind) if code < sizes[U(feature)] else -1
                if child >= 0:
                    nodes[U(lane)] = child
                    moved = True
            if not moved:
                break


@kernel
def group(rows: Any, nodes: Any, slots: Any, starts: Any, grouped: Any) -> None:
    """Sort rows by `slots[node]`, and drop those where that is negative.

    `starts` comes in as zeros, two more than there are slots, and leaves as the slots' offsets.
    """
    for index in range(len(rows)):
        slot = slots[U(nodes[index])]
        if slot >= 0:
            starts[U(slot + 2)] += 1
    for index in range(2, len(starts)):
        starts[index] += starts[index - 1]
    for index in range(len(rows)):
        slot = slots[U(nodes[index])]
        if slot >= 0:
            grouped[U(starts[U(slot + 1)])] = rows[index]
            starts[U(slot + 1)] += 1

"""Move rows down a tree, and sort them by node."""

import numpy as np

from id3spark.core.arrays import Ints
from id3spark.core.kernels import helper, kernel, prefetch

U, I = np.uint64, np.int64  # noqa: E741
LISTED, TABLE = -2, -1  # a split's kind; a threshold has its last code on the left in that place
_LANES, _AHEAD = 64, 48  # rows
type RouterArrays = tuple[Ints, Ints, Ints, Ints, Ints]  # the fields of a `routing.Router`
type Split = tuple[
    np.int64, np.int64, np.int64, np.int64
]  # a row of `Router.splits`: feature, kind, start and stop


@helper
def _child(split: Split, code: int | np.int64, router: RouterArrays) -> int | np.int64:
    """Where a code leads from a split, or -1."""
    _, table, listed_codes, listed_children, sizes = router
    feature, kind, start, stop = split
    if kind == TABLE:
        return table[U(start + code)]
    if kind == LISTED:
        others = start
        while stop - start > 1:
            middle = (start + stop) >> 1
            start, stop = (middle, stop) if listed_codes[U(middle)] <= code else (start, middle)
        return listed_children[U(start if listed_codes[U(start)] == code else others)]
    if code == 0:
        return stop
    return start + (code > kind) if code < sizes[U(feature)] else -1


@helper
def _split(router: RouterArrays, node: int | np.uint64) -> Split:
    splits = router[0]
    return I(splits[node, 0]), I(splits[node, 1]), I(splits[node, 2]), I(splits[node, 3])


@kernel
def descend(codes: Ints, rows: Ints, nodes: Ints, router: RouterArrays) -> None:
    """Advance `nodes[i]`, the place of row `rows[i]`, as far as it goes.

    A batch of rows takes each step together, so that the processor overlaps their look-ups.
    """
    for first in range(0, len(rows), _LANES):
        moved = True
        while moved:
            moved = False
            for lane in range(first, min(first + _LANES, len(rows))):
                split = _split(router, U(nodes[U(lane)]))
                if split[0] >= 0:
                    child = _child(split, I(codes[U(rows[U(lane)]), U(split[0])]), router)
                    if child >= 0:
                        nodes[U(lane)] = child
                        moved = True


@kernel
def part(
    codes: Ints, rows: Ints, spare: Ints, first_child: Ints, bounds: Ints, router: RouterArrays
) -> None:
    """Sort each root's stretch of `rows` by child, and write the children's `bounds[node, 2]`.

    The splits were made from these rows, so each has a child. `spare` is [2, rows] scratch.
    """
    moved, children = spare[0], spare[1]
    for node in range(first_child[0]):
        first, last = first_child[node], first_child[node + 1]
        if first == last:
            continue
        split, start = _split(router, node), bounds[node, 0]
        own = rows[start : bounds[node, 1]]
        left = 0
        for index in range(len(own)):
            row = own[index]
            prefetch(codes, own[min(index + _AHEAD, len(own) - 1)], split[0])
            child = _child(split, I(codes[U(row), U(split[0])]), router)
            if last - first == 2:  # one pass, and no branch on the child
                own[U(left)] = moved[U(index - left)] = row
                left += child == first
            else:
                moved[index], children[index] = row, child
                bounds[U(child), 1] += 1
        if last - first == 2:
            for index in range(len(own) - left):
                own[U(left + index)] = moved[index]
            bounds[first, 0], bounds[first + 1, 1] = start, start + len(own)
            bounds[first, 1] = bounds[first + 1, 0] = start + left
            continue
        for child in range(first, last):
            size, bounds[child, 0], bounds[child, 1] = bounds[child, 1], start, start
            start += size
        for index in range(len(own)):
            rows[U(bounds[U(children[index]), 1])] = moved[index]
            bounds[U(children[index]), 1] += 1


@kernel
def group(rows: Ints, nodes: Ints, groups: Ints, starts: Ints, grouped: Ints) -> None:
    """Sort rows by `groups[node]`, after those whose group is -1.

    `starts` comes in as zeros, three more than there are groups. Group `i` ends up from
    `starts[i + 1]` to `starts[i + 2]`.
    """
    for index in range(len(rows)):
        starts[U(groups[U(nodes[index])] + 3)] += 1
    for index in range(1, len(starts)):
        starts[index] += starts[index - 1]
    for index in range(len(rows)):
        place = U(groups[U(nodes[index])] + 2)
        grouped[U(starts[place])] = rows[index]
        starts[place] += 1

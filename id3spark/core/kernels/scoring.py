"""Take rows through the trees of a forest, and count the codes of scored rows."""

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels import helper, kernel
from id3spark.core.kernels.route import LISTED, RouterArrays, _child, _split, descend

U, I = np.uint64, np.int64  # noqa: E741
_FEW_ROWS = 4  # so few at a node are not worth parting
type ForestArrays = tuple[Ints, Ints, Ints, Ints, Ints, Ints, Ints]  # the fields of a `Forest`


@kernel
def count_codes(codes: Ints, sizes: Ints, starts: Ints, bins: Ints, counts: Ints) -> int:
    """Add each cell to `counts[bins[starts[column] + code]]`; give the rows with an unseen code."""
    rows = 0
    for row in range(codes.shape[0]):
        unseen = False
        for column in range(codes.shape[1]):
            code = np.int64(codes[U(row), U(column)])
            counts[U(bins[U(starts[U(column)] + code)])] += 1
            unseen |= code == sizes[U(column)]
        rows += unseen
    return rows


@helper
def _tree(trees: ForestArrays, tree: int) -> tuple[int, Ints, RouterArrays]:
    """One tree's place among all nodes, its `Tree.first_child`, and its router."""
    starts, first_child, splits, table, listed_codes, listed_children, sizes = trees
    node, entry, item = starts[tree, 0], starts[tree, 1], starts[tree, 2]
    router = splits[node:], table[entry:], listed_codes[item:], listed_children[item:], sizes
    return node, first_child[node + tree :], router


@kernel
def _part(rows: Ints, children: Ints, first: np.int64) -> tuple[int, int]:
    """Order the rows at a split by their `children`: the first, the second, and none (-1). Give
    the number of rows of each child. `children` is overwritten."""
    left = right = stopped = 0
    for index in range(len(rows)):
        stopped += children[index] < 0
    stop = len(rows) - stopped
    for index in range(len(rows)):  # rows that stop are rare, and are swapped to the end
        if not stopped or index == len(rows) - stopped:
            break
        if children[index] < 0:
            while children[stop] < 0:
                stop += 1
            rows[index], rows[stop] = rows[stop], rows[index]
            children[index], children[stop] = children[stop], -1
    for index in range(len(rows) - stopped):  # no branch on the child, which is unpredictable
        row, second = rows[index], children[index] - first
        rows[U(left)] = children[U(right)] = row
        left += 1 - second
        right += second
    for index in range(right):
        rows[U(left + index)] = children[index]
    return left, right


@kernel
def _look_up(rows: Ints, column: Ints, by_code: Ints, children: Ints) -> None:
    for index in range(len(rows)):
        children[index] = by_code[U(column[U(rows[index])])]


@helper
def _children(
    node: int, codes: Ints, rows: Ints, router: RouterArrays, lookup: Ints, children: Ints
) -> None:
    """The child that each row takes at a split, by a table of all codes where that pays."""
    _, _, listed_codes, listed_children, sizes = router
    split = _split(router, U(node))
    feature, kind, start, stop = split
    column, size = codes[:, feature], sizes[feature] + 1
    if kind == LISTED and size + 4 * (stop - start) < 32 * len(rows):
        others = listed_children[start]
        for code in range(size):
            lookup[code] = others
        for item in range(start + 1, stop):
            lookup[U(listed_codes[U(item)])] = listed_children[U(item)]
        _look_up(rows, column, lookup, children)
    elif size < len(rows):
        for code in range(size):
            lookup[code] = _child(split, code, router)
        _look_up(rows, column, lookup, children)
    else:
        for index in range(len(rows)):
            children[index] = _child(split, I(column[U(rows[index])]), router)


@helper
def _find_ends(
    codes: Ints,
    rows: Ints,
    ends: Ints,
    first_child: Ints,
    router: RouterArrays,
    work: Ints,
    lookup: Ints,
) -> None:
    """Put the `rows` that share a path side by side, and write the node where each ends.

    Rows are parted node by node while they are many, so that a large tree is read once and not
    once for each row.
    """
    spare, nodes, starts, stops = work[0], work[1], work[2], work[3]
    nodes[0], starts[0], stops[0], waiting = 0, 0, len(rows), 1  # a stack of stretches of `rows`
    while waiting:
        waiting -= 1
        node, start, stop = nodes[waiting], I(starts[waiting]), I(stops[waiting])
        first, left, right = I(first_child[node]), 0, 0
        if stop - start > _FEW_ROWS and first_child[node + 1] - first == 2:
            _children(node, codes, rows[start:stop], router, lookup, spare)
            left, right = _part(rows[start:stop], spare, first)
        for child, begin, size in ((first + 1, start + left, right), (first, start, left)):
            if size:
                nodes[waiting], starts[waiting], stops[waiting] = child, begin, begin + size
                waiting += 1
        for index in range(start + left + right, stop):
            ends[U(index)] = node
    descend(codes, rows, ends, router)


@kernel
def vote(
    codes: Ints,
    rows: Ints,
    voters: Ints,
    trees: ForestArrays,
    outputs: Floats,
    work: Ints,
    lookup: Ints,
    trails: Ints,
    totals: Floats,
    stops: Floats,
) -> None:
    """For each tree in `voters`, add `outputs[node]` to `totals[row]` where each of the rows ends.

    `trees` is the tuple of a `Forest`. `stops[column]` counts the rows that end at a split on it.
    `trails[tree, 2, row]` gets the reordered rows and their ends; trees take turns in it if it has
    room for fewer. `work[4, row]` and `lookup[code]` are scratch.
    """
    for tree in voters:
        base, first_child, router = _tree(trees, tree)
        trail = tree % len(trails)
        order, ends = trails[trail, 0, : len(rows)], trails[trail, 1, : len(rows)]
        for index in range(len(rows)):
            order[index] = rows[index]
        _find_ends(codes, order, ends, first_child, router, work, lookup)
        for index in range(len(rows)):
            row, node = U(order[index]), U(ends[index])
            for output in range(outputs.shape[1]):
                totals[row, output] += outputs[U(base) + node, output]
            column = router[0][node, 0]
            if column >= 0:
                stops[U(column)] += 1


@kernel
def contribute(
    rows: Ints,
    ends: Ints,
    winners: Ints,
    parent: Ints,
    depth: Ints,
    asked: Ints,
    outputs: Floats,
    scratch: tuple[Ints, Ints, Floats, Floats],
    contributions: Floats,
) -> None:
    """Credit each step of `outputs[node, winner]` on a row's way to its end to
    `contributions[row, column]` of the column that was `asked` at the node above.

    A row works out only the part of its path in which it differs from the row before. `scratch`
    holds, by depth, the path's nodes, the columns that lead to them, and what each column's sum
    was before that step; and then the sums by column. All come in as zeros.
    """
    path, columns, earlier, sums = scratch
    known, winner = 0, -1
    for index in range(len(rows)):
        row, node = U(rows[index]), ends[index]
        level = last = depth[U(node)]
        shared = known if winners[row] == winner else 0
        while level and (level > shared or path[U(level)] != node):
            path[U(level)] = node
            node, level = parent[U(node)], level - 1
        for step in range(known, level, -1):
            sums[U(columns[U(step)])] = earlier[U(step)]
        known, winner = last, winners[row]
        for step in range(level + 1, last + 1):
            above, below = U(path[U(step - 1)]), U(path[U(step)])
            column = columns[U(step)] = asked[above]
            earlier[U(step)] = sums[U(column)]
            sums[U(column)] += outputs[below, U(winner)] - outputs[above, U(winner)]
        own = contributions[row]
        if len(own) <= 4 * last:
            for column in range(len(own)):
                own[column] += sums[column]
            continue
        for step in range(1, last + 1):  # of many columns, only those on the path
            moved = outputs[U(path[U(step)]), U(winner)] - outputs[U(path[U(step - 1)]), U(winner)]
            own[U(columns[U(step)])] += moved

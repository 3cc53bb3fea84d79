"""Exact Shapley values of a tree, in one walk over its nodes.

The game is that of path-dependent TreeSHAP: a split on an unknown column sends a row down every
branch, in the shares of the training rows. For a leaf and a column on its path, let `z` be the
product of those shares, and `o` be 1 if the row itself takes all of that column's branches on the
path, else 0. The column's Shapley value from that leaf is

    output * (o - z) * integral over t from 0 to 1 of the other columns' product of z + (o - z) * t

That product is a polynomial, so Gauss-Legendre points give the integral exactly. The walk keeps the
product over all columns at each point, and a leaf divides each column's own factor out of it. Rows
take the walk together, in lanes, so that the loops are vectorised.
"""

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels import helper, kernel
from id3spark.core.kernels.route import RouterArrays, _child, _split

U, I = np.uint64, np.int64  # noqa: E741
# The fields of `path[depth]`: the node; the column that leads to it; the depth of the branch before
# it on that column, or 0; its next child to visit; and whether some row has no branch there.
NODE, COLUMN, EARLIER, NEXT, STOPS = range(5)
STOP = -1  # a child that stands for stopping at the node. No training row went there.
type State = tuple[Floats, Floats, Floats, Floats, Floats]  # see `add_shapley_values`


@helper
def _multiply(depth: int, earlier: int, share: float, points: Floats, state: State) -> None:
    """`products[depth]`: the parent's, with the new factor of the branch's column for the old."""
    shares, follows, products, ratios, _ = state
    before, after = shares[earlier], shares[depth]
    did, does = follows[earlier], follows[depth]
    for point, t in enumerate(points):
        old, new = before + (1 - before) * t, after + (1 - after) * t
        staying, leaving = new / old, after * (1 - t) / old
        ratios[depth, point] = (1 - after) / new
        above, own = products[depth - 1, point], products[depth, point]
        for lane in range(len(own)):
            factor = leaving if did[lane] else share
            own[lane] = above[lane] * (staying if does[lane] else factor)


@helper
def _weighted_sum(products: Floats, weights: Floats, sums: Floats) -> None:
    """`sums[lane]` over `products[point, lane]`. Points come in pairs, which halves the writes."""
    for lane in range(len(sums)):
        sums[lane] = 0
    for point in range(0, len(weights), 2):
        first, second = products[point], products[point + 1]
        one, other = weights[point], weights[point + 1]
        for lane in range(len(sums)):
            sums[lane] += first[lane] * one + second[lane] * other


@helper
def _credit(
    depth: int,
    outputs: Floats,
    wanted: Ints,
    path: Ints,
    latest: Ints,
    state: State,
    values: Floats,
) -> None:
    """Credit the columns on the path for a leaf with these outputs."""
    _, follows, products, ratios, spare = state
    apart, parts, chosen = spare[0], spare[1], spare[2]
    _weighted_sum(products[depth], ratios[0], apart)  # alike for all columns with o = 0
    for lane in range(len(wanted)):
        chosen[lane] = outputs[U(wanted[lane])]
    for step in range(1, depth + 1):
        if latest[path[step, COLUMN]] != step:
            continue
        _weighted_sum(products[depth], ratios[step], parts)
        does, own = follows[step], values[path[step, COLUMN]]
        if len(wanted):
            value = own[0]
            for lane in range(len(parts)):
                along, away = parts[lane], apart[lane]
                value[lane] += (along if does[lane] else away) * chosen[lane]
            continue
        for lane in range(len(parts)):
            along, away = parts[lane], apart[lane]
            parts[lane] = along if does[lane] else away
        for place, output in enumerate(outputs):
            value = own[place]
            for lane in range(len(parts) if output else 0):
                value[lane] += parts[lane] * output


@kernel
def add_shapley_values(
    codes: Ints,
    wanted: Ints,
    first_child: Ints,
    router: RouterArrays,
    branch_shares: Floats,
    outputs: Floats,
    points: Floats,
    path: Ints,
    taken: Ints,
    latest: Ints,
    state: State,
    values: Floats,
) -> None:
    """Add one tree's part to `values[column, output, lane]`, for the rows in `codes[column, lane]`.

    They explain `outputs[node, wanted[lane]]`, or every output if `wanted` is empty.
    `branch_shares[node]` is a node's share of its parent's training rows. The rest is scratch, by
    depth: `path`, the child that each row has `taken`, and `state`, which holds z as `shares`, o as
    `follows[lane]`, `products[point, lane]`, and as `ratios[point]` (o - z) over the factor for
    o = 1. At depth 0 these come in as 1, 1, the points' weights and the ratio for o = 0. `state`
    ends with `spare[3, lane]`. `latest[column]`, the depth of its last branch, comes in as 0.
    """
    shares, follows, _, _, _ = state
    depth, arriving = 0, True
    path[0, NODE] = 0
    while True:
        node = path[depth, NODE]
        if arriving and (node == STOP or first_child[node] == first_child[node + 1]):
            end = path[depth - 1, NODE] if node == STOP else node
            _credit(depth, outputs[end], wanted, path, latest, state, values)
        else:
            split = _split(router, U(node))
            column, children = split[0], taken[depth]
            if arriving:
                own, lowest = codes[column], 0
                for lane in range(len(own)):
                    children[lane] = _child(split, I(own[lane]), router)
                    lowest = min(lowest, children[lane])
                path[depth, NEXT], path[depth, STOPS] = first_child[node], lowest == STOP
            child = path[depth, NEXT]
            if child < first_child[node + 1] + path[depth, STOPS]:
                path[depth, NEXT] += 1
                child = child if child < first_child[node + 1] else STOP
                share = 0.0 if child == STOP else branch_shares[child]
                depth, earlier, arriving = depth + 1, latest[column], True
                path[depth, NODE], path[depth, COLUMN] = child, column
                path[depth, EARLIER], latest[column] = earlier, depth
                shares[depth] = shares[earlier] * share
                did, does = follows[earlier], follows[depth]
                for lane in range(len(does)):
                    does[lane] = did[lane] if children[lane] == child else 0
                _multiply(depth, earlier, share, points, state)
                continue
        if depth == 0:
            return
        latest[path[depth, COLUMN]] = path[depth, EARLIER]
        depth, arriving = depth - 1, False

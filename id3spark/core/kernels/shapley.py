"""Exact Shapley values of a tree, in time that is linear in its nodes.

The game is that of path-dependent TreeSHAP: a split on an unknown column sends a row down every
branch, in the shares of the training rows. For a leaf and a column on its path, let `z` be the
product of those shares, and `o` be 1 if the row itself takes all of that column's branches on the
path, else 0. The column's Shapley value from that leaf is

    output * (o - z) * integral over t from 0 to 1 of the other columns' product of z + (o - z) * t

That product is a polynomial, so Gauss-Legendre points give the integral exactly. A walk down the
tree keeps the product over all columns at each point. On the way back it sums the leaves below each
branch, divides that branch's column out, and takes back what an earlier branch on the same column
will claim of these leaves. Rows take the walk together, in lanes, so that the loops are vectorised.
"""

from typing import Any

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels import helper, kernel
from id3spark.core.kernels.route import _child, _split

U, I = np.uint64, np.int64  # noqa: E741
# The columns of `path[depth]`: the node; its next child to visit; the depth of the branch before
# it on the same column, or 0; and whether some row has no branch there.
NODE, NEXT, EARLIER, STOPS = range(4)
STOP = -1  # a child that stands for stopping at the node. No training row went there.


@helper
def _multiply(depth: int, earlier: int, share: float, points: Floats, state: Any) -> None:
    """`products[depth]`: the parent's, with the new factor of the branch's column for the old."""
    shares, follows, products, _ = state
    before, after = shares[earlier], shares[depth]
    did, does = follows[earlier], follows[depth]
    for point, t in enumerate(points):
        old = before + (1 - before) * t
        staying, leaving = (after + (1 - after) * t) / old, after * (1 - t) / old
        above, own = products[depth - 1, point], products[depth, point]
        for lane in range(len(own)):
            factor = leaving if did[lane] else share
            own[lane] = above[lane] * (staying if does[lane] else factor)


@helper
def _credit(depth: int, earlier: int, points: Floats, state: Any, values: Floats) -> None:
    """Credit `values[output, lane]` for the leaves below a branch, and add them to its parent's."""
    shares, follows, _, sums = state
    before, after = shares[earlier], shares[depth]
    did, does = follows[earlier], follows[depth]
    for point, t in enumerate(points):
        claimed = (1 - before) / (before + (1 - before) * t)
        staying, leaving = (1 - after) / (after + (1 - after) * t) - claimed, -1 / (1 - t) - claimed
        for output in range(len(values)):
            above, own, value = (
                sums[depth - 1, output, point],
                sums[depth, output, point],
                values[output],
            )
            for lane in range(len(own)):
                factor = leaving if did[lane] else 0.0
                value[lane] += own[lane] * (staying if does[lane] else factor)
                above[lane] += own[lane]


@helper
def _end(depth: int, outputs: Floats, wanted: Ints, state: Any) -> None:
    """`sums[depth]` of a leaf with these outputs."""
    _, _, products, sums = state
    for output in range(len(wanted)):
        last, places = sums[depth, output, -1], wanted[output]
        for lane in range(len(last)):
            last[lane] = outputs[U(places[lane])]
        for point in range(products.shape[1]):
            own, product = sums[depth, output, point], products[depth, point]
            if point + 1 < products.shape[1]:
                for lane in range(len(own)):
                    own[lane] = last[lane] * product[lane]
            else:
                for lane in range(len(own)):
                    own[lane] *= product[lane]


@kernel
def add_shapley_values(
    codes: Ints,
    wanted: Ints,
    first_child: Ints,
    router: Any,
    branch_shares: Floats,
    outputs: Floats,
    points: Floats,
    path: Ints,
    taken: Ints,
    latest: Ints,
    state: Any,
    values: Floats,
) -> None:
    """Add one tree's part to `values[column, output, lane]`, for the rows in `codes[column, lane]`.

    They explain `outputs[node, wanted[output, lane]]`. `branch_shares[node]` is a node's share of
    its parent's training rows. The rest is scratch, by depth: `path`, the child that each row has
    `taken`, and `state`, which holds z as `shares`, o as `follows[lane]`, `products[point, lane]`
    and `sums[output, point, lane]`. At depth 0 these come in as 1, 1 and the points' weights.
    `latest[column]`, the depth of the last branch on it, comes in as 0 and goes out so.
    """
    shares, follows, _, sums = state
    depth, arriving = 0, True
    path[0, NODE] = 0
    while True:
        node = path[depth, NODE]
        if arriving and (node == STOP or first_child[node] == first_child[node + 1]):
            _end(depth, outputs[path[depth - 1, NODE] if node == STOP else node], wanted, state)
        else:
            split = _split(router, U(node))
            column, children = split[0], taken[depth]
            if arriving:
                own, lowest = codes[column], 0
                for lane in range(len(own)):
                    children[lane] = _child(split, I(own[lane]), router)
                    lowest = min(lowest, children[lane])
                path[depth, NEXT], path[depth, STOPS] = first_child[node], lowest == STOP
                sums[depth] = 0
            child = path[depth, NEXT]
            if child < first_child[node + 1] + path[depth, STOPS]:
                path[depth, NEXT] += 1
                child = child if child < first_child[node + 1] else STOP
                share = 0.0 if child == STOP else branch_shares[child]
                depth, earlier, arriving = depth + 1, latest[column], True
                path[depth, NODE], path[depth, EARLIER], latest[column] = child, earlier, depth
                shares[depth] = shares[earlier] * share
                did, does = follows[earlier], follows[depth]
                for lane in range(len(does)):
                    does[lane] = did[lane] if children[lane] == child else 0
                _multiply(depth, earlier, share, points, state)
                continue
        if depth == 0:
            return
        column = _split(router, U(path[depth - 1, NODE]))[0]
        latest[column] = path[depth, EARLIER]
        _credit(depth, latest[column], points, state, values[column])
        depth, arriving = depth - 1, False

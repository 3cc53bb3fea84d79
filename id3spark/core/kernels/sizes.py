"""The least loss of a subtree of each size, by dynamic programming over a graph of splits."""

from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels import kernel


class Graph(NamedTuple):
    """Nodes that come before their children, with siblings side by side."""

    first_child: Ints  # [node] or -1
    has_sibling: Ints  # [node] 1 if the next node is one
    stands_for: (
        Ints  # [node] an earlier node with the same rows, to which it offers its split; or -1
    )
    loss: Floats  # [node] as a leaf
    toll: Floats  # [node] what its own split adds to its children's loss


class Tables(NamedTuple):
    """For each node and each number of leaves from 1 to its `room`, a cell at `starts[node]`."""

    room: Ints  # [node] the most leaves that it and its later siblings can use
    starts: Ints  # [node]
    own: Floats  # [cell] the node's least loss with at most so many leaves
    split: Ints  # [cell] the node whose split gives that; -1 for none
    joint: Floats  # [cell] the least loss of the node and its later siblings together
    share: Ints  # [cell] the leaves that the node gets of those


@kernel
def count_leaves(graph: Graph, most: int, alone: Ints, room: Ints) -> None:
    """The most leaves of each node `alone`, which comes in as ones, and with its later siblings."""
    for node in range(len(room) - 1, -1, -1):
        if graph.first_child[node] >= 0:
            alone[node] = max(alone[node], room[graph.first_child[node]])
        if graph.stands_for[node] >= 0:
            alone[graph.stands_for[node]] = max(alone[graph.stands_for[node]], alone[node])
        room[node] = min(alone[node] + (room[node + 1] if graph.has_sibling[node] else 0), most)


@kernel
def fill_tables(graph: Graph, alone: Ints, tables: Tables) -> None:
    """`own` comes in as each node's loss, and `split` as -1."""
    own, joint, room, starts = tables.own, tables.joint, tables.room, tables.starts
    for node in range(len(room) - 1, -1, -1):
        start, child, other = starts[node], graph.first_child[node], graph.stands_for[node]
        if child >= 0:
            for size in range(room[node]):
                loss = joint[starts[child] + min(size, room[child] - 1)] + graph.toll[node]
                if loss <= own[start + size]:
                    own[start + size], tables.split[start + size] = loss, node
        if other >= 0:
            for size in range(room[other]):
                cell, theirs = start + min(size, room[node] - 1), starts[other] + size
                if tables.split[cell] >= 0 and own[cell] <= own[theirs]:
                    own[theirs], tables.split[theirs] = own[cell], tables.split[cell]
        for size in range(room[node]):
            best, share = own[start + size], size
            if graph.has_sibling[node]:
                best = np.inf
                for mine in range(min(size, alone[node])):
                    rest = min(size - mine, room[node + 1]) - 1
                    loss = own[start + mine] + joint[starts[node + 1] + rest]
                    if loss < best:
                        best, share = loss, mine
            joint[start + size], tables.share[start + size] = best, share + 1

"""From the branch that each value took in the search to the conditions that a tree keeps."""

from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Bools, Floats, Ints, Ragged, offsets, run_starts, spans
from id3spark.core.columns.blocks import Layout
from id3spark.core.columns.column import MISSING
from id3spark.core.kernels.arguments import CUTS, MANY
from id3spark.core.trees.thresholds import Edges


class Branches(NamedTuple):
    """The children of one level's splits."""

    codes: Ragged
    rest: Bools
    thresholds: Floats  # of each numeric split, at its first child; else NaN

    @staticmethod
    def of(
        layout: Layout, edges: Edges, feature: Ints, code: Ints, child: Ints, parent: Ints
    ) -> Branches:
        """`feature`, `code` and `child` are given for each value at each split, in that order.
        `parent` is given for each child."""
        size, split, kind = len(parent), parent[child], layout.kinds[feature]
        thresholds, rest = np.full(size, np.nan), np.zeros(size, np.bool_)
        if MANY in layout.kinds:
            # The side with more values takes the rest. Unseen values are likeliest to belong there.
            values = np.bincount(child[kind == MANY], minlength=size)
            first = np.flatnonzero(values)[::2]
            rest[first + (values[first + 1] >= values[first])] = True

        cut = np.flatnonzero((kind == CUTS) & (code != MISSING))
        starts = cut[run_starts(split[cut])]  # the least present value of each such split
        gaps = cut[:-1][(np.diff(split[cut]) == 0) & (np.diff(child[cut]) != 0)]
        numeric = edges.numeric[feature]
        thresholds[child[starts[numeric[starts]]]] = np.inf  # unless present values part
        own = gaps[numeric[gaps]]
        thresholds[child[own]] = edges.thresholds(feature[own], code[own], code[own + 1])

        listed = ~rest[child]
        listed[cut] = False
        children, codes = child[listed], code[listed]
        if len(starts := starts[~numeric[starts]]):
            # Ordered categories are listed in full, so that those absent here have a side too.
            count, gaps = edges.sizes[feature[starts]] - 1, gaps[~numeric[gaps]]
            last = count.copy()
            last[np.searchsorted(split[starts], split[gaps])] = (code[gaps] + code[gaps + 1]) // 2
            every = spans(np.ones_like(count), count)
            sides = np.repeat(child[starts], count) + (every > np.repeat(last, count))
            children, codes = np.r_[children, sides], np.r_[codes, every].astype(code.dtype)
        lists = offsets(np.bincount(children, minlength=size))
        return Branches(Ragged(lists, codes[np.argsort(children, kind="stable")]), rest, thresholds)

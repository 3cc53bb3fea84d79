"""Count the codes of scored rows, and share out a prediction among the features."""

from typing import Any

import numpy as np

from id3spark.core.kernels import kernel

U = np.uint64


@kernel
def count_codes(codes: Any, sizes: Any, starts: Any, bins: Any, counts: Any) -> Any:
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


@kernel
def contribute(
    ends: Any, winners: Any, parent: Any, splits: Any, outputs: Any, contributions: Any
) -> None:
    """Climb from each row's end to the root, and credit each step to the column that was asked."""
    for row in range(len(ends)):
        node, winner = U(ends[row]), U(winners[row])
        while node > 0:
            above = U(parent[node])
            step = outputs[node, winner] - outputs[above, winner]
            contributions[U(splits[above, 0]), U(row)] += step
            node = above

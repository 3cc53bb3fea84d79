"""Choose among the features' best splits at a node."""

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels import helper
from id3spark.core.kernels.arguments import Candidates

TIE = 1e-9


@helper
def to_ratios(scores: Floats, entropies: Floats, size: int) -> None:
    """Turn gains into gain ratios. As in C4.5, a gain below the average ranks after all others."""
    total, count = 0.0, 0
    for index in range(size):
        if scores[index] >= 0:
            total += scores[index]
            count += 1
    for index in range(size):
        if scores[index] >= 0:
            enough = scores[index] >= total / count - 1e-3
            scores[index] = scores[index] / max(entropies[index], 1e-300) + 2.0 * enough


@helper
def take_best(found: Candidates, size: int, relative: bool, favoured: Ints) -> int:
    """Strike out and return the best candidate, or -1 if none is left. Of those that tie, it is
    the first that is `favoured`, or else the first."""
    scores, best = found.scores, 0.0
    for index in range(size):
        best = max(best, scores[index])
    least = max(best - (TIE * best + 1e-24 if relative else TIE), 0.0)
    taken, place = -1, len(favoured)
    for index in range(size):
        if scores[index] >= least:
            taken = index if taken < 0 else taken
            for earlier in range(place):
                if favoured[earlier] == found.features[index]:
                    taken, place = index, earlier
    if taken >= 0:
        scores[taken] = -1.0
    return taken

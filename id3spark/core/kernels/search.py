"""Find each node's best split from its counts.

Every criterion has one form. A branch of weight W whose classes have amounts a_k has the merit

    entropy:          sum(a_k log a_k) - W log W
    Gini, variance:   sum(a_k ** 2) / W        (regression has one a: the centred sum of labels)

and a split's gain is its branches' merit less the node's, over the node's weight. Every binary
split is one walk too: values change sides in some order, and the best stop wins.
"""

import math
from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels import helper, kernel
from id3spark.core.kernels.arguments import (
    CUTS,
    GAIN_RATIO,
    MANY,
    SQUARES,
    Candidates,
    Chosen,
    Features,
    Level,
    Rule,
    Work,
)
from id3spark.core.kernels.choice import TIE, take_best, to_ratios

U = np.uint64
ORDERS = 8  # how many of the largest classes each lend an order to a search for value sets
_EVENER = 0.22  # of the weight: what each step of `Rule.variant` adds to a cut's smaller side


class Node(NamedTuple):
    """The totals of the node that is being split."""

    weight: float
    classes: int  # how many are present
    merit: float
    centre: float  # the mean target in regression
    regression: bool
    logs: bool  # whether merits are entropies


class Walk(NamedTuple):
    """How one feature's values may be parted in two."""

    values: int
    ordered: bool
    missing: bool  # whether the first value is the missing one
    given: int  # if not 0, the only split: so many values at the start of `work.order`
    sign: int  # as in `Features.signs`
    least: float  # the least weight of a side
    ceiling: float  # only a merit below this counts


@kernel
def search(level: Level, features: Features, work: Work, found: Candidates, out: Chosen) -> int:
    """Choose a feature per node, and append its slots with the branch of each.

    A node without a split appends the slots of its first feature, which still give its totals.
    Returns the number of slots.
    """
    filled = 0
    for node in range(len(level.starts) - 1):
        own = level.rules[node]
        rule = Rule(
            int(own[0]), own[1] > 0, own[2], own[3], own[4], own[5], int(own[6]), int(own[7])
        )
        seen = _candidates(level, node, rule, features, work, found)
        if rule.criterion == GAIN_RATIO:
            to_ratios(found.scores, found.entropies, seen)
        winner = 0
        for rank in range(-rule.rank, out.rivals.shape[1] + 1):
            index = take_best(found, seen, len(level.spread) > 0, level.favoured[node])
            if index < 0:
                break
            feature, gain = found.features[index], found.gains[index]
            if rank > 0:
                out.rivals[node, rank - 1], out.rival_gains[node, rank - 1] = feature, gain
            elif rank == 0:
                winner, out.feature[node], out.gain[node] = index, feature, gain
                if features.kinds[feature] == MANY:
                    out.trust[node] = level.trust[found.slot_starts[index]]
        if seen:
            feature, value, first = found.features[winner], 0, found.slot_starts[winner]
            two = out.feature[node] >= 0 and (rule.binary or features.kinds[feature] > 0)
            for place in range(first, found.slot_starts[winner + 1]):
                if place > first:
                    code = level.slots[place] >> features.shift
                    value += code != level.slots[place - 1] >> features.shift
                out.slots[filled] = level.slots[place] - features.base[feature]
                out.sums[filled] = level.sums[place]
                out.branches[filled] = (
                    found.sides[found.side_starts[winner] + value] if two else value
                )
                filled += 1
        out.ends[node] = filled
    return filled


@helper
def _candidates(
    level: Level, index: int, rule: Rule, features: Features, work: Work, found: Candidates
) -> int:
    """Score the best split of each feature that a node has counts for. Returns their number."""
    regression, logs, shift = len(level.spread) > 0, rule.criterion != SQUARES, features.shift
    scale = max(level.spread[index], 1.0) if regression else 1.0  # keeps scores below 1
    node = Node(0.0, 0, 0.0, 0.0, regression, logs)
    place, stop, feature, seen, next_side = level.starts[index], level.starts[index + 1], 0, -1, 0
    while place < stop:
        while level.slots[place] >= features.base[feature + 1]:
            feature += 1
        seen, first, kind = seen + 1, place, features.kinds[feature]
        found.features[seen], found.slot_starts[seen] = feature, first
        found.side_starts[seen], found.scores[seen] = next_side, -1.0
        place, values = _unpack(level, first, stop, features.base[feature + 1], features, work)
        if seen == 0:
            node = _totals(work, values, regression, logs)
        trust = level.trust[first] if kind == MANY else 1.0
        pure = level.spread[index] == 0 if regression else node.classes < 2
        if values < 2 or pure or trust <= 0:
            continue
        if regression:
            for value in range(values):
                work.amount[value] = (work.amount[value] - node.centre * work.weight[value]) / scale
        penalty = 0.0
        if kind > 0 or rule.binary:
            least = max(rule.least_leaf, rule.least_two)
            c45 = kind == CUTS and rule.criterion == GAIN_RATIO
            if c45 and rule.least_two > 0:
                least = max(least, min(25.0, 0.1 * node.weight / len(features.factors)))
            missing = level.slots[first] >> shift == features.base[feature] >> shift
            given = _given_order(level, first, place, shift, work) if kind == MANY else 0
            if kind == CUTS:
                least = max(least, _EVENER * rule.variant * node.weight)
            sign, sides = features.signs[feature], found.sides[next_side:]
            best, left, cuts = np.inf, 0.0, 0
            for _ in range(1 + rule.variant * (kind != CUTS)):
                walk = Walk(values, kind == CUTS, missing, given, sign, least, best)
                best, left, cuts = _binary(work, node, walk, features.exhaustive, sides)
            next_side += values
            spent = _term(left, logs, work) + _term(node.weight - left, logs, work)
            if c45 and cuts:
                penalty = math.log2(cuts)
        else:
            best, spent = _multiway(work, values, rule.least_leaf, rule.least_two, logs)
        # The split alone is worth its gain times trust squared, but it opens the way to others.
        gain = max(best - node.merit, 0.0) / node.weight * trust * math.sqrt(trust)
        score = gain - penalty / node.weight
        if best > -np.inf and score >= 0 and gain * scale * scale >= rule.least_gain * (1 - TIE):
            found.gains[seen], found.scores[seen] = gain * scale * scale, score
            found.entropies[seen] = (_term(node.weight, logs, work) - spent) / node.weight
    found.slot_starts[seen + 1] = place
    return seen + 1


@helper
def _term(amount: float, logs: bool, work: Work) -> float:
    if not logs:
        return amount * amount
    whole = int(amount)
    if whole == amount and U(whole) < U(len(work.xlogx)):
        return work.xlogx[U(whole)]
    return amount * math.log2(amount) if amount > 0 else 0.0


@helper
def _merit(terms: float, weight: float, logs: bool, work: Work) -> float:
    return terms - _term(weight, logs, work) if logs else terms / weight


@helper
def _unpack(
    level: Level, place: int, stop: int, end: int, features: Features, work: Work
) -> tuple[int, int]:
    """Read one feature's slots, which lie below `end`. Returns the place after them, and the
    number of values."""
    slots, shift, regression = level.slots, features.shift, len(level.spread) > 0
    value, entry, previous = -1, 0, -1
    while place < stop and slots[U(place)] < end:
        code, statistic = slots[U(place)] >> shift, slots[U(place)] & ((1 << shift) - 1)
        amount = level.sums[U(place)] * features.factors[U(statistic)]
        if regression and statistic:
            work.amount[U(value)] += amount
        else:
            new = code != previous
            value += new
            work.weight[U(value)] = work.weight[U(value)] * (not new) + amount
            work.label[U(entry)], work.amount[U(entry)] = statistic, 0.0 if regression else amount
            entry += 1
            work.first[U(value + 1)] = entry
        previous = code
        place += 1
    return place, value + 1


@helper
def _totals(work: Work, values: int, regression: bool, logs: bool) -> Node:
    """Sum the classes, and rank those present."""
    weight, classes, terms, centre = 0.0, 0, 0.0, 0.0
    for entry in range(work.first[values]):
        work.total[work.label[entry]] = np.nan
    for entry in range(work.first[values]):
        label = work.label[entry]
        if math.isnan(work.total[label]):
            work.total[label], work.classes[classes] = 0.0, label
            classes += 1
        work.total[label] += work.amount[entry]
    for value in range(values):
        weight += work.weight[value]
    _sort(work.classes, classes, work.total)
    if regression:
        centre, work.total[0] = work.total[0] / weight, 0.0
    for index in range(classes):
        terms += _term(work.total[work.classes[index]], logs, work)
    return Node(weight, classes, _merit(terms, weight, logs, work), centre, regression, logs)


@helper
def _sort(order: Ints, size: int, key: Floats) -> None:
    """Shell's sort of `order[:size]` by falling key, then by rising index."""
    gap = 1
    while gap < size // 9:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, size):
            item, place = order[U(index)], index
            while place >= gap:
                other = order[U(place - gap)]
                if key[other] > key[item] or (key[other] == key[item] and other < item):
                    break
                order[U(place)] = other
                place -= gap
            order[U(place)] = item
        gap //= 3


@helper
def _multiway(
    work: Work, values: int, least_leaf: float, least_two: float, logs: bool
) -> tuple[float, float]:
    """The merit of one branch per value, and the sum of the terms of their weights."""
    merit, spent, large = 0.0, 0.0, 0
    for value in range(values):
        weight, terms = work.weight[value], 0.0
        for entry in range(work.first[value], work.first[value + 1]):
            terms += _term(work.amount[U(entry)], logs, work)
        merit += _merit(terms, weight, logs, work) if weight >= least_leaf - TIE else -np.inf
        spent += _term(weight, logs, work)
        large += weight >= least_two - TIE
    return merit if large >= 2 else -np.inf, spent


@helper
def _given_order(level: Level, start: int, stop: int, shift: int, work: Work) -> int:
    """Put the values of the first branch, as `value_sets` chose it, into `work.order`."""
    value, size = 0, 0
    for place in range(start, stop):
        if place == start or level.slots[place] >> shift != level.slots[place - 1] >> shift:
            work.order[size] = value
            size += level.sides[place] == 0
            value += 1
    return size


@helper
def _binary(
    work: Work, node: Node, walk: Walk, exhaustive: int, sides: Ints
) -> tuple[float, float, int]:
    """Write the best two-way split to `sides`. Returns its merit, one side's weight, and the
    number of places where the first order could be cut."""
    values, classes = walk.values, node.classes
    every_set = values <= (exhaustive if classes > 2 else 3) and not (walk.ordered or walk.given)
    if walk.ordered or every_set or walk.given:
        orders = 2 if walk.ordered and walk.missing else 1
    else:
        orders = 1 if classes <= 2 else min(classes, ORDERS) + (classes > 3)
    best, best_left, cuts = -np.inf, 0.0, 0
    for order in range(orders):
        steps = (1 << (values - 1)) - 1 if every_set else walk.given or values - 1
        if every_set:  # the Gray code visits every set by moving one value at a time
            for step in range(steps):
                work.order[step] = 0
                while not (step + 1) >> work.order[step] & 1:
                    work.order[step] += 1
        elif not walk.given:
            skip = walk.ordered and walk.missing and order == 0  # they stay right, then go left
            for step in range(values):
                work.order[step] = step + skip
            if not walk.ordered:
                _order_by_class(work, values, order, order == min(classes, ORDERS))
        # The second order of numbers begins with the mirror of the first order's last step.
        first = walk.given - 1 if walk.given else walk.ordered * order
        best, left, stop, tried = _best_stop(work, node, walk, first, steps, best)
        cuts += tried * (order == 0)
        if stop >= 0:
            best_left = left
            for value in range(values):
                sides[value] = 1
            for step in range(stop + 1):
                sides[work.order[step]] ^= 1
    if not walk.ordered and sides[0]:  # the first value names the first branch
        for value in range(values):
            sides[value] ^= 1
    return best, best_left, cuts


@helper
def _best_stop(
    work: Work, node: Node, walk: Walk, first: int, steps: int, best: float
) -> tuple[float, float, int, int]:
    """Move the values of `work.order` across, and judge each step from `first` on. Returns the
    merit, left weight and step of the best if it beats `best`, else -1; and the steps judged."""
    weight, logs = node.weight, node.logs
    for index in range(node.classes):
        label = work.classes[index]
        work.left[label] = work.terms[label, 0] = 0.0
        work.terms[label, 1] = _term(work.total[label], logs, work)
    for value in range(walk.values):
        work.side[value] = 1
    left, best_left, stop, judged = 0.0, 0.0, -1, 0
    for step in range(steps):
        value = work.order[U(step)]
        sign = 2.0 * work.side[value] - 1.0
        work.side[value] ^= 1
        left += sign * work.weight[value]
        for entry in range(work.first[value], work.first[value + U(1)]):
            label = work.label[U(entry)]
            work.left[label] += sign * work.amount[U(entry)]
            work.terms[label, 0] = _term(work.left[label], logs, work)
            work.terms[label, 1] = _term(work.total[label] - work.left[label], logs, work)
        if step < first or min(left, weight - left) <= max(walk.least - TIE, 0.0):
            continue
        judged += 1
        # A split that only parts present values from missing ones has no direction.
        if walk.sign and not (walk.missing and first == 0 and step == steps - 1):
            rise = work.total[0] / weight - work.left[0] / left
            if walk.sign * rise < -1e-12:
                continue
        terms_left, terms_right = 0.0, 0.0
        for index in range(node.classes):
            terms_left += work.terms[work.classes[U(index)], 0]
            terms_right += work.terms[work.classes[U(index)], 1]
        merit = _merit(terms_left, left, logs, work) + _merit(
            terms_right, weight - left, logs, work
        )
        margin = TIE * (merit if node.regression else weight)
        if merit - margin > best and merit + margin < walk.ceiling:
            best, best_left, stop = merit, left, step
    return best, best_left, stop, judged


@helper
def _order_by_class(work: Work, values: int, rank: int, by_majority: bool) -> None:
    """Sort values by the share of one class, which holds the best set for two classes and for
    regression; or by their own majority class, which finds even splits among many classes."""
    for value in range(values):
        share, majority = 0.0, 0.0
        for entry in range(work.first[value], work.first[value + 1]):
            label, amount = work.label[U(entry)], work.amount[U(entry)]
            if amount > share if by_majority else label == work.classes[rank]:
                share, majority = amount, 2.0 * label * by_majority
        work.key[value] = majority + share / work.weight[value]
    _sort(work.order, values, work.key)

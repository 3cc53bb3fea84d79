"""Find each node's best split from its counts.

Every criterion has one form. A branch of weight W whose classes have amounts a_k has the merit

    entropy:          sum(a_k log a_k) - W log W
    Gini, variance:   sum(a_k ** 2) / W        (regression has one a: the centred sum of labels)

and a split's gain is its branches' merit less the node's, over the node's weight. Every binary
split is one walk too: values change sides in some order, and the best stop wins.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from id3spark.core.kernels import helper, kernel

U = np.uint64
TIE = 1e-9
ENTROPY, GAIN_RATIO, SQUARES = range(3)
ORDERS = 8  # how many of the largest classes each lend an order to a search for value sets


class Work(NamedTuple):
    """Scratch arrays. They describe one feature at one node, whose values are numbered from 0."""

    first: Any  # [value] where its entries start
    weight: Any  # [value]
    label: Any  # [entry]
    amount: Any  # [entry]
    order: Any  # [step] the value that changes sides
    key: Any  # [value] what the order sorts by
    side: Any  # [value]
    classes: Any  # those present at the node, largest first
    total: Any  # [class]
    left: Any  # [class]
    terms: Any  # [class, side] the class's term in the side's merit
    xlogx: Any  # x log2 x for small whole numbers


@kernel
def search(counts: Any, rules: Any, layout: Any, work: Any, found: Any, out: Any) -> int:
    """Choose a feature per node, and append its slots with the branch of each.

    A node without a split appends the slots of its first feature, which still give its totals.
    """
    slots, sums, starts, spread = counts
    base, shift, factors, numeric, exhaustive = layout
    features, slot_starts, side_starts, gains, scores, sides = found
    best_feature, best_gain, rivals, rival_gains, won_ends, won_slots, won_sums, won_branches = out
    regression = len(spread) > 0
    won = 0
    for node in range(len(starts) - 1):
        criterion, binary = int(rules[node, 0]), rules[node, 1] > 0
        least_leaf, least_two, least_gain = rules[node, 2], rules[node, 3], rules[node, 4]
        logs = criterion != SQUARES
        scale = max(spread[node], 1.0) if regression else 1.0  # keeps scores below 1
        place, feature, seen, next_side = starts[node], 0, 0, 0
        weight, centre, merit, classes = 0.0, 0.0, 0.0, 0
        while place < starts[node + 1]:
            while slots[place] >= base[feature + 1]:
                feature += 1
            features[seen], slot_starts[seen], side_starts[seen] = feature, place, next_side
            gains[seen] = scores[seen] = -1.0
            missing = slots[place] >> shift == base[feature] >> shift
            span = place, starts[node + 1], base[feature + 1]
            place, values = _unpack(slots, sums, span, shift, factors, regression, work)
            if seen == 0:
                weight, classes = _totals(work, values)
                if regression:
                    centre, work.total[0] = work.total[0] / weight, 0.0
                for index in range(classes):
                    merit += _term(work.total[work.classes[index]], logs, work)
                merit = _merit(merit, weight, logs, work)
            if regression:
                for value in range(values):
                    work.amount[value] = (work.amount[value] - centre * work.weight[value]) / scale
            seen += 1
            if values < 2 or (spread[node] == 0 if regression else classes < 2):
                continue
            penalty = 0.0
            if numeric[feature] or binary:
                least = max(least_leaf, least_two)
                if numeric[feature] and criterion == GAIN_RATIO and least_two > 0:
                    least = max(least, min(25.0, 0.1 * weight / len(factors)))  # as C4.5 does
                shape = values, classes, numeric[feature], missing, exhaustive, regression
                best, left, cuts = _binary(work, shape, weight, least, logs, sides[next_side:])
                next_side += values
                spent = _term(left, logs, work) + _term(weight - left, logs, work)
                if numeric[feature] and criterion == GAIN_RATIO and cuts:
                    penalty = math.log2(cuts)
            else:
                best, spent = _multiway(work, values, least_leaf, least_two, logs)
            gain = max(best - merit, 0.0) / weight
            score = gain - penalty / weight
            if best > -np.inf and score >= 0 and gain * scale * scale >= least_gain * (1 - TIE):
                gains[seen - 1] = gain * scale * scale
                scores[seen - 1] = score
                # Kept for the gain ratio: the entropy of the branch sizes.
                gains[len(features) + seen - 1] = (_term(weight, logs, work) - spent) / weight
        slot_starts[seen] = place
        if criterion == GAIN_RATIO:
            _ratios(scores, gains[len(features) :], seen)
        winner = 0
        for rank in range(rivals.shape[1] + 1):
            index = _take_best(scores, seen, regression)
            if index < 0:
                break
            if rank:
                rivals[node, rank - 1], rival_gains[node, rank - 1] = features[index], gains[index]
            else:
                winner, best_feature[node], best_gain[node] = index, features[index], gains[index]
        if seen:
            feature, value = features[winner], 0
            for place in range(slot_starts[winner], slot_starts[winner + 1]):
                if place > slot_starts[winner]:
                    value += slots[place] >> shift != slots[place - 1] >> shift
                two = best_feature[node] >= 0 and (binary or numeric[feature])
                won_slots[won], won_sums[won] = slots[place] - base[feature], sums[place]
                won_branches[won] = sides[side_starts[winner] + value] if two else value
                won += 1
        won_ends[node] = won
    return won


@helper
def _term(amount: float, logs: bool, work: Any) -> float:
    if not logs:
        return amount * amount
    whole = int(amount)
    if whole == amount and U(whole) < U(len(work.xlogx)):
        return work.xlogx[U(whole)]
    return amount * math.log2(amount) if amount > 0 else 0.0


@helper
def _merit(terms: float, weight: float, logs: bool, work: Any) -> float:
    return terms - _term(weight, logs, work) if logs else terms / weight


@helper
def _unpack(
    slots: Any, sums: Any, span: Any, shift: int, factors: Any, regression: bool, work: Any
) -> tuple[int, int]:
    """Read one feature's slots. Returns the place after them, and the number of values."""
    place, stop, end = span
    value, entry, previous = -1, 0, -1
    while place < stop and slots[U(place)] < end:
        code, statistic = slots[U(place)] >> shift, slots[U(place)] & ((1 << shift) - 1)
        amount = sums[U(place)] * factors[U(statistic)]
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
def _totals(work: Any, values: int) -> tuple[float, int]:
    """Sum the classes and rank those present. Returns the node's weight and their number."""
    weight, classes = 0.0, 0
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
    return weight, classes


@helper
def _sort(order: Any, size: int, key: Any) -> None:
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
    work: Any, values: int, least_leaf: float, least_two: float, logs: bool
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
def _binary(
    work: Any, shape: Any, weight: float, least: float, logs: bool, sides: Any
) -> tuple[float, float, int]:
    """Write the best two-way split to `sides`. Returns its merit, one side's weight, and the
    number of places where the first order could be cut."""
    values, classes, numeric, missing, exhaustive, regression = shape
    every_set = not numeric and values <= (exhaustive if classes > 2 else 3)
    if numeric or every_set:
        walks = 2 if numeric and missing else 1
    else:
        walks = 1 if classes <= 2 else min(classes, ORDERS) + (classes > 3)
    best, best_left, cuts = -np.inf, 0.0, 0
    for walk in range(walks):
        steps = (1 << (values - 1)) - 1 if every_set else values - 1
        if every_set:  # the Gray code visits every set by moving one value at a time
            for step in range(steps):
                work.order[step] = 0
                while not (step + 1) >> work.order[step] & 1:
                    work.order[step] += 1
        else:
            skip = numeric and missing and walk == 0  # missing values stay right, then go left
            for step in range(values):
                work.order[step] = step + skip
            if not numeric:
                _order_by_class(work, values, walk, walk == min(classes, ORDERS))
        for index in range(classes):
            label = work.classes[index]
            work.left[label] = work.terms[label, 0] = 0.0
            work.terms[label, 1] = _term(work.total[label], logs, work)
        for value in range(values):
            work.side[value] = 1
        left, stop = 0.0, -1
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
            mirror = numeric and walk == 1 and step == 0  # of the first walk's last step
            if mirror or min(left, weight - left) <= max(least - TIE, 0.0):
                continue
            cuts += walk == 0
            terms_left, terms_right = 0.0, 0.0
            for index in range(classes):
                terms_left += work.terms[work.classes[U(index)], 0]
                terms_right += work.terms[work.classes[U(index)], 1]
            merit = _merit(terms_left, left, logs, work)
            merit += _merit(terms_right, weight - left, logs, work)
            if merit - TIE * (merit if regression else weight) > best:
                best, best_left, stop = merit, left, step
        if stop >= 0:
            for value in range(values):
                sides[value] = 1
            for step in range(stop + 1):
                sides[work.order[step]] ^= 1
    if not numeric and sides[0]:  # the first value names the first branch
        for value in range(values):
            sides[value] ^= 1
    return best, best_left, cuts


@helper
def _order_by_class(work: Any, values: int, rank: int, by_majority: bool) -> None:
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


@helper
def _ratios(scores: Any, entropies: Any, size: int) -> None:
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
def _take_best(scores: Any, size: int, relative: bool) -> int:
    """Strike out and return the first score that ties with the best, or -1 if none is left."""
    best = 0.0
    for index in range(size):
        best = max(best, scores[index])
    least = max(best - (TIE * best + 1e-24 if relative else TIE), 0.0)
    for index in range(size):
        if scores[index] >= least:
            scores[index] = -1.0
            return index
    return -1

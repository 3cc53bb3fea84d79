"""Split a column of many values in two, without taking chance for signal.

With few rows a value, some values look good by luck, and the best set of them always seems to
gain much. So the spread between the values is first compared with what chance gives, as in a
one-way analysis of variance. The excess says how much of a value's distance from the node's mean
is real: its reliability, which grows with its rows. Values are ordered by their real distance,
and the order is cut where the real part of the gain is greatest.
"""

import math
from typing import NamedTuple

from id3spark.core.arrays import Floats, Ints
from id3spark.core.kernels import helper, kernel
from id3spark.core.kernels.arguments import MANY, Features, Level, Work

_MARGIN = 2.0  # standard deviations by which the spread must exceed chance
_ORDERS = 8  # how many of the largest classes each lend an order


class Chance(NamedTuple):
    """What is known of the noise."""

    factors: Floats  # [statistic] what one of it is worth, without class weights
    variances: Floats  # [node] of the targets; empty in classification
    dispersion: float  # the weight that is as much evidence as one row
    reliability: Floats  # [value] scratch
    real: Floats  # [class] scratch: the real part of all values' distances, summed


class Node(NamedTuple):
    """One feature at one node."""

    values: int
    classes: int
    weight: float
    least: float  # in each branch


@kernel
def value_sets(level: Level, features: Features, chance: Chance, work: Work) -> None:
    """Fill `level.sides` and `level.trust` for each feature of the kind MANY."""
    regression = len(chance.variances) > 0
    for node in range(len(level.starts) - 1):
        place, feature, stop = level.starts[node], 0, level.starts[node + 1]
        while place < stop:
            while level.slots[place] >= features.base[feature + 1]:
                feature += 1
            start = place
            while place < stop and level.slots[place] < features.base[feature + 1]:
                place += 1
            if features.kinds[feature] != MANY:
                continue
            values, classes, weight = _read(level, start, place, features.shift, chance, work)
            own = Node(values, classes, weight, max(level.rules[node, 2], level.rules[node, 3]))
            if not _weigh(own, chance.variances[node] if regression else -1.0, chance, work):
                continue
            level.trust[start] = _cut(own, chance, work)
            value = 0
            for slot in range(start, place):
                if slot > start:
                    code, before = level.slots[slot], level.slots[slot - 1]
                    value += code >> features.shift != before >> features.shift
                level.sides[slot] = work.side[value] ^ work.side[0]


@helper
def _read(
    level: Level, start: int, stop: int, shift: int, chance: Chance, work: Work
) -> tuple[int, int, float]:
    """Unpack the slots. `work.total` becomes each class's share, or in regression 0, with the
    amounts centred. Returns the numbers of values and of classes, and the weight."""
    regression, value, entry, weight = len(chance.variances) > 0, -1, 0, 0.0
    for slot in range(start, stop):
        statistic = level.slots[slot] & ((1 << shift) - 1)
        amount = level.sums[slot] * chance.factors[statistic]
        if regression and statistic:
            work.amount[value] += amount
            continue
        if slot == start or level.slots[slot] >> shift != level.slots[slot - 1] >> shift:
            value += 1
            work.weight[value] = 0.0
        work.weight[value] += amount
        weight += amount
        work.label[entry], work.amount[entry] = statistic, 0.0 if regression else amount
        work.total[statistic] = math.nan
        entry += 1
        work.first[value + 1] = entry
    classes = 0
    for index in range(entry):
        label = work.label[index]
        if math.isnan(work.total[label]):
            work.total[label], work.classes[classes] = 0.0, label
            classes += 1
        work.total[label] += work.amount[index] / weight
    _heap_sort(work.classes, classes, work.total)
    if regression:
        for index in range(entry):
            work.amount[index] -= work.total[0] * work.weight[index]
        work.total[0] = 0.0
    return value + 1, classes, weight


@helper
def _weigh(node: Node, variance: float, chance: Chance, work: Work) -> bool:
    """Fill in each value's reliability, unless chance explains the spread between them."""
    between, crowding, shares = 0.0, 0.0, 0.0
    for index in range(node.classes):
        shares += work.total[work.classes[index]] ** 2
    for value in range(node.values):
        crowding += work.weight[value] ** 2 / node.weight
        for entry in range(work.first[value], work.first[value + 1]):
            between += work.amount[entry] ** 2 / work.weight[value]
    between -= shares * node.weight
    noise = variance if variance >= 0 else 1 - shares
    noise = max(noise, between / node.weight)
    rows, freedom = node.weight / chance.dispersion, node.values - 1
    room = rows - crowding / chance.dispersion - freedom
    if freedom < 1 or between <= 0 or room <= 1e-9 * rows:
        return False
    share = between / (noise * node.weight)
    excess, margin = share * (rows - 1) - freedom, _MARGIN * (2 * freedom) ** 0.5
    if excess <= margin:
        return False
    explained = min((excess - margin * (1 - share)) / room, 1.0)
    prior = chance.dispersion * (1 - explained) / explained
    for index in range(node.classes):
        chance.real[work.classes[index]] = 0.0
    reliable = 0.0
    for value in range(node.values):
        own = chance.reliability[value] = work.weight[value] / (work.weight[value] + prior)
        reliable += own * work.weight[value]
        for entry in range(work.first[value], work.first[value + 1]):
            chance.real[work.label[entry]] += own * work.amount[entry]
    for index in range(node.classes):
        chance.real[work.classes[index]] -= reliable * work.total[work.classes[index]]
    return True


@helper
def _cut(node: Node, chance: Chance, work: Work) -> float:
    """Write the best split to `work.side`. Returns the real share of its sides' distance."""
    orders = 1 if node.classes <= 2 else min(node.classes, _ORDERS) + (node.classes > 3)
    best, trust = 0.0, 0.0
    for rank in range(orders):
        _order(node, rank, rank == min(node.classes, _ORDERS), chance, work)
        for index in range(node.classes):
            work.terms[work.classes[index], 0] = work.terms[work.classes[index], 1] = 0.0
        left, reliable, stop = 0.0, 0.0, -1
        for step in range(node.values - 1):
            value = work.order[step]
            left += work.weight[value]
            reliable += chance.reliability[value] * work.weight[value]
            for entry in range(work.first[value], work.first[value + 1]):
                work.terms[work.label[entry], 0] += work.amount[entry]
                work.terms[work.label[entry], 1] += chance.reliability[value] * work.amount[entry]
            tied = work.key[value] == work.key[work.order[step + 1]]
            if tied or min(left, node.weight - left) < node.least:
                continue
            seen, real, share = 0.0, 0.0, left / node.weight
            for index in range(node.classes):
                label = work.classes[index]
                distance = work.terms[label, 0] - left * work.total[label]
                shrunk = work.terms[label, 1] - reliable * work.total[label]
                seen += distance * distance
                real += distance * (shrunk - share * chance.real[label])
            # Among many classes, squares value parting one from the rest as much as an even split.
            merit = real / (share * (1 - share)) ** (1.0 if node.classes <= 2 else 0.75)
            if merit > best * (1 + 1e-9):
                best, trust, stop = merit, real / seen if real < seen * (1 - 1e-6) else 1.0, step
        if stop >= 0:
            for step in range(node.values):
                work.side[work.order[step]] = step > stop
    return trust


@helper
def _order(node: Node, rank: int, by_majority: bool, chance: Chance, work: Work) -> None:
    """Sort the values by their real distance in one class, or by their own largest class."""
    wanted = work.classes[0 if by_majority else rank]
    for value in range(node.values):
        amount, majority = 0.0, 0
        for entry in range(work.first[value], work.first[value + 1]):
            if work.amount[entry] > amount if by_majority else work.label[entry] == wanted:
                amount, majority = work.amount[entry], work.label[entry]
        if by_majority:
            work.key[value] = majority
        else:
            distance = amount / work.weight[value] - work.total[wanted]
            work.key[value] = chance.reliability[value] * distance
        work.order[value] = value
    _heap_sort(work.order, node.values, work.key)


@helper
def _heap_sort(order: Ints, size: int, key: Floats) -> None:
    """Sort `order[:size]` by falling key."""
    start, end = size // 2, size
    while end > 1:
        if start:
            start -= 1
        else:
            end -= 1
            order[0], order[end] = order[end], order[0]
        item, place = order[start], start
        while 2 * place + 1 < end:
            child = 2 * place + 1
            if child + 1 < end and key[order[child + 1]] < key[order[child]]:
                child += 1
            if key[order[child]] >= key[item]:
                break
            order[place], place = order[child], child
        order[place] = item

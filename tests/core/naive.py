"""ID3 as a textbook states it, on lists of rows, sharing nothing with the product."""

from collections import Counter
from fractions import Fraction
from math import log2


def entropy(labels):
    return -sum(n / len(labels) * log2(n / len(labels)) for n in Counter(labels).values())


def gini(labels):
    return 1 - sum((n / len(labels)) ** 2 for n in Counter(labels).values())


def gain(groups, impurity=entropy):
    labels = [label for group in groups for label in group]
    return impurity(labels) - sum(len(g) / len(labels) * impurity(g) for g in groups)


def id3(rows, features, max_depth=None, min_rows_split=0, min_rows_leaf=0, min_gain=0, path=()):
    """{path: the labels in that leaf}. A row is a dict with a `label`."""
    labels = [row["label"] for row in rows]
    splits = {}
    if len(set(labels)) > 1 and len(path) != max_depth and len(rows) >= min_rows_split:
        for feature in features:
            groups = {}
            for row in rows:
                groups.setdefault(row[feature], []).append(row)
            found = gain([[row["label"] for row in group] for group in groups.values()])
            fits = min(map(len, groups.values())) >= min_rows_leaf
            if len(groups) > 1 and fits and found >= min_gain - 1e-10:
                splits[feature] = found, groups
    if not splits:
        return {path: labels}
    best = max(found for found, _ in splits.values())
    feature = next(name for name, (found, _) in splits.items() if found >= best - 1e-9)
    below = {}
    for value, group in splits[feature][1].items():
        limits = max_depth, min_rows_split, min_rows_leaf, min_gain
        below |= id3(group, features, *limits, (*path, (feature, value)))
    return {path: labels} if all(_mix(g) == _mix(labels) for g in below.values()) else below


def majority(labels):
    counts = Counter(labels)
    return min(counts, key=lambda label: (-counts[label], label))


def _mix(labels):
    return {label: Fraction(n, len(labels)) for label, n in Counter(labels).items()}

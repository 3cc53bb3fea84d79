"""The arrays that the kernels of growing take, by name. Brackets give each array's axes."""

from typing import NamedTuple

import numpy as np

from id3spark.core.arrays import Floats, Ints

ENTROPY, GAIN_RATIO, SQUARES = range(3)  # criteria
SETS, CUTS, MANY = range(3)  # how a feature splits: by value sets, in order, or by `value_sets`


class Rows(NamedTuple):
    """The arrays of a `Block` that counting reads."""

    codes: Ints
    labels: Ints
    targets: Ints
    amounts: Ints


class Nodes(NamedTuple):
    """The nodes to count."""

    starts: Ints  # [node] its rows are `rows[start:stop]`
    stops: Ints
    keys: Ints  # [node] the seed from which it draws its features
    tries: Ints  # [node] how many features it draws
    work: Ints  # [node, 5] or empty: see `counting.Tables`


class Slots(NamedTuple):
    """Where counts lie: see `Layout`."""

    base: Ints  # [feature + 1] uint64
    shift: np.uint64
    limb_bits: np.uint64


class Scratch(NamedTuple):
    """Counting's working memory."""

    tables: Ints  # [table, slot] dense counts
    marks: Ints  # a bit for each slot that was touched
    top: Ints  # a bit for each word of `marks` that is not zero
    chosen: Ints  # [feature] the features that a node drew come first


class Counted(NamedTuple):
    """What counting writes: see `counting.Counts`."""

    slots: Ints
    sums: Ints
    ends: Ints
    low: Ints
    high: Ints
    moments: Ints


class Level(NamedTuple):
    """The counts of the nodes to split, and the rules for each."""

    slots: Ints
    sums: Ints
    starts: Ints  # [node + 1]
    spread: Floats  # [node] the range of the targets; empty in classification
    rules: Floats  # [node, field of `Rule`]
    favoured: Ints  # [node, place] features that win a tie, in this order
    sides: Ints  # [slot] for a feature of the kind MANY: the branch of the slot's value
    trust: Floats  # [slot] at such a feature's first slot: its split's `Tree.trust`


class Rule(NamedTuple):
    """How one node may split."""

    criterion: int
    binary: bool
    least_leaf: float
    least_two: float  # the least weight in two of the branches
    least_gain: float
    least_impurity: float  # times its rows; a node with no more than this is not worth splitting
    rank: int  # 0 takes the best feature, 1 the next best, and so on
    variant: int  # 0 takes a feature's best split; others the next best sets, or more even cuts


class Features(NamedTuple):
    """What the search knows of the table."""

    base: Ints  # [feature + 1]
    shift: int
    factors: Floats  # [statistic] what one of it is worth
    kinds: Ints  # [feature] SETS, CUTS or MANY
    signs: Ints  # [feature] 1 if the first statistic's share may only rise with it, -1 only fall
    exhaustive: int  # the most values whose every set is tried


class Work(NamedTuple):
    """Scratch arrays. They describe one feature at one node, whose values are numbered from 0."""

    first: Ints  # [value] where its entries start
    weight: Floats  # [value]
    label: Ints  # [entry]
    amount: Floats  # [entry]
    order: Ints  # [step] the value that changes sides
    key: Floats  # [value] what the order sorts by
    side: Ints  # [value]
    classes: Ints  # those present at the node, largest first
    total: Floats  # [class]
    left: Floats  # [class]
    terms: Floats  # [class, 2] the class's term in each side's merit
    xlogx: Floats  # x log2 x for small whole numbers


class Candidates(NamedTuple):
    """The best split of each feature that one node has counts for."""

    features: Ints  # [candidate]
    slot_starts: Ints  # [candidate + 1]
    side_starts: Ints  # [candidate] in `sides`
    gains: Floats  # [candidate]
    scores: Floats  # [candidate] what they are ranked by; -1 where there is no split
    entropies: Floats  # [candidate] of the branch sizes
    sides: Ints  # the branch of each value of each two-way split


class Chosen(NamedTuple):
    """What the search writes: see `splitting.Splits`."""

    feature: Ints
    gain: Floats
    trust: Floats
    rivals: Ints
    rival_gains: Floats
    ends: Ints
    slots: Ints
    sums: Ints
    branches: Ints

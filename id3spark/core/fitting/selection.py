"""Growing and pruning single trees. Cross-validation chooses what the settings leave open."""

import itertools
from collections.abc import Iterator, Sequence
from copy import replace
from typing import Any, NamedTuple

import numpy as np

from id3spark.core.columns.blocks import Encoded, Layout
from id3spark.core.fitting import pruning
from id3spark.core.fitting.objective import Objective
from id3spark.core.fitting.trials import Pruning, Trial, held_out, pruning_losses
from id3spark.core.growing.grower import Plan
from id3spark.core.growing.passes import Grower
from id3spark.core.growing.sampling import Fold, Sample, stream
from id3spark.core.trees.probabilities import TIE
from id3spark.core.trees.tree import Tree
from id3spark.settings import Settings

_HOLDOUT = 0.2  # of a large table, in place of folds
_FEW_EVENTS, _FEW_FOLDS = 2000, 5  # a large table with so few rows of its rare class needs folds
_SHAPES = [
    ("binary", "entropy"),
    ("binary", "gini"),
    ("binary", "gain-ratio"),
    ("multiway", "gain-ratio"),
]
_CONFIDENCES = (0.05, 0.25)
_SMOOTHING = 2.0  # rows
_SMOOTHINGS = (8, 32, 128)  # rows; tried beside the usual
_THRESHOLDS = (0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
_ALPHA_STEP = 1.4
_FLOOR_ROWS = 4  # a split that saves less than so many rows' variance is seldom kept
_STRENGTHS = {"pessimistic": "confidence", "cost-complexity": "alpha"}


class Fitted(NamedTuple):
    """Trees, how they were grown, and what `Model.training` says of that."""

    trees: tuple[Tree, ...]
    plans: tuple[Plan, ...]
    notes: dict[str, Any]


def needs_choice(settings: Settings) -> bool:
    """Whether resolved settings leave the splits or the pruning to cross-validation."""
    strength = _STRENGTHS.get(str(settings.prune))
    return None in (settings.split, settings.criterion, settings.prune) or (
        strength is not None and getattr(settings, strength) is None
    )


def smoothed(settings: Settings) -> Settings:
    """The settings with the usual smoothing, unless they have their own."""
    return replace(settings, smoothing=_SMOOTHING) if settings.smoothing is None else settings


def choice_folds(layout: Layout, settings: Settings, most: int = 100) -> tuple[list[Fold], str]:
    """The folds that choices are made on, and their name."""
    seed, count = stream(settings.seed, 1), min(settings.folds, most)
    if not layout.small:
        if not (layout.lopsided and layout.minority * layout.observations < _FEW_EVENTS):
            return [Fold.holdout(seed, _HOLDOUT)], f"a {_HOLDOUT:.0%} holdout"
        count = min(count, _FEW_FOLDS)
    return Fold.partition(seed, count), f"{count}-fold cross-validation"


def fit_trees(
    grower: Grower, table: Encoded, settings: Settings, samples: Sequence[Sample]
) -> list[Fitted]:
    """One pruned tree per sample."""
    choices: list[tuple[Settings, dict[str, Any]]] = [(smoothed(settings), {})] * len(samples)
    if needs_choice(settings):
        floor = _first_floor(table.layout, settings)
        choices = _choose(grower, table, settings, samples, floor)
        if any((chosen.alpha or 0) < _ALPHA_STEP**2 * floor for chosen, _ in choices):
            choices = _choose(grower, table, settings, samples, 0)
    plans = [
        _plan(table.layout, chosen, sample, chosen.alpha or 0)
        for (chosen, _), sample in zip(choices, samples, strict=True)
    ]
    return [
        Fitted((pruning.pruned(table.layout, tree, plan.settings),), (plan,), notes)
        for tree, plan, (_, notes) in zip(grower.grow(table, plans), plans, choices, strict=True)
    ]


def _plan(layout: Layout, settings: Settings, sample: Sample, alpha: float) -> Plan:
    """On a large table, it does not grow what this `alpha` is sure to prune."""
    # A sample's weight is near its share only where rows are drawn one by one, and all count.
    uneven = settings.weight or settings.group or settings.holdout_by or layout.lot > 1
    surely = 0.95 if layout.regression and not uneven else 0.5
    rows = surely * layout.weight * sample.share * float(layout.class_weights.min())
    return Plan(settings, sample, least_impurity=0 if layout.small else alpha * rows)


def _first_floor(layout: Layout, settings: Settings) -> float:
    """The least alpha to try at first. Unpruned, a regression has a leaf for every row."""
    alpha_is_open = settings.alpha is None and settings.prune != "none"
    if layout.small or not (layout.regression and alpha_is_open):
        return 0.0
    return _FLOOR_ROWS * layout.variance / layout.observations


def _choose(
    grower: Grower, table: Encoded, settings: Settings, samples: Sequence[Sample], floor: float
) -> list[tuple[Settings, dict[str, Any]]]:
    """The best settings for each sample, from trees that are whole down to the alpha `floor`."""
    layout, (folds, method) = table.layout, choice_folds(table.layout, settings)
    shapes = [
        replace(smoothed(settings), split=split, criterion=criterion)
        for split, criterion in dict.fromkeys(
            (settings.split or split, settings.criterion or criterion)
            for split, criterion in _SHAPES
        )
    ]
    plans = [
        _plan(layout, shape, sample.less(fold), floor)
        for sample, shape, fold in itertools.product(samples, shapes, folds)
    ]
    trees = grower.grow(table, plans)
    found = held_out(table, [plan.sample for plan in plans], trees, grower.task_rows(layout))
    by_shape = (
        [trial for trial in own if trial.tree.rows[0] and len(trial.nodes)]
        for own in itertools.batched(found, len(folds), strict=True)
    )
    choices = []
    for _ in samples:
        trials = list(itertools.islice(by_shape, len(shapes)))
        scored = [_best_pruning(layout, [s], own) for s, own in zip(shapes, trials, strict=True)]
        place = _first_least([loss for loss, _ in scored])
        best = scored[place][1]
        if variants := _variants(layout, settings, shapes[place]):
            again = [scored[place], _best_pruning(layout, variants, trials[place])]
            best = again[_first_least([loss for loss, _ in again])][1]
        names = ["split", "criterion", "prune", _STRENGTHS.get(str(best.prune), "prune")]
        names += [
            n for n in ("smoothing", "threshold") if getattr(best, n) != getattr(shapes[place], n)
        ]
        chosen = {name: getattr(best, name) for name in names} | {"by": method}
        choices.append((best, {"chosen": chosen}))
    return choices


def _first_least(losses: Sequence[float]) -> int:
    least = min(losses)
    return next(place for place, loss in enumerate(losses) if loss <= least + TIE * abs(least))


def _variants(layout: Layout, settings: Settings, shape: Settings) -> list[Settings]:
    """Other ways to read the same trees."""
    if settings.metric == "f1" and settings.algorithm == "auto" and len(layout.label.values) == 2:
        undecided = settings.threshold is None and settings.costs is None
        return [replace(shape, threshold=threshold) for threshold in _THRESHOLDS if undecided]
    if settings.smoothing is not None or settings.metric == "accuracy":
        return []
    return [
        replace(shape, smoothing=float(f"{rows * layout.dispersion:.2g}")) for rows in _SMOOTHINGS
    ]


def _best_pruning(
    layout: Layout, variants: list[Settings], trials: list[Trial]
) -> tuple[float, Settings]:
    """The least held-out loss and its settings. Of equal losses, the smaller tree's."""
    # What monotone directions change depends on the pruning, so they come after it.
    objectives = [Objective(layout, replace(variant, monotone=None)) for variant in variants]
    found = []
    for prune, rule, strengths in _prunings(variants[0], trials):
        losses = pruning_losses(objectives, trials, rule, np.array(strengths))
        variant, place = divmod(_first_least(losses.ravel().tolist()), len(strengths))
        strength = {_STRENGTHS[prune]: strengths[place]} if prune in _STRENGTHS else {}
        chosen: dict[str, Any] = {"prune": prune, **strength}
        found.append((float(losses[variant, place]), replace(variants[variant], **chosen)))
    return found[_first_least([loss for loss, _ in found])]


def _prunings(shape: Settings, trials: list[Trial]) -> Iterator[tuple[str, Pruning, list[float]]]:
    """Each pruning that the settings allow, with its strengths from the strongest down."""
    if shape.prune in (None, "pessimistic") and not shape.regression:
        confidences = list(_CONFIDENCES) if shape.confidence is None else [shape.confidence]
        yield "pessimistic", pruning.pessimistic, confidences
    if shape.prune in (None, "cost-complexity"):
        alphas = _alphas([t.tree for t in trials]) if shape.alpha is None else [shape.alpha]
        yield "cost-complexity", pruning.cost_complexity, alphas
    if shape.prune == "none":
        yield "none", pruning.cost_complexity, [0.0]


def _alphas(trees: list[Tree]) -> list[float]:
    """Falling steps from what prunes everything to what prunes nothing."""
    savings = np.concatenate([[], *(tree.gain * tree.rows / tree.rows[0] for tree in trees)])
    savings = savings[savings > 1e-9 * savings.max(initial=0)]
    if not len(savings):
        return [0.0]
    steps = np.arange(int(np.log(savings.max() / savings.min()) / np.log(_ALPHA_STEP)) + 1)
    return [float(f"{alpha:.2g}") for alpha in savings.max() * 1.1 / _ALPHA_STEP**steps] + [0.0]

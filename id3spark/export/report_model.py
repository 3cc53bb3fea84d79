"""What the report says of the whole model, as JSON data: its columns, decisions and scores."""

import dataclasses
import json
import math
from typing import Any

import numpy as np

from id3spark.core.columns.column import Column
from id3spark.core.plain import plain
from id3spark.core.trees.model import Model
from id3spark.core.trees.probabilities import TIE
from id3spark.export.conditions import null_numbers
from id3spark.export.facts import MEASURES, Measure, decision_lines, facts, measure_of
from id3spark.export.pictures import class_colours
from id3spark.export.view import View, amount, counted
from id3spark.version import __version__

_IN_HEADER = ("accuracy", "auc", "rmse")
_PLOTTED = ("rows", "confusion", "unknown_labels", "calibration")


def model_data(view: View, evaluation: dict[str, Any] | None) -> dict[str, Any]:
    """`view` is of any of the model's trees."""
    model, used = view.model, set(view.model.used)
    settings = dataclasses.asdict(model.settings)
    return {
        "version": __version__,
        "label": view.words.name(model.label),
        "regression": model.regression,
        "forestSize": len(model.trees),
        "facts": [facts(model)[0], *decision_lines(model), *filter(None, [view.shrinkage_note])],
        "notes": model.training.get("notes", []),
        "classes": view.classes,
        "colours": class_colours(model),
        "features": [_feature(view, c, i in used) for i, c in enumerate(model.features)],
        "leftOut": list(model.training.get("left_out", {}).items()),
        "settings": {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in settings.items()
            if value not in (None, ())
        },
        "decision": _decision(view),
        "explanation": _explanation(model),
        "evaluation": _evaluation(model, evaluation),
        "sizes": _sizes(model),
    }


def adjustments(model: Model) -> list[str]:
    """What makes a node's outputs differ from its own rows' class shares, or from their mean."""
    settings, ways = model.settings, []
    if settings.class_weights or settings.class_priors:
        ways.append("counts the classes' weights")
    if settings.shrinkage:
        ways.append("is drawn towards the parent's, the more so the fewer the rows (shrinkage)")
    elif settings.smoothing and not model.regression:
        ways.append(f"adds {counted(settings.smoothing, 'row')} of the parent's mix (smoothing)")
    if model.trees[0].doubted:
        ways.append("is corrected for luck below splits on columns with many values")
    if settings.monotone:
        ways.append("is held within the monotone bounds")
    return ways


def json_number(number: float) -> float | str:
    """JSON has only finite numbers, so others go as the text that JavaScript reads them from."""
    return number if math.isfinite(number) else json.dumps(number)


def _explanation(model: Model) -> str:
    """Why a node's figures are not simply those of its training rows."""
    sentences = []
    if ways := adjustments(model):
        what = "prediction" if model.regression else "probability"
        sentences.append(f"The {what} {' and '.join(ways)}.")
    if len(model.trees) > 1:
        sentences.append("Rows are those drawn for this tree.")
    return " ".join(sentences)


def _feature(view: View, column: Column, used: bool) -> dict[str, Any]:
    """Only a feature that some node asks about brings its values."""
    model, words = view.model, view.words
    data = {
        "name": words.name(column),
        "kind": column.kind,
        "type": column.type,
        "distinct": len(column.values),
        "missing": float(column.counts[:1].sum() / (column.counts.sum() or 1)),
        "importance": model.importance.get(column.name),
        "words": [words.value(column, code + 1) for code in range(len(column.values) * used)],
    }
    if column.numeric and used:
        nulls = null_numbers(column, model.settings.null_values).tolist()
        data |= {"nulls": list(map(json_number, nulls)), "step": "any"}
        if column.type == "timestamp":  # the control then offers seconds, or their thousandths
            step = 0.001 if (column.edges % 1e6).any() else 1
            data |= {"step": step, "utc": "tz=" in column.storage}
    return data


def _decision(view: View) -> dict[str, Any]:
    decision = view.model.decision
    positive, costs, threshold = decision.positive, decision.costs, decision.threshold
    rule = "" if costs is None else "The class with the least expected cost is predicted."
    if threshold is not None and positive is not None:
        rule = f"{view.classes[positive]} is predicted from a probability of {threshold:g} up."
    return {
        "positive": positive,
        "threshold": threshold,
        "costs": None if costs is None else costs.tolist(),
        "tie": TIE,
        "rule": rule,
    }


def _evaluation(model: Model, given: dict[str, Any] | None) -> dict[str, Any] | None:
    """The scores on the given table, or else those of training. `scores` are worded."""
    report: dict[str, Any]
    if given is not None:
        report = {"method": "given table"} | given
    elif own := model.training.get("validation") or model.training.get("out_of_bag"):
        report = {"method": "out of bag"} | own
    else:
        return None
    constant = report.get("constant", {})
    scores = {
        key: {
            "name": measure.heading,
            "ours": _worded(measure, report[key]),
            "constant": _worded(measure, constant.get(key)),
            "leading": key in _IN_HEADER,
        }
        for key, measure in MEASURES.items()
        if report.get(key) is not None
    }
    data = {key: report[key] for key in ("method", *_PLOTTED) if key in report}
    if report.get("curve"):
        data |= _slider(model, report)
    return data | {"scores": scores}


def _worded(measure: Measure, number: float | None) -> str:
    """A large error keeps every digit before the point, in groups."""
    return amount(number) if number is not None and 1e4 <= number < 1e15 else measure.text(number)


def _slider(model: Model, report: dict[str, Any]) -> dict[str, Any]:
    """`curve` has a [threshold, true positives, false positives] for each step of the slider.

    It starts at the step `start`, which is the model's own decision if `own`. `costs` are by
    [actual, predicted], with the positive class first.
    """
    positive, decision = model.label.values.index(report["positive"]), model.decision
    costs = decision.costs if decision.costs is not None and len(decision.costs) == 2 else None
    costs = 1 - np.eye(2) if costs is None else costs[::-1, ::-1] if positive else costs
    [hit, miss], [alarm, clear] = costs.tolist()
    even = plain((alarm - clear) / (alarm - clear + miss - hit or 1))  # both classes cost the same
    cutoff = even if decision.threshold is None else decision.threshold

    columns = (report["curve"][key] for key in ("threshold", "true_positives", "false_positives"))
    curve = [[None, 0, 0], *map(list, zip(*columns, strict=True))]
    start = sum(threshold >= cutoff for threshold, _, _ in curve[1:])
    # A long curve skips thresholds, so the model's own may have to be put in.
    flagged = [row[positive] for row in report["confusion"]]
    point = [cutoff, flagged[positive], plain(sum(flagged) - flagged[positive])]
    steps = [step[1:] for step in curve]
    if own := len(flagged) == 2 or decision.threshold is not None:
        if point[1:] in steps:
            start = steps.index(point[1:])
        elif own := sorted(near := [steps[start], point[1:], *steps[start + 1 :][:1]]) == near:
            curve.insert(start := start + 1, point)
    return {
        "positive": positive,
        "costs": costs.tolist(),
        "curve": curve,
        "start": start,
        "own": own,
    }


def _sizes(model: Model) -> dict[str, Any] | None:
    if not (sizes := model.training.get("sizes")):
        return None
    measure = measure_of(sizes["metric"])
    scores = {point["leaves"]: point["score"] for point in sizes["points"]}
    points = [
        [leaves, score, f"{counted(leaves, 'leaf', 'leaves')}: {_worded(measure, score)}"]
        for leaves, score in scores.items()
        if score is not None
    ]
    share = measure.form.endswith("%")
    return {"name": measure.title, "share": share, "by": sizes["by"], "points": points}

"""The gain calculation as a textbook shows it: as JSON data, and as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from id3spark.core.inspection.gains import Gains
from id3spark.core.inspection.impurity import impurities, split_information
from id3spark.core.trees.probabilities import TIE
from id3spark.export.conditions import Condition, Words, listed_codes, threshold_text, value_text
from id3spark.export.grid import grid
from id3spark.export.view import amount, counted, rounder
from id3spark.wording import named

Report = dict[str, Any]

_LISTED = 20  # values of a feature in the text
_CLASS_COLUMNS = 8  # with more classes, the text leaves out their counts
_HEADINGS = {
    "conditional_entropy": "conditional entropy",
    "conditional_variance": "remaining variance",
    "gain": "gain",
    "split_information": "split information",
    "gain_ratio": "gain ratio",
    "gini": "Gini",
}


def gains_report(found: Gains, words: Words, where: Sequence[str] = ()) -> Report:
    """The gains as JSON data, best first. The earlier column wins a tie, as in training."""
    nodes, gain = _nodes(found, words), found.stumps.gain[: len(found.features)]
    node = nodes[0] | ({"variance": found.variance} if found.label.numeric else {})
    features = [_feature(found, words, node, nodes, root) for root in range(len(gain))]
    tie = TIE * (gain.max() if found.label.numeric else 1)
    parts = [bool(feature["branches"]) for feature in features]
    left, ranked = np.where(parts, gain, -1), []
    for _ in features:
        best = int(np.argmax(left >= left.max() - tie))
        ranked.append(features[best])
        left[best] = -np.inf
    return {
        "label": found.label.name,
        "where": list(where),
        **node,
        "best": ranked[0]["name"] if any(parts) else None,
        "features": ranked,
        "left_out": found.left_out,
    }


def gains_lines(report: Report, class_weights: bool = False) -> list[str]:
    where = f" where {' & '.join(report['where'])}" if report["where"] else ""
    lines = [f"{value_text(report['label'])}{where}: {counted(report['rows'], 'row')}"]
    if "variance" in report:
        lines.append(f"mean {report['mean']:.10g}, variance {report['variance']:.6g}")
    else:
        lines[0] += "; " + ", ".join(f"{c}: {amount(n)}" for c, n in report["counts"].items())
        lines[0] += " (with the class weights, as training counts them)" * class_weights
        lines.append(f"entropy {report['entropy']:.6f}, Gini {report['gini']:.6f}")
    if report["best"] is None:
        return [*lines, "", "This is a leaf: it is pure, or no feature parts its rows."]
    for feature in report["features"]:
        if feature["branches"]:
            lines += ["", *_branch_lines(feature, list(report.get("counts", ())))]
    keys, form = [k for k in _HEADINGS if k in feature], ".6g" if "variance" in report else ".6f"
    ranking = [
        [value_text(feature["name"]), *(format(feature[key], form) for key in keys)]
        for feature in report["features"]
    ]
    lines += ["", *grid([["feature", *map(_HEADINGS.__getitem__, keys)], *ranking])]
    return [*lines, "", f"Highest gain: {value_text(report['best'])}"]


def _nodes(found: Gains, words: Words) -> list[Report]:
    stumps, label = found.stumps, found.label
    if label.numeric:
        figures = {"mean": stumps.mean.tolist()}
    else:
        classes = words.shown(label)
        figures = {
            "counts": [
                {classes[c]: _plain(counts[c]) for c in np.flatnonzero(stumps.counts[0]).tolist()}
                for counts in stumps.counts.tolist()
            ]
        }
        figures |= {key: impurities(stumps.counts, key).tolist() for key in ("entropy", "gini")}
    figures = {"rows": list(map(_plain, stumps.rows.tolist()))} | figures
    return [dict(zip(figures, row, strict=True)) for row in zip(*figures.values(), strict=True)]


def _feature(found: Gains, words: Words, node: Report, nodes: list[Report], root: int) -> Report:
    stumps, column = found.stumps, found.features[root]
    gain, threshold = float(stumps.gain[root]), float(stumps.threshold[root])
    branches: list[Report] = []
    codes = listed_codes(stumps, np.array(stumps.children(root), np.int64))
    for place, child in enumerate(stumps.children(root)):
        rest = bool(stumps.rest[child])
        condition = Condition.of(column, threshold, place > 0, codes[place].tolist(), rest)
        branches.append({"value": words.branch(condition)} | nodes[child])
    report: Report = {"name": column.name, "kind": column.kind, "gain": gain}
    if np.isfinite(threshold):
        numbers = column.type in ("integer", "float")
        report["threshold"] = threshold if numbers else threshold_text(column, threshold)
    if found.label.numeric:
        report["conditional_variance"] = max(found.variance - gain, 0.0)
    else:
        sizes = stumps.rows[stumps.children(root)]
        information = split_information(sizes)
        report |= {
            "conditional_entropy": max(node["entropy"] - gain, 0.0),
            "split_information": information,
            "gain_ratio": gain / (information or 1),
            "gini": sum(b["gini"] * b["rows"] / node["rows"] for b in branches or [node]),
        }
    return report | {"branches": branches}


def _branch_lines(feature: Report, classes: list[str]) -> list[str]:
    branches = feature["branches"][:_LISTED]
    if "mean" in branches[0]:
        rounded = rounder(np.array([branch["mean"] for branch in branches]))
        headings, figures = ["mean"], [[rounded(branch["mean"])] for branch in branches]
    else:
        classes = classes if len(classes) <= _CLASS_COLUMNS else []
        headings = [*map(value_text, classes), "entropy", "Gini"]
        figures = [
            [*(amount(b["counts"][c]) for c in classes), f"{b['entropy']:.6f}", f"{b['gini']:.6f}"]
            for b in branches
        ]
    rows = [
        ["  " + branch["value"], amount(branch["rows"]), *cells]
        for branch, cells in zip(branches, figures, strict=True)
    ]
    lines = grid([[value_text(feature["name"]), "rows", *headings], *rows])
    if more := len(feature["branches"]) - len(branches):
        lines.append(f"  and {more:,} more values, which {named('json')} lists")
    return lines


def _plain(rows: float) -> int | float:
    return int(rows) if rows.is_integer() else rows

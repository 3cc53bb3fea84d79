"""A tree as a Graphviz graph, drawn as SVG or PNG; and what a notebook shows of a model."""

import colorsys
import html
import shutil
import subprocess
from copy import replace
from textwrap import TextWrapper

import numpy as np

from id3spark.core.arrays import Ints
from id3spark.core.trees.model import Model
from id3spark.errors import UserError
from id3spark.export import text
from id3spark.export.view import View, check_length, counted, subtree_sizes
from id3spark.wording import named

MAX_DRAWN = 5000  # nodes that Graphviz is asked to lay out
_FITTING, _FITTING_BRANCHES = 80, 40  # what a picture holds unless a depth is given
_COLOURS = ("#4c78c8", "#f0913a", "#3fa679", "#d9586a", "#9470c9", "#3fb0c4", "#c9ac35", "#d878b8")
_FONT = 'fontname="sans-serif"'
_BAR, _SEGMENTS = 96, 8  # points of the class mix's bar, and the most classes in it
_LINE, _LINES = 32, 4  # characters of a line of a label, and its lines


def dot(view: View) -> str:
    view, nodes = _fitted(view)
    check_length(400 * len(nodes), "The graph")
    tree, colours = view.tree, class_colours(view.model)
    hidden = len(tree) - len(nodes)
    note = f"<br/>{hidden:,} of {len(tree):,} nodes are hidden" if hidden else ""
    note += "<br/>Predictions are corrected for luck" * view.top.doubted
    lines = [
        "digraph tree {",
        f"graph [{_FONT}, label=<{_label(view.title, 100)}{note}<br/> >, labelloc=t, "
        "ordering=out, nodesep=0.25, ranksep=0.45, pad=0.2];",
        f'node [{_FONT}, fontsize=12, shape=box, style="rounded,filled", color="#9aa3b2", '
        'fillcolor=white, margin="0.1,0.04"];',
        f'edge [{_FONT}, fontsize=11, color="#9aa3b2", arrowsize=0.6];',
    ]
    branches = [
        _label(view.brief_words.branch(condition)) for condition in view.branches.conditions
    ]
    sizes = subtree_sizes(tree, tree.levels)
    behind = sizes - 1  # the nodes below each one that no drawn branch leads to
    np.subtract.at(behind, tree.parent[nodes[1:]], sizes[nodes[1:]])
    columns = (nodes, tree.parent[nodes], view.branches.places[nodes], behind[nodes])
    boxes = _boxes(view, nodes, colours)
    for box, node, parent, branch, more in zip(boxes, *(c.tolist() for c in columns), strict=True):
        lines.append(f"n{node} [{box}];")
        if node:
            lines.append(f"n{parent} -> n{node} [label=< {branches[branch]} >];")
        if more:
            lines.append(
                f'h{node} [label="{counted(more, "node")} hidden", style="rounded,dashed"];'
            )
            lines.append(f"n{node} -> h{node} [style=dashed];")
    return "\n".join([*lines, "}\n"])


def draw(view: View, format: str) -> bytes:
    """The picture that Graphviz draws, as svg or png."""
    if (program := shutil.which("dot")) is None:
        raise UserError(
            f"{named('format', format)} needs Graphviz: run `apt install graphviz` or "
            f"`brew install graphviz`, or use {named('format', 'html')}."
        )
    if view.max_depth is not None and view.size > MAX_DRAWN:
        raise UserError(
            f"The picture would have {view.size:,} nodes; the limit is {MAX_DRAWN:,}. "
            f"Lower {named('max_depth')}, or use {named('format', 'html')}."
        )
    flags = [f"-T{format}", *(["-Gdpi=144", "-Gsize=56,56"] if format == "png" else [])]
    done = subprocess.run([program, *flags], input=dot(view).encode(), capture_output=True)
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())[:300]
        raise UserError(f"Graphviz could not draw the tree: {reason}")
    return done.stdout


def notebook_html(model: Model) -> str:
    """For `_repr_html_`: the top of the tree as a picture, or as text without Graphviz."""
    view = View(model)
    if len(model.trees) > 1:
        return f"<pre>{html.escape(text.summary(model))}</pre>"
    if shutil.which("dot") is None:
        return f"<pre>{html.escape(text.outline(_fitted(view)[0]))}</pre>"
    picture = draw(view, "svg").decode()
    return f'<div style="overflow:auto">{picture[picture.index("<svg") :]}</div>'


def class_colours(model: Model) -> list[str]:
    """Each class's colour, the same in pictures and in the report."""
    colours = list(_COLOURS)
    for number in range(len(colours), len(model.label.values)):
        shares = colorsys.hls_to_rgb(number * 0.618 % 1, 0.45 + 0.1 * (number % 3), 0.5)
        colours.append("#" + bytes(round(255 * share) for share in shares).hex())
    return colours


def _fitted(view: View) -> tuple[View, Ints]:
    """The nodes to draw. With no depth given: the levels that fit, and the largest branches."""
    if view.max_depth is not None:
        return view, np.arange(view.size)
    tree = view.tree
    depth = max(sum(level.stop <= _FITTING for level in tree.levels) - 1, 1)
    view = replace(view, max_depth=depth)
    if view.size <= _FITTING:
        return view, np.arange(view.size)
    largest = np.argsort(-view.rows, kind="stable")[: _FITTING_BRANCHES + 1]
    return view, np.union1d([0], largest)


def _boxes(view: View, nodes: Ints, colours: list[str]) -> list[str]:
    """Each node's attributes. Nodes that look alike share the work."""
    tree, model = view.tree, view.model
    questions = [_label(view.words.name(column) + "?") for column in model.features]
    winners = view.winners.tolist()
    made: dict[tuple[int, str, str], str] = {}
    boxes = []
    for node, feature in zip(nodes.tolist(), tree.feature[nodes].tolist(), strict=True):
        mix, prediction = view.mixes[node], view.predictions[node]
        if (key := (feature, mix, prediction)) not in made:
            rows, _, classes = mix.partition("; ")
            heading = questions[feature] if feature >= 0 else _label(prediction)
            cells = [f"<b>{heading}</b>", _small(rows)]
            if not model.regression:
                [counts] = view.counts(slice(node, node + 1)).tolist()
                cells += [_bar(counts, colours), _small(classes)]
            elif feature >= 0:
                cells.append(_small(f"{view.number_word}: {prediction}"))
            table = "".join(f"<tr><td>{cell}</td></tr>" for cell in cells)
            fill = f', fillcolor="{colours[winners[node]]}38"' if feature < 0 else ""
            made[key] = f'label=<<table border="0" cellspacing="0">{table}</table>>{fill}'
        boxes.append(made[key])
    return boxes


def _bar(counts: list[float], colours: list[str]) -> str:
    total = sum(counts)
    parts = sorted(zip(counts, colours, strict=False), reverse=True)[:_SEGMENTS]
    parts.append((total - sum(count for count, _ in parts), "#c5cad3"))
    cells = "".join(
        f'<td bgcolor="{colour}" width="{width}" height="5"></td>'
        for count, colour in parts
        if (width := round(_BAR * count / total))
    )
    return f'<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>'


def _small(words: str) -> str:
    return f'<font point-size="10" color="#475063">{_label(words)}</font>'


def _label(words: str, width: int = _LINE) -> str:
    """Words wrapped and escaped for a label, in which Graphviz reads markup and backslashes."""
    lines = [words]
    if len(words) > width:
        wrapper = TextWrapper(width, max_lines=_LINES, placeholder="…", break_on_hyphens=False)
        lines = wrapper.wrap(words[: 2 * width * _LINES])
    return "<br/>".join(html.escape(line).replace("\\", "\\\\") for line in lines)

"""Seeded tables of several shapes, written as Parquet."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.reference import data_sets
from id3spark.core.arrays import Ints

FOLDER = Path("out/tables")
ROWS_PER_FILE = 625_000
NOISE = 0.05
PAIRS = [(0, 1), (2, 3), (4, 5), (6, 7), (8, 0)]  # of the nine features that decide the label


@dataclass(frozen=True)
class Shape:
    texts: int = 20
    floats: int = 0
    classes: int = 3
    values: int = 0  # if set, the last text column has this many values
    public: bool = False  # whether the rows are drawn from the public data set of this name


SHAPES = {
    "strings": Shape(),
    "strings-2": Shape(classes=2),
    "floats": Shape(texts=0, floats=20),
    "floats-2": Shape(texts=0, floats=20, classes=2),
    "mixed": Shape(texts=10, floats=10),
    "wide": Shape(texts=150, floats=50),
    "2500-columns": Shape(texts=2000, floats=500),
    "100000-values": Shape(values=100_000),
    "200-classes": Shape(classes=200),
    "connect-4": Shape(texts=42, public=True),
}


def table(name: str, rows: int, part: str = "train") -> str:
    """The path of a table, which is written if need be. Parts share the rule and no rows."""
    folder = FOLDER / f"{name}-{rows}-{part}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        shape = SHAPES[name]
        step = ROWS_PER_FILE * 20 // (shape.texts + shape.floats)
        for index, start in enumerate(range(0, rows, step)):
            random = np.random.default_rng([part == "train", index])
            size = min(step, rows - start)
            batch = _drawn(name, part, size, random) if shape.public else _rows(shape, size, random)
            ids = pa.array(np.arange(start, start + len(batch)))
            pq.write_table(batch.add_column(0, "id", ids), folder / f"part-{index:05}.parquet")
        (folder / "_SUCCESS").touch()
    return str(folder.resolve())


def _drawn(name: str, part: str, rows: int, random: np.random.Generator) -> pa.Table:
    (data,) = (data for data in data_sets() if data.name == name)
    whole = data.table(part).rename_columns({data.label: "label"})
    return whole.take(random.integers(len(whole), size=rows))


def _rows(shape: Shape, rows: int, random: np.random.Generator) -> pa.Table:
    """The label is the class with the best sum of effects of pairs of features, or noise."""
    rule = np.random.default_rng(7)
    kinds: list[Callable[[int], tuple[pa.Array, Ints]]] = []

    def text(size: int) -> tuple[pa.Array, Ints]:
        odds = 1 / np.arange(1, size + 1) ** (1 if size <= 20 else 0.3)
        codes = random.choice(size, rows, p=odds / odds.sum())
        return pa.array([f"value_{code}" for code in range(size)]).take(codes), codes % 20

    def number(size: int) -> tuple[pa.Array, Ints]:
        values = random.normal(size=rows)
        return pa.array(values), np.searchsorted(np.linspace(-1.5, 1.5, size // 4 + 1), values)

    kinds += [text] * shape.texts + [number] * shape.floats
    sizes = 2 + np.arange(len(kinds)) * 7 % 19
    if shape.values:
        sizes[shape.texts - 1] = shape.values
    columns = [kind(int(size)) for kind, size in zip(kinds, sizes, strict=True)]
    deciding = [columns[i][1] for i in np.linspace(0, len(kinds) - 1, 9).astype(int)]
    score = np.zeros((rows, shape.classes), np.float32)
    for strength, (a, b) in enumerate(PAIRS):
        effect = rule.normal(size=(20, 20, shape.classes)).astype(np.float32) * 0.7**strength
        score += effect[deciding[a], deciding[b]]
    label = score.argmax(axis=1)
    noisy = random.random(rows) < NOISE
    label[noisy] = random.integers(shape.classes, size=int(noisy.sum()))
    classes = pa.array([f"class_{index}" for index in range(shape.classes)])
    features = {f"f{index}": array for index, (array, _) in enumerate(columns)}
    return pa.table(features | {"label": classes.take(label)})

"""From columns of values to blocks of codes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from functools import partial

import numpy as np

from id3spark.core.arrays import Ints
from id3spark.core.columns import kinds
from id3spark.core.columns.blocks import TARGET_BITS, Block, Layout, code_type
from id3spark.core.columns.column import Column
from id3spark.core.columns.describing import Description
from id3spark.core.columns.spelling import Spelling
from id3spark.core.columns.values import Categories, ColumnValues, as_numbers
from id3spark.core.dataset import Dataset, Item
from id3spark.core.kernels.encode import bin_numbers, look_up
from id3spark.errors import CHANGED_INPUT, UserError
from id3spark.wording import named

MAX_SLOTS = 1 << 28  # of one node's table: all features' values, times the classes
_HEADROOM_BITS = 4  # for a bootstrap that draws more than the table's weight
_TILE_BYTES = 1 << 18


class Encoder:
    """Gives values their codes. What a column cannot place gets the code `column.size`."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns, self._type = columns, code_type(columns)
        self._categories = {i: Categories(c) for i, c in enumerate(columns) if not c.numeric}

    def column(self, place: int, raw: ColumnValues, spelling: Spelling | None) -> Ints:
        column = self._columns[place]
        if not column.numeric:
            codes = self._categories[place].codes(raw.values, spelling).astype(self._type)
            return _spread(raw, codes)
        numbers, unread = as_numbers(raw.values, column.name, column.type, spelling)
        edges = np.full(1 << len(column.edges).bit_length(), np.inf)
        edges[: len(column.edges)] = column.edges
        numbers = numbers.view()
        numbers.flags.writeable = False  # as Arrow's are, so that the kernel is compiled once
        wide = np.zeros(len(numbers), np.uint32)
        bin_numbers(numbers, edges, wide)
        if unread is not None:
            wide[unread] = column.size
        return _spread(raw, wide.astype(self._type))

    def rows(self, columns: Sequence[ColumnValues], size: int, spelling: Spelling | None) -> Ints:
        """[row, column] codes."""
        by_column = np.empty((len(columns), size), self._type)
        for place, raw in enumerate(columns):
            by_column[place] = self.column(place, raw, spelling)
        by_row = np.empty(by_column.shape[::-1], self._type)
        step = max(_TILE_BYTES // max(by_row.strides[0], 1), 64)
        for start in range(0, size, step):
            by_row[start : start + step] = by_column[:, start : start + step].T
        return by_row


def _spread(raw: ColumnValues, by_value: Ints) -> Ints:
    if raw.index is None:
        return by_value
    codes = np.empty(len(raw.index), by_value.dtype)
    look_up(raw.index, by_value, codes)
    return codes


def layout_of(description: Description) -> Layout:
    """Choose the fixed-point scales from what all partitionings agree on."""
    survey, label = description.survey, description.label
    total = float(survey.copies) if survey.whole else survey.heaviest * survey.rows
    bits = (42 if label.numeric else 62 - _HEADROOM_BITS) - 1
    unit = 1.0
    if not survey.whole or survey.heaviest > 1e9 or total >= 2.0**bits:
        total = survey.heaviest * survey.rows
        unit = 2.0 ** min(bits - math.frexp(total)[1], 1000)
    layout = Layout(
        description.features,
        np.ones(max(len(label.values), 1)),
        unit,
        small=survey.copies <= kinds.SMALL_TABLE,
    )
    if label.numeric:
        histogram = kinds.histogram_of(label, description.label_summary)
        low, high = float(histogram.lows[0]), float(histogram.highs[-1])
        offset = min(max(0.0, low), high)
        reach = max(high - offset, offset - low)
        layout = replace(
            layout,
            limb_bits=62 - _HEADROOM_BITS - int(total * unit).bit_length(),
            offset=offset,
            step=2.0 ** max(math.frexp(reach)[1] - TARGET_BITS, -1000),
        )
        if reach > 1e150:
            raise UserError(f"The label {label.name!r} has values too large to square.")
    if layout.base[-1] > MAX_SLOTS:
        widest = max(description.features, key=lambda column: column.size)
        raise UserError(
            f"The features' values times the classes make {layout.base[-1]:,} counts per node; "
            f"the limit is {MAX_SLOTS:,}. Column {widest.name!r} has the most values: "
            f"leave it out, or if it is numeric, lower {named('max_bins')}."
        )
    return layout


def encode(
    chunks: Dataset, description: Description, layout: Layout, spelling: Spelling | None
) -> Dataset:
    return chunks.map(partial(_encode, description.label, description.places, layout, spelling))


def _encode(
    label: Column,
    places: Sequence[int],
    layout: Layout,
    spelling: Spelling | None,
    items: Iterator[Item],
) -> Iterable[Item]:
    features, classes = Encoder(layout.features), Encoder([label])
    for _, chunk in items:
        raw = chunk.columns[-1]
        size = len(raw)
        codes = features.rows([chunk.columns[place] for place in places], size, spelling)
        labels, (targets, amounts) = np.zeros(size, np.int16), np.zeros((2, size, 0), np.int64)
        if label.numeric:
            numbers = raw.spread(as_numbers(raw.values, label.name, label.type, spelling)[0])
            targets = np.rint((numbers - layout.offset) / layout.step).astype(np.int64)[:, None]
        else:
            labels = classes.column(0, raw, spelling).astype(np.int16) - 1
        if chunk.weights is not None:
            amounts = np.rint(chunk.weights * layout.unit).clip(1).astype(np.int64)[:, None]
        # The kernels trust the codes, so a value that the description lacks must not reach them.
        sizes = [column.size for column in layout.features]
        unknown = labels.max() >= len(layout.class_weights) or _beyond(codes, sizes)
        if unknown:
            raise UserError(CHANGED_INPUT)
        block = Block(codes, labels, targets, amounts, np.zeros((size, 0), np.int64))
        yield 0, block if labels.min() >= 0 else block.take(np.flatnonzero(labels >= 0))


def _beyond(codes: Ints, sizes: list[int]) -> bool:
    # Folding many rows into one first lets the maximum run along long, contiguous rows.
    whole = len(codes) // 256 * 256
    folded = codes[:whole].reshape(-1, 256 * codes.shape[1]).max(axis=0, initial=0)
    return bool((np.vstack([folded.reshape(256, -1), codes[whole:]]).max(axis=0) >= sizes).any())

"""What tasks learn about the columns. Summaries merge exactly, in any order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Ints
from id3spark.core.histogram import Histogram
from id3spark.core.kernels.encode import tally
from id3spark.core.spelling import DAY, Spelling, markers, read_numbers, read_times, whole_numbers
from id3spark.core.values import Cells, as_numbers, as_text, type_of

MAX_VALUES = 1_000_000
_SURELY_NUMBERS = 1000  # distinct numbers in a chunk, past which its texts are not worth listing


@dataclass(frozen=True)
class Vocabulary:
    """Distinct texts and their rows. Both are dropped past `MAX_VALUES`."""

    texts: pa.Array | None
    counts: Ints

    @staticmethod
    def of(texts: pa.Array, counts: Ints | None) -> "Vocabulary":
        coded = texts.dictionary_encode()
        if len(coded.dictionary) > MAX_VALUES:
            return Vocabulary(None, np.zeros(0, np.int64))
        index = coded.indices.fill_null(len(coded.dictionary)).to_numpy()
        return Vocabulary(coded.dictionary, _tally(index, counts, len(coded.dictionary) + 1)[:-1])

    @staticmethod
    def merge(parts: Sequence["Vocabulary"]) -> "Vocabulary":
        for part in parts:
            if part.texts is None:
                return part
        texts = pa.concat_arrays([part.texts for part in parts])
        return Vocabulary.of(texts, np.concatenate([part.counts for part in parts]))


@dataclass(frozen=True)
class Summary:
    """One column. Its counts are of copies: a row of weight 2.5 is three."""

    present: int  # rows with a value, whatever their weight
    vocabulary: Vocabulary | None = None  # None where the values were not listed
    numbers: Histogram | None = None  # of a numeric type, or of the texts that are numbers
    times: Histogram | None = None  # of the texts that are dates or times
    fractions: bool = False  # whether a text is a number that is not written as an integer
    clocks: bool = False  # whether a text has a time of day
    words: int = 0  # copies of texts that are no number, time or marker of a missing value
    word: str | None = None  # the first of them in sorted order

    @staticmethod
    def merge(parts: Sequence["Summary"]) -> "Summary":
        def histogram(found: list[Histogram | None]) -> Histogram | None:
            histograms = [part for part in found if part is not None]
            return Histogram.merge(histograms) if histograms else None

        listed = [part.vocabulary for part in parts if part.vocabulary is not None]
        return Summary(
            sum(part.present for part in parts),
            Vocabulary.merge(listed) if len(listed) == len(parts) else None,
            histogram([part.numbers for part in parts]),
            histogram([part.times for part in parts]),
            any(part.fractions for part in parts),
            any(part.clocks for part in parts),
            sum(part.words for part in parts),
            min((part.word for part in parts if part.word is not None), default=None),
        )


def summarise(cells: Cells, copies: Ints | None, listed: bool, parse: Spelling | None) -> Summary:
    """`listed` asks for the vocabulary whatever the values; `parse` to read texts as numbers."""
    values, counts = cells.values, copies
    if cells.index is None:
        present = len(values) - values.null_count
    else:
        rows = _tally(cells.index, None, len(values))
        counts = rows if copies is None else _tally(cells.index, copies, len(values))
        used = np.flatnonzero((rows > 0) & values.is_valid().to_numpy(False))
        values, counts, present = values.take(used), counts[used], int(rows[used].sum())
    kind = type_of(values.type)
    assert kind is not None
    if kind == "text":
        assert counts is not None
        return _of_texts(values, counts, present, listed, parse)
    numbers = Histogram.of(as_numbers(values, "", kind, None)[0], counts)
    few = kind in ("integer", "boolean") and len(numbers.keys) <= _SURELY_NUMBERS
    if not (listed or few):
        return Summary(present, numbers=numbers)
    distinct = values.dictionary_encode(null_encoding="encode")
    counts = _tally(distinct.indices.to_numpy(), counts, len(distinct.dictionary))
    return Summary(present, Vocabulary.of(as_text(distinct.dictionary), counts), numbers)


def _of_texts(
    texts: pa.Array, counts: Ints, present: int, listed: bool, parse: Spelling | None
) -> Summary:
    if parse is None:
        return Summary(present, Vocabulary.of(texts, counts))
    numbers = read_numbers(texts, parse)
    is_number = ~np.isnan(numbers)
    rest = np.flatnonzero(~is_number)
    times = read_times(texts.take(rest), parse)
    words = rest[np.isnan(times) & ~markers(texts.take(rest))]
    listed = listed or len(words) > len(texts) / 2 or len(texts) <= _SURELY_NUMBERS
    return Summary(
        present,
        Vocabulary.of(texts, counts) if listed else None,
        Histogram.of(numbers, counts),
        Histogram.of(times, counts[rest]),
        fractions=bool((is_number & ~whole_numbers(texts)).any()),
        clocks=bool((times % DAY > 0).any()),
        words=int(counts[words].sum()),
        word=pa.compute.min(texts.take(words)).as_py(),
    )


def _tally(index: Ints, counts: Ints | None, size: int) -> Ints:
    if counts is None:
        lanes = np.zeros((size, 4), np.int32)
        tally(index, lanes)
        return lanes.sum(axis=1, dtype=np.int64)
    totals = np.zeros(size, np.int64)
    np.add.at(totals, index, counts)
    return totals

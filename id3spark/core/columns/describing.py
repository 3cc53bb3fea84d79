"""The first pass over a table: it keeps the rows in compact chunks and describes the columns."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from copy import replace
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats, Ints
from id3spark.core.batches import in_tables
from id3spark.core.columns import kinds
from id3spark.core.columns.column import Column
from id3spark.core.columns.histogram import Histogram
from id3spark.core.columns.misread_text import judge_amounts
from id3spark.core.columns.roles import Roles
from id3spark.core.columns.spelling import Spelling
from id3spark.core.columns.summary import MAX_TEXT_MB, MAX_VALUES, Summary, summarise
from id3spark.core.columns.values import TIMES, ColumnValues, as_numbers, type_of
from id3spark.core.dataset import Dataset, Item
from id3spark.core.table import Table
from id3spark.errors import UserError
from id3spark.settings import Settings
from id3spark.wording import named

log = logging.getLogger("id3spark")

MAX_CLASSES = 2000
MAX_WEIGHT = 1e12
SURVEY, CHUNK = 0, 1  # the keys of the first pass's items


class Chunk(NamedTuple):
    """Rows that wait for their codes: the features, then the label."""

    columns: list[ColumnValues]
    weights: Floats | None

    @property
    def copies(self) -> Ints | None:
        return (
            None if self.weights is None else np.ceil(self.weights.clip(max=1e9)).astype(np.int64)
        )


@dataclass(frozen=True)
class Survey:
    """What some rows hold."""

    columns: dict[int, Summary]
    rows: int = 0
    copies: int = 0
    skipped: int = 0
    heaviest: float = 1.0
    whole: bool = True  # whether all weights are whole numbers

    @staticmethod
    def merge(parts: Sequence[Survey]) -> Survey:
        return Survey(
            {i: Summary.merge([part.columns[i] for part in parts]) for i in parts[0].columns},
            sum(part.rows for part in parts),
            sum(part.copies for part in parts),
            sum(part.skipped for part in parts),
            max(part.heaviest for part in parts),
            all(part.whole for part in parts),
        )


@dataclass(frozen=True)
class Description:
    label: Column
    features: tuple[Column, ...]
    places: tuple[int, ...]  # of the features in a chunk
    survey: Survey
    left_out: dict[str, str]

    @property
    def label_summary(self) -> Summary:
        return self.survey.columns[max(self.survey.columns)]

    def profiled(self) -> tuple[Column, ...]:
        """The features as a model keeps them."""
        return tuple(
            kinds.profiled(column, self.survey.columns[place], self.survey.copies)
            for column, place in zip(self.features, self.places, strict=True)
        )


def describe(table: Table, settings: Settings, stack: ExitStack) -> tuple[Description, Dataset]:
    """The columns, and the chunks, which can be read while the stack is open."""
    roles = Roles.of(table.schema, settings)
    reader = _Reader(roles, settings, table.spelling)
    batches = table.batches(roles.names)
    if table.quick_to_reread:
        surveys, chunks = batches.map(reader.surveys), batches.map(reader.chunks)
    else:
        both = stack.enter_context(batches.map(reader.read).cached(often=False))
        surveys, chunks = both.only(SURVEY), both.only(CHUNK)
    survey = surveys.reduce(Survey.merge, 1, "read the table").get(SURVEY)
    if survey is None or not survey.rows:
        labelled = " with a label and a weight above 0" if survey else ""
        raise UserError(f"The table has no rows{labelled}.")
    columns = [
        kinds.decide(field, survey.columns[place], roles.forced.get(field.name))
        for place, field in enumerate(roles.fields)
    ]
    # A column that looked like numbers at first may turn out to be categories.
    if unlisted := [
        place
        for place, column in enumerate(columns)
        if not column.numeric and survey.columns[place].vocabulary is None
    ]:
        again = chunks.map(partial(reader.relist, unlisted)).reduce(Survey.merge, 1, "list values")
        survey = replace(survey, columns=survey.columns | again[SURVEY].columns)

    label = _label(columns[-1], survey, reader.parse(len(columns) - 1))
    numeric = {place: column for place, column in enumerate(columns[:-1]) if column.numeric}
    limits = kinds.bin_limits(
        survey.copies, len(numeric) * (len(label.values) or 4), settings.max_bins
    )
    finer = _look_closer(chunks, numeric, survey, table.spelling)
    features, left_out = {}, dict(roles.left_out)
    for place, column in enumerate(columns[:-1]):
        summary = survey.columns[place]
        if column.type == "text" and reader.parse(place):
            judge_amounts(column.name, summary)
        if column.numeric:
            features[place] = kinds.with_edges(
                column, summary, survey.copies, limits, finer.get(place)
            )
        elif reason := _unfit(column, summary, column.name in (settings.features or ())):
            left_out[column.name] = reason
        else:
            features[place] = kinds.with_values(column, summary, survey.copies, reader.parse(place))
    for name, reason in left_out.items():
        log.info(f"left out {name!r}: {reason}")
    if not features:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in left_out.items())
        raise UserError(f"There is no feature to learn from. Left out {reasons}.")
    return Description(label, tuple(features.values()), tuple(features), survey, left_out), chunks


def _look_closer(
    chunks: Dataset, columns: dict[int, Column], survey: Survey, spelling: Spelling | None
) -> dict[int, Histogram]:
    """One more pass, if some column has a dense cluster in a wide range: see `Histogram.gaps`."""
    crowds = {
        place: (column, crowd)
        for place, column in columns.items()
        if len((crowd := kinds.histogram_of(column, survey.columns[place]).crowd()).keys)
    }

    def look(items: Iterator[Item]) -> Iterable[Item]:
        for _, chunk in items:
            found, copies = {}, chunk.copies
            for place, (column, crowd) in crowds.items():
                raw = chunk.columns[place]
                numbers = raw.spread(as_numbers(raw.values, column.name, column.type, spelling)[0])
                inside = crowd.holds(numbers)
                found[place] = Histogram.of(
                    numbers[inside], None if copies is None else copies[inside]
                )
            yield 0, found

    def merge(parts: list[dict[int, Histogram]]) -> dict[int, Histogram]:
        return {place: Histogram.merge([part[place] for part in parts]) for place in parts[0]}

    return chunks.map(look).reduce(merge, 1, "look closer at dense numbers")[0] if crowds else {}


def _unfit(column: Column, summary: Summary, listed: bool) -> str | None:
    assert summary.vocabulary is not None
    if summary.vocabulary.texts is None:
        excess = f"over {MAX_VALUES:,} values or {MAX_TEXT_MB} MB of distinct text"
        if listed:
            raise UserError(f"Column {column.name!r} has {excess}, the limit.")
        return f"it has {excess}, like an identifier"
    if not listed and kinds.is_identifier(summary):
        return f"it is nearly unique, like an identifier; list it in {named('features')} to keep it"
    return None


def _label(column: Column, survey: Survey, parse: Spelling | None) -> Column:
    summary = survey.columns[max(survey.columns)]
    if column.numeric:
        if column.type in TIMES:
            raise UserError(f"Regression predicts numbers, and {column.name!r} holds times.")
        if not np.isfinite(kinds.histogram_of(column, summary).lows).all():
            raise UserError(f"The label {column.name!r} has an infinite value.")
        return kinds.profiled(replace(column, storage="double"), summary, survey.copies)
    assert summary.vocabulary is not None
    _check_classes(column.name, summary)
    if kinds.is_identifier(summary):
        raise _too_many_classes(column.name, "a different value in nearly every row")
    label = kinds.with_values(column, summary, survey.copies, parse)
    if len(label.values) > MAX_CLASSES:
        raise _too_many_classes(column.name, f"over {MAX_CLASSES:,} values")
    return label


def _check_classes(name: str, summary: Summary) -> None:
    vocabulary = summary.vocabulary
    if vocabulary and (vocabulary.texts is None or len(vocabulary.counts) > 2 * MAX_CLASSES):
        raise _too_many_classes(name, f"over {MAX_CLASSES:,} values")


def _too_many_classes(name: str, what: str) -> UserError:
    return UserError(
        f"The label {name!r} has {what}, too many for classes. "
        f"Use {named('task', 'regression')} to predict a number, or name another column with "
        f"{named('label')}."
    )


@dataclass(frozen=True)
class _Reader:
    roles: Roles
    settings: Settings
    spelling: Spelling | None

    def parse(self, place: int) -> Spelling | None:
        """How a column's texts are read as numbers; None if they are not."""
        field = self.roles.fields[place]
        forced = self.roles.forced.get(field.name)
        if type_of(field.type) != "text" or field.name in self.settings.categorical:
            return None
        if forced == "numeric":
            return replace(self.spelling or Spelling(), padded=True)
        return self.spelling

    def read(self, items: Iterator[Item]) -> Iterable[Item]:
        fields, surveys = self.roles.fields, []
        listed = {p: self.roles.forced.get(f.name) == "categorical" for p, f in enumerate(fields)}
        for table in in_tables(items, len(fields)):
            chunk = self._chunk(table)
            survey = self._survey(chunk, listed)
            if not self.settings.regression:  # at once, before more of the table is read
                _check_classes(self.roles.label.name, survey.columns[len(fields) - 1])
            surveys.append(replace(survey, skipped=len(table) - survey.rows))
            surveys = [Survey.merge(surveys)] if len(surveys) > 8 else surveys
            if survey.rows:
                yield CHUNK, chunk
        if surveys:
            yield SURVEY, Survey.merge(surveys)

    def surveys(self, items: Iterator[Item]) -> Iterable[Item]:
        return (item for item in self.read(items) if item[0] == SURVEY)

    def chunks(self, items: Iterator[Item]) -> Iterable[Item]:
        chunks = map(self._chunk, in_tables(items, len(self.roles.fields)))
        return ((CHUNK, chunk) for chunk in chunks if len(chunk.columns[-1]))

    def relist(self, places: list[int], items: Iterator[Item]) -> Iterable[Item]:
        return ((SURVEY, self._survey(chunk, dict.fromkeys(places, True))) for _, chunk in items)

    def _chunk(self, table: pa.Table) -> Chunk:
        nulls = self.settings.null_values
        columns = [ColumnValues.of(column, nulls, self.spelling) for column in table.columns]
        weights = None
        if self.roles.weight:
            weights = read_weights(columns.pop(), self.roles.weight, self.spelling)
        label = columns[-1]
        known = ~label.values.is_null(nan_is_null=True).to_numpy(False)
        if self.settings.regression:
            numbers, unread = as_numbers(
                label.values, self.roles.label.name, "float", self.spelling
            )
            known = ~np.isnan(numbers) if unread is None else ~np.isnan(numbers) | unread
        if known.all() and weights is None:
            return Chunk(columns, None)
        keep = label.spread(known) & (weights is None or weights > 0)
        if keep.all():
            return Chunk(columns, weights)
        rows = np.flatnonzero(keep)
        return Chunk([c.take(rows) for c in columns], None if weights is None else weights[rows])

    def _survey(self, chunk: Chunk, listed: dict[int, bool]) -> Survey:
        rows, weights, copies = len(chunk.columns[-1]), chunk.weights, chunk.copies
        columns = {
            place: summarise(chunk.columns[place], copies, wanted, self.parse(place))
            for place, wanted in listed.items()
        }
        if weights is None or copies is None:
            return Survey(columns, rows, rows)
        whole = bool((weights == np.floor(weights)).all())
        return Survey(columns, rows, int(copies.sum()), 0, float(weights.max(initial=0)), whole)


def read_weights(raw: ColumnValues, name: str, spelling: Spelling | None) -> Floats:
    weights = raw.spread(as_numbers(raw.values, name, "float", spelling)[0])
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))):
        value = raw.values[bad[0] if raw.index is None else raw.index[bad[0]]].as_py()
        raise UserError(
            f"The weight {name!r} must be a number from 0 to {MAX_WEIGHT:g} in every row, "
            f"but one is {'missing' if value is None else repr(value)}."
        )
    return weights

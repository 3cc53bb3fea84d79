"""From the survey of a table to the description of its label and features."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from copy import replace
from dataclasses import dataclass
from functools import partial

from id3spark.core.columns import kinds
from id3spark.core.columns.coarse_numbers import suffice
from id3spark.core.columns.column import Column
from id3spark.core.columns.features import (
    check_monotone,
    in_given_order,
    note_on_numbers,
    note_on_text,
    reason_to_leave_out,
)
from id3spark.core.columns.histogram import Histogram
from id3spark.core.columns.identifiers import MANY_ROWS
from id3spark.core.columns.labels import label_of
from id3spark.core.columns.latest import Latest
from id3spark.core.columns.long_texts import may_be_kept, within_limit
from id3spark.core.columns.misread_text import judge_amounts
from id3spark.core.columns.roles import Roles
from id3spark.core.columns.spelling import Spelling
from id3spark.core.columns.summary import Summary
from id3spark.core.columns.survey import CHUNK, SURVEY, Survey, Surveyor
from id3spark.core.columns.values import as_numbers, type_of
from id3spark.core.columns.zones import with_zone
from id3spark.core.dataset import Dataset, Item
from id3spark.core.table import Table
from id3spark.errors import UserError
from id3spark.settings import Settings

log = logging.getLogger("id3spark")


@dataclass(frozen=True)
class Description:
    """The columns that training learns from, and what it found out about the table."""

    label: Column
    features: tuple[Column, ...]
    places: tuple[int, ...]  # of the features in a chunk
    survey: Survey
    left_out: dict[str, str]  # a reason by column name
    notes: list[str]  # sentences for the user
    latest: Latest | None
    repeats: int = 0  # rows that were loaded more than once; known only after encoding

    @property
    def label_summary(self) -> Summary:
        return self.survey.columns[max(self.survey.columns)]

    @property
    def summaries(self) -> list[Summary]:
        """The summary of each feature."""
        return [self.survey.columns[place] for place in self.places]

    def profiled(self) -> tuple[Column, ...]:
        """The features as a model keeps them."""
        return tuple(
            kinds.profiled(column, summary, self.survey.copies)
            for column, summary in zip(self.features, self.summaries, strict=True)
        )


def describe(table: Table, settings: Settings, stack: ExitStack) -> tuple[Description, Dataset]:
    """The columns, and the chunks, which can be read while the stack is open."""
    roles = Roles.of(table.schema, settings, table.spelling.declared if table.spelling else {})
    surveyor = _surveyor(table, roles, settings)
    columns, survey, chunks = _surveyed(table, surveyor, stack)
    last = len(columns) - 1
    label = label_of(
        columns[last], survey.columns[last], survey.copies, surveyor.parse(last), settings
    )
    kept, left_out, notes = _chosen(columns[:last], survey, surveyor)
    numeric = {place: columns[place] for place in kept if columns[place].numeric}
    limits = kinds.bin_limits(
        survey.copies, len(numeric) * (len(label.values) or 4), settings.max_bins
    )
    finer = _look_closer(chunks, numeric, survey, table.spelling)

    def completed(place: int) -> Column:
        column, summary = columns[place], survey.columns[place]
        if column.numeric:
            return kinds.with_edges(column, summary, survey.copies, limits, finer.get(place))
        if summary.vocabulary is None or summary.vocabulary.texts is None:
            return column
        column = kinds.with_values(column, summary, survey.copies, surveyor.parse(place))
        order = (settings.ordered or {}).get(column.name)
        return column if order is None else in_given_order(column, order)

    features = [
        with_zone(
            completed(place), roles.fields[place].type, survey.columns[place].zoned, table.zone
        )
        for place in kept
    ]
    latest = None
    check_monotone(features, label, settings)
    if settings.holdout_by is not None:
        place = roles.names.index(settings.holdout_by)
        latest = Latest.of(place, completed(place), survey.columns[place], settings)
    return Description(label, tuple(features), tuple(kept), survey, left_out, notes, latest), chunks


def _surveyor(table: Table, roles: Roles, settings: Settings) -> Surveyor:
    needed, texts, numbers = roles.asked_for | roles.left_out.keys(), set(), set()
    for place, field in enumerate(roles.features):
        if type_of(field.type) == "text" and field.name not in needed:
            texts.add(place)
        exact = roles.forced.get(field.name) == "categorical" or field.name == settings.holdout_by
        if type_of(field.type) in ("float", "integer") and not exact:
            numbers.add(place)
    return Surveyor(roles, settings, table.spelling, frozenset(texts), frozenset(numbers))


def _surveyed(
    table: Table, surveyor: Surveyor, stack: ExitStack
) -> tuple[list[Column], Survey, Dataset]:
    """The kind of each column, the survey, and the chunks."""
    roles = surveyor.roles
    survey, chunks = _read(table, surveyor, stack)
    columns = [
        kinds.decide(field, survey.columns[place], roles.forced.get(field.name), surveyor.settings)
        for place, field in enumerate(roles.fields)
    ]
    # A column that looked like numbers at first may turn out to be categories.
    if unlisted := [
        place
        for place, column in enumerate(columns)
        if not column.numeric and survey.columns[place].vocabulary is None
    ]:
        again = chunks.map(partial(surveyor.relist, unlisted))
        listed = again.reduce(Survey.merge, 1, "list values", len(unlisted) << 20)[SURVEY]
        survey = replace(survey, columns=survey.columns | listed.columns)
    return columns, survey, chunks


def _read(table: Table, surveyor: Surveyor, stack: ExitStack) -> tuple[Survey, Dataset]:
    """One pass, and another if the chunks lack something: the long texts of a column that turns
    out to be no identifier, or the last digits of one that has a dense cluster elsewhere."""
    roles = surveyor.roles
    batches, own = table.batches(roles.names), stack.enter_context(ExitStack())
    if batches.quick_to_repeat:
        surveyor = replace(surveyor, may_coarsen=frozenset())
        surveys, chunks = batches.map(surveyor.surveys), batches.map(surveyor.chunks)
    else:
        both = own.enter_context(batches.map(surveyor.read).cached(often=False))
        surveys, chunks = both.only(SURVEY), both.only(CHUNK)
    survey = surveys.reduce(Survey.merge, 1, "read the table", len(roles.fields) << 20).get(SURVEY)
    if survey is None or not survey.rows:
        labelled = " with a label and a weight above 0" if survey else ""
        raise UserError(f"The table has no rows{labelled}.")
    abridged = {place: within_limit(survey.columns[place]) for place in survey.abridged}
    texts = {place for place in abridged if may_be_kept(abridged[place], survey.rows)}
    numbers = {p for p, shift in survey.coarse if not suffice(shift, survey.columns[p])}
    if texts or numbers:
        own.close()
        fewer = surveyor.may_abridge - texts, surveyor.may_coarsen - numbers
        return _read(table, replace(surveyor, may_abridge=fewer[0], may_coarsen=fewer[1]), stack)
    return replace(survey, columns=survey.columns | abridged), chunks


def _chosen(
    columns: list[Column], survey: Survey, surveyor: Surveyor
) -> tuple[list[int], dict[str, str], list[str]]:
    """The places of the features, why each other column is left out, and notes."""
    roles, reasons = surveyor.roles, {}
    places = [place for place, column in enumerate(columns) if column.name not in roles.left_out]
    for place in places:
        column, summary = columns[place], survey.columns[place]
        if column.type == "text" and surveyor.parse(place):
            judge_amounts(column.name, summary)
        rows, wanted = survey.rows + survey.skipped, column.name in roles.asked_for
        declared = surveyor.spelling.declared.get(column.name) if surveyor.spelling else None
        wanted |= declared == "categorical" and rows < MANY_ROWS  # codes that the file lists
        if reason := reason_to_leave_out(column, summary, rows, wanted):
            reasons[place] = reason
    if len(reasons) == len(places):  # the only features are no identifiers, unless plainly so
        plain = [p for p in places if not columns[p].numeric and survey.rows >= MANY_ROWS]
        reasons = {place: reasons[place] for place in plain}
    left_out = roles.left_out | {columns[place].name: why for place, why in reasons.items()}
    for name, reason in left_out.items():
        log.info(f"left out {name!r}: {reason}")
    if not (kept := [place for place in places if place not in reasons]):
        causes = "; ".join(f"{name!r}: {reason}" for name, reason in left_out.items())
        raise UserError(f"There is no feature to learn from. Left out {causes}.")
    judges = {"text": note_on_text, "integer": note_on_numbers, "float": note_on_numbers}
    unsure = [p for p in kept if columns[p].type in judges and columns[p].name not in roles.forced]
    notes = [judges[columns[p].type](columns[p], survey.columns[p]) for p in unsure]
    return kept, left_out, [note for note in notes if note]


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

    if not crowds:
        return {}
    return chunks.map(look).reduce(merge, 1, "look closer at dense numbers", len(crowds) << 20)[0]

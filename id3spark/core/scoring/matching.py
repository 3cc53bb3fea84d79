"""Finding a model's columns in a table, so that a mismatch is refused before any row is read."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import replace

import pyarrow as pa

from id3spark.core.columns.column import Column
from id3spark.core.columns.values import TIMES, type_of
from id3spark.core.columns.zones import UTC
from id3spark.core.trees.model import Model
from id3spark.errors import UserError, refuse_duplicates, suggestion
from id3spark.wording import named

log = logging.getLogger("id3spark")

_MOST_NAMED = 10


def match_columns(
    model: Model, schema: pa.Schema, header: bool = True, label: bool = False
) -> list[str]:
    """The table's name for each used column, and then for the label if that is asked for.

    A name matches as it is written, or else in another letter case where only one column can be
    meant. Without a `header`, the columns stand where they stood in training.
    """
    refuse_duplicates(schema.names, "The input")
    wanted = model.used_columns + [model.label] * label
    own = schema.names if header or not wanted else _names_by_position(model, len(schema))
    trained = {column.name for column in (*model.features, model.label)}
    places = _places([column.name for column in wanted], own, trained, trained.isdisjoint(own))
    for column, place in zip(wanted, places, strict=True):
        _refuse_unconvertible(column, schema.field(place))
    return [schema.field(place).name for place in places]


def in_zone(model: Model, zone: str) -> Model:
    """The model for a table in this zone: where it learned naive times, it reads the zone's clock
    at each of the table's instants."""
    if zone == UTC:
        return model
    for column in model.used_columns:
        if column.storage == "timestamp[us]" and not column.naive:
            log.warning(
                f"the model does not record whether the times in {column.name!r} had a zone, so it "
                f"reads TIMESTAMP values in UTC, not in {zone}; train it again if they had none"
            )
    features = tuple(replace(c, zone=zone) if c.naive else c for c in model.features)
    return replace(model, features=features)


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Columns that a user has listed, as the table spells them."""
    return [names[place] for place in _places(wanted, names, set(wanted))]


def refuse_clashes(names: Iterable[str], added: Sequence[str]) -> None:
    """Spark ignores letter case, so `Prediction` is in the way of `prediction` too."""
    taken = {name.lower(): name for name in names}
    for name in added:
        if name.lower() in taken:
            raise UserError(
                f"The input already has a column {taken[name.lower()]!r}, and scoring adds "
                f"{name!r}. Leave that column out, or give the new one another name."
            )


def _places(
    wanted: Sequence[str], names: Sequence[str], reserved: set[str], headless: bool = False
) -> list[int]:
    """A `reserved` name belongs to a column of its own, so it stands in for no other.

    `headless` says that the names may be a row of data.
    """
    exact = {name: place for place, name in enumerate(names)}
    spare: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        if name not in reserved:
            spare.setdefault(name.casefold(), []).append(place)
    rivals = Counter(name.casefold() for name in reserved if name not in exact)
    places, absent = [], []
    for name in wanted:
        found = [exact[name]] if name in exact else spare.get(name.casefold(), [])
        if len(found) > 1:
            either = " or ".join(repr(names[place]) for place in found)
            raise UserError(f"The column {name!r} could be {either}. Rename or drop one.")
        if found and (name in exact or rivals[name.casefold()] == 1):
            places.append(found[0])
        else:
            absent.append(name)
    if absent:
        listed = ", ".join(map(repr, absent[:_MOST_NAMED]))
        more = f" and {len(absent) - _MOST_NAMED:,} more" if len(absent) > _MOST_NAMED else ""
        hint = suggestion(absent[0], (name for name in names if name not in reserved))
        if len(names) == 1 and not places and (len(wanted) > 1 or wanted[0] in names[0]):
            hint += (
                f" It has only one column, {names[0][:60]!r}. If its cells were not told apart, "
                f"give {named('delimiter')}."
            )
        elif headless and not places:
            hint += f" If its first row is data, give {named('header', 'no')}."
        raise UserError(
            f"The input lacks the column{'s' * (len(absent) > 1)} {listed}{more}.{hint}"
        )
    return places


def _names_by_position(model: Model, width: int) -> list[str]:
    """Training's columns: all of them, or without the label, or without the weight as well."""
    columns = model.training["columns"]
    label, weight = model.label.name, model.settings.weight
    for absent in ((), (label,), (label, weight)):
        if len(names := [name for name in columns if name not in absent]) == width:
            return names
    raise UserError(
        f"The input has no header and {width} columns. To be matched by position it needs the "
        f"{len(columns)} columns of training, with or without the label {label!r}."
    )


def _refuse_unconvertible(column: Column, field: pa.Field) -> None:
    """Text can spell anything. A text that spells no value of the column counts as unseen."""
    kind = type_of(field.type)
    if kind == "text":
        return
    typed = column.numeric or column.type != "text"
    if kind is None or (typed and (kind in TIMES) != (column.type in TIMES)):
        raise UserError(
            f"Column {field.name!r} holds {field.type}, which cannot be read as the "
            f"{column.type} values that the model was trained on."
        )

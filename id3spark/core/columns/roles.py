"""Which columns of a table are the label, the features, and those with another role."""

from collections.abc import Iterable, Mapping
from copy import replace
from dataclasses import dataclass

import pyarrow as pa

from id3spark.core.columns.column import Kind
from id3spark.core.columns.values import type_of
from id3spark.errors import UserError, refuse_duplicates, suggestion
from id3spark.settings import Settings
from id3spark.wording import named

MAX_FEATURES = 20_000
_ROLES = ("label", "weight", "frequency", "group", "holdout_by")
_LISTS = ("features", "exclude", "categorical", "numeric", "ordered", "monotone")


@dataclass(frozen=True)
class Roles:
    """The columns that training reads."""

    features: tuple[pa.Field, ...]  # in the table's order, which breaks ties
    label: pa.Field
    others: tuple[str, ...]  # the weight, the frequency and the group
    forced: dict[str, Kind]
    literal: set[str]  # columns whose texts are never read as numbers
    asked_for: set[str]  # columns that the settings name as features
    left_out: dict[str, str]  # the column to hold out by is among the features, but left out

    @staticmethod
    def of(schema: pa.Schema, settings: Settings, declared: Mapping[str, str]) -> Roles:
        """`declared` has the kinds that the file itself states."""
        names = schema.names
        label = _label(names, settings)
        special = _special(names, replace(settings, label=label))
        wanted = set(names if settings.features is None else settings.features)
        wanted -= {*settings.exclude, *(set(special) - set(settings.features or ()))}
        refuse_duplicates(name for name in names if name in wanted or name in special)
        if unused := set(settings.monotone or ()) - wanted:
            raise UserError(f"{named('monotone')} names {min(unused)!r}, which is no feature.")

        features, left_out = [], {}
        for field in schema:
            if type_of(field.type) is not None:
                features += [field] * (field.name in wanted or field.name == settings.holdout_by)
            elif field.name in special or field.name in (settings.features or ()):
                raise UserError(f"Column {field.name!r} holds {field.type}, not single values.")
            elif field.name in wanted:
                left_out[field.name] = f"a tree cannot ask about {field.type}"
        if settings.holdout_by is not None and settings.holdout_by not in wanted:
            left_out[settings.holdout_by] = (
                f"it picks the holdout; list it in {named('features')} to learn from it too"
            )
        if all(field.name in left_out for field in features):
            causes = "".join(f" Left out {name!r}: {why}." for name, why in left_out.items())
            raise UserError(
                f"There is no feature to learn from beside the label {label!r}.{causes}"
            )
        if len(features) > MAX_FEATURES:
            raise UserError(
                f"The table has {len(features):,} features; the limit is {MAX_FEATURES:,}."
            )
        read = {label, *(field.name for field in features)}
        others = [settings.weight, settings.frequency, settings.group]
        texts = {name for name, kind in declared.items() if kind == "text"} - set(settings.numeric)
        return Roles(
            tuple(features),
            schema.field(label),
            tuple(name for name in others if name is not None and name not in read),
            _forced(label, settings, declared),
            texts | set(settings.categorical),
            {
                n
                for s in ("features", "numeric", "ordered", "monotone")
                for n in _names(settings, s)
            },
            left_out,
        )

    @property
    def fields(self) -> tuple[pa.Field, ...]:
        return (*self.features, self.label)

    @property
    def names(self) -> list[str]:
        """The columns to read: the features, the label, then the others."""
        return [*(field.name for field in self.fields), *self.others]


def _names(settings: Settings, setting: str) -> Iterable[str]:
    value = getattr(settings, setting)
    return [value] if isinstance(value, str) else value or ()


def _label(names: list[str], settings: Settings) -> str:
    if not names:
        raise UserError("The table has no columns.")
    if len(names) == 1:
        raise UserError(
            f"The table has only one column, {names[0][:60]!r}, so there is no feature to learn "
            "from. If it is a text file whose cells were not told apart, give "
            f"{named('delimiter')}."
        )
    if settings.label is not None:
        return settings.label
    taken = {name for setting in _ROLES for name in _names(settings, setting)}
    return next((name for name in reversed(names) if name not in taken), names[-1])


def _special(names: list[str], settings: Settings) -> dict[str, str]:
    """The setting that gives a role to each column that has one."""
    for setting in (*_ROLES, *_LISTS):
        _require(names, _names(settings, setting), setting)
    special: dict[str, str] = {}
    for setting in _ROLES:
        for name in _names(settings, setting):
            if (first := special.setdefault(name, setting)) != setting and first != "group":
                raise UserError(
                    f"Column {name!r} cannot be both the {first} and the {setting} column."
                )
    for name in settings.features or ():
        if special.get(name) in ("label", "weight", "frequency"):
            raise UserError(f"{named('features')} lists {name!r}, which is the {special[name]}.")
    return special


def _forced(label: str, settings: Settings, declared: Mapping[str, str]) -> dict[str, Kind]:
    forced: dict[str, Kind] = {
        name: "numeric" if kind == "numeric" else "categorical"
        for name, kind in declared.items()
        if name != label
    }
    forced |= dict.fromkeys((*settings.categorical, *(settings.ordered or ())), "categorical")
    forced |= dict.fromkeys(settings.numeric, "numeric")
    kind: Kind = "numeric" if settings.regression else "categorical"
    if forced.setdefault(label, kind) != kind:
        raise UserError(f"The kind of the label {label!r} follows from {named('task')}.")
    return forced


def _require(names: list[str], given: Iterable[str], setting: str) -> None:
    known = set(names)
    for name in given:
        if name not in known:
            shown = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
            raise UserError(
                f"{named(setting)} names the column {name!r}, which the table lacks."
                + (suggestion(name, names) or f" It has: {shown}.")
            )

"""Which columns of a table are the label, the weight and the features."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from id3spark.core.columns.column import Kind
from id3spark.core.columns.values import type_of
from id3spark.errors import UserError, refuse_duplicates, suggestion
from id3spark.settings import Settings
from id3spark.wording import named

MAX_FEATURES = 20_000


@dataclass(frozen=True)
class Roles:
    features: tuple[pa.Field, ...]  # in the table's order, which breaks ties
    label: pa.Field
    weight: str | None
    forced: dict[str, Kind]
    left_out: dict[str, str]

    @staticmethod
    def of(schema: pa.Schema, settings: Settings) -> Roles:
        names = schema.names
        if not names:
            raise UserError("The table has no columns.")
        label = settings.label if settings.label is not None else names[-1]
        special = [label] if settings.weight is None else [label, settings.weight]
        if label == settings.weight:
            raise UserError(f"Column {label!r} cannot be both the label and the weight.")
        for setting in ("label", "weight", "features", "exclude", "categorical", "numeric"):
            value = getattr(settings, setting)
            _require(names, [value] if isinstance(value, str) else value or (), setting)
        if clash := set(special) & set(settings.features or ()):
            raise UserError(
                f"{named('features')} lists {min(clash)!r}, which is the label or the weight."
            )
        wanted = set(names if settings.features is None else settings.features)
        wanted -= {*settings.exclude, *special}
        refuse_duplicates(name for name in names if name in wanted or name in special)

        features, left_out = [], {}
        for field in schema:
            if type_of(field.type) is not None:
                features += [field] * (field.name in wanted)
            elif field.name in special or field.name in (settings.features or ()):
                raise UserError(f"Column {field.name!r} holds {field.type}, not single values.")
            elif field.name in wanted:
                left_out[field.name] = f"a tree cannot ask about {field.type}"
        if not features:
            raise UserError(f"There is no feature to learn from beside the label {label!r}.")
        if len(features) > MAX_FEATURES:
            raise UserError(
                f"The table has {len(features):,} features; the limit is {MAX_FEATURES:,}."
            )
        forced: dict[str, Kind] = dict.fromkeys(settings.categorical, "categorical")
        forced |= dict.fromkeys(settings.numeric, "numeric")
        kind: Kind = "numeric" if settings.regression else "categorical"
        if forced.setdefault(label, kind) != kind:
            raise UserError(f"The kind of the label {label!r} follows from {named('task')}.")
        return Roles(tuple(features), schema.field(label), settings.weight, forced, left_out)

    @property
    def fields(self) -> tuple[pa.Field, ...]:
        return (*self.features, self.label)

    @property
    def names(self) -> list[str]:
        """The columns to read: the features, the label, and the weight if there is one."""
        return [field.name for field in self.fields] + ([self.weight] if self.weight else [])


def _require(names: list[str], given: Iterable[str], setting: str) -> None:
    known = set(names)
    for name in given:
        if name not in known:
            shown = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
            raise UserError(
                f"{named(setting)} names the column {name!r}, which the table lacks."
                + (suggestion(name, names) or f" It has: {shown}.")
            )

"""Learning from, and scoring, the feature vector of an MLlib pipeline."""

import dataclasses
from copy import replace
from typing import Any

import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from id3spark.core.columns.roles import MAX_FEATURES
from id3spark.core.scoring import Scorer
from id3spark.core.scoring.matching import refuse_clashes
from id3spark.core.table import Table
from id3spark.core.trees.model import Model
from id3spark.errors import UserError, suggestion
from id3spark.settings import Settings
from id3spark.spark.engine.crossing import column
from id3spark.spark.engine.table import FrameTable, SparkTable
from id3spark.spark.ml.slots import SAVED, UNWRAPPED, Slots, VectorScorer, VectorTable
from id3spark.spark.scoring import scored_frame
from id3spark.wording import named

ATTRIBUTES = "ml_attr"  # the key of MLlib's metadata
_ROLES = ("label", "weight", "frequency", "group", "holdout_by")


def _vector_columns(source: SparkTable) -> dict[str, StructField]:
    if not any(map(pa.types.is_struct, source.schema.types)):  # spare files a look by Spark
        return {}
    return {own.name: own for own in source.frame.schema if isinstance(own.dataType, VectorUDT)}


def default_vector(source: SparkTable, settings: Settings) -> str:
    """The vector to learn from where none is named, or '' for the table's own columns."""
    if settings.features is not None:
        return ""
    vectors = {n: own for n, own in _vector_columns(source).items() if n not in settings.exclude}
    if "features" in vectors:
        return "features"
    for name, own in vectors.items():
        if "attrs" in own.metadata.get(ATTRIBUTES, {}):  # made of columns, to be learned from
            raise UserError(
                f"Column {name!r} is a vector of features. To learn from it, give "
                f"featuresCol={name!r}; to learn from the other columns, give featuresCol=''."
            )
    return ""


def training_table(
    source: SparkTable, vector: str, settings: Settings
) -> tuple[Table, Settings, Slots]:
    """The vector's slots beside the columns that the settings give a role, and the settings with
    what the metadata says of the slots and of the label."""
    frame = source.frame
    slots = _slots(source, vector) or _slots_of_first_row(frame, vector)
    label = settings.label or "label"
    settings = replace(settings, label=label)
    roles = {getattr(settings, role): role for role in _ROLES if getattr(settings, role)}
    for name, role in roles.items():
        if name not in frame.columns:
            raise UserError(
                f"{named(role)} names the column {name!r}, which the table lacks."
                + suggestion(name, frame.columns)
            )
    narrow = frame.select(F.unwrap_udt(column(vector)).alias(UNWRAPPED), *map(column, roles))
    table = VectorTable(FrameTable(narrow, scratch=source.scratch), slots)

    own = set(slots.names) - set(roles)
    not_numeric = own - set(settings.numeric)
    unordered = not_numeric - set(settings.monotone or ())
    categories = [name for name in slots.categories if name in unordered]
    words = {name: _words(frame, name, slots.words[name]) for name in slots.words if name in own}
    if not settings.regression and (classes := _indexed(frame, label)):
        words[label] = slots.words[label] = classes
    shown = {name: dict(enumerate(by_index)) for name, by_index in words.items()}
    orders = {n: range(slots.categories[n]) for n in slots.ordered if n in not_numeric}
    changes: dict[str, Any] = {
        "exclude": [n for n in settings.exclude if n in own or n not in frame.columns],
        "categorical": list(dict.fromkeys([*settings.categorical, *categories])),
        "ordered": orders | (settings.ordered or {}) or None,
        "display_names": shown | (settings.display_names or {}) or None,
    }
    return table, replace(settings, **changes), slots


def record(model: Model, source: SparkTable, slots: Slots | None) -> None:
    """Note in the model's `training` which vector it reads, or why it left a vector out."""
    left_out = model.training["left_out"]
    if slots is None:
        for name in left_out.keys() & _vector_columns(source).keys():
            left_out[name] = "it is a vector; name it in featuresCol to learn from it"
        return
    model.training[SAVED] = dataclasses.asdict(slots.for_model(model))
    features = {feature.name for feature in model.features}
    for role in _ROLES:
        if (name := getattr(model.settings, role)) in slots.names and name not in features:
            left_out.setdefault(name, f"it is in the vector, but it is also {named(role)}")


def scored_vectors(source: SparkTable, vector: str, trained: Slots, scorer: Scorer) -> DataFrame:
    """The frame with the scorer's columns."""
    refuse_clashes(source.schema.names, scorer.schema.names)
    used = [own.name for own in scorer.model.used_columns]
    reader = replace(trained.reader(used, _slots(source, vector)), column=vector)
    frame = source.frame.select("*", F.unwrap_udt(column(vector)).alias(UNWRAPPED))
    return scored_frame(frame, VectorScorer(scorer, reader), [UNWRAPPED]).drop(UNWRAPPED)


def _slots(source: SparkTable, vector: str) -> Slots | None:
    """None where the metadata does not give the vector's size."""
    vectors, names = _vector_columns(source), source.schema.names
    if vector not in vectors:
        fault = "which holds no MLlib vectors" if vector in names else "which the table lacks"
        raise UserError(
            f"featuresCol names the column {vector!r}, {fault}."
            + (suggestion(vector, vectors) or " VectorAssembler makes such a column.")
        )
    group = vectors[vector].metadata.get(ATTRIBUTES, {})
    if (size := group.get("num_attrs", -1)) < 0:
        return None
    return _within_limit(vector, size, group.get("attrs", {}))


def _slots_of_first_row(frame: DataFrame, vector: str) -> Slots:
    first = frame.select(column(vector).alias("vector")).dropna().first()
    if first is None:
        raise UserError(f"The table has no rows with a vector in {vector!r}.")
    return _within_limit(vector, len(first[0]), {})


def _within_limit(vector: str, size: int, attributes: dict[str, Any]) -> Slots:
    if size > MAX_FEATURES:
        raise UserError(
            f"The vector {vector!r} has {size:,} features; the limit is {MAX_FEATURES:,}."
        )
    return Slots.of(vector, size, attributes)


def _indexed(frame: DataFrame, name: str) -> list[str]:
    """The word for each index, if the frame has this column from a StringIndexer."""
    found = [own.metadata.get(ATTRIBUTES, {}) for own in frame.schema if own.name == name]
    return list(found[0].get("vals", ())) if found else []


def _words(frame: DataFrame, name: str, words: list[str]) -> list[str]:
    """A VectorIndexer's words for an indexed column are its indexes: give that column's words."""
    earlier = _indexed(frame, name)
    by_index = {f"{index}.0": word for index, word in enumerate(earlier)}
    return words if words == earlier else [by_index.get(word, word) for word in words]

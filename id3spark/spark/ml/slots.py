"""The slots of an MLlib feature vector as columns. Tasks run this, so it imports no pyspark.ml.

A vector arrives unwrapped: a struct of `type` (0 sparse, 1 dense), `size`, `indices` and `values`.
A slot of categories keeps MLlib's indexes as its values, and their words are its display names.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import replace
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from id3spark.core.arrays import Floats, offsets
from id3spark.core.dataset import Dataset, Item
from id3spark.core.scoring import Scored, Scorer
from id3spark.core.table import Table
from id3spark.core.trees.model import Model
from id3spark.errors import UserError

SAVED = "vector"  # the key in `Model.training`
UNWRAPPED = "_id3spark_vector"
_CELLS_AT_ONCE = 1 << 22
_CATEGORIES = pa.dictionary(pa.int32(), pa.int32())


@dataclass(frozen=True)
class Slots:
    """What the metadata of a vector's column says. The mappings go by a slot's name."""

    column: str
    names: list[str]
    named: bool = False  # whether any name is the metadata's
    categories: dict[str, int] = field(default_factory=dict)  # how many
    words: dict[str, list[str]] = field(default_factory=dict)  # by index
    ordered: list[str] = field(default_factory=list)

    @staticmethod
    def of(column: str, size: int, attributes: Mapping[str, Any]) -> Slots:
        """`attributes` is the `attrs` of MLlib's metadata: lists of slots, by kind."""
        given = {a["idx"]: a["name"] for own in attributes.values() for a in own if "name" in a}
        names = [given.get(place, f"{column}_{place}") for place in range(size)]
        uses = Counter(names)
        names = [name if uses[name] == 1 else f"{name}_{at}" for at, name in enumerate(names)]
        slots = Slots(column, names, bool(given))
        for kind in ("binary", "nominal"):
            for attribute in attributes.get(kind, ()):
                name, words = names[attribute["idx"]], attribute.get("vals", ())
                if count := len(words) or attribute.get("num_vals", 2 * (kind == "binary")):
                    slots.categories[name] = count
                    slots.ordered.extend([name] * attribute.get("ord", False))
                if words:
                    slots.words[name] = list(words)
        return slots

    @staticmethod
    def saved_in(model: Model) -> Slots | None:
        saved = model.training.get(SAVED)
        return Slots(**saved) if saved else None

    def for_model(self, model: Model) -> Slots:
        """All names, but the categories of only the slots that the model uses, and of the label."""
        used = {column.name for column in (*model.used_columns, model.label)}
        return replace(
            self,
            categories={name: n for name, n in self.categories.items() if name in used},
            words={name: words for name, words in self.words.items() if name in used},
            ordered=[],
        )

    def reader(self, wanted: Sequence[str], given: Slots | None = None) -> SlotReader:
        """Reads these slots from vectors that the `given` slots describe, or else that are alike.

        Where both have names, slots are found by name, and categories by their words.
        """
        by_name = given is not None and given.named and self.named
        source = given if given is not None and by_name else self
        places = {name: place for place, name in enumerate(source.names)}
        if absent := [name for name in wanted if name not in places]:
            raise UserError(f"The vector {source.column!r} lacks the feature {absent[0]!r}.")
        if given is not None and len(given.names) != len(source.names):
            raise _wrong_size(given.column, len(given.names), len(source.names))
        indexes: list[list[int] | None] = []
        for name in wanted:
            if name in self.words and name in source.words:
                trained = {word: index for index, word in enumerate(self.words[name])}
                indexes.append([trained.get(word, -1) for word in source.words[name]])
            else:
                count = self.categories.get(name)
                indexes.append(None if count is None else list(range(count)))
        size, own = len(source.names), [places[name] for name in wanted]
        return SlotReader((given or self).column, size, list(wanted), own, indexes)


@dataclass(frozen=True)
class SlotReader:
    """Takes some slots out of vectors of one size."""

    column: str
    size: int
    names: list[str]
    places: list[int]
    indexes: list[list[int] | None]  # of a slot of categories: the model's for each of the vector's
    strict: bool = False  # whether to refuse a number that is no index; else it is unseen

    def runs(self, rows: int) -> Iterator[slice]:
        step = max(_CELLS_AT_ONCE // max(len(self.places), 1), 1)
        return (slice(start, min(start + step, rows)) for start in range(0, rows, step))

    def arrays(self, vectors: pa.Array) -> list[pa.Array]:
        """A column for each slot. NaN is missing, and so is every slot of a null vector."""
        slots = zip(self.names, self._numbers(vectors), self.indexes, strict=True)
        return [
            pa.array(numbers) if indexes is None else self._categories(name, numbers, indexes)
            for name, numbers, indexes in slots
        ]

    def row(self, vector: Any) -> list[float]:
        """The slots of one vector, whose indexes are the model's."""
        if len(vector) != self.size:
            raise _wrong_size(self.column, len(vector), self.size)
        numbers = vector.toArray() if hasattr(vector, "toArray") else np.asarray(vector, float)
        return numbers[self.places].tolist()

    def _numbers(self, vectors: pa.Array) -> Floats:
        """[slot, row]"""
        kinds, sizes, indices, values = vectors.flatten()
        present, rows = vectors.is_valid().to_numpy(False), len(vectors)
        sparse = kinds.fill_null(1).to_numpy() == 0
        stored = values.value_lengths().fill_null(0).to_numpy()
        sizes = np.where(sparse, sizes.fill_null(0).to_numpy(), stored)[present]
        if len(wrong := sizes[sizes != self.size]):
            raise _wrong_size(self.column, wrong[0], self.size)
        flat = values.flatten().to_numpy(False)
        if len(flat) == rows * self.size:
            return flat.reshape(rows, self.size).T[self.places]
        slot = np.arange(len(flat)) - np.repeat(offsets(stored)[:-1], stored)
        slot[np.repeat(sparse, stored)] = indices.filter(sparse).flatten().to_numpy()
        targets = np.full(self.size, -1)
        targets[self.places] = np.arange(len(self.places))
        kept = np.flatnonzero(targets[slot] >= 0)
        numbers = np.zeros((len(self.places), rows))
        numbers[targets[slot[kept]], np.repeat(np.arange(rows), stored)[kept]] = flat[kept]
        numbers[:, ~present] = np.nan
        return numbers

    def _categories(self, name: str, numbers: Floats, indexes: list[int]) -> pa.Array:
        known = (numbers >= 0) & (numbers < len(indexes)) & (numbers == np.floor(numbers))
        missing = np.isnan(numbers)
        if self.strict and len(strays := numbers[~(known | missing)]):
            raise UserError(
                f"The metadata of {self.column!r} says that {name!r} has {len(indexes):,} "
                f"categories, but a row holds {strays[0]:g} there."
            )
        places = pa.array(np.where(known, numbers, len(indexes)).astype(np.int32), mask=missing)
        values = indexes if self.strict else [*indexes, -1]
        return pa.DictionaryArray.from_arrays(places, pa.array(values, pa.int32()))


def _wrong_size(column: str, found: int, wanted: int) -> UserError:
    return UserError(f"A vector in {column!r} has {found:,} features, where {wanted:,} are needed.")


class VectorTable:
    """A `Table` of a vector's slots and of the `table`'s other columns, which go first if they
    share a name. The vector is the table's column `UNWRAPPED`."""

    def __init__(self, table: Table, slots: Slots) -> None:
        self._table, self._slots = table, slots
        others = [own for own in table.schema if own.name != UNWRAPPED]
        self._others = [own.name for own in others]
        own = [
            pa.field(name, _CATEGORIES if name in slots.categories else pa.float64())
            for name in slots.names
            if name not in self._others
        ]
        self.schema = pa.schema(own + others)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._table, name)

    def batches(self, columns: Sequence[str]) -> Dataset:
        others = [name for name in columns if name in self._others]
        reader = self._slots.reader([name for name in columns if name not in others])
        task = partial(_spread, replace(reader, strict=True), list(columns))
        return self._table.batches([UNWRAPPED, *others]).map(task)


def _spread(reader: SlotReader, names: list[str], items: Iterator[Item]) -> Iterable[Item]:
    for key, batch in items:
        for run in reader.runs(len(batch)):
            part = batch[run]
            columns = dict(zip(part.schema.names, part.columns, strict=True))
            columns.update(zip(reader.names, reader.arrays(columns[UNWRAPPED]), strict=True))
            yield key, pa.record_batch([columns[name] for name in names], names)


class VectorScorer(Scorer):
    """Another scorer, which is given one column of vectors in place of the used columns."""

    def __init__(self, scorer: Scorer, reader: SlotReader) -> None:
        super().__init__(scorer.model, scorer.outputs)
        self._scorer, self._reader, self.schema = scorer, reader, scorer.schema

    def __reduce__(self) -> tuple[Any, ...]:
        return VectorScorer, (self._scorer, self._reader)

    def score(self, arrays: Sequence[pa.Array], rows: int) -> Iterator[Scored]:
        for run in self._reader.runs(rows):
            start, slots = run.start, self._reader.arrays(arrays[0][run])
            for scored in self._scorer.score(slots, run.stop - start):
                yield scored._replace(
                    rows=slice(start + scored.rows.start, start + scored.rows.stop)
                )

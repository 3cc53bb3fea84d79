"""The rows of a scoring job's output: the input's columns that it keeps, then the added ones."""

from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.columns.values import type_of
from id3spark.core.scoring import Scorer
from id3spark.core.scoring.drift import RunCounts
from id3spark.core.scoring.matching import find_columns, match_columns, refuse_clashes
from id3spark.errors import UserError, refuse_duplicates
from id3spark.io.scores import csvlines
from id3spark.io.source import BLANK_ROW
from id3spark.wording import named


@dataclass(frozen=True)
class OutputRows:
    """What to read and what to write. Making one refuses whatever a schema can show to be wrong."""

    scorer: Scorer
    used: Sequence[str]  # the input's names for the model's columns
    kept: pa.Schema
    reads: Sequence[str]
    csv: bool
    constants: dict[str, str]  # input columns that the name of the output's folder stands for
    marked: str | None = None  # the column of a text file in which a blank row shows

    @staticmethod
    def of(
        scorer: Scorer,
        schema: pa.Schema,
        header: bool,
        keep: Sequence[str] | None,
        csv: bool,
        partition: dict[str, str],
    ) -> OutputRows:
        used, names = match_columns(scorer.model, schema, header), schema.names
        by_key = {key.lower(): value for key, value in partition.items()}
        constants = {name: by_key[name.lower()] for name in names if name.lower() in by_key}
        listed = names if keep is None else find_columns([name for name in keep if name], names)
        kept = [name for name in dict.fromkeys(listed) if name not in constants]
        marked = names[:1] if scorer.spelling else []
        reads = list(dict.fromkeys([*kept, *used, *constants, *marked])) or names[:1]
        fields = pa.schema(map(schema.field, kept))
        output = OutputRows(scorer, used, fields, reads, csv, constants, *marked)
        refuse_clashes([*kept, *partition], output.schema.names[len(kept) :])
        refuse_duplicates(output.schema.names, "The output")
        if csv:
            csvlines.refuse_unwritable(output.kept)
        for name in constants:
            if type_of(schema.field(name).type) not in ("text", "integer", "date", "boolean"):
                raise UserError(
                    f"{named('partition')} cannot stand for {name!r}, which is no plain key."
                )
        return output

    @cached_property
    def schema(self) -> pa.Schema:
        added = self._added(pa.RecordBatch.from_pylist([], self.scorer.schema))
        return pa.schema([*self.kept, *((name, column.type) for name, column in added)])

    def rows(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, RunCounts]]:
        """Score batches of the columns in `reads`. Text may come out dictionary-encoded."""
        for batch in batches:
            if self.marked and (blank := pc.equal(batch[self.marked], BLANK_ROW)).true_count:
                counted = replace(self.scorer.counter.empty(), rows_blank=blank.true_count)
                yield pa.RecordBatch.from_pylist([], self.schema), counted
                batch = batch.filter(pc.invert(blank.fill_null(False)))
            columns = dict(zip(self.reads, batch.columns, strict=True))
            for name, value in self.constants.items():
                texts = pc.unique(columns[name]).cast(pa.string())
                if others := [text for text in texts.to_pylist() if text != value]:
                    raise self.outside_partition(name, others[0])
            for run in self.scorer.score([columns[name] for name in self.used], len(batch)):
                kept = [columns[name][run.rows] for name in self.kept.names]
                added = [column for _, column in self._added(run.added)]
                yield pa.record_batch(kept + added, self.schema.names), self.scorer.count(run)

    def outside_partition(self, name: str, found: str | None) -> UserError:
        return UserError(
            f"{named('partition')} says that {name} is {self.constants[name]!r}, but the input "
            f"has a row where it is {'missing' if found is None else repr(found)}."
        )

    def _added(self, added: pa.RecordBatch) -> list[tuple[str, pa.Array]]:
        """CSV has a column for each class's probability and for each feature's contribution."""
        columns = []
        for name, column in zip(added.schema.names, added.columns, strict=True):
            if self.csv and pa.types.is_list(column.type):
                classes = self.scorer.model.label.values
                shares = np.asarray(column.flatten()).reshape(-1, len(classes)).T
                parts = zip(classes, map(pa.array, shares), strict=True)
            elif self.csv and pa.types.is_struct(column.type):
                parts = zip(column.type.names, column.flatten(), strict=True)
            else:
                columns.append((name, column))
                continue
            columns += [(f"{name}_{part}", values) for part, values in parts]
        return columns

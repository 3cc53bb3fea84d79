"""How many of a table's rows get another prediction from a second model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.batches import in_tables
from id3spark.core.columns.values import Categories
from id3spark.core.dataset import Item
from id3spark.core.scoring import Scorer
from id3spark.core.scoring.matching import in_zone, match_columns
from id3spark.core.table import Table
from id3spark.core.trees.model import Model
from id3spark.core.trees.probabilities import TIE
from id3spark.errors import UserError
from id3spark.outputs import Outputs


class _Total(NamedTuple):
    rows: int
    changed: int
    distance: float
    moves: Counter[tuple[int, int]]

    @staticmethod
    def merge(parts: Sequence[_Total]) -> _Total:
        rows, changed, distance, moves = zip(*parts, strict=True)
        return _Total(sum(rows), sum(changed), sum(distance), sum(moves, Counter()))


@dataclass(frozen=True)
class Changes:
    """Two models, and the columns of a table that they read."""

    scorers: list[Scorer]
    reads: list[str]  # the table's columns that either model uses
    places: list[list[int]]  # of each model's columns among those

    @staticmethod
    def of(
        before: Model, after: Model, table: Table, header: bool, null_values: Sequence[str]
    ) -> Changes:
        if before.regression != after.regression:
            raise UserError("One model predicts classes and the other numbers: give no table.")
        models = [in_zone(model, table.zone) for model in (before, after)]
        outputs = Outputs(probability_col="")
        names = [match_columns(model, table.schema, header) for model in models]
        reads = list(dict.fromkeys([*names[0], *names[1]])) or table.schema.names[:1]
        scorers = [Scorer(model, outputs, table.spelling, null_values) for model in models]
        return Changes(scorers, reads, [list(map(reads.index, own)) for own in names])

    def report(self, table: Table, fetch: Callable[[], Changes]) -> dict[str, Any]:
        """JSON data: `rows` and `changed`, with the `moves` between classes or the `mean_change`.

        Tasks get this object from `fetch`.
        """
        totals = table.batches(self.reads).map(partial(_task, fetch))
        if (total := totals.reduce(_Total.merge, 1, "compare").get(0)) is None:
            raise UserError("The table has no rows.")
        before, after = (scorer.model.label for scorer in self.scorers)
        report = {"rows": total.rows, "changed": total.changed}
        if before.numeric:
            return report | {"mean_change": total.distance / total.rows}
        ranked = sorted(total.moves.items(), key=lambda move: (-move[1], move[0]))
        moves = [{"a": before.values[a], "b": after.values[b], "rows": n} for (a, b), n in ranked]
        return report | {"moves": moves}

    def _predict(self, side: int, table: pa.Table) -> np.ndarray:
        scorer = self.scorers[side]
        runs = scorer.score([table.column(place) for place in self.places[side]], len(table))
        if scorer.model.regression:
            return np.concatenate([run.prediction.outputs[:, 0] for run in runs])
        return np.concatenate([run.prediction.winners for run in runs])

    def _compare(self, table: pa.Table) -> _Total:
        old, new = self._predict(0, table), self._predict(1, table)
        before, after = (scorer.model.label for scorer in self.scorers)
        if before.numeric:
            spread = max(np.ptp(scorer.model.trees[0].mean) for scorer in self.scorers)
            distance = np.abs(new - old)
            changed = int(np.count_nonzero(distance > TIE * spread))
            return _Total(len(old), changed, float(distance.sum()), Counter())
        same = Categories(after).codes(pa.array(before.values), None) - 1
        pairs, rows = np.unique((old * after.size + new)[same[old] != new], return_counts=True)
        keys = [divmod(pair, after.size) for pair in pairs.tolist()]
        moves = Counter(dict(zip(keys, rows.tolist(), strict=True)))
        return _Total(len(old), moves.total(), 0.0, moves)


def _task(fetch: Callable[[], Changes], items: Iterator[Item]) -> Iterable[Item]:
    changes = fetch()
    totals = list(map(changes._compare, in_tables(items, len(changes.reads))))
    return [(0, _Total.merge(totals))] if totals else []

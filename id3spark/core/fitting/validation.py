"""Scoring models on encoded rows that they did not learn from."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from id3spark.core.arrays import Ints
from id3spark.core.columns.blocks import Block, Encoded, Layout, joined
from id3spark.core.dataset import Item, Task
from id3spark.core.growing.sampling import Drawer, Sample
from id3spark.core.scoring.metrics import Scores, merge_scores, scores
from id3spark.core.scoring.predicting import Prediction, Predictor
from id3spark.core.trees.model import Model

_ROWS_AT_ONCE = 1 << 17


def held_out(table: Encoded, models: Sequence[tuple[Model, Sample]]) -> dict[str, Any]:
    """The pooled score of each model on the fold that its sample lacks."""
    return _report(table, models[0][0], partial(_held_out, table.layout, models), "validate")


def out_of_bag(table: Encoded, model: Model, samples: Sequence[Sample]) -> dict[str, Any]:
    """The score of a forest when each row is judged by the trees that never saw it."""
    return _report(table, model, partial(_out_of_bag, table.layout, model, samples), "out of bag")


def _report(table: Encoded, model: Model, task: Task, job: str) -> dict[str, Any]:
    return table.blocks.map(task).reduce(merge_scores, 1, job, 1 << 20)[0].report(model)


def _held_out(
    layout: Layout, models: Sequence[tuple[Model, Sample]], items: Iterator[Item]
) -> Iterable[Item]:
    predictors = [Predictor(model, layout.features) for model, _ in models]
    for whole in joined(items, _ROWS_AT_ONCE):
        drawer = Drawer(whole, layout)
        for predictor, (model, sample) in zip(predictors, models, strict=True):
            block, rows = drawer.held_out(sample)
            block = block.take(rows)
            yield 0, _scores(layout, model, predictor.predict(block.codes), block)


def _out_of_bag(
    layout: Layout, model: Model, samples: Sequence[Sample], items: Iterator[Item]
) -> Iterable[Item]:
    predictor = Predictor(model, layout.features)
    for whole in joined(items, _ROWS_AT_ONCE):
        block, rows = Drawer(whole, layout).sample(Sample(samples[0].without[:-1]))
        block = block.take(rows)
        found = predictor.predict(block.codes, partial(_voters, Drawer(block, layout), samples))
        judged = np.flatnonzero(~np.isnan(found.outputs[:, 0]))
        found = found._replace(outputs=found.outputs[judged], winners=found.winners[judged])
        yield 0, _scores(layout, model, found, block.take(judged))


def _voters(drawer: Drawer, samples: Sequence[Sample], tree: int) -> Ints:
    return np.flatnonzero(drawer.out_of_bag(samples[tree]))


def _scores(layout: Layout, model: Model, prediction: Prediction, block: Block) -> Scores:
    labels = layout.numbers(block) if model.regression else block.labels
    return scores(model, prediction, labels, block.weights / layout.unit)

"""The model depends on the multiset of rows, the settings and the seed, and on nothing else."""

import itertools

import numpy as np
import pyarrow as pa
import pytest

from id3spark.core import batches
from id3spark.core.dataset import LocalDataset
from id3spark.core.growing import passes
from id3spark.errors import UserError
from tests.core.support import assert_same_trees, fit, mixed_table

CLASSES = {"label": "label", "exclude": ["amount", "weight"]}
NUMBERS = {"label": "amount", "task": "regression", "exclude": ["label", "weight"]}
SETTINGS = [
    CLASSES,
    CLASSES | {"algorithm": "c45", "weight": "weight", "class_weights": "balanced"},
    CLASSES | {"algorithm": "cart", "folds": 3, "holdout": 0.2, "max_bins": 16},
    CLASSES | {"algorithm": "auto", "folds": 2, "max_depth": 5},
    CLASSES | {"trees": 5, "weight": "weight", "features_per_node": 1},
    CLASSES | {"window": 100, "window_rounds": 3, "max_depth": 4},
    NUMBERS | {"weight": "weight", "algorithm": "cart", "folds": 2, "max_depth": 6},
    NUMBERS | {"trees": 3, "cross_validate": 2, "max_depth": 6},
]


@pytest.mark.parametrize("settings", SETTINGS)
def test_order_partitions_and_schedule_do_not_matter(settings, monkeypatch):
    table = mixed_table(1500)
    table = pa.concat_tables([table, table.slice(0, 300)])
    expected = fit(table, **settings)
    shuffled = table.take(np.random.default_rng(1).permutation(len(table)))
    # Budgets so small that this table needs passes, groups, shards, buckets and waves.
    monkeypatch.setattr(passes.Grower, "task_rows", lambda self, layout: 200)
    monkeypatch.setattr(passes, "_SLOT_BYTES", 300)
    monkeypatch.setattr(passes, "_SHARD_SLOTS", 1000)
    for partitions, level_by_level in ((3, True), (17, False)):
        execution = {"memory_mb": 1, "level_by_level": level_by_level}
        model = fit(shuffled, partitions, execution, **settings)
        assert_same_trees(model, expected)
        assert (model.settings, model.training) == (expected.settings, expected.training)


def test_many_light_rows_do_not_overfill_a_task(monkeypatch):
    random = np.random.default_rng(3)
    x, z = random.random((2, 4000))
    heavy = x > 0.98
    label = np.where(heavy, "heavy", np.where(z > 0.5, "up", "down"))
    table = {"x": x, "z": z, "w": np.where(heavy, 5000.5, 0.5), "label": label}
    expected, grow, held = fit(table, weight="w", trees=2), passes.grow_in_memory, []

    def watched(layout, plans, roots, rows):
        held.append(len(rows()[1]))
        return grow(layout, plans, roots, rows)

    monkeypatch.setattr(passes, "grow_in_memory", watched)
    monkeypatch.setattr(passes.Grower, "task_rows", lambda self, layout: 1500)
    assert_same_trees(fit(table, 3, weight="w", trees=2), expected)
    assert 0 < max(held) <= 1500


def test_five_rows_in_fifty_partitions():
    table = mixed_table(5)
    assert_same_trees(fit(table, 50, **CLASSES), fit(table, **CLASSES))


def test_bins_do_not_depend_on_partitions(monkeypatch):
    random = np.random.default_rng(0)
    x = np.where(random.random(120_000) < 0.5, 0, random.lognormal(size=120_000))
    table = pa.table({"x": x, "t": 1e12 + random.random(120_000), "label": (x > 1) | (x == 0)})
    expected = fit(table)
    monkeypatch.setattr(batches, "_TABLE_ROWS", (1000, 9000))
    assert_same_trees(fit(table.sort_by("x"), 7), expected)
    tree = expected.trees[0]
    assert tree.counts[tree.leaves].max(axis=1).sum() > 0.998 * len(x)


@pytest.mark.parametrize("settings", [s for s in SETTINGS if "weight" not in s])
def test_a_frequency_of_three_is_three_rows(settings):
    table = mixed_table(150).drop(["size", "amount"])
    table = table.append_column("amount", [np.arange(150) % 7 * 1.5]).append_column(
        "n", table["age"]
    )
    copies = np.random.default_rng(2).poisson(2, size=150)
    tallied = table.set_column(table.column_names.index("n"), "n", [copies])
    repeated = table.drop(["n"]).take(np.repeat(np.arange(150), copies))
    assert_same_trees(fit(tallied, frequency="n", **settings), fit(repeated, **settings))


def test_a_weight_of_three_counts_as_three_rows_in_a_tree():
    table, copies = (
        mixed_table(400).drop(["amount"]),
        np.random.default_rng(2).integers(4, size=400),
    )
    weighted = table.set_column(table.column_names.index("weight"), "weight", [copies])
    repeated = table.drop(["weight"]).take(np.repeat(np.arange(400), copies))
    assert_same_trees(fit(weighted, weight="weight"), fit(repeated))


def test_rows_that_change_between_passes_are_noticed(monkeypatch):
    cached, calls = LocalDataset.cached, itertools.count()

    def losing(items):
        for key, value in items:
            fewer = hasattr(value, "codes") and next(calls) > 0
            yield key, value.take(np.arange(value.size - 50)) if fewer else value

    class Unstable:
        def __init__(self, dataset):
            self.context = cached(dataset)

        def __enter__(self):
            return self.context.__enter__().map(losing)

        def __exit__(self, *error):
            return self.context.__exit__(*error)

    monkeypatch.setattr(LocalDataset, "cached", lambda self, often=True: Unstable(self))
    with pytest.raises(UserError, match="other rows"):
        fit(mixed_table(500), execution={"level_by_level": True}, **CLASSES)


class Folder(dict):
    """A checkpoint store whose run dies after a number of writes."""

    writes_left = 1000
    read = dict.get

    def write(self, name, data):
        self.writes_left -= 1
        if self.writes_left < 0:
            raise KeyboardInterrupt
        self[name] = data


@pytest.mark.parametrize("level_by_level", [True, False])
def test_a_run_resumes_from_its_checkpoint(level_by_level, caplog):
    table, store = mixed_table(600), Folder()
    settings = CLASSES | {"algorithm": "cart", "execution": {"level_by_level": level_by_level}}
    store.writes_left = 2
    with pytest.raises(KeyboardInterrupt):
        fit(table, store=store, **settings)
    store.writes_left = 1000
    with caplog.at_level("INFO", "id3spark"):
        assert_same_trees(fit(table, 3, store=store, **settings), fit(table, **settings))
    assert "resumed" in caplog.text
    for other, changed in ((table.slice(1), {}), (table, {"seed": 1})):
        with pytest.raises(UserError, match="other data, settings"):
            fit(other, store=store, **settings | changed)

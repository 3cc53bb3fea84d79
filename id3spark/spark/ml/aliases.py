"""The Params of MLlib's trees that go by other names here, and the settings that they stand for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from id3spark.errors import UserError
from id3spark.options import Options, option

SAME_MEANING = {
    "impurity": "criterion",
    "min_instances_per_node": "min_rows_leaf",
    "min_info_gain": "min_gain",
    "max_memory_in_mb": "memory_mb",
    "feature_subset_strategy": "features_per_node",
}
_BAGS = "Each tree of a forest learns from its own bag of rows, so leave the Param out."
# Params that are taken only at the value that asks for nothing, with the advice for other values.
ONLY_AT: dict[str, tuple[Any, str]] = {
    "subsamplingRate": (1.0, _BAGS),
    "bootstrap": (True, _BAGS),
    "minWeightFractionPerNode": (0.0, "Give the least weight of a branch as minRowsLeaf."),
    "pruneTree": (False, "Choose how a tree is cut back with prune."),
    "leafCol": ("", "explain=True adds the leaf's number and its rule."),
    "varianceCol": ("", "explain=True adds the leaf's number, to group the training rows by."),
}
_SUBSETS: dict[str, Callable[[int], float]] = {
    "all": float,
    "sqrt": math.sqrt,
    "log2": math.log2,
    "onethird": lambda features: features / 3,
}


@dataclass(frozen=True)
class MllibParams(Options):
    """What a program for MLlib's trees may set."""

    features_col: str | None = option(
        None,
        "text",
        "A column of MLlib vectors that holds the features; '' for the table's own columns. "
        "Default: the vector named features, if there is one.",
    )
    impurity: str | None = option(
        None, "text", "MLlib's name for criterion.", choices=("gini", "entropy", "variance")
    )
    min_instances_per_node: int = option(1, "int", "MLlib's name for minRowsLeaf.", least=1)
    min_info_gain: float = option(0.0, "float", "MLlib's name for minGain.", least=0)
    max_memory_in_mb: int | None = option(
        None, "int", "MLlib's name for memoryMb.", least=1, param="maxMemoryInMB"
    )
    feature_subset_strategy: str = option(
        "auto",
        "text",
        "MLlib's form of featuresPerNode: auto, all, sqrt, log2, onethird, a count or a fraction.",
    )
    cache_node_ids: bool = option(False, "bool", "MLlib's. It has no effect.")
    checkpoint_interval: int = option(10, "int", "MLlib's. It has no effect: see checkpoint.")
    subsampling_rate: float = option(1.0, "float", "MLlib's. Only 1.")
    bootstrap: bool = option(True, "bool", "MLlib's. Only True.")
    min_weight_fraction_per_node: float = option(0.0, "float", "MLlib's. Only 0: see minRowsLeaf.")
    prune_tree: bool = option(False, "bool", "MLlib's. Only False: see prune.", classes=True)
    leaf_col: str = option("", "text", "MLlib's. Only '': see explain.")
    variance_col: str = option("", "text", "MLlib's. Only ''.")

    def settings(self, features: int, trees: int, weighted: bool) -> dict[str, Any]:
        """The settings of `SAME_MEANING`, for so many features and trees; None for a default."""
        if weighted and self.min_instances_per_node > 1:
            raise UserError(
                "minInstancesPerNode counts rows whatever their weight. With weightCol, give the "
                "least weight of a branch as minRowsLeaf."
            )
        tries = self._features_per_node(features)
        return {
            "criterion": self.impurity,
            "min_rows_leaf": self.min_instances_per_node * (self.min_instances_per_node > 1),
            "min_gain": self.min_info_gain,
            "memory_mb": self.max_memory_in_mb,
            "features_per_node": None if trees == 1 and tries == features else tries,
        }

    def _features_per_node(self, features: int) -> int | None:
        strategy = self.feature_subset_strategy.lower()
        if strategy == "auto":
            return None
        if strategy in _SUBSETS:
            tries = _SUBSETS[strategy](features)
        elif strategy.isdecimal() and int(strategy):
            tries = int(strategy)
        elif strategy.replace(".", "", 1).isdecimal() and 0 < float(strategy) <= 1:
            tries = float(strategy) * features
        else:
            raise UserError(
                f"featureSubsetStrategy takes auto, {', '.join(_SUBSETS)}, a count, or a fraction "
                f"up to 1.0, not {strategy!r}."
            )
        return min(max(math.ceil(tries), 1), features)


def costs_of_thresholds(thresholds: list[float], classes: dict[str, int], size: int) -> Any:
    """The costs under which the class with the largest probability / threshold is predicted.

    `classes` gives each class's place among the `size` thresholds.
    """
    if len(thresholds) != size or min(thresholds) <= 0:
        raise UserError(
            f"thresholds takes {size} numbers above 0, one for each probability. "
            "To predict one class from some probability up, give threshold."
        )
    return {name: 1 / thresholds[place] for name, place in classes.items()}

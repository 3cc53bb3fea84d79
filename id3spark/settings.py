"""The settings of training: those that decide the model, and those that only decide the cost."""

from copy import replace
from dataclasses import dataclass
from typing import Any

from id3spark.errors import UserError
from id3spark.options import Options, option
from id3spark.wording import named

PRESETS: dict[str, dict[str, Any]] = {
    "id3": {"split": "multiway", "criterion": "entropy", "prune": "none", "smoothing": 0.0},
    "c45": {
        "split": "multiway",
        "criterion": "gain-ratio",
        "prune": "pessimistic",
        "min_rows_two_branches": 2.0,
    },
    "cart": {"split": "binary", "criterion": "gini", "prune": "cost-complexity"},
    "auto": {},
}
_FOREST = {"split": "binary", "prune": "none", "smoothing": 0.0, "min_rows_two_branches": None}
_LATEST = 0.2  # the share of the rows that `holdout_by` holds out
_EITHER = (
    ("class_weights", "class_priors"),
    ("holdout", "cross_validate"),
    ("holdout_by", "cross_validate"),
    ("max_leaves", "window"),
)
_NEED_CLASSES = ("class_weights", "class_priors", "window", "positive", "costs", "threshold")
CLASS_METRICS = ("accuracy", "balanced-accuracy", "log-loss", "auc", "average-precision", "f1")
NUMBER_METRICS = ("rmse", "mae", "r2")


@dataclass(frozen=True)
class Settings(Options):
    """Everything, beside the rows, that the model depends on."""

    label: str | None = option(
        None, "text", "The column to predict. Default: the last one.", param="labelCol"
    )
    weight: str | None = option(
        None,
        "text",
        "A column of row weights. A row stays whole in one fold or bag.",
        param="weightCol",
    )
    frequency: str | None = option(
        None,
        "text",
        "A column of tallies: a row stands for that many separate observations.",
        param="frequencyCol",
    )
    features: tuple[str, ...] | None = option(
        None, "list", "The only columns to learn from. Default: all usable ones."
    )
    exclude: tuple[str, ...] = option((), "list", "Columns to leave out.")
    categorical: tuple[str, ...] = option((), "list", "Columns to treat as categories.")
    numeric: tuple[str, ...] = option((), "list", "Columns to treat as numbers.")
    ordered: dict[str, list[str]] | None = option(
        None, "orders", "Categories that have an order, such as size=small<medium<large."
    )
    null_values: tuple[str, ...] = option((), "list", "Texts that mean a missing value.")
    task: str | None = option(
        None,
        "text",
        "Predict a class or a number. Default: a class, unless the label looks like an amount.",
        choices=("classification", "regression"),
    )
    algorithm: str = option(
        "id3",
        "text",
        "A preset of split, criterion and pruning; auto picks them by cross-validation.",
        choices=tuple(PRESETS),
    )
    split: str | None = option(
        None,
        "text",
        "Split categories into one branch per value, or into two sets. Default: the preset's.",
        choices=("multiway", "binary"),
    )
    criterion: str | None = option(
        None,
        "text",
        "What a split is scored by. Default: the preset's.",
        choices=("entropy", "gain-ratio", "gini", "variance"),
    )
    prune: str | None = option(
        None,
        "text",
        "How the grown tree is cut back. Default: the preset's.",
        choices=("none", "pessimistic", "cost-complexity"),
    )
    metric: str | None = option(
        None,
        "text",
        "The score that choices and the least score go by. Default: log loss with accuracy; "
        "RMSE in regression.",
        choices=(*CLASS_METRICS, *NUMBER_METRICS),
    )
    confidence: float | None = option(
        None,
        "float",
        "Pessimistic pruning: lower prunes more. Default: 0.25; auto chooses.",
        least=1e-9,
        most=0.5,
        classes=True,
    )
    alpha: float | None = option(
        None,
        "float",
        "Cost-complexity pruning: the impurity that a leaf must save. Default: cross-validated.",
        least=0,
    )
    max_depth: int | None = option(
        None, "int", "The most questions on a path. Default: no limit.", least=0
    )
    max_leaves: int | None = option(
        None, "int", "Search for the best tree with at most this many leaves.", least=1, most=1024
    )
    min_rows_split: float = option(0.0, "float", "A node with fewer rows is a leaf.", least=0)
    min_rows_leaf: float = option(0.0, "float", "The fewest rows in every branch.", least=0)
    min_rows_two_branches: float | None = option(
        None,
        "float",
        "The fewest rows in at least two branches of a split. Default: 2 for c45; by the table's "
        "size in a forest on over 100,000 rows; else 0.",
        least=0,
    )
    min_gain: float = option(0.0, "float", "The least gain that a split must have.", least=0)
    max_bins: int | None = option(
        None,
        "int",
        "A numeric column with more distinct values is binned. Default: by the table's size.",
        least=2,
        most=50_000,
    )
    smoothing: float | None = option(
        None,
        "float",
        "Rows of the parent's class mix added to a node's probabilities. "
        "Default: 0 for id3 and forests, else 2 or what cross-validation chooses.",
        least=0,
        classes=True,
    )
    shrinkage: float | None = option(
        None,
        "float",
        "How strongly a node's prediction is drawn to its parent's, in rows. "
        "Default: a forest chooses it out of bag.",
        least=0,
    )
    positive: str | None = option(
        None,
        "class",
        "The class that thresholds, constraints, lift and AUC are about. "
        "Default, of two classes: 1, true or yes, else the rarer.",
        classes=True,
    )
    costs: dict[str, float | dict[str, float]] | None = option(
        None,
        "costs",
        "The cost of misjudging a row of each class, such as bad=10,good=1.",
        classes=True,
    )
    threshold: float | None = option(
        None,
        "float",
        "Predict the positive class from this probability up.",
        least=0,
        most=1,
        classes=True,
    )
    monotone: dict[str, str] | None = option(
        None,
        "directions",
        "How the positive class's probability, or the number, may move as a column rises, "
        "such as debt=up,age=down.",
    )
    class_weights: str | dict[str, float] | None = option(
        None,
        "weights",
        "'balanced', or a weight by class such as yes=3,no=1.",
        classes=True,
    )
    class_priors: str | dict[str, float] | None = option(
        None,
        "weights",
        "The true share of each class such as yes=0.02,no=0.98, or 'balanced'.",
        classes=True,
    )
    trees: int = option(
        1, "int", "More than one grows a random forest.", least=1, most=10_000, param="numTrees"
    )
    features_per_node: int | None = option(
        None,
        "int",
        "Features that a forest tries at each node. Default: by the number of features.",
        least=1,
    )
    seed: int = option(0, "int", "Decides folds, bags and windows.", least=-(2**63), most=2**63 - 1)
    folds: int = option(10, "int", "Folds for choosing alpha, and for auto.", least=2, most=100)
    holdout: float | None = option(
        None,
        "float",
        "Keep this fraction of the rows out of training, and report the score on it.",
        least=0.001,
        most=0.9,
    )
    holdout_by: str | None = option(
        None, "text", "Hold out the rows with the latest values of this column: a fifth by default."
    )
    group: str | None = option(
        None,
        "text",
        "Keep the rows that share this column's value in one fold or bag.",
        param="groupCol",
    )
    cross_validate: int | None = option(
        None, "int", "Report the score of cross-validation with this many folds.", least=2, most=100
    )
    window: int | None = option(
        None,
        "int",
        "Start from this many rows, and add rows that the tree gets wrong.",
        least=1,
        classes=True,
    )
    window_accuracy: float = option(
        1.0,
        "float",
        "Windowing ends at this training accuracy.",
        least=0,
        most=1,
        classes=True,
    )
    window_rounds: int = option(
        20,
        "int",
        "Windowing ends after this many rounds.",
        least=1,
        most=1000,
        classes=True,
    )
    display_names: dict[str, dict[str, str]] | None = option(
        None, "names", "Words to show for coded values, such as loan:1=granted,loan:0=refused."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for pair in _EITHER:
            if all(getattr(self, name) is not None for name in pair):
                raise UserError(f"Give {named(pair[0])} or {named(pair[1])}, not both.")
        if both := set(self.categorical) & set(self.numeric):
            raise UserError(
                f"Column {min(both)!r} is listed in both {named('categorical')} and "
                f"{named('numeric')}."
            )
        if self.alpha is not None and self.prune not in (None, "cost-complexity"):
            raise UserError(
                f"{named('alpha')} belongs to cost-complexity, not to {named('prune', self.prune)}."
            )
        if both := set(self.ordered or ()) & set(self.numeric):
            raise UserError(
                f"Column {min(both)!r} is listed in both {named('ordered')} and {named('numeric')}."
            )
        if self.trees > 1:
            self._check_forest()
        elif self.features_per_node is not None:
            raise UserError(
                f"{named('features_per_node')} belongs to a forest: add {named('trees')}."
            )
        if self.regression:
            self._check_regression()
        elif self.criterion == "variance" or self.metric in NUMBER_METRICS:
            name = "criterion" if self.criterion == "variance" else "metric"
            raise UserError(
                f"{named(name, getattr(self, name))} is for numbers: use "
                f"{named('task', 'regression')}."
            )

    def _check_forest(self) -> None:
        if self.window is not None or self.algorithm == "auto":
            raise UserError(
                f"{named('window')} and {named('algorithm', 'auto')} grow one tree: leave out "
                f"{named('trees')}."
            )
        if self.prune == "cost-complexity" and self.alpha is None:
            raise UserError(f"Cost-complexity pruning of a forest needs {named('alpha')}.")

    def _check_regression(self) -> None:
        for name in _NEED_CLASSES:
            if getattr(self, name) is not None:
                raise UserError(f"{named(name)} needs classes, so it does not go with regression.")
        if self.criterion not in (None, "variance"):
            raise UserError(
                f"Regression splits by variance, not by {named('criterion', self.criterion)}."
            )
        if self.metric in CLASS_METRICS:
            raise UserError(
                f"{named('metric', self.metric)} needs classes. "
                f"Regression takes {', '.join(NUMBER_METRICS)}."
            )
        if self.prune == "pessimistic":
            raise UserError(
                f"Pessimistic pruning needs classes: use {named('prune', 'cost-complexity')}."
            )

    @property
    def regression(self) -> bool:
        return self.task == "regression"

    @property
    def textbook(self) -> bool:
        """Whether splits are made as ID3 makes them, however many values a column has."""
        return self.algorithm == "id3" and self.trees == 1 and not self.max_leaves

    def resolved(self) -> Settings:
        """These settings with the preset filled in. What is left to be chosen stays None."""
        preset = {"min_rows_two_branches": 0.0} | PRESETS[self.algorithm]
        if self.trees > 1:
            preset |= _FOREST
        elif self.max_leaves:
            preset |= {"split": "binary", "criterion": "gini"}
        if self.holdout_by is not None:
            preset["holdout"] = _LATEST
        if self.regression:
            preset |= {"criterion": "variance", "smoothing": 0.0}
        pessimistic = preset.get("prune") == "pessimistic"
        # Pessimistic pruning counts errors, so it cannot aim at anything else.
        aimed = self.costs or self.threshold is not None or self.metric not in (None, "accuracy")
        if self.alpha is not None:
            preset["prune"] = "cost-complexity"
        elif self.confidence is not None and not self.regression:
            preset["prune"] = "pessimistic"
        elif pessimistic and (self.regression or aimed):
            preset["prune"] = "cost-complexity"
        if self.algorithm != "auto":
            preset["confidence"] = 0.25
        unset: dict[str, Any] = {
            name: value for name, value in preset.items() if getattr(self, name) is None
        }
        return replace(self, **unset)


@dataclass(frozen=True)
class Execution(Options):
    """How training runs. None of it changes the model."""

    memory_mb: int = option(
        512,
        "int",
        "The budget for counts on the driver, and for rows or counts in a task.",
        least=1,
    )
    level_by_level: bool = option(
        False, "bool", "Make every level a pass over the table; finish no subtree inside a task."
    )
    checkpoint: str | None = option(
        None, "text", "A directory from which an interrupted run resumes."
    )
    scratch: str | None = option(
        None, "text", "A directory for the encoded blocks, where Spark refuses to cache."
    )

"""The settings as Params. Each takes its name, help, default and checks from its declaration."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasThresholds

from id3spark.errors import UserError, suggestion
from id3spark.options import Option, Options, option
from id3spark.outputs import Outputs
from id3spark.settings import Execution, Settings
from id3spark.spark.ml.aliases import ONLY_AT, MllibParams
from id3spark.wording import ESTIMATOR_CLASSES, KEYWORDS, Interface, using


@dataclasses.dataclass(frozen=True)
class StockColumns(Options):
    """What Spark's own evaluators need."""

    double_prediction: bool | None = option(
        None,
        "bool",
        "Give the predicted class as a double, as MLlib does, and not in the label's own type. "
        "Default: where the classes are numbers.",
        classes=True,
    )
    raw_prediction_col: str = option(
        "rawPrediction",
        "text",
        "The column that BinaryClassificationEvaluator reads; '' leaves it out.",
        classes=True,
    )


_GROUPS = (Settings, Execution, Outputs, StockColumns, MllibParams)
_OPTIONS = {name: declared for group in _GROUPS for name, declared in group.declared().items()}


def param_name(setting: str) -> str:
    first, *rest = setting.split("_")
    own = _OPTIONS[setting].param if setting in _OPTIONS else None
    return own or first + "".join(word.title() for word in rest)


TRAINED = frozenset(map(param_name, Settings.declared()))  # the Params that a model holds itself
PARAMS = Interface(
    names={setting: param_name(setting) for setting in _OPTIONS},
    phrases=ESTIMATOR_CLASSES | {("overwrite", True): "write().overwrite()"},
)


def params_of(options: Mapping[str, Option]) -> Any:
    """A mixin class with a Param, a getter and a setter for each setting."""
    members: dict[str, Any] = {}
    for setting, declared in options.items():
        members |= _members(param_name(setting), declared)
    return type("SettingParams", (Params,), members)


def _members(name: str, declared: Option) -> dict[str, Any]:
    def getter(self: Declared) -> Any:
        return self.getOrDefault(name)

    def setter(self: Declared, value: Any) -> Declared:
        return self.setParams(**{name: value})

    getter.__doc__ = setter.__doc__ = declared.help
    param = Param(Params._dummy(), name, declared.help, partial(_checked, declared, name))
    suffix = name[0].upper() + name[1:]
    return {name: param, f"get{suffix}": getter, f"set{suffix}": setter}


def _checked(declared: Option, name: str, value: Any) -> Any:
    with using(KEYWORDS):
        value = None if value is None else declared.check(name, value)
    if name in ONLY_AT and value not in (None, ONLY_AT[name][0]):
        raise UserError(f"MLlib's {name}={value!r} has no equal here. {ONLY_AT[name][1]}")
    return list(value) if isinstance(value, tuple) else value


class Declared(Params):
    """Params that stand for the settings of `_groups`."""

    _groups: tuple[type[Options], ...]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        for group in self._groups:
            defaults = {param_name(f.name): f.default for f in dataclasses.fields(group)}
            self._setDefault(**{name: v for name, v in defaults.items() if self.hasParam(name)})
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        """Set Params by name. None stands for the default."""
        for name, value in params.items():
            if not self.hasParam(name):
                known = (param.name for param in self.params)
                raise UserError(
                    f"{type(self).__name__} has no Param {name!r}." + suggestion(name, known)
                )
            if value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def _group[G: Options](self, group: type[G], **fixed: Any) -> G:
        names = {s: param_name(s) for s in group.declared() if self.hasParam(param_name(s))}
        return group(**{setting: self.getOrDefault(n) for setting, n in names.items()} | fixed)


_OF_ANY_LABEL = params_of({s: o for s, o in _OPTIONS.items() if s != "task" and not o.classes})
_OF_CLASSES = params_of({s: o for s, o in _OPTIONS.items() if o.classes})


class TreeParams(Declared, _OF_ANY_LABEL):  # type: ignore[misc, valid-type]
    """The Params of both estimators and of the model."""

    _groups = _GROUPS


class ClassParams(TreeParams, _OF_CLASSES, HasThresholds):  # type: ignore[misc, valid-type]
    """`TreeParams`, and those that only make sense with classes."""

    def setThresholds(self, value: list[float] | None) -> Self:
        """As in MLlib, predict the class with the largest probability divided by its threshold."""
        return self.setParams(thresholds=value)

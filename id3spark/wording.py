"""How a message names a setting: as the interface in use spells it.

Messages are built with `named("max_depth")`, which gives `--max-depth` in a command, `maxDepth`
in a pyspark.ml stage, and `max_depth` in any other Python call or in a settings file.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Interface:
    """A way to give settings: as command-line `flags`, or else as keyword arguments.

    `names` holds the keywords that differ from the setting's own name. `phrases` holds what stands
    for a setting with one certain value, as the class `ID3Regressor` stands for a task.
    """

    flags: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    phrases: Mapping[tuple[str, object], str] = field(default_factory=dict)

    def spell(self, setting: str, value: object = None) -> str:
        if self.flags:
            flag = "--" + setting.replace("_", "-")
            return flag if value is None or value is True else f"{flag} {value}"
        name = self.names.get(setting, setting)
        return self.phrases.get((setting, value), name if value is None else f"{name}={value!r}")


COMMAND_LINE, KEYWORDS = Interface(flags=True), Interface()
ESTIMATOR_CLASSES: dict[tuple[str, object], str] = {
    ("task", None): "the estimator's class",
    ("task", "classification"): "ID3Classifier",
    ("task", "regression"): "ID3Regressor",
}
INTERFACE = ContextVar("interface", default=KEYWORDS)


def named(setting: str, value: object = None) -> str:
    """A setting, alone or with a value, as the user would write it."""
    return INTERFACE.get().spell(setting, value)


@contextmanager
def using(interface: Interface) -> Iterator[None]:
    """Word the messages of a block, or of a decorated function, for this interface."""
    with INTERFACE.set(interface):
        yield

"""How a command is declared.

A command is a module named in `COMMANDS`, with a `COMMAND`. Its flags and TOML keys are the fields
of its groups of `Options`. The module imports NumPy, Arrow and Spark lazily, because
`--help` and the check of a settings file load it.
"""

import importlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from id3spark.options import Option, Options, option

COMMANDS = {
    "train": "Learn a tree or a forest from a table.",
    "score": "Add a model's predictions to a table.",
    "evaluate": "Compare a model's predictions with a table's labels.",
    "show": "Print or export a model.",
    "gains": "Rank a table's columns by what they tell about the label.",
    "diff": "Compare two models.",
}
MISTAKE, BAD_INPUT, LOW_SCORE, RETRY = 2, 3, 4, 75  # exit statuses; the last is EX_TEMPFAIL


class LimitError(Exception):
    """A result did not pass a gate, and was not published."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Printing(Options):
    """How the result is printed."""

    json: bool = option(False, "bool", "Print the result as JSON.")

    def print(self, data: Mapping[str, Any], lines: Iterable[str]) -> None:
        print(
            json.dumps(data, indent=2, ensure_ascii=False) if self.json else "\n".join(lines),
            flush=True,
        )


@dataclass(frozen=True)
class Given:
    """What the flags and the settings file say. `given[Source]` is that group, checked."""

    values: Mapping[str, Any]

    def __getitem__[Group: Options](self, group: type[Group]) -> Group:
        return group(**{name: self.values.get(name) for name in group.declared()})


@dataclass(frozen=True)
class Command:
    """`run` prints its result, and raises `UserError` or `LimitError` to fail.

    A group's first docstring line heads its flags in `--help`. Two groups may declare one name;
    both get its value. A command with `Source` among its groups also takes `--config`.
    """

    run: Callable[[Given], None]
    groups: tuple[type[Options], ...]
    required: tuple[str, ...] = ()
    positional: tuple[str, ...] = ()  # given in this order without a flag, and required

    @staticmethod
    def named(name: str) -> Command:
        return importlib.import_module(f"id3spark.cli.{name}").COMMAND

    @property
    def declared(self) -> dict[str, Option]:
        return {name: o for group in self.groups[::-1] for name, o in group.declared().items()}

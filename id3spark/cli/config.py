"""The settings file: top-level keys serve every command that has them, `[train]` only that one."""

import tomllib
from collections.abc import Mapping
from typing import Any

from id3spark.cli.command import COMMANDS, Command
from id3spark.errors import UserError, suggestion
from id3spark.io.source import Source
from id3spark.wording import KEYWORDS, using

# Setting one of a pair takes back the other.
_RIVALS = (
    {"input", "table"},
    {"output", "output_table"},
    {"master", "remote"},
    {"holdout", "cross_validate"},
    {"class_weights", "class_priors"},
)


def read_config(path: str, name: str) -> dict[str, Any]:
    """The settings for one command. The whole file is checked, whichever command runs."""
    commands = {other: Command.named(other) for other in COMMANDS}
    known = {other: c.declared for other, c in commands.items() if Source in c.groups}
    shared = _load(path)
    sections = {other: shared.pop(other) for other in known if isinstance(shared.get(other), dict)}
    everything = {key for declared in known.values() for key in declared}
    shared = _keyed(shared, path, everything, set(known))
    for other, section in sections.items():
        sections[other] = _keyed(section, f"[{other}] of {path}", set(known[other]), set())
    values = overridden(shared, sections.get(name, {}))
    try:
        with using(KEYWORDS):
            return {k: o.check(k, values[k]) for k, o in known[name].items() if k in values}
    except UserError as error:
        raise UserError(f"In {path}: {error}") from None


def overridden(values: Mapping[str, Any], newer: Mapping[str, Any]) -> dict[str, Any]:
    dropped = {key for pair in _RIVALS if pair & newer.keys() for key in pair}
    if newer.get("engine") == "local":
        dropped |= {"master", "remote"}
    return {key: value for key, value in values.items() if key not in dropped} | dict(newer)


def _load(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return tomllib.loads(file.read())
    except OSError as error:
        raise UserError(f"Cannot read --config {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None


def _keyed(
    table: Mapping[str, Any], place: str, known: set[str], sections: set[str]
) -> dict[str, Any]:
    """A key may be written with the flag's hyphens."""
    values = {}
    for written, value in table.items():
        if (key := written.replace("-", "_")) not in known:
            close = suggestion(key, known | sections - {key})
            raise UserError(f"Unknown key {written!r} in {place}.{close}")
        if key in values:
            raise UserError(f"The key {key!r} stands twice in {place}.")
        values[key] = value
    return values

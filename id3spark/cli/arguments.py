"""From the command line to a command and its settings."""

import argparse
import inspect
from collections.abc import Sequence
from typing import Any, NoReturn

from id3spark.cli.command import COMMANDS, Command, Given
from id3spark.cli.config import overridden, read_config
from id3spark.errors import UserError, suggestion
from id3spark.io.source import Source
from id3spark.options import Option
from id3spark.version import __version__
from id3spark.wording import COMMAND_LINE, named, using

_PLACEHOLDERS = {
    "int": "N",
    "float": "X",
    "list": "A,B",
    "class": "CLASS",
    "weights": "A=X",
    "costs": "A=X",
    "directions": "COL=up",
    "orders": "COL=A<B",
    "names": "COL:A=WORD",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


@using(COMMAND_LINE)
def parse(arguments: Sequence[str]) -> tuple[Command, Given]:
    """The command that the arguments name, and its checked settings."""
    name = _command_name(arguments)
    command = Command.named(name)
    space, unknown = _parser(name, command).parse_known_args(arguments[1:])
    if unknown:
        word = unknown[0].split("=")[0]
        close = suggestion(word, map(named, command.declared))
        raise UserError(f"{name} does not take {word}.{close or f' See `id3spark {name} --help`.'}")
    values = vars(space)
    if (config := values.pop("config", None)) is not None:
        values = overridden(read_config(config, name), values)
    stated = {key for key, value in values.items() if value != ""}
    if stated & {"table", "input_format"}:  # a catalog's table, or a source without a path
        stated.add("input")
    if absent := [named(key) for key in command.required if key not in stated]:
        raise UserError(f"{name} needs {' and '.join(absent)}.")
    given = Given(values)
    for group in command.groups:
        given[group]  # every mistake in the settings shows before any work
    return command, given


def _command_name(arguments: Sequence[str]) -> str:
    if arguments and not arguments[0].startswith("-"):
        if (name := arguments[0]) in COMMANDS:
            return name
        close = suggestion(name, COMMANDS) or f" The commands are {', '.join(COMMANDS)}."
        raise UserError(f"There is no command {name!r}.{close}")
    listing = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser(
        prog="id3spark",
        usage="id3spark COMMAND [flags]",
        description=f"Decision trees on PySpark.\n\ncommands:\n{listing}",
        epilog="`id3spark COMMAND --help` lists a command's flags.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"id3spark {__version__}")
    parser.parse_known_args(arguments or ["--help"])
    parser.error(f"the command comes first: one of {', '.join(COMMANDS)}")


def _parser(name: str, command: Command) -> argparse.ArgumentParser:
    needed = [key.upper() for key in command.positional]
    needed += [f"{named(key)} {key.upper()}" for key in command.required]
    parser = _Parser(
        prog=f"id3spark {name}",
        usage=" ".join(["%(prog)s", *needed, "[flags]"]),
        description=COMMANDS[name],
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    if Source in command.groups:
        parser.add_argument(
            "--config", metavar="FILE", help="A TOML file of settings. Flags override it."
        )
    pending = command.declared
    for group in command.groups:
        section = parser.add_argument_group(inspect.cleandoc(group.__doc__ or "").split(".")[0])
        for key in group.declared():
            if (option := pending.pop(key, None)) is None:
                continue
            text = _help(option, getattr(group, key))
            if key in command.positional:
                section.add_argument(key, metavar=key.upper(), help=text)
            else:
                section.add_argument(named(key), help=text, **_shape(key, option))
    return parser


def _help(option: Option, default: Any) -> str:
    shown = default not in (None, ()) and option.form != "bool"
    return (option.help + (f" Default: {default}." if shown else "")).replace("%", "%%")


def _shape(key: str, option: Option) -> dict[str, Any]:
    if option.form == "bool":
        return {"action": argparse.BooleanOptionalAction}
    shape = {"metavar": "|".join(option.choices) or _PLACEHOLDERS.get(option.form, key.upper())}
    if option.form == "list":  # a repeated flag adds to the list
        return shape | {"action": "extend", "type": lambda text: text.split(",") if text else []}
    return shape

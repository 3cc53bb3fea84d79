"""The tables of docs/settings.md. `python -m tests.cli.settings_page` rewrites them."""

import inspect
from pathlib import Path

from id3spark.cli.command import COMMANDS, Command
from id3spark.wording import COMMAND_LINE

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
START = "<!-- The rest is written by `python -m tests.cli.settings_page`. -->\n"


def page():
    users = {}
    for name in COMMANDS:
        for group in Command.named(name).groups:
            users.setdefault(group, []).append(name)
    lines = []
    for group, names in sorted(users.items(), key=lambda item: len(item[1]) > 1):
        title = inspect.cleandoc(group.__doc__).split(".")[0]
        lines += ["", f"## {title}", "", f"For {', '.join(f'`{name}`' for name in names)}.", ""]
        lines += ["| Flag | Default | Meaning |", "| --- | --- | --- |"]
        lines += [row(group, key, Command.named(names[0])) for key in group.declared()]
    return PAGE.read_text(encoding="utf-8").split(START)[0] + START + "\n".join(lines) + "\n"


def row(group, key, command):
    option, default = group.declared()[key], getattr(group, key)
    meaning, _, described = option.help.partition(" Default: ")
    if option.choices:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in option.choices)}."
    if option.form == "bool":
        default = "on" if default else "off"
    elif default not in (None, ()):
        default = f"`{default}`"
    elif key in (*command.required, *command.positional) and key != "input":
        default = "required"
    name = key.upper() if key in command.positional else COMMAND_LINE.spell(key)
    return f"| `{name}` | {default or described.removesuffix('.') or 'none'} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

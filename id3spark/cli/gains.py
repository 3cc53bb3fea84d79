"""`id3spark gains`: the calculation behind one node's split."""

from dataclasses import dataclass, make_dataclass

from id3spark.cli.command import Command, Given, Printing
from id3spark.cli.engine import Engine, Runtime
from id3spark.io.source import Source
from id3spark.options import Options, option
from id3spark.settings import Settings
lazy from id3spark.core.inspection.gains import gains
lazy from id3spark.export.conditions import Words
lazy from id3spark.export.gains import gains_lines, gains_report

_OF_TRAINING = (
    *("label", "weight", "features", "exclude", "categorical", "numeric", "null_values", "task"),
    *(
        "split",
        "max_bins",
        "class_weights",
        "class_priors",
        "display_names",
        "frequency",
        "ordered",
    ),
)
Columns = make_dataclass(
    "Columns",
    Settings.fields(lambda name, _: name in _OF_TRAINING),
    bases=(Options,),
    namespace={"__doc__": "The columns, as training takes them."},
    frozen=True,
)


@dataclass(frozen=True)
class Node(Options):
    """The node to work out."""

    where: tuple[str, ...] = option(
        (),
        "list",
        "Only rows with COL=VALUE, 'COL<=X', 'COL>X' or 'COL not in {A, B}'. May be repeated.",
    )

    @property
    def conditions(self) -> list[str]:
        """A list is split at commas, so join the parts of a set or of a value again."""
        conditions: list[str] = []
        for item in self.where:
            in_set = conditions and " in {" in conditions[-1] and not conditions[-1].endswith("}")
            if in_set or (conditions and not set(item) & set("=>") and " in {" not in item):
                item = f"{conditions.pop()},{item}"
            conditions.append(item)
        return conditions


def _run(given: Given) -> None:
    node, settings = given[Node], given[Settings]
    with Runtime(given[Engine]) as runtime:
        found = gains(runtime.open(given[Source]), settings, node.conditions)
    report = gains_report(
        found, Words.of(settings, brief=not given[Printing].json), node.conditions
    )
    weighted = bool(settings.class_weights or settings.class_priors)
    given[Printing].print(report, gains_lines(report, weighted))


COMMAND = Command(_run, (Node, Printing, Columns, Source, Engine), required=("input",))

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
    *("split", "max_bins", "class_weights", "class_priors", "display_names"),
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
        (), "list", "Only rows with COL=VALUE, 'COL<=NUMBER' or 'COL>NUMBER'. May be repeated."
    )

    @property
    def conditions(self) -> list[str]:
        """A list is split at commas, so an item with no operator continues the one before."""
        conditions: list[str] = []
        for item in self.where:
            if conditions and not set(item) & set("=>"):
                item = f"{conditions.pop()},{item}"
            conditions.append(item)
        return conditions


def _run(given: Given) -> None:
    node, settings = given[Node], given[Settings]
    with Runtime(given[Engine]) as runtime:
        found = gains(runtime.open(given[Source]), settings, node.conditions)
    report = gains_report(found, Words(settings.display_names), node.conditions)
    given[Printing].print(report, gains_lines(report))


COMMAND = Command(_run, (Node, Printing, Columns, Source, Engine), required=("input",))

"""`id3spark score`: its flags, and the same job as a Python function."""

from dataclasses import dataclass
from typing import Any

from id3spark.cli.command import Command, Given
from id3spark.cli.engine import Engine, Runtime
from id3spark.core.outputs import Outputs
from id3spark.errors import UserError, suggestion
from id3spark.io.source import Source
from id3spark.options import Options, option


@dataclass(frozen=True)
class Scoring(Options):
    """The model, and where its scores go."""

    model: str = option(None, "text", "The model to score with.")
    output: str = option(None, "text", "The directory to write the scored rows to.")
    format: str | None = option(
        None,
        "text",
        "The output's format. Default: parquet, unless --output ends in .csv.",
        choices=("parquet", "csv"),
    )
    overwrite: bool = option(False, "bool", "Replace an older result, once the new one is whole.")
    partition: tuple[str, ...] = option(
        (), "list", "Write only this partition of the output, such as date=2027-01-02."
    )
    keep: tuple[str, ...] | None = option(
        None, "list", "The input's columns to write beside the added ones. Default: all."
    )
    null_values: tuple[str, ...] = option(
        (), "list", "Texts that mean a missing value, beside those of training."
    )
    report: str | None = option(None, "text", "A file for a copy of the run's JSON report.")
    max_unseen: float | None = option(
        None,
        "float",
        "Publish nothing, and exit with status 3, if a larger share of the rows holds an unseen "
        "value, or stops before a leaf.",
        least=0,
        most=1,
    )

    @property
    def csv(self) -> bool:
        return self.format == "csv" if self.format else self.output.lower().endswith(".csv")


def score(**settings: Any) -> dict[str, Any]:
    """Run the command and give its report. Settings are its flags, such as `max_unseen=0.1`.

    It uses the active Spark session if there is one. A mistake raises `UserError`, and too many
    unseen values raise `LimitError`.
    """
    for name in settings.keys() - COMMAND.declared.keys():
        raise UserError(f"score does not take {name!r}." + suggestion(name, COMMAND.declared))
    if absent := [name for name in COMMAND.required if not settings.get(name)]:
        raise UserError(f"score needs {' and '.join(absent)}.")
    return _score(Given(settings))


def _score(given: Given) -> dict[str, Any]:
    from id3spark.cli.score_job import score_table

    with Runtime(given[Engine]) as runtime:
        return score_table(runtime, given[Source], given[Scoring], given[Outputs])


def _run(given: Given) -> None:
    report = _score(given)
    print(f"Scored {report['rows_out']:,} row{'s' * (report['rows_out'] != 1)}: {report['output']}")


COMMAND = Command(_run, (Scoring, Outputs, Source, Engine), required=("model", "output"))

"""`id3spark score`: its flags, and the same job as a Python function."""

from typing import Any

from id3spark.cli.command import Command, Given
from id3spark.cli.engine import Engine, Runtime
from id3spark.cli.score_settings import Gates, Scoring
from id3spark.errors import UserError, suggestion
from id3spark.io.source import Source
from id3spark.outputs import Outputs
lazy from id3spark.cli.score_job import score_table


def score(**settings: Any) -> dict[str, Any]:
    """Run the command and give its report. Settings are its flags, such as `max_unseen=0.1`.

    It uses the active Spark session if there is one. A mistake raises `UserError`, and an input
    that does not pass a gate raises `LimitError`.
    """
    for name in settings.keys() - COMMAND.declared.keys():
        raise UserError(f"score does not take {name!r}." + suggestion(name, COMMAND.declared))
    if absent := [name for name in COMMAND.required if not settings.get(name)]:
        raise UserError(f"score needs {' and '.join(absent)}.")
    return _score(Given(settings))


def _score(given: Given) -> dict[str, Any]:
    groups = given[Source], given[Scoring], given[Gates], given[Outputs]
    with Runtime(given[Engine], catalog=bool(given[Scoring].output_table)) as runtime:
        return score_table(runtime, *groups)


def _run(given: Given) -> None:
    report = _score(given)
    print(f"Scored {report['rows_out']:,} row{'s' * (report['rows_out'] != 1)}: {report['output']}")


COMMAND = Command(_run, (Scoring, Gates, Outputs, Source, Engine), required=("model",))

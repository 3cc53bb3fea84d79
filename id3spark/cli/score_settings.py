"""The settings of `id3spark score`."""

from dataclasses import dataclass

from id3spark.errors import UserError
from id3spark.options import Options, option
from id3spark.wording import named


@dataclass(frozen=True)
class Scoring(Options):
    """The model, and where its scores go."""

    model: str = option(None, "text", "The model to score with.")
    output: str = option(None, "text", "The directory to write the scored rows to.")
    output_table: str | None = option(
        None, "text", "A table of Spark's catalog to write them to, in place of --output."
    )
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
    threshold: float | None = option(
        None,
        "float",
        "Predict the positive class from this probability up. Default: as the model decides.",
        least=0,
        most=1,
    )
    positive: str | None = option(
        None, "class", "The class that --threshold is about. Default: the model's."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        either = f"{named('output')} or {named('output_table')}"
        if not self.output and not self.output_table:
            raise UserError(f"score needs {either}.")
        if self.output and self.output_table:
            raise UserError(f"Give {either}, not both.")
        if self.output_table and self.format:
            raise UserError(f"{named('format')} is for {named('output')}: a table has its own.")

    @property
    def csv(self) -> bool:
        return self.format == "csv" if self.format else (self.output or "").lower().endswith(".csv")


@dataclass(frozen=True)
class Gates(Options):
    """When to publish nothing, and exit with status 3."""

    allow_bad_input: bool = option(
        False,
        "bool",
        "Publish even if the input is empty, or a used column is wholly missing, unseen or "
        "unreadable.",
    )
    min_rows: int | None = option(None, "int", "Stop if the input has fewer rows.", least=0)
    max_unseen: float | None = option(
        None,
        "float",
        "Stop if a larger share of the rows holds an unseen value, or stops before a leaf.",
        least=0,
        most=1,
    )
    max_drift: float | None = option(
        None,
        "float",
        "Stop if a used column's population stability index is larger, and not by chance.",
        least=0,
    )

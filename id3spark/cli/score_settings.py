"""The settings of `id3spark score`."""

from dataclasses import dataclass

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

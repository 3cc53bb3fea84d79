"""The settings that say which columns scoring adds, and what they are called."""

from dataclasses import dataclass

from id3spark.errors import UserError
from id3spark.options import Options, option
from id3spark.wording import named


@dataclass(frozen=True)
class Outputs(Options):
    """The added columns."""

    prediction_col: str = option("prediction", "text", "The name of the prediction's column.")
    probability_col: str = option(
        "probability",
        "text",
        "The name of the probabilities' column; '' leaves them out.",
        classes=True,
    )
    explain: bool = option(
        False, "bool", "Add each row's leaf and rule, or a forest's contributions by feature."
    )
    explain_prefix: str = option(
        "", "text", "Text to put before the names of the columns that explain a row."
    )
    shap: bool = option(False, "bool", "Add each row's Shapley values, one per used feature.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.prediction_col:
            raise UserError(f"{named('prediction_col')} takes a name, not ''.")

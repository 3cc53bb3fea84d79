"""What training found that the caller of an estimator should know, as Python warnings."""

import os
import warnings

lazy from id3spark.core.trees.model import Model

_MOST_NAMED = 10


class TrainingWarning(UserWarning):
    """A column was left out, or training has a note on the table or the model."""


def warn_of_training(model: Model, library: str) -> None:
    """The warnings point at the first caller outside this package and the `library`'s folder."""
    training, wished = model.training, model.settings.holdout_by
    left_out = [(name, why) for name, why in training["left_out"].items() if name != wished]
    messages = [f"Column {name!r} was left out: {why}." for name, why in left_out[:_MOST_NAMED]]
    if more := len(left_out) - len(messages):
        messages.append(f"{more:,} more columns were left out: see training['left_out'].")
    folders = tuple(os.path.join(folder, "") for folder in (os.path.dirname(__file__), library))
    for message in (*messages, *training.get("notes", ())):
        warnings.warn(message, TrainingWarning, skip_file_prefixes=folders)

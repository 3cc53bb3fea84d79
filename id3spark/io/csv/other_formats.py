"""Text that is not CSV, though its name says nothing else. Read as CSV, it would be nonsense."""

import re

from id3spark.core.columns.spelling import number_syntax
from id3spark.errors import UserError
from id3spark.wording import named

_START = 20_000  # characters
_COMMENTS = r"\s*(?:[%#].*\n\s*)*"
_NUMBER = rf"[-+]?{number_syntax('.', grouped=False)}"
_LIBSVM_ROW = re.compile(rf"{_NUMBER}(?:,\d+)*(?:\s+qid:\d+)?(?:\s+\d+:{_NUMBER})+")
# How a file starts, its format, and the `input_format` that reads it.
_FORMATS = (
    (rf"(?i){_COMMENTS}@relation\s", "ARFF", "arff"),
    (r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:', "JSON", "json"),
    (r"(?i)\s*<(?:\?xml|!doctype|html|table|head|meta|style)\b", "HTML or XML", None),
    (r"%PDF-", "PDF", None),
    (r"(?i)\s*(?:--.*\n\s*)*(?:create|drop) table\s|\s*insert into\s", "SQL", None),
)


def refuse_other_formats(file: str, text: str) -> None:
    text = text[:_START].replace("\r", "\n")
    for start, name, reader in _FORMATS:
        if re.match(start, text):
            cure = f"Give {named('input_format', reader)}." if reader else "Save the table as CSV."
            raise UserError(f"{file} is {name}, not CSV. {cure}")
    if _is_libsvm(text):
        raise UserError(
            f"{file} is in LibSVM's format, which is not read, as it names no columns. Save it as "
            "CSV or Parquet; scikit-learn's load_svmlight_file reads it."
        )


def _is_libsvm(text: str) -> bool:
    """Whether most rows are a label and `index:value` pairs. `1 10:30` alone may be a time."""
    text = text if len(text) < _START else text[: text.rfind(" ")]  # without a pair that is cut
    rows = [row.split("#")[0].strip() for row in text.splitlines()]
    sparse = list(filter(_LIBSVM_ROW.fullmatch, rows))
    timed = all(re.fullmatch(r"\S+(?:\s+[0-2]?\d:[0-5]\d)+", row) for row in sparse)
    return 2 * len(sparse) > sum(map(bool, rows)) and not timed

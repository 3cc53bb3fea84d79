"""Rows as lines of CSV, in which null and the empty text differ and no text is a formula."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.columns.spelling import ANY_NUMBER
from id3spark.core.columns.values import type_of
from id3spark.errors import UserError
from id3spark.wording import named

# Apostrophes that are already there get one more, so that the change can be undone.
_FORMULA = r"^'*([\t\r]|\s*[=+\-@＝＋－＠])"
_SIGNED_NUMBER = rf"^\s*[+-]{ANY_NUMBER}%?\s*$"
_NEEDS_QUOTES = r'^$|^\s|\s$|[",;\t\r\n]'
_TEXT = pa.large_string()


def refuse_unwritable(schema: pa.Schema) -> None:
    for field in schema:
        if type_of(field.type) is None and not pa.types.is_time(field.type):
            raise UserError(
                f"CSV cannot hold the column {field.name!r}, which is {field.type}. "
                f"Write {named('format', 'parquet')}, or name the other columns in {named('keep')}."
            )


def header_line(names: Sequence[str]) -> str:
    return ",".join(_texts(pa.array(names, _TEXT)).to_pylist())


def lines(columns: Sequence[pa.Array]) -> pa.Array:
    """One large string per row, without its line end."""
    return _joined(*map(_cells, columns), between=",")


def file_bytes(rows: pa.Array) -> pa.Buffer:
    """The result of `lines` as it stands in a file."""
    _, ends, content = _joined(rows, "\n").buffers()
    return content[: np.frombuffer(ends, np.int64)[len(rows)]]


def _joined(*parts: pa.Array | str, between: str = "") -> pa.Array:
    texts = [pa.scalar(part, _TEXT) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*texts, pa.scalar(between, _TEXT), null_handling="replace")


def _cells(column: pa.Array) -> pa.Array:
    """Texts and floats are slow to write and often repeat, so each distinct one is written once."""
    if pa.types.is_dictionary(column.type) and len(column.dictionary) > len(column):
        column = column.dictionary_decode()
    if column.type in (pa.string(), _TEXT, pa.float32(), pa.float64()):
        column = column.dictionary_encode()
    if pa.types.is_dictionary(column.type):
        return _written(column.dictionary).take(column.indices)
    return _written(column)


def _written(values: pa.Array) -> pa.Array:
    type = values.type
    if pa.types.is_timestamp(type):
        values = values.cast(pa.timestamp("ns" if type.unit == "ns" else "us", type.tz and "UTC"))
    texts = values.cast(_TEXT)
    if type_of(type) == "text":
        return _texts(texts)
    if pa.types.is_floating(type):
        # With a point, a column of whole floats reads back as floats.
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
        texts = pc.if_else(whole, _joined(texts, ".0"), texts)
        if not pc.all(pc.is_finite(values), min_count=0).as_py():  # as Spark's reader spells them
            texts = pc.replace_substring(pc.replace_substring(texts, "nan", "NaN"), "inf", "Inf")
    return texts


def _texts(texts: pa.Array) -> pa.Array:
    formulas = pc.match_substring_regex(texts, _FORMULA)
    if formulas.true_count:
        formulas = pc.and_not(formulas, pc.match_substring_regex(texts, _SIGNED_NUMBER))
        texts = pc.if_else(formulas, _joined("'", texts), texts)
    quoted = pc.match_substring_regex(texts, _NEEDS_QUOTES)
    if quoted.true_count:
        texts = pc.if_else(quoted, _joined('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
    return texts

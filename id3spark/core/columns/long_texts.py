"""Short stand-ins for long texts, so that a column of documents is judged without being held.

A stand-in has its text's start, length and hash. So two are equal exactly where their texts are.
"""

import hashlib
from copy import replace

import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.columns.identifiers import MANY_ROWS, nearly_unique
from id3spark.core.columns.summary import MAX_TEXT_MB, Summary, Vocabulary
from id3spark.core.columns.values import ColumnValues

_LONG_BYTES, _START_BYTES = 1024, 40
_LENGTH = r"… \[(?P<bytes>\d+) bytes, [0-9a-f]{32}\]$"


def abridged(column: ColumnValues) -> ColumnValues:
    """A text column with stand-ins for its long texts; the same object if it has none."""
    texts = column.values
    if texts.nbytes <= _LONG_BYTES:
        return column
    long = pc.greater(pc.binary_length(texts), _LONG_BYTES).fill_null(False)
    if not long.true_count:
        return column
    places = pc.indices_nonzero(long).to_pylist()
    stand_ins = pa.array([_stand_in(texts[place].as_buffer()) for place in places], texts.type)
    # `replace_with_mask` would keep room for the long texts.
    short = pa.concat_arrays([pc.replace_with_mask(texts, long, stand_ins)])
    return replace(column, values=short)


def _stand_in(text: pa.Buffer) -> str:
    start = text[:_START_BYTES].to_pybytes().decode(errors="ignore")
    return f"{start}… [{len(text)} bytes, {hashlib.sha256(text).hexdigest()[:32]}]"


def within_limit(summary: Summary) -> Summary:
    """The summary of an abridged column, unlisted if the texts themselves pass `MAX_TEXT_MB`."""
    if summary.vocabulary is None or (texts := summary.vocabulary.texts) is None:
        return summary
    lengths = pc.struct_field(pc.extract_regex(texts, _LENGTH), "bytes").cast(pa.int64())
    size = pc.sum(pc.coalesce(lengths, pc.binary_length(texts)), min_count=0).as_py()
    if size <= MAX_TEXT_MB << 20:
        return summary
    return replace(summary, vocabulary=Vocabulary(None, summary.vocabulary.counts[:0]))


def may_be_kept(summary: Summary, rows: int) -> bool:
    """Whether an abridged column could become a feature, which needs the texts themselves."""
    if rows < MANY_ROWS or summary.vocabulary is None:
        return True
    return summary.vocabulary.texts is not None and not nearly_unique(summary)

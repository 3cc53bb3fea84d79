"""Weka's ARFF files, dense or sparse, as columns of text with the kinds that they declare.

As in Weka, commas and spaces alike separate values. Quoted values are first swapped for short
stand-ins, so that Arrow can split a block of rows at once.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.core.arrays import Ints
from id3spark.core.columns.spelling import Declared, Spelling, matches, read_numbers
from id3spark.errors import UserError, refuse_duplicates
from id3spark.io.csv.dialect import MOST_COLUMNS, SAMPLE_BYTES
from id3spark.io.encodings import encoding_of
from id3spark.io.streams import in_chunks
from id3spark.io.tables.whole import MOST_CELLS
from id3spark.wording import named

# Each begins a value: it follows a space, a comma, a brace or nothing.
_QUOTED_OR_COMMENT = re.compile(
    r"""['"%](?<![^\s,{}].)(?:(?<=')(?:[^'\\\n]|\\.)*+'|(?<=")(?:[^"\\\n]|\\.)*+"|(?<=%).*)"""
)
_STAND_IN = "\0"  # then the number of a quoted value
_BLOCK_CHARACTERS = 4 << 20
_COLUMN_CHARACTERS = 16 << 10  # wide rows come in larger blocks, as each has a cost per column
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
_JAVA_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"},
    **{"mm": "%M", "ss": "%S", "EEE": "%a", "EEEE": "%A", "Z": "%z", "z": "%z"},
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    type: str  # numeric, nominal, string or date
    details: Sequence[str]  # a nominal attribute's values, or a date's format

    @property
    def declared(self) -> Declared | None:
        if self.type in ("numeric", "date"):
            return "numeric" if self.type == "numeric" else None
        codes = self.details and all(re.fullmatch(r"0|-?[1-9]\d*", v) for v in self.details)
        return "categorical" if codes else "text"

    @property
    def absent(self) -> str | None:
        """The value where a sparse row lists none."""
        return {"numeric": "0", "nominal": next(iter(self.details), None)}.get(self.type)


def read_arff(file: str, content: bytes, encoding: str | None) -> tuple[pa.Table, Spelling]:
    return _Reader(file).read(_decoded(file, content, encoding))


def _decoded(file: str, content: bytes, encoding: str | None) -> str:
    encoding = encoding or encoding_of(file, in_chunks(content, SAMPLE_BYTES))
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise UserError(f"{file} is not {encoding} text. Give {named('encoding')}.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").replace(_STAND_IN, "")


class _Reader:
    def __init__(self, file: str) -> None:
        self._file = file
        self._stand_ins: dict[str, str] = {}
        self._quoted: list[str] = []
        self._lines = np.zeros(0, np.int64)  # in the file, of each row of the block at hand
        self._rows = 0

    def read(self, text: str) -> tuple[pa.Table, Spelling]:
        text = _QUOTED_OR_COMMENT.sub(self._stand_in, text)
        if not (start := re.search(r"(?im)^[ \t]*@data\b", text)):
            raise UserError(f"{self._file} is not ARFF: it has no line @data.")
        attributes = self._attributes(text[: start.start()])
        blocks: list[pa.Table] = []
        at, above = start.end(), text.count("\n", 0, start.end())
        size = max(_BLOCK_CHARACTERS, _COLUMN_CHARACTERS * len(attributes))
        while at < len(text) or not blocks:
            end = text.find("\n", at + size) + 1 or len(text)
            words, index = self._cells(text[at:end], above, len(attributes))
            columns = {a.name: self._column(a, words, index[i]) for i, a in enumerate(attributes)}
            blocks.append(pa.table(columns))
            at, above = end, above + text.count("\n", at, end)
        declared = {a.name: a.declared for a in attributes if a.declared}
        return pa.concat_tables(blocks), Spelling(declared=declared)

    def _stand_in(self, found: re.Match[str]) -> str:
        if (written := found[0]) not in self._stand_ins:
            if written[0] == "%":
                return ""
            self._stand_ins[written] = f"{_STAND_IN}{len(self._quoted)} "
            self._quoted.append(re.sub(r"\\(.)", lambda c: _ESCAPES.get(c[1], c[1]), written[1:-1]))
        return self._stand_ins[written]

    def _value(self, word: str) -> str:
        return self._quoted[int(word[1:])] if word.startswith(_STAND_IN) else word

    def _attributes(self, header: str) -> list[_Attribute]:
        attributes = []
        for declaration in re.split(r"(?im)^[ \t]*@attribute\b", header)[1:]:
            words = re.findall(r"[{}]|[^ \t\n,{}]+", declaration)
            name, type, *details = *map(self._value, words), *[""] * (2 - len(words))
            if type == "{" and "}" in words:
                attributes.append(_Attribute(name, "nominal", details[: words.index("}") - 2]))
            elif type.lower() in _NUMERIC:
                attributes.append(_Attribute(name, "numeric", ()))
            elif type.lower() in ("string", "date"):
                attributes.append(_Attribute(name, type.lower(), details[:1]))
            else:
                raise UserError(
                    f"{self._file}: the attribute {name!r} has the type {type!r}, which is not "
                    "numeric, string, date or values in braces. Quote a name that has spaces."
                )
        if not 0 < len(attributes) <= MOST_COLUMNS:
            raise UserError(
                f"{self._file} has {len(attributes):,} attributes; from 1 to {MOST_COLUMNS:,} "
                "are read."
            )
        refuse_duplicates((attribute.name for attribute in attributes), self._file)
        return attributes

    def _cells(self, data: str, above: int, width: int) -> tuple[pa.Array, Ints]:
        """The distinct words, and which of them is at [attribute, row]; -1 for none."""
        lines = pc.split_pattern(pa.array([data.replace(",", " ")], pa.large_string()), "\n")
        lines = pc.ascii_trim_whitespace(lines.flatten())
        places = np.flatnonzero(pc.binary_length(lines).to_numpy())
        lines, self._lines = lines.take(places), places + above + 1
        self._rows += len(lines)
        if self._rows * width > MOST_CELLS:
            raise UserError(
                f"{self._file} has {self._rows:,} rows or more of {width:,} attributes, and the "
                f"limit is {MOST_CELLS:,} cells. Save it as Parquet."
            )
        sparse = pc.starts_with(lines, "{").to_numpy(False)
        if len(weighted := np.flatnonzero(matches(lines, r".\{"))):
            self._refuse(weighted[0], f"a weight in braces is not read. See {named('weight')}.")
        lines = pc.ascii_trim(lines, "{} \t")
        split = pc.ascii_split_whitespace(pc.if_else(pc.equal(lines, ""), None, lines))
        sizes = pc.list_value_length(split).fill_null(0).to_numpy()
        if len(bad := np.flatnonzero(np.where(sparse, sizes % 2, sizes != width))):
            wanted = "pairs of a position and a value" if sparse[bad[0]] else width
            self._refuse(
                bad[0],
                f"the row has {sizes[bad[0]]} values, not {wanted}. Write ? for a missing value, "
                "and quote a value that has spaces.",
            )
        coded = split.flatten().dictionary_encode()
        words, codes = coded.dictionary.cast(pa.string()), coded.indices.to_numpy()
        index, in_sparse = np.full((width, len(lines)), -1, np.int32), np.repeat(sparse, sizes)
        index[:, ~sparse] = codes[~in_sparse].reshape(-1, width).T
        if sparse.any():
            pairs = codes[in_sparse].reshape(-1, 2)
            rows = np.repeat(np.flatnonzero(sparse), sizes[sparse] // 2)
            positions = pc.index_in(words, pa.array(map(str, range(width)))).fill_null(-1)
            columns = positions.to_numpy()[pairs[:, 0]]
            if len(bad := np.flatnonzero(columns < 0)):
                word = self._value(words[pairs[bad[0], 0]].as_py())
                self._refuse(rows[bad[0]], f"{word!r} is no position from 0 to {width - 1}.")
            index[columns, rows] = pairs[:, 1]
        return words, index

    def _column(self, attribute: _Attribute, words: pa.Array, index: Ints) -> pa.Array:
        coded = pa.array(index).dictionary_encode()
        used, index = coded.dictionary.to_numpy(), coded.indices.to_numpy()
        values = words.take(pa.array(used, mask=used < 0))
        values = pc.if_else(pc.equal(values, "?"), None, values)
        if (quoted := pc.starts_with(values, _STAND_IN).fill_null(False)).true_count:
            texts = pa.array(map(self._value, values.filter(quoted).to_pylist()), pa.string())
            values = pc.replace_with_mask(values, quoted, texts)
        read, wanted = _checked(attribute, values)
        if len(bad := np.flatnonzero(pc.and_(values.is_valid(), read.is_null()))):
            self._refuse(
                int(np.argmax(index == bad[0])),
                f"{attribute.name!r} has the value {values[bad[0]].as_py()!r}, not {wanted}.",
            )
        return pc.if_else(pa.array(used < 0), attribute.absent, read).take(index)

    def _refuse(self, row: int, problem: str) -> NoReturn:
        raise UserError(f"{self._file}, line {self._lines[row]}: {problem}")


def _checked(attribute: _Attribute, values: pa.Array) -> tuple[pa.Array, str]:
    """The values as CSV would hold them, null where the declaration forbids one; what it allows."""
    match attribute.type, attribute.details:
        case "nominal", declared:
            known = pc.is_in(values, pa.array(declared, pa.string()))
            return pc.if_else(known, values, None), "one that it declares"
        case "numeric", _:
            numbers = ~np.isnan(read_numbers(values, Spelling(padded=True)))
            allowed = numbers | matches(values, "(?i)^nan$")
            return pc.if_else(pa.array(allowed), values, None), "a number"
        case "date", [java] if not java.startswith("yyyy-MM-dd"):  # ISO is read as it stands
            pattern = re.sub(
                r"'([^']*)'|([A-Za-z])\2*", lambda f: f[1] or _JAVA_FIELDS.get(f[0], f[0]), java
            )
            moments = pc.strptime(values, pattern, "s", error_is_null=True)
            return moments.cast(pa.string()), f"a date in the form {java!r}"
    return values, "text"

"""The tables that the scikit-learn estimators take, read a column at a time as Arrow."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_array

from id3spark.core.columns.roles import MAX_FEATURES
from id3spark.core.columns.values import as_text
from id3spark.errors import UserError

MAX_CELLS = 1 << 32  # to learn from. Each takes memory, the zeros of a sparse matrix too.
_PLAIN = {str, float, int, bool, type(None)}


@dataclass(frozen=True)
class InMemory:
    """A pandas, Polars or Arrow table, a dict of columns or of one row's values, a list of dicts,
    an array or a sparse matrix."""

    names: tuple[str, ...]
    named: bool  # else the names are x0, x1, ...
    rows: int
    values: Callable[[int], Any]  # of the column in this place
    first_row: Callable[[], Sequence[Any]] | None = None  # where that is quicker than by column

    @staticmethod
    def of(X: Any, estimator: Any = None) -> InMemory:
        """scikit-learn's messages name the `estimator`."""
        if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
            keys = dict.fromkeys(key for row in X for key in row)
            return _of_columns({key: [row.get(key) for row in X] for key in keys})
        if isinstance(X, Mapping) and not sparse.issparse(X):
            one_row = not any(map(pd.api.types.is_list_like, X.values()))
            return _of_columns({key: [value] for key, value in X.items()} if one_row else X)
        if isinstance(X, pd.DataFrame):
            return _named(X.columns.tolist(), len(X), lambda at: X.iloc[:, at], partial(_first, X))
        if is_table(X):
            table = pa.table(X)
            return _named(table.column_names, len(table), table.column)
        if hasattr(X, "collect"):
            raise UserError(
                f"X is a {type(X).__name__} whose rows are not in memory: collect them."
            )
        if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"):
            # NumPy would turn the numbers of a list that also holds text into text.
            X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
            X = check_array(X, "csc", dtype=None, ensure_all_finite=False, estimator=estimator)
        rows, places = X.shape[0], range(X.shape[1])
        if sparse.issparse(X):
            return _named(places, rows, partial(_sparse_column, X))
        return _named(places, rows, lambda at: X[:, at], None if X.dtype == "f4" else X[0].tolist)

    def column(self, place: int) -> pa.Array | pa.ChunkedArray:
        return arrow_column(self.values(place))

    def table(self) -> pa.Table:
        if len(self.names) > MAX_FEATURES and not self.named:
            raise UserError(f"X has {len(self.names):,} features; the limit is {MAX_FEATURES:,}.")
        if (cells := self.rows * len(self.names)) > MAX_CELLS:
            raise UserError(f"X has {cells:,} cells, zeros included; the limit is {MAX_CELLS:,}.")
        return pa.table(list(map(self.column, range(len(self.names)))), list(self.names))

    def single_row(self, places: Sequence[int]) -> list[Any] | None:
        """The values in these places, if there is just one row and they are of Python's types."""
        if self.rows != 1 or self.first_row is None:
            return None
        row = self.first_row()
        values = [row[place] for place in places]
        return values if _PLAIN.issuperset(map(type, values)) else None


def is_table(given: Any) -> bool:
    """Whether it is an Arrow stream of several columns, and not of one."""
    of_columns = hasattr(type(given), "columns") or hasattr(type(given), "schema")
    return of_columns and hasattr(given, "__arrow_c_stream__")


def arrow_column(values: Any) -> pa.Array | pa.ChunkedArray:
    """Intervals become ordered categories, periods their first day or moment, and values of
    several types text."""
    if hasattr(values, "__arrow_c_stream__") and not isinstance(values, pd.Series):
        values = pa.chunked_array(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _from_arrow(values)
    if not isinstance(values, np.ndarray | list):
        values = _plain(pd.Series(values))
    try:
        return _from_arrow(pa.array(values, from_pandas=True))
    except pa.ArrowInvalid, pa.ArrowTypeError, OverflowError:
        series = pd.Series(values).infer_objects()
        if isinstance(series.dtype, pd.IntervalDtype | pd.PeriodDtype):
            return arrow_column(series)
        return pa.array(series.astype("string"), pa.string())


def orders_of(table: pa.Table, but: Collection[str]) -> dict[str, list[str]]:
    """The setting `ordered` for the table's ordered categories."""
    return {
        name: as_text(column.unify_dictionaries().chunk(0).dictionary).to_pylist()
        for name, column in zip(table.column_names, table.columns, strict=True)
        if getattr(column.type, "ordered", False) and column.num_chunks and name not in but
    }


def _named(
    names: Sequence[Any],
    rows: int,
    values: Callable[[int], Any],
    first_row: Callable[[], Sequence[Any]] | None = None,
) -> InMemory:
    named = all(isinstance(name, str) for name in names)
    names = names if named else [f"x{place}" for place in range(len(names))]
    return InMemory(tuple(names), named, rows, values, first_row)


def _of_columns(given: Mapping[Any, Any]) -> InMemory:
    columns = list(given.values())
    sizes = {len(own) if pd.api.types.is_list_like(own) else -1 for own in columns}
    if len(sizes) != 1:
        raise UserError("A dict must hold columns of one length, or the values of one row.")
    plain = all(isinstance(own, list) for own in columns)
    first_row = (lambda: [own[0] for own in columns]) if plain else None
    return _named(list(map(str, given)), sizes.pop(), columns.__getitem__, first_row)


def _first(frame: pd.DataFrame) -> list[Any]:
    return frame.to_numpy(object)[0].tolist()


def _sparse_column(matrix: Any, place: int) -> pa.Array:
    """A dictionary of the distinct numbers, so that a cell takes a byte or two and not eight."""
    run = slice(*matrix.indptr[place : place + 2])
    rows, numbers = matrix.indices[run], matrix.data[run]
    if not matrix.has_canonical_format:  # entries of one cell add up
        return pa.array(matrix[:, [place]].toarray()[:, 0])
    distinct, index = np.unique(np.append(numbers, numbers.dtype.type(0)), return_inverse=True)
    indices = np.full(matrix.shape[0], index[-1], np.min_scalar_type(-len(distinct) - 1))
    indices[rows] = index[:-1]
    return pa.DictionaryArray.from_arrays(indices, distinct)


def _from_arrow(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if getattr(kind, "extension_name", "") not in ("pandas.interval", "pandas.period"):
        return values
    whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if not pa.types.is_dictionary(whole.type):
        return arrow_column(whole.to_pandas())
    codes = whole.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return arrow_column(pd.Categorical.from_codes(codes, whole.dictionary.to_pandas()))


def _plain(series: pd.Series) -> pd.Series:
    """The series in a type that Arrow has: neither sparse, nor of periods or intervals."""
    kind = series.dtype
    if isinstance(kind, pd.SparseDtype):
        return series.sparse.to_dense()
    kind = kind.categories.dtype if isinstance(kind, pd.CategoricalDtype) else kind
    if isinstance(kind, pd.PeriodDtype):
        starts = series.astype(kind).dt.start_time
        within_days = isinstance(kind.freq, pd.offsets.Tick)
        return starts if within_days else starts.astype(pd.ArrowDtype(pa.date32()))
    if isinstance(kind, pd.IntervalDtype):
        ranges = series.astype("category").cat
        ranges = ranges.reorder_categories(ranges.categories.sort_values(), ordered=True).cat
        # Whole ends turn into floats as soon as one value is missing.
        return ranges.rename_categories(lambda own: re.sub(r"\.0(?=[,)\]])", "", str(own)))
    return series

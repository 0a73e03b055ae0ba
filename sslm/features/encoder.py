"""Turns a raw table into the matrix that the methods take. Importing this loads no scikit-learn."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslm.errors import InputError

type Table = Any  # a DataFrame, an array or a scipy sparse matrix
type Categories = Literal["onehot", "codes"]

MAX_LEVELS = 100
"""One-hot coding keeps a column's most frequent levels; the others are all zeros, like unseen ones."""
_BLOCK_VALUES = 1 << 22
_SPARSE_ROW_VALUES = 256
_EPOCH = pd.Timestamp(0, tz="UTC")


@dataclass(frozen=True)
class Encoder:
    """A fitted map from a raw table to finite floats. Make one with `fit_encoder` or `encode`.

    Output columns keep the order of the input columns. Sparse input stays sparse: it is never centred,
    and only columns that reach beyond ±1 are scaled, to that range, so that tf-idf weights survive.
    """

    names: tuple[str, ...] | None
    """The input columns' names; None if the input was not a DataFrame."""
    n_inputs: int
    levels: dict[int, tuple[str | None, ...]]
    """The levels of each categorical input column, by its position. None stands for missing."""
    one_hot: bool
    sources: NDArray[np.int64]
    """The position of the input column that each output column came from."""
    fill: NDArray[np.float64]
    """For each output column: what replaces a missing number."""
    center: NDArray[np.float64]
    scale: NDArray[np.float64]
    sparse: bool = False

    @property
    def categorical(self) -> NDArray[np.bool_]:
        """Whether each output column came from a categorical column."""
        return np.isin(self.sources, list(self.levels))

    @property
    def block_rows(self) -> int:
        """How many rows to transform at a time."""
        return max(_BLOCK_VALUES // (_SPARSE_ROW_VALUES if self.sparse else len(self.sources)), 1)

    def ready(self, embed: str | None) -> Encoder:
        """As `BlockEncoder.ready`. This one needs no sentence encoder."""
        return self

    def named(self, table: Table) -> tuple[Any, list[str]]:
        """Encoded rows, and a name for each of their columns, such as `spend` or `plan = monthly`."""
        names = []
        for at, name in enumerate(self.names or [f"feature {at + 1}" for at in range(self.n_inputs)]):
            if self.one_hot and at in self.levels:
                names += [f"{name} = {'(empty)' if level is None else level}" for level in self.levels[at]]
            else:
                names.append(name)
        return self.transform(table), names

    def transform(self, table: Table) -> Any:
        """Encode rows. A DataFrame's columns are matched by name if the fitted table had names."""
        table = self._aligned(_as_table(table)[0])
        if self.sparse:
            return self._scaled_sparse(_as_sparse(table))
        matrix = self._unscaled(table, {at: _factorize(table.iloc[:, at]) for at in self.levels})
        np.copyto(matrix, self.fill, where=np.isnan(matrix))
        matrix -= self.center
        matrix /= self.scale
        return matrix

    def _aligned(self, table: Table) -> Table:
        if self.names is not None and isinstance(table, pd.DataFrame) and _names(table) != self.names:
            positions = {name: at for at, name in enumerate(_names(table))}
            if missing := [name for name in self.names if name not in positions]:
                raise InputError(f"The model needs these columns too: {', '.join(map(repr, missing))}.")
            return table.iloc[:, [positions[name] for name in self.names]]
        if table.shape[1] != self.n_inputs:
            raise InputError(f"The rows have {table.shape[1]} features, but the model takes {self.n_inputs}.")
        if _is_sparse(table) and not self.sparse:
            table = table.toarray()
        return pd.DataFrame(table) if self.levels and not isinstance(table, pd.DataFrame) else table

    def _unscaled(self, table: Table, factors: dict[int, _Factor]) -> NDArray[np.float64]:
        """A new matrix of numbers and codes, with NaN for a missing number."""
        if not factors:
            return _numbers(table)
        matrix = np.zeros((len(table), len(self.sources)))
        starts = np.searchsorted(self.sources, np.arange(self.n_inputs))
        if numeric := [at for at in range(self.n_inputs) if at not in factors]:
            matrix[:, starts[numeric]] = _numbers(table.iloc[:, numeric])
        for at, (codes, levels) in factors.items():
            known = {level: code for code, level in enumerate(self.levels[at])}
            codes = np.array([known.get(level, -1) for level in levels])[codes]
            if self.one_hot:
                rows = (codes >= 0).nonzero()[0]
                matrix[rows, starts[at] + codes[rows]] = 1
            else:
                matrix[:, starts[at]] = np.maximum(codes, 0)
        return matrix

    def _scaled_sparse(self, matrix: Any) -> Any:
        if (self.scale == 1).all():
            return matrix
        data = self.scale[matrix.indices]
        np.divide(matrix.data, data, out=data)
        return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def fit_encoder(table: Table, categories: Categories = "onehot", standardize: bool = True) -> Encoder:
    """Fit an encoder; see `encode`."""
    return encode(table, categories, standardize)[0]


def encode(table: Table, categories: Categories = "onehot", standardize: bool = True) -> tuple[Encoder, Any]:
    """Fit an encoder to the training rows, and return it with those rows encoded.

    Text and pandas categories become one column for each level that occurs, missing included (`onehot`),
    or one column of level numbers in category order, with 0 for missing (`codes`). Dates become days.
    A missing number becomes its column's median. `standardize` then gives every column mean 0 and
    variance 1; a constant column becomes 0.
    """
    table, kinds = _as_table(table)
    n_rows, n_inputs = table.shape
    if not n_rows or not n_inputs:
        raise InputError(f"There is nothing to learn from: {n_rows} rows and {n_inputs} feature columns.")
    names, factors = None, {}
    if isinstance(table, pd.DataFrame):
        names = _names(table)
        textual = [at for at, kind in enumerate(kinds) if kind not in "biufMm"]
        factors = {at: _factorize(table.iloc[:, at]) for at in textual}
    one_hot = categories == "onehot"
    levels = {at: _frequent(*factor) if one_hot else tuple(factor[1]) for at, factor in factors.items()}
    widths = np.ones(n_inputs, np.int64)
    if one_hot:
        widths[list(levels)] = [len(kept) for kept in levels.values()]
    sources = np.repeat(np.arange(n_inputs), widths)
    fill, center, scale = np.zeros(len(sources)), np.zeros(len(sources)), np.ones(len(sources))
    encoder = Encoder(names, n_inputs, levels, one_hot, sources, fill, center, scale)

    if _is_sparse(table):
        matrix = _as_sparse(table)
        if standardize and matrix.nnz and max(matrix.data.max(), -matrix.data.min()) > 1:
            np.maximum.at(scale, matrix.indices, np.abs(matrix.data))
        return replace(encoder, sparse=True), encoder._scaled_sparse(matrix)

    matrix = encoder._unscaled(table, factors)
    numeric = np.flatnonzero(~encoder.categorical)
    fill[numeric] = _medians(matrix, numeric)
    np.copyto(matrix, fill, where=np.isnan(matrix))
    if standardize:
        center[:] = matrix.mean(axis=0)
        matrix -= center
        spread = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / n_rows)
        # The mean of a constant column is off by rounding, which must not be blown up to variance 1.
        varies = spread > n_rows * np.finfo(float).eps * np.abs(center)
        scale[varies] = spread[varies]
        matrix /= scale
    return encoder, matrix


type _Factor = tuple[NDArray[np.intp], list[str | None]]


def _factorize(column: pd.Series) -> _Factor:
    """Each row's level number, and the levels as text. Level 0 is None, for missing."""
    values = column.array
    if isinstance(values, pd.Categorical):
        codes, levels = values.codes, values.categories.tolist()
    else:
        codes, uniques = column.factorize(sort=True)
        levels = uniques.tolist()
    # A column of whole numbers turns to floats when one of them is missing.
    texts = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in levels]
    return codes.astype(np.intp) + 1, [None, *texts]


def _frequent(codes: NDArray[np.intp], levels: list[str | None]) -> tuple[str | None, ...]:
    counts = np.bincount(codes)
    kept = counts.nonzero()[0]
    if len(kept) > MAX_LEVELS:
        kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])
    return tuple(dict.fromkeys(levels[code] for code in kept))


def _medians(matrix: NDArray[np.float64], columns: NDArray[np.intp]) -> NDArray[np.float64]:
    """Medians of the values that are present (0 if none is), from at most 100,000 evenly spaced rows."""
    ordered = np.sort(matrix[:: -(-len(matrix) // 100_000), columns], axis=0)
    present = (~np.isnan(ordered)).sum(axis=0)
    across = np.arange(len(columns))
    return np.nan_to_num((ordered[(present - 1) // 2, across] + ordered[present // 2, across]) / 2)


def _numbers(table: Table) -> NDArray[np.float64]:
    if not isinstance(table, pd.DataFrame):
        matrix, names = np.array(table, dtype=np.float64, order="C"), range(table.shape[1])
    elif all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in table.dtypes.tolist()):
        matrix, names = np.array(table.to_numpy(np.float64), order="C"), table.columns
    else:
        matrix, names = np.empty(table.shape), table.columns
        for at, (_, column) in enumerate(table.items()):
            matrix[:, at] = _column_numbers(column)
    _refuse_huge(matrix, names)
    return matrix


def _column_numbers(column: pd.Series) -> NDArray[np.float64]:
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - _EPOCH
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {column.name!r} must hold numbers, as in training: {error}.") from error


def _refuse_huge(matrix: NDArray[np.float64], names: Iterable[Any]) -> None:
    limit = 1e150  # squares must stay finite
    if matrix.size and max(np.fmax.reduce(matrix, axis=None), -np.fmin.reduce(matrix, axis=None)) > limit:
        row, at = np.argwhere(np.abs(matrix) > limit)[0]
        raise InputError(
            f"Column {list(names)[at]!r} holds {matrix[row, at]} at position {row}. "
            "Replace infinite or huge values with a number, or with NaN for missing."
        )


def _names(frame: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, frame.columns.tolist()))


def _is_sparse(table: Table) -> bool:
    return hasattr(table, "tocsr")


def _as_table(table: Table) -> tuple[Table, list[str]]:
    """An array of numbers, a sparse matrix or a DataFrame; and for the last, NumPy's kind of each column."""
    if _is_sparse(table):
        return table, []
    if not isinstance(table, pd.DataFrame):
        array = np.asarray(table)
        if array.ndim != 2:
            raise InputError(f"Expected a table with one row an example, but got {array.ndim} dimensions.")
        if array.dtype.kind in "biuf":
            return array, []
        table = pd.DataFrame(np.asarray(table, dtype=object))
    dtypes = table.dtypes.tolist()
    if any(isinstance(dtype, np.dtype) and dtype.kind == "O" for dtype in dtypes):
        table = table.infer_objects()
        dtypes = table.dtypes.tolist()
    return table, [dtype.kind for dtype in dtypes]


def _as_sparse(table: Table) -> Any:
    from scipy import sparse

    matrix = sparse.csr_matrix(table if _is_sparse(table) else _numbers(table), dtype=np.float64)
    if not np.isfinite(matrix.data.sum()):
        if not np.isfinite(np.nansum(matrix.data)):
            raise InputError("The sparse matrix holds infinite values. Replace them with numbers.")
        matrix = matrix.copy()
        np.nan_to_num(matrix.data, copy=False)
    return matrix

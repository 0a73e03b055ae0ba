"""Reads a DataFrame or an array from Python just as a file's table is read."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sslm.errors import InputError
from sslm.features.columns import Column
from sslm.features.origin import PYTHON, Problems
from sslm.features.reader import ColumnReader
from sslm.features.understanding import Understood, understand
from sslm.files import cells
from sslm.files.source import Options, listing

_LEAST_EMBEDDING_LENGTH = 32
_SAMPLE_ROWS = 1000
_LENGTH_ROUNDING = 0.01


@dataclass(frozen=True)
class FrameLayout:
    """How a training frame was read, so that new frames are read alike."""

    columns: tuple[Column, ...]
    positions: tuple[int, ...]
    options: Options

    def features(self, frame: pd.DataFrame) -> pd.DataFrame:
        reader = ColumnReader(PYTHON, self.options, training=False)
        values = [_arrow(frame.iloc[:, at]) for at in self.positions]
        reader.learn_conventions(values)
        return reader.features(self.columns, values, np.arange(len(frame)))


def read_frame(
    frame: pd.DataFrame, labeled: NDArray[np.bool_], roles: Mapping[str, Sequence[Any]], options: Options
) -> tuple[Understood, FrameLayout]:
    """`roles` holds the columns that each of the options `ignore`, `categorical`, `text` and `keep` names."""
    names = list(map(str, frame.columns))
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"X has two columns named {repeated!r}. Rename one of them.")
    asked = {str(name): role for role, given in roles.items() for name in given}
    for name, role in asked.items():
        if name not in names:
            raise InputError(f"{role} names the column {name!r}, but X holds {listing(names)}.", option=role)
    table = {name: _arrow(column) for name, (_, column) in zip(names, frame.items(), strict=True)}
    reader = ColumnReader(PYTHON, options, training=True)
    understood = understand(reader, table, np.arange(len(frame)), labeled, asked, Problems())
    positions = {name: at for at, name in enumerate(names)}
    used = tuple(positions[column.name] for column in understood.columns)
    return understood, FrameLayout(understood.columns, used, options)


def are_embeddings(table: Any) -> bool:
    """Whether an array's rows are long vectors of length 1, as sentence and image encoders give."""
    if (
        not isinstance(table, np.ndarray)
        or table.dtype.kind != "f"
        or table.shape[1] < _LEAST_EMBEDDING_LENGTH
    ):
        return False
    lengths = np.linalg.norm(table[:_SAMPLE_ROWS].astype(float), axis=1)
    return bool((np.abs(lengths - 1) < _LENGTH_ROUNDING).all())


def as_one_column(vectors: Any) -> pd.DataFrame:
    vectors = np.asarray(vectors, np.float32)
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return pd.DataFrame({"X": pd.arrays.ArrowExtensionArray(column)})


def _arrow(column: pd.Series) -> Any:
    """A column with its own type if it has one, and else spelt out as in a file."""
    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: X, column {column.name!r}.")
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    values = None
    with contextlib.suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
        values = pa.array(column, from_pandas=True)
    # Arrow would store intervals as records.
    if values is None or "interval" in str(values.type):
        spelt = [str(value) for value in column]
        values = pa.array(spelt, cells.TEXT, mask=column.isna().to_numpy())
        if isinstance(column.dtype, pd.CategoricalDtype):
            return values.dictionary_encode()
    return pc.if_else(pc.equal(values, ""), None, values) if cells.is_text(values.type) else values

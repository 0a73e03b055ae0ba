"""Compiled loops over chosen rows of a matrix, which is read where it lies: dense or CSR, of any precision.

They see row i as (x_i − center, bias), and then, if i is coupled, √coupling·(x_i − center, 1).
A *point* has a row for each of those two parts.
"""

from typing import Any, NamedTuple

import numpy as np

from sslm.solvers.compiling import inlined, lean, span
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.qp.linear.prefetch import prefetch

# How many rows ahead to ask for a row's start, and for its first entries.
_STARTS_AHEAD, _ENTRIES_AHEAD = 8, 2
# The processor fetches the rest of a longer row by itself.
_PREFETCHED_ENTRIES = 128
_CACHE_LINE_ENTRIES = 8
# A matrix of this size stays in the processor's cache.
_CACHED_ENTRIES = 1 << 19


class Entries(NamedTuple):
    data: Any  # the entries, row after row
    indices: Any  # their columns; None for dense rows
    indptr: Any  # where each row's entries start
    center: Floats  # zeros for sparse rows
    n_coupled: int
    root: float  # √coupling
    bias: float  # 0 without an intercept


@inlined
def _entry(matrix: Entries, indices: Any, entry: int, start: int) -> tuple[Any, float]:
    """The column and value of an entry, in the row that begins at `start`.

    `indices` is an argument so that numba, seeing its type, compiles only one branch.
    """
    if indices is None:
        column = np.uint64(entry) - np.uint64(start)
        return column, matrix.data[entry] - matrix.center[column]
    return np.uint64(indices[entry]), np.float64(matrix.data[entry])


@inlined
def look_ahead(matrix: Entries, rows: Integers, position: int) -> None:
    """Rows picked here and there would each cost a wait for memory."""
    if len(matrix.data) > _CACHED_ENTRIES and position + _STARTS_AHEAD < len(rows):
        prefetch(matrix.indptr, rows[position + _STARTS_AHEAD])
        row = rows[position + _ENTRIES_AHEAD]
        start = matrix.indptr[row]
        stop = min(matrix.indptr[row + 1], start + _PREFETCHED_ENTRIES)
        for entry in range(start, stop, _CACHE_LINE_ENTRIES):
            prefetch(matrix.data, entry)
            prefetch(matrix.indices, entry)


@inlined
def value(matrix: Entries, row: int, point: Floats) -> float:
    """A row times the point."""
    total = 0.0
    start = matrix.indptr[row]
    for part in range(1 + (row < matrix.n_coupled)):
        vector = point[part]
        product = 0.0
        for entry in span(start, matrix.indptr[row + 1]):
            column, x = _entry(matrix, matrix.indices, entry, start)
            product += x * vector[column]
        total += matrix.root * (product + vector[-1]) if part else product + matrix.bias * vector[-1]
    return total


@inlined
def add_row(matrix: Entries, row: int, weight: float, point: Floats) -> None:
    """Add a multiple of a row to the point."""
    start = matrix.indptr[row]
    for part in range(1 + (row < matrix.n_coupled)):
        vector = point[part]
        factor = weight * matrix.root if part else weight
        for entry in span(start, matrix.indptr[row + 1]):
            column, x = _entry(matrix, matrix.indices, entry, start)
            vector[column] += factor * x
        vector[-1] += factor if part else factor * matrix.bias


@lean
def fill_values(matrix: Entries, rows: Integers, values: Floats, point: Floats) -> None:
    for position in range(len(rows)):
        look_ahead(matrix, rows, position)
        values[position] = value(matrix, rows[position], point)


@lean
def add_rows(matrix: Entries, rows: Integers, weights: Floats, point: Floats) -> None:
    for position in range(len(rows)):
        if weights[position] != 0.0:
            look_ahead(matrix, rows, position)
            add_row(matrix, rows[position], weights[position], point)


@lean
def add_curvature(matrix: Entries, rows: Integers, weights: Floats, point: Floats, product: Floats) -> None:
    """Add A'·diag(weights)·A·point, where A holds these rows."""
    for position in range(len(rows)):
        look_ahead(matrix, rows, position)
        row = rows[position]
        add_row(matrix, row, weights[position] * value(matrix, row, point), product)


@lean
def add_squares(matrix: Entries, rows: Integers, weights: Floats, diagonal: Floats) -> None:
    """Add the diagonal of A'·diag(weights)·A, where A holds these rows."""
    for position in range(len(rows)):
        row = rows[position]
        start = matrix.indptr[row]
        for part in range(1 + (row < matrix.n_coupled)):
            weight = weights[position] * (matrix.root**2 if part else 1.0)
            for entry in span(start, matrix.indptr[row + 1]):
                column, x = _entry(matrix, matrix.indices, entry, start)
                diagonal[part, column] += weight * x * x
            diagonal[part, -1] += weight * (1.0 if part else matrix.bias**2)


@lean
def copy_rows(matrix: Entries, rows: Integers, factors: Floats, points: Floats) -> None:
    """Add a multiple of each row to a point of its own."""
    for position in range(len(rows)):
        look_ahead(matrix, rows, position)
        add_row(matrix, rows[position], factors[position], points[position])


@lean
def fill_norms(matrix: Entries, rows: Integers, norms: Floats, zeros: Floats) -> None:
    """Write each ‖x_i − center‖². `zeros` has one for each column."""
    for position in range(len(rows)):
        row = rows[position]
        norms[position] = _norm(matrix, matrix.indices, matrix.indptr[row], matrix.indptr[row + 1], zeros)


@inlined
def _norm(matrix: Entries, indices: Any, start: int, stop: int, sums: Floats) -> float:
    total = 0.0
    if indices is None:
        for entry in span(start, stop):
            total += _entry(matrix, indices, entry, start)[1] ** 2
        return total
    # A sparse row may list a column twice. Adding such entries up takes less time than sorting the row.
    for entry in span(start, stop):
        sums[indices[entry]] += matrix.data[entry]
    for entry in span(start, stop):
        total += sums[indices[entry]] ** 2
        sums[indices[entry]] = 0.0
    return total

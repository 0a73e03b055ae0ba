"""Distances and Gaussian weights between rows."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator

import numpy as np

from sslm.solvers.compiling import float_from_bits, inner, lean
from sslm.solvers.interface import Floats, Integers, Matrix

# exp(-300) is as good as 0, and its square is still far from the slow subnormal numbers.
_LEAST_EXPONENT = -300.0
# Multiplications in one BLAS call, during which Ctrl-C is not heard.
_LONGEST_CALL = 1 << 33
_BLOCK_ENTRIES = 1 << 18
_TAYLOR = tuple(math.log(2) ** k / math.factorial(k) for k in range(13))


@inner
def exp(exponent: float) -> float:
    """exp of a number that is at most 0, in a form that vectorises; the C library's does not."""
    power = min(max(exponent, _LEAST_EXPONENT), 0.0) * (1 / math.log(2))
    whole = np.floor(power + 0.5)
    x, c = power - whole, _TAYLOR
    # Grouped (Estrin's scheme) so that few multiplications wait on each other.
    x2 = x * x
    x4 = x2 * x2
    low = c[0] + c[1] * x + (c[2] + c[3] * x) * x2
    middle = c[4] + c[5] * x + (c[6] + c[7] * x) * x2
    high = c[8] + c[9] * x + (c[10] + c[11] * x) * x2 + c[12] * x4
    series = low + (middle + high * x4) * x4
    return series * float_from_bits((np.int64(np.int32(whole)) + 1023) << 52)


@lean
def _products_to_weights(products: Floats, row_norms: Floats, column_norms: Floats, sigma2: float) -> None:
    for i in range(len(row_norms)):
        row, norm = products[i], row_norms[i]
        for j in range(len(column_norms)):
            row[j] = exp((2.0 * row[j] - norm - column_norms[j]) * (1.0 / sigma2))


def is_sparse(features: Matrix) -> bool:
    return not isinstance(features, np.ndarray)


def squared_norms(features: Matrix) -> Floats:
    if is_sparse(features):
        return np.asarray(features.multiply(features).sum(axis=1), float).ravel()
    return np.einsum("ij,ij->i", features, features)


def products(rows: Matrix, columns: Matrix) -> Floats:
    """The linear kernel, as a dense (rows, columns) array."""
    width = rows.shape[1]
    step = max(_LONGEST_CALL // max(rows.shape[0] * columns.shape[0], 1), 256)
    if width > step and not (is_sparse(rows) or is_sparse(columns)):
        parts = (slice(start, start + step) for start in range(0, width, step))
        return functools.reduce(operator.iadd, (products(rows[:, part], columns[:, part]) for part in parts))
    result = rows @ columns.T
    return np.ascontiguousarray(result.toarray() if is_sparse(result) else result, float)


def _near_origin(rows: Matrix, columns: Matrix) -> tuple[Matrix, Matrix]:
    """Shift dense rows, since ‖s‖² − 2⟨s,t⟩ + ‖t‖² loses its digits far from the origin."""
    if is_sparse(rows) or is_sparse(columns) or not len(columns):
        return rows, columns
    origin = np.asarray(columns[0], float)
    shifted = columns - origin
    # Given one array on both sides, numpy computes half of the product and mirrors it: a gain if wide.
    symmetric = rows is columns and len(rows) < 12 * rows.shape[1]
    return shifted if symmetric else rows - origin, shifted


def squared_distances(rows: Matrix, columns: Matrix) -> Floats:
    rows, columns = _near_origin(rows, columns)
    distances = products(rows * -2.0, columns)
    distances += squared_norms(rows)[:, None]
    distances += squared_norms(columns)
    return np.maximum(distances, 0.0, out=distances)


def gaussian(rows: Matrix, columns: Matrix, sigma2: float) -> Floats:
    """exp(−‖s − t‖²/σ²), as a dense (rows, columns) array."""
    rows, columns = _near_origin(rows, columns)
    weights = products(rows, columns)
    _products_to_weights(weights, squared_norms(rows), squared_norms(columns), float(sigma2))
    return weights


class GaussianKernel:
    """Parts of one set of rows' kernel matrix, for when the whole of it is not wanted."""

    def __init__(self, features: Matrix, sigma2: float) -> None:
        self.features = features if is_sparse(features) else features - np.asarray(features[0], float)
        self.columns = self.features.T.tocsr() if is_sparse(features) else self.features.T
        self.norms, self.sigma2 = squared_norms(self.features), float(sigma2)

    def between(self, rows: Integers, columns: Integers) -> Floats:
        weights = products(self.features[rows], self.features[columns])
        _products_to_weights(weights, self.norms[rows], self.norms[columns], self.sigma2)
        return weights

    def write_rows(self, rows: Integers, out: Floats) -> None:
        if is_sparse(self.features):
            out[:] = (self.features[rows] @ self.columns).toarray()
        else:
            np.matmul(self.features[rows], self.columns, out=out)
        _products_to_weights(out, self.norms[rows], self.norms, self.sigma2)


def row_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Slices of rows whose kernel against `n_columns` others stays in the processor's cache."""
    size = max(256, _BLOCK_ENTRIES // max(n_columns, 1))
    return (slice(start, start + size) for start in range(0, n_rows, size))

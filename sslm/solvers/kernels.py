"""Gaussian weights between rows."""

import math
from typing import Any

import numpy as np

from sslm.solvers.blocks import row_blocks
from sslm.solvers.compiling import float_from_bits, inner, lean
from sslm.solvers.distances import (
    is_sparse,
    is_wide,
    near_origin,
    nearby_origin,
    products,
    shifted,
    squared_norms,
)
from sslm.solvers.interface import Floats, Integers, Matrix
from sslm.solvers.vectors import drain_rows

# exp(-300) is as good as 0, and its square is still far from the slow subnormal numbers.
_LEAST_EXPONENT = -300.0
# A tile of the kernel matrix stays in the processor's cache while it is made and used.
_TILE_ROWS = 128
_TILE_VALUES = 1 << 16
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
    # 2 to a whole power is that number, biased, in a float's exponent bits.
    exponent_bits: Any = (np.int64(np.int32(whole)) + 1023) << 52
    return series * float_from_bits(exponent_bits)


@inner
def _row_to_weights(row: Floats, norm: float, column_norms: Floats, sigma2: float) -> None:
    for j in range(len(column_norms)):
        row[j] = exp((2.0 * row[j] - norm - column_norms[j]) * (1.0 / sigma2))


@lean
def _products_to_weights(products: Floats, row_norms: Floats, column_norms: Floats, sigma2: float) -> None:
    for i in range(len(row_norms)):
        _row_to_weights(products[i], row_norms[i], column_norms, sigma2)


@inner
def write_row(columns: Floats, norms: Floats, sigma2: float, row: int, scratch: Floats, out: Floats) -> None:
    """Write one row of the kernel matrix, from the dense features' columns."""
    for j in range(len(out)):
        out[j] = 0.0
    for k in range(len(columns)):
        scratch[k] = columns[k, row]
    drain_rows(scratch, columns, out)
    _row_to_weights(out, norms[row], norms, sigma2)


def _weights(rows: Matrix, row_norms: Floats, columns: Matrix, column_norms: Floats, sigma2: float) -> Floats:
    weights = products(rows, columns)
    _products_to_weights(weights, row_norms, column_norms, float(sigma2))
    return weights


def gaussian(rows: Matrix, columns: Matrix, sigma2: float) -> Floats:
    """exp(−‖s − t‖²/σ²), as a dense (rows, columns) array."""
    rows, columns = near_origin(rows, columns)
    return _weights(rows, squared_norms(rows), columns, squared_norms(columns), sigma2)


class GaussianKernel:
    """Parts of one set of rows' kernel matrix, for when the whole of it is not wanted."""

    def __init__(self, features: Matrix, sigma2: float) -> None:
        self.features = shifted(features, nearby_origin(features)).astype(float, copy=False)
        self.n_rows = int(features.shape[0])
        self.is_dense = not is_sparse(features)
        self.columns = self.features.T if self.is_dense else self.features.T.tocsr()
        self.norms = squared_norms(self.features)
        self.sigma2 = float(sigma2)

    def on(self, rows: Integers) -> GaussianKernel:
        return GaussianKernel(self.features[rows], self.sigma2)

    def whole(self) -> Floats:
        others = self.features if is_wide(self.features) else self.features.copy()
        return _weights(self.features, self.norms, others, self.norms, self.sigma2)

    def between(self, rows: Integers | slice, columns: Integers | slice) -> Floats:
        return _weights(
            self.features[rows], self.norms[rows], self.features[columns], self.norms[columns], self.sigma2
        )

    def write_rows(self, rows: Integers, out: Floats) -> None:
        if self.is_dense:
            np.matmul(self.features[rows], self.columns, out=out)
        else:
            (self.features[rows] @ self.columns).toarray(out=out)
        _products_to_weights(out, self.norms[rows], self.norms, self.sigma2)

    def add_rows(self, rows: Integers, weights: Floats, target: Floats) -> None:
        """target += weights @ K[rows], over as many columns as `target` has."""
        for part in row_blocks(len(rows), 1, _TILE_ROWS, _TILE_ROWS):
            chosen, norms = self.features[rows[part]], self.norms[rows[part]]
            # Slicing sparse rows costs more than a small tile saves.
            values = _TILE_VALUES if self.is_dense else 64 * _TILE_VALUES
            for columns in row_blocks(len(target), len(norms), values):
                tile = _weights(chosen, norms, self.features[columns], self.norms[columns], self.sigma2)
                target[columns] += weights[part] @ tile

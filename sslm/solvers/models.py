"""The fitted functions of the margin methods. Each array's first axis runs over grid points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import is_sparse, products, row_range
from sslm.solvers.interface import Floats, Matrix, Model

# A block of rows has at most this many entries, and takes at most this many multiplications.
_BLOCK_ENTRIES = 1 << 22
_BLOCK_PRODUCTS = 1 << 28


def _blocks(features: Matrix, n_rows: int, n_points: int) -> Iterator[tuple[slice, Matrix]]:
    """The first rows, a block at a time: no product then holds off Ctrl-C, or converts all the data."""
    row_size = features.size // max(features.shape[0], 1)
    for rows in row_blocks(n_rows, row_size, min(_BLOCK_ENTRIES, _BLOCK_PRODUCTS // n_points), least_rows=1):
        yield rows, row_range(features, rows)


def weighted_sums(theta: Floats, features: Matrix) -> Floats:
    """θ @ features, where θ covers the first rows."""
    sums = np.zeros((len(theta), features.shape[1]))
    for rows, block in _blocks(features, theta.shape[1], len(theta)):
        sums += theta[:, rows] @ block
    return sums


@dataclass(frozen=True)
class LinearModel:
    """f(x) = ⟨w, x⟩ + b."""

    weights: Floats
    intercepts: Floats

    def scores(self, features: Matrix) -> Floats:
        scores = np.empty((len(self.intercepts), features.shape[0]))
        # A sparse product would copy the weights into this order for each block.
        weights = np.asfortranarray(self.weights) if is_sparse(features) else self.weights
        for rows, block in _blocks(features, features.shape[0], len(scores)):
            sums = (block @ weights.T).T if is_sparse(block) else weights @ block.T
            np.add(sums, self.intercepts[:, None], out=scores[:, rows])
        return scores

    def select(self, point: int) -> LinearModel:
        return LinearModel(self.weights[[point]], self.intercepts[[point]])


@dataclass(frozen=True)
class DualLinearModel:
    """f(x) = Σ θ_i ⟨x_i, x⟩ + b: the smaller form for a grid, where columns far outnumber rows."""

    support: Matrix
    coefficients: Floats
    intercepts: Floats

    def scores(self, features: Matrix) -> Floats:
        blocks = row_blocks(features.shape[0], self.support.shape[0])
        scores = [self.coefficients @ products(row_range(features, rows), self.support).T for rows in blocks]
        return np.hstack(scores) + self.intercepts[:, None]

    def select(self, point: int) -> LinearModel:
        return LinearModel(weighted_sums(self.coefficients[[point]], self.support), self.intercepts[[point]])


def _sparse_product(left: Matrix, right: Floats) -> Floats:
    from sslm.solvers.vectors import add_sparse_product

    if left.shape[1] != len(right):  # Compiled code would read past the end.
        raise ValueError("the coefficients do not match the support vectors")
    sums = np.zeros((left.shape[0], right.shape[1]))
    add_sparse_product(left.data, left.indices, left.indptr, right, sums)
    return sums


@dataclass(frozen=True)
class GaussianModel:
    """f(x) = Σ θ_i exp(−‖x_i − x‖²/σ²) + b."""

    support: Matrix
    coefficients: Floats
    intercepts: Floats
    sigma2: float

    def scores(self, features: Matrix) -> Floats:
        from sslm.solvers.kernels import gaussian

        scores = np.empty((len(self.intercepts), features.shape[0]))
        for rows in row_blocks(features.shape[0], self.support.shape[0]):
            block = row_range(features, rows)
            if is_sparse(self.coefficients):
                scores[:, rows] = _sparse_product(
                    self.coefficients, gaussian(self.support, block, self.sigma2)
                )
            else:
                scores[:, rows] = self.coefficients @ gaussian(block, self.support, self.sigma2).T
        scores += self.intercepts[:, None]
        return scores

    def select(self, point: int) -> GaussianModel:
        used = np.flatnonzero(self.coefficients[point])
        coefficients = self.coefficients[point, used][None]
        return GaussianModel(self.support[used], coefficients, self.intercepts[[point]], self.sigma2)


@dataclass(frozen=True)
class Difference:
    """One function less another."""

    first: Model
    second: Model

    def scores(self, features: Matrix) -> Floats:
        return self.first.scores(features) - self.second.scores(features)

    def select(self, point: int) -> Difference:
        return Difference(self.first.select(point), self.second.select(point))

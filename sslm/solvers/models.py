"""The fitted functions of the margin methods. Each array's first axis runs over grid points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sslm.solvers.interface import Floats, Matrix, Model


@dataclass(frozen=True)
class LinearModel:
    """f(x) = ⟨w, x⟩ + b."""

    weights: Floats
    intercepts: Floats

    def scores(self, features: Matrix) -> Floats:
        scores = np.asarray(self.weights @ features.T)
        scores += self.intercepts[:, None]
        return scores

    def select(self, point: int) -> LinearModel:
        return LinearModel(self.weights[[point]], self.intercepts[[point]])


@dataclass(frozen=True)
class GaussianModel:
    """f(x) = Σ θ_i exp(−‖x_i − x‖²/σ²) + b."""

    support: Matrix
    coefficients: Floats
    intercepts: Floats
    sigma2: float

    def scores(self, features: Matrix) -> Floats:
        from sslm.solvers.kernels import gaussian, row_blocks  # A linear model predicts without numba.

        scores = np.empty((len(self.intercepts), features.shape[0]))
        for rows in row_blocks(features.shape[0], self.support.shape[0]):
            scores[:, rows] = self.coefficients @ gaussian(features[rows], self.support, self.sigma2).T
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

"""Training rows under the Gaussian kernel, exact or of low rank."""

from functools import cached_property

import numpy as np

from sslm.solvers import kernels
from sslm.solvers.interface import Floats, Matrix, Model, Settings
from sslm.solvers.models import GaussianModel, LinearModel, weighted_sums
from sslm.solvers.qp.program import Program
from sslm.solvers.spaces.base import PAPER_ROWS, Costs, Space
from sslm.solvers.spaces.low_rank import LowRankMap

EXACT_ROWS, EXACT_SUPERVISED_ROWS = 12_000, 60_000
"""Up to this many rows, a kernel of low rank would save little time."""
# The most rows for the active-set solver, which gains over many similar QPs: those of a semi-supervised
# method, or of an SVM's grid.
_ACTIVE_SET_ROWS, _ACTIVE_SET_GRID_ROWS, _ACTIVE_SET_ONE_QP_ROWS = 2048, 640, 100
# An SVM's default tolerance where over a thousand rows sit on the margin. It is LIBSVM's.
_CROWDED_TOL = 1e-3


def gaussian_space(features: Matrix, settings: Settings, n_fitted: int | None, costs: Costs | None) -> Space:
    """By default the kernel is exact, unless the rows are many and a check finds low rank harmless."""
    exact = GaussianSpace(features, settings, n_fitted, costs)
    if settings.backend != "numba" or settings.strategy == "exact":
        return exact
    if settings.strategy == "scalable":
        return LowRankSpace(features, settings, n_fitted, costs)
    if costs and exact.n_fitted > (EXACT_SUPERVISED_ROWS if exact.supervised else EXACT_ROWS):
        low_rank = LowRankSpace(features, settings, n_fitted, costs)
        if low_rank.map.is_harmless(costs):
            return low_rank
    return exact


def sigma2_of(features: Matrix, settings: Settings) -> float:
    return float(settings.sigma2 or features.shape[1])


class GaussianSpace(Space):
    def __init__(
        self, features: Matrix, settings: Settings, n_fitted: int | None = None, costs: Costs | None = None
    ) -> None:
        super().__init__(features, settings, n_fitted)
        self.sigma2 = sigma2_of(features, settings)
        self._active_set_rows = _ACTIVE_SET_ROWS
        if self.supervised:
            is_one_qp = costs and len(costs.labeled) == 1 and settings.fit_intercept
            self._active_set_rows = _ACTIVE_SET_ONE_QP_ROWS if is_one_qp else _ACTIVE_SET_GRID_ROWS
        self._keeps_gram = self.n_fitted == self.n_rows <= PAPER_ROWS

    def _fast_program(self, n_rows: int, n_coupled: int, n_slots: int) -> Program:
        if n_rows <= self._active_set_rows:
            return super()._fast_program(n_rows, n_coupled, n_slots)
        from sslm.solvers.qp.working_set.program import WorkingSetProgram

        kernel = kernels.GaussianKernel(self._first(n_rows), self.sigma2)
        may_be_rough = self.supervised and not self.settings.tol and self.settings.strategy != "exact"
        crowded_tol = _CROWDED_TOL if may_be_rough else None
        return WorkingSetProgram(
            kernel, n_coupled, self.settings.fit_intercept, self.tol, self.progress, crowded_tol
        )

    def _gram(self, n_rows: int) -> Floats:
        if self._keeps_gram:
            return self._whole_gram[:n_rows, :n_rows]
        return kernels.gaussian(self._first(n_rows), self._first(n_rows), self.sigma2)

    @cached_property
    def _whole_gram(self) -> Floats:
        return kernels.gaussian(self.features, self.features, self.sigma2)

    def training_scores(self, theta: Floats, intercepts: Floats) -> Floats:
        if not self._keeps_gram:
            return super().training_scores(theta, intercepts)
        scores = theta @ self._whole_gram[: theta.shape[1]]
        scores += intercepts[:, None]
        return scores

    def model(self, theta: Floats, intercepts: Floats) -> Model:
        used = np.einsum("pi,pi->i", theta, theta).nonzero()[0]
        # Copying nearly all of a grid's θ would cost more than the few idle rows do.
        if len(theta) == 1 or 4 * len(used) < 3 * theta.shape[1]:
            return GaussianModel(self.features[used], theta.take(used, axis=1), intercepts, self.sigma2)
        return GaussianModel(self._first(theta.shape[1]), theta, intercepts, self.sigma2)


class LowRankSpace(Space):
    """Every QP is linear in the mapped rows, and every function a sum over the landmarks."""

    def __init__(
        self, features: Matrix, settings: Settings, n_fitted: int | None, costs: Costs | None
    ) -> None:
        super().__init__(features, settings, n_fitted)
        n_labeled = costs.n_labeled if costs else 0
        self.map = LowRankMap(
            self._first(self.n_fitted), n_labeled, sigma2_of(features, settings), settings.seed
        )

    @cached_property
    def _rows(self) -> Matrix:
        return self.map.mapped_rows(self.progress)

    def _fast_program(self, n_rows: int, n_coupled: int, n_slots: int) -> Program:
        return self._linear_program(self._rows, n_rows, n_coupled, self.settings.tol)

    def _gram(self, n_rows: int) -> Floats:
        rows = self._rows[:n_rows].astype(float)
        return rows @ rows.T

    def model(self, theta: Floats, intercepts: Floats) -> Model:
        coefficients = weighted_sums(theta, self._rows) @ self.map.whitening.T
        return GaussianModel(self.map.landmarks, coefficients, intercepts, self.map.sigma2)

    def training_scores(self, theta: Floats, intercepts: Floats) -> Floats:
        if self.n_fitted < self.n_rows:
            return super().training_scores(theta, intercepts)
        return LinearModel(weighted_sums(theta, self._rows), intercepts).scores(self._rows)

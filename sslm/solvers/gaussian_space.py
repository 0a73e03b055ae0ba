"""Training rows under the exact Gaussian kernel."""

from __future__ import annotations

from functools import cached_property

from sslm.solvers import kernels
from sslm.solvers.interface import Floats, Model
from sslm.solvers.models import GaussianModel
from sslm.solvers.qp.program import Program
from sslm.solvers.spaces import Space


class GaussianSpace(Space):
    @cached_property
    def sigma2(self) -> float:
        return float(self.settings.sigma2 or self.features.shape[1])

    def _fast_program(self, n_rows: int, n_coupled: int, n_lanes: int) -> Program:
        # The active-set method pays off over many similar QPs, and where they must be solved closely.
        if n_rows <= (2048 if n_coupled else 640 if self.tol < 1e-4 else 300):
            return super()._fast_program(n_rows, n_coupled, n_lanes)
        from sslm.solvers.qp.working_set import WorkingSetProgram

        kernel = kernels.GaussianKernel(self._first(n_rows), self.sigma2)
        return WorkingSetProgram(
            kernel, n_coupled, self.settings.fit_intercept, self.tol, self.settings.progress
        )

    def _gram(self, n_rows: int) -> Floats:
        return kernels.gaussian(self._first(n_rows), self._first(n_rows), self.sigma2)

    def model(self, theta: Floats, intercepts: Floats) -> Model:
        used = theta.any(axis=0).nonzero()[0]
        if 4 * len(used) < 3 * theta.shape[1]:
            return GaussianModel(self.features[used], theta[:, used], intercepts, self.sigma2)
        return GaussianModel(self._first(theta.shape[1]), theta, intercepts, self.sigma2)

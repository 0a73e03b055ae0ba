"""Training rows under a kernel: picks the QP back end that suits them, and turns θ into models."""

from __future__ import annotations

from abc import ABC, abstractmethod

from sslm.errors import InputError
from sslm.solvers import kernels
from sslm.solvers.interface import Floats, Matrix, Model, Settings
from sslm.solvers.models import LinearModel
from sslm.solvers.qp.program import ActiveSetProgram, Program

DEFAULT_TOL = 1e-6
GRAM_ROWS = 4096
"""The most rows for which an n × n matrix is formed."""
_FACTORED_COLUMNS = 200


class Space(ABC):
    """Wherever θ covers only some rows, they are the first ones."""

    def __init__(self, features: Matrix, settings: Settings) -> None:
        self.features, self.settings = features, settings
        self.n_rows = int(features.shape[0])
        self.tol = settings.tol or DEFAULT_TOL
        self._programs: dict[tuple[int, int, int], Program] = {}

    def program(self, n_rows: int, n_coupled: int = 0, n_lanes: int = 1) -> Program:
        """A solver for QPs over the first `n_rows` rows, started afresh. It ends the last one of its shape."""
        shape = n_rows, n_coupled, n_lanes
        if shape in self._programs:
            self._programs[shape].forget()
        else:
            self._programs[shape] = self._new_program(*shape)
        return self._programs[shape]

    def _new_program(self, n_rows: int, n_coupled: int, n_lanes: int) -> Program:
        if self.settings.backend == "numba":
            return self._fast_program(n_rows, n_coupled, n_lanes)
        if n_rows > GRAM_ROWS:
            raise InputError(
                f"The cvxopt back end takes at most {GRAM_ROWS:,} rows, not {n_rows:,}: use numba."
            )
        from sslm.solvers.qp.reference import CvxoptProgram

        return CvxoptProgram(self._gram(n_rows), n_coupled, self.settings.fit_intercept, self.tol)

    def _fast_program(self, n_rows: int, n_coupled: int, n_lanes: int) -> Program:
        return ActiveSetProgram(
            self._gram(n_rows), False, n_coupled, n_lanes, self.settings.fit_intercept, self.tol
        )

    @abstractmethod
    def _gram(self, n_rows: int) -> Floats: ...

    @abstractmethod
    def model(self, theta: Floats, intercepts: Floats) -> Model:
        """The functions Σ θ_i K(x_i, ·) + b, one for each row of `theta`."""

    def training_scores(self, theta: Floats, intercepts: Floats) -> Floats:
        """Those functions' values on all the rows."""
        return self.model(theta, intercepts).scores(self.features)

    def _first(self, n_rows: int) -> Matrix:
        # Slicing a sparse matrix copies it.
        return self.features if n_rows == self.n_rows else self.features[:n_rows]


class LinearSpace(Space):
    def _fast_program(self, n_rows: int, n_coupled: int, n_lanes: int) -> Program:
        n_columns = self.features.shape[1]
        if kernels.is_sparse(self.features) or n_columns > min(n_rows / 16, _FACTORED_COLUMNS):
            return super()._fast_program(n_rows, n_coupled, n_lanes)
        rows = self._first(n_rows).astype(float, copy=False)
        return ActiveSetProgram(rows, True, n_coupled, n_lanes, self.settings.fit_intercept, self.tol)

    def _gram(self, n_rows: int) -> Floats:
        rows = self._first(n_rows).astype(float, copy=False)
        return kernels.products(rows, rows)

    def model(self, theta: Floats, intercepts: Floats) -> Model:
        return LinearModel(theta @ self._first(theta.shape[1]), intercepts)


def space_for(features: Matrix, settings: Settings) -> Space:
    if settings.kernel == "linear":
        return LinearSpace(features, settings)
    from sslm.solvers.gaussian_space import GaussianSpace

    return GaussianSpace(features, settings)

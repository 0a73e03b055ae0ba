"""What every space does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from sslm.errors import InputError
from sslm.progress import Progress
from sslm.solvers.interface import Floats, Matrix, Model, Settings
from sslm.solvers.qp.program import ActiveSetProgram, Program

DEFAULT_TOL = 1e-6
GRAM_ROWS = 4096
"""The most rows for which an n × n matrix is formed."""
PAPER_ROWS = 600
"""Up to this many rows, every method is solved exactly, whatever the data."""
# Each warm-start slot may hold an n × n factor. Together they take at most 1 GiB.
_SLOT_VALUES = 1 << 27


class Costs(NamedTuple):
    """What a unit of loss may cost, on a labelled row and on an unlabelled one, anywhere in a grid."""

    n_labeled: int
    labeled: Sequence[float]
    unlabeled: Sequence[float] = (0.0,)

    def total_range(self, n_rows: int) -> tuple[float, float]:
        """The least and the greatest sum of the rows' costs."""
        n_unlabeled = n_rows - self.n_labeled
        least = self.n_labeled * min(self.labeled) + n_unlabeled * min(self.unlabeled)
        greatest = self.n_labeled * max(self.labeled) + n_unlabeled * max(self.unlabeled)
        return least, greatest


class Space(ABC):
    """Wherever θ covers only some rows, they are the first ones."""

    def __init__(self, features: Matrix, settings: Settings, n_fitted: int | None = None) -> None:
        self.features = features
        self.settings = settings
        self.n_rows = int(features.shape[0])
        self.n_fitted = n_fitted or self.n_rows
        self.supervised = n_fitted is not None
        self.progress = Progress(settings.progress)
        self.tol = settings.tol or DEFAULT_TOL
        self._programs: dict[tuple[int, int, int], Program] = {}

    def program(self, n_rows: int, n_coupled: int = 0, n_slots: int = 1) -> Program:
        """A solver for QPs over the first `n_rows` rows, which starts from θ = 0.

        Asking again with the same arguments resets and returns the same solver, to save building it.
        """
        shape = n_rows, n_coupled, n_slots
        if shape in self._programs:
            self._programs[shape].forget()
        else:
            self._programs[shape] = self._new_program(*shape)
        return self._programs[shape]

    def relative_gap(self) -> float:
        """The share by which a QP over all the rows may miss its least objective; 0 if solved exactly."""
        return float(getattr(self.program(self.n_rows), "relative_gap", 0.0))

    def _new_program(self, n_rows: int, n_coupled: int, n_slots: int) -> Program:
        if self.settings.backend == "numba":
            return self._fast_program(n_rows, n_coupled, n_slots)
        from sslm.solvers.qp import reference

        if n_rows > reference.MOST_ROWS:
            raise InputError(
                f"The cvxopt back end takes at most {reference.MOST_ROWS:,} rows, not {n_rows:,}: use numba."
            )
        return reference.CvxoptProgram(self._gram(n_rows), n_coupled, self.settings.fit_intercept, self.tol)

    def _fast_program(self, n_rows: int, n_coupled: int, n_slots: int) -> Program:
        n_slots = min(n_slots, max(_SLOT_VALUES // n_rows**2, 1))
        return ActiveSetProgram(
            self._gram(n_rows), False, n_coupled, n_slots, self.settings.fit_intercept, self.tol
        )

    def _linear_program(
        self, rows: Matrix, n_rows: int, n_coupled: int, tol: float | None, origin: Floats | None = None
    ) -> Program:
        from sslm.solvers.qp.linear.program import LinearProgram

        return LinearProgram(rows, n_rows, n_coupled, self.settings.fit_intercept, tol, self.progress, origin)

    @abstractmethod
    def _gram(self, n_rows: int) -> Floats: ...

    @abstractmethod
    def model(self, theta: Floats, intercepts: Floats) -> Model:
        """The functions Σ θ_i K(x_i, ·) + b, one for each row of `theta`."""

    def training_scores(self, theta: Floats, intercepts: Floats) -> Floats:
        """Those functions' values on all the rows."""
        return self.model(theta, intercepts).scores(self.features)

    def excess_penalties(self, theta: Floats) -> Floats | float:
        """How much the QP's ½θ'Kθ overstates each model's ½‖w‖²."""
        return 0.0

    def _first(self, n_rows: int) -> Matrix:
        # Slicing a sparse matrix copies it.
        return self.features if n_rows == self.n_rows else self.features[:n_rows]

"""The QP on a working set, with the other rows' θ held still."""

import numpy as np

from sslm.errors import ConvergenceError
from sslm.solvers.compiling import lean
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.kernels import GaussianKernel
from sslm.solvers.qp.pairwise import step_pairs
from sslm.solvers.qp.program import ActiveSetProgram
from sslm.solvers.vectors import copy

# The active-set method factors the kink rows, which takes too long past this many.
FACTORED_ROWS = 1000
_LEAST_STEPS_PER_ROW, _STALLED_STEPS_PER_ROW = 3, 100
# The active-set method takes as long on k kink rows as pairwise steps take to read k³ / this many entries.
_FACTOR_SPEED = 32
# The penalty on moving θ shifts a z by about this share of the tolerance at most.
_PROXIMAL_SHARE = 0.002
_MOST_SPARE_ROWS = 2000
# This many rows can be read column by column without leaving the processor's cache.
_TRANSPOSED_ROWS = 128
# Entries read between returns to Python, where Ctrl-C is heard.
_SLICE_ENTRIES = 300_000_000


class Block:
    """Q on the working set. A row keeps its place while it stays, so only newcomers' entries are computed."""

    def __init__(self, kernel: GaussianKernel, whole: Floats | None = None) -> None:
        """Given the `whole` kernel matrix, the working set is all the rows."""
        self.kernel = kernel
        self.q = np.empty((0, 0)) if whole is None else whole
        self.rows = np.arange(len(self.q))
        self.has_stalled = False
        """Whether the active-set method has failed on it, as where many rows nearly coincide."""

    def include(self, wanted: np.ndarray) -> None:
        """Put the rows marked as `wanted` in the places of those that are not, and in new places."""
        free_places = (~wanted[self.rows]).nonzero()[0]
        wanted[self.rows] = False
        newcomers = wanted.nonzero()[0]
        old_size = len(self.rows)
        self.rows = np.concatenate([self.rows, newcomers[len(free_places) :]])
        size = len(self.rows)
        if size > len(self.q):
            # Odd, since a row length that is a power of two makes a column's entries evict each other.
            capacity = size + min(size, _MOST_SPARE_ROWS) | 1
            old, self.q = self.q, np.empty((capacity, capacity))
            self.q[:old_size, :old_size] = old[:old_size, :old_size]
        places = np.concatenate([free_places[: len(newcomers)], np.arange(old_size, size)])
        self.rows[places] = newcomers
        _write_symmetric(self.kernel.between(newcomers, self.rows), places, self.q)

    def recouple(self, n_coupled: int, coupling: float) -> None:
        if n_coupled:
            places = (self.rows < n_coupled).nonzero()[0]
            plain = self.kernel.between(self.rows[places], self.rows[places])
            self.q[np.ix_(places, places)] = plain + coupling * (plain + 1)

    def improve(
        self,
        levels: Floats,
        theta: Floats,
        field: Floats,
        fit_intercept: bool,
        rough_tol: float | None,
        tol: float,
    ) -> Floats:
        """A better θ for the working set. The arrays cover all the rows, and `field` is Qθ.

        Given a `rough_tol`, pairwise steps go first, down to that. If they crawl, the active-set method
        solves to `tol`. Once that has stalled, the steps go on alone.
        """
        size = len(self.rows)
        theta, field, levels = theta[self.rows], field[self.rows], levels.take(self.rows, axis=1)
        if self.has_stalled:
            steps = min(_STALLED_STEPS_PER_ROW * size, _SLICE_ENTRIES // size)
            step_pairs(self.q, levels, theta, field, rough_tol or tol, steps, np.empty((3, size)))
            return theta
        if fit_intercept and rough_tol:
            # They get about as long as the active-set method would need to factor the kink rows.
            entries = _count_kink_rows(theta, levels) ** 3 // _FACTOR_SPEED
            steps = min(_LEAST_STEPS_PER_ROW * size + entries // size, _SLICE_ENTRIES // size)
            solved = step_pairs(self.q, levels, theta, field, rough_tol, steps, np.empty((3, size)))
            if solved or _count_kink_rows(theta, levels) > FACTORED_ROWS:
                return theta
        try:
            _solve_near(self.q[:size, :size], levels, theta, field, fit_intercept, tol)
        except ConvergenceError:
            if not fit_intercept:
                raise
            self.has_stalled = True
        return theta


def _solve_near(
    q: Floats, levels: Floats, theta: Floats, field: Floats, fit_intercept: bool, tol: float
) -> None:
    """Improve θ by the active-set method, with a slight penalty on how far it moves.

    Pairwise steps may leave far more kink rows than Q's numerical rank. The penalty keeps their factor sound.
    """
    diagonal = q.diagonal().copy()
    np.fill_diagonal(q, diagonal + _PROXIMAL_SHARE * tol / np.abs(levels).max())
    try:
        program = ActiveSetProgram(q, False, 0, 1, fit_intercept, tol)
        program.start_from(theta, field)
        program.solve(levels, 0.0, 0, theta, field)
    finally:
        np.fill_diagonal(q, diagonal)


def _count_kink_rows(theta: Floats, levels: Floats) -> int:
    return int(np.count_nonzero((theta != levels).all(axis=0)))


@lean
def _write_symmetric(entries: Floats, places: Integers, q: Floats) -> None:
    for k in range(len(places)):
        copy(entries[k], q[places[k]], entries.shape[1])
    for first in range(0, len(places), _TRANSPOSED_ROWS):
        for i in range(entries.shape[1]):
            for k in range(first, min(first + _TRANSPOSED_ROWS, len(places))):
                q[i, places[k]] = entries[k, i]

"""The reference solver: the same QP, handed to cvxopt's interior-point method and then made exact.

It shares no steps with the other solvers, so the tests hold them to its answers. It is chosen by
`backend="cvxopt"`, and takes over a QP on which the active-set solver stalls. Its time grows with the cube
of the rows. cvxopt's manual describes it under `cvxopt.solvers.qp`.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import cvxopt
import numpy as np

from sslm.errors import ConvergenceError
from sslm.solvers import memory
from sslm.solvers.interface import Floats
from sslm.solvers.qp.levels import intercept_and_violation, intercept_range

MOST_ROWS = 4096
"""Past this, one QP takes cvxopt many minutes."""
# The n × n matrices held at the peak, where each row has two variables: Q, and four of 2n × 2n.
_MATRICES = 17
_OPTIONS = {"show_progress": False, "abstol": 1e-11, "reltol": 1e-10, "feastol": 1e-8, "maxiters": 60}
_SNAP_ROUNDS = 6
# Near-duplicate kink rows make their system singular, and an undamped correction leaves the levels.
_DAMPINGS = (1e-13, 1e-9, 1e-6, 1e-3)


def require_memory(n_rows: int, instead: str) -> None:
    memory.require(8.0 * _MATRICES * n_rows**2, f"cvxopt's matrices for {n_rows:,} rows", instead)


@dataclass(frozen=True)
class CvxoptProgram:
    gram: Floats
    n_coupled: int
    fit_intercept: bool
    tol: float

    def solve(self, levels: Floats, coupling: float, slot: int, theta: Floats, values: Floats) -> float:
        require_memory(len(self.gram), "Use the numba back end, or fewer rows.")
        q = self.gram.copy()
        block = np.s_[: self.n_coupled, : self.n_coupled]
        q[block] += coupling * (self.gram[block] + 1)
        least_violation = np.inf
        for candidate in self._candidates(q, levels):
            field = q @ candidate
            slack = 1e-12 * np.abs(candidate).sum()
            up, down = intercept_range(candidate, field, levels, slack)
            intercept, violation = intercept_and_violation(up, down, self.fit_intercept)
            if self.fit_intercept and abs(candidate.sum()) > slack:
                continue
            if violation <= self.tol:
                theta[:], values[:] = candidate, field + intercept
                return intercept
            least_violation = min(least_violation, violation)
        raise ConvergenceError(
            f"cvxopt could not solve a QP to a violation of {self.tol:g} (it reached {least_violation:.1g}). "
            f"The kernel's entries reach {np.abs(q).max():.1g} and the costs {np.abs(levels).max():.1g}: "
            "standardise the features, or lower the costs."
        )

    def forget(self) -> None:
        """cvxopt takes no warm start, so there is nothing to forget."""

    def _candidates(self, q: Floats, levels: Floats) -> Iterator[Floats]:
        # θ = 0 comes first: where Σθ = 0 allows nothing else, cvxopt has no interior to work in.
        yield np.zeros(len(q))
        found = self._interior_point(q, levels)
        # How far θ moves for a unit of z decides what counts as close; no one scale suits every QP.
        natural = 1 / np.maximum(q.diagonal(), 1e-12)
        reaches = np.minimum(levels[0] - levels[2], natural), natural, 1e-4 * natural
        for reach, damping in itertools.product(reaches, _DAMPINGS):
            theta, intercept = found
            for _ in range(_SNAP_ROUNDS):
                theta, intercept = self._snap(q, levels, reach, damping, theta, intercept)
                yield theta.clip(levels[2], levels[0])

    def _interior_point(self, q: Floats, levels: Floats) -> tuple[Floats, float]:
        """Write θ as a part from mid to hi plus a part from lo to mid, which makes |θ − mid| linear."""
        ends = np.hstack([levels[:2], levels[1:]])
        ends -= np.clip(0.0, ends[1], ends[0])
        parts = np.flatnonzero(ends[0] > ends[1])
        rows, size = parts % len(q), len(parts)
        # In units of each part's range, so that costs of 1e-5 and 1e3 can share a problem.
        unit = np.minimum((ends[0] - ends[1])[parts], 1.0)
        # cvxopt's tolerances are partly absolute, so the objective is brought to a size of about 1 too.
        share = unit / unit.max()
        identity = cvxopt.spdiag([1.0] * size)
        balance = [cvxopt.matrix(share[None]), cvxopt.matrix(0.0)] if self.fit_intercept else []
        try:
            result = cvxopt.solvers.qp(
                cvxopt.matrix(q[np.ix_(rows, rows)] * np.outer(unit, share)),
                cvxopt.matrix(np.where(parts < len(q), share, -share)),
                cvxopt.sparse([identity, -identity]),
                cvxopt.matrix(np.concatenate([ends[0, parts] / unit, -ends[1, parts] / unit])),
                *balance,
                options=_OPTIONS,
            )
        except ValueError, ArithmeticError:
            return np.zeros(len(q)), 0.0  # Singular to cvxopt; the check that follows names the cause.
        theta = np.bincount(rows, np.ravel(result["x"]) * unit, len(q)).astype(float)
        return theta, result["y"][0] if self.fit_intercept else 0.0

    def _snap(
        self, q: Floats, levels: Floats, reach: Floats, damping: float, theta: Floats, intercept: float
    ) -> tuple[Floats, float]:
        """Put each θ on the level that it is close to, and the other rows exactly on their kinks."""
        hi, mid, lo = levels
        values = q @ theta + intercept
        above = np.clip(theta + reach * (-1 - values), mid, hi)
        below = np.clip(theta + reach * (1 - values), lo, mid)
        nearest = np.where(above > mid, above, below)
        free = (nearest != levels).all(axis=0)
        theta = np.where(free, theta, nearest)
        if not free.any():
            return theta, intercept
        system = q[np.ix_(free, free)]
        errors = np.where(nearest > mid, -1.0, 1.0)[free] - q[free] @ theta - intercept
        scale = system.diagonal().mean() or 1.0
        system += damping * scale * np.eye(len(system))
        border = np.full((1, len(system)), self.fit_intercept * scale)
        system = np.block([[system, border.T], [border, np.full((1, 1), not self.fit_intercept)]])
        correction = np.linalg.solve(system, np.append(errors, -border[0, 0] * theta.sum()))
        theta[free] += correction[:-1]
        return theta, intercept + border[0, 0] * correction[-1]

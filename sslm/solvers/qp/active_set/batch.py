"""Many small QPs of one shape, without an intercept, in one compiled call."""

import numpy as np
from numpy.typing import NDArray

from sslm.solvers.compiling import inner, lean
from sslm.solvers.interface import Floats
from sslm.solvers.qp.active_set.linking import advance_linked, linked
from sslm.solvers.qp.active_set.workspace import Solver, new_solver

# Multiplications for each row, far above what a QP needs unless it has stalled.
_BUDGET = 1e5


def solve_batch(samples: Floats, levels: Floats, tol: float) -> tuple[Floats, NDArray[np.bool_]]:
    """For each sample of (samples, rows, features): w = Σ θ_i x_i under the linear kernel, from a cold
    start, and whether its QP was solved."""
    count, n_rows, width = samples.shape
    solver = linked(new_solver(np.zeros((n_rows, width)), True, 0, 1, False, tol))
    weights, solved = np.zeros((count, width)), np.zeros(count, bool)
    theta, values = np.empty((2, n_rows))
    _solve_each(solver, np.ascontiguousarray(samples, float), levels, theta, values, weights, solved)
    return weights, solved


@inner
def _refill(solver: Solver, rows: Floats) -> None:
    """Put other rows in a factored workspace, and start its first slot from θ = 0."""
    space, slots = solver
    longest = 1e-100
    for i in range(len(rows)):
        length = 0.0
        for j in range(rows.shape[1]):
            space.rows[i, j] = space.basis[j, i] = rows[i, j]
            length += rows[i, j] * rows[i, j]
        longest = max(longest, length)
        slots.theta[0, i] = slots.field[0, i] = slots.values[0, i] = 0.0
    for j in range(len(space.pending)):
        space.pending[j] = 0.0
    status, control = slots.status[0], space.control[0]
    status.solved = False
    status.n_kinks = 0
    status.intercept = status.drift = 0.0
    control.scale = longest
    control.budget = _BUDGET * len(rows)


@lean
def _solve_each(
    solver: Solver,
    samples: Floats,
    levels: Floats,
    theta: Floats,
    values: Floats,
    weights: Floats,
    solved: NDArray[np.bool_],
) -> None:
    for k in range(len(samples)):
        _refill(solver, samples[k])
        solved[k], _ = advance_linked(solver, levels, 0.0, 0, False, theta, values)
        for j in range(weights.shape[1]):
            for i in range(len(theta)):
                weights[k, j] += theta[i] * solver.space.basis[j, i]

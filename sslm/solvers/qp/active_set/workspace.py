"""What the active-set solver remembers between QPs, and its view of Q."""

from typing import Any, NamedTuple

import numpy as np

from sslm.solvers.compiling import ZERO, inner, merged
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.vectors import add_row, copy, dot, drain_rows

EPSILON = float(np.finfo(float).eps)
PASS_COST = 8
"""What a pass over the rows takes from the budget, in multiplications a row."""


def _record_type(fields: list[tuple[str, type]]) -> np.dtype:
    """Numbers that compiled code can change in place. As np.record, Python reads them as attributes too."""
    return np.dtype((np.record, np.dtype(fields, align=True)))


_CONTROL = _record_type(
    [
        ("factored", bool),  # `rows` holds features, so K = rows @ rows.T; otherwise it holds K
        ("fit_intercept", bool),
        ("tol", float),
        ("ridge", float),  # added to every entry of the factored matrix, which Σθ = 0 allows
        ("scale", float),  # the size of K's entries, for estimates of rounding
        ("total", float),  # what Σθ must be
        ("slack", float),  # a difference in θ that is only rounding
        ("imbalance", float),  # how far Σθ still has to move
        ("budget", float),  # multiplications left before control returns to Python
        ("steps", np.int64),  # taken on the current QP
        ("address", np.int64),  # of `advance`: see linking.py
    ]
)
_STATUS = _record_type(
    [
        ("solved", bool),
        ("n_kinks", np.int64),
        ("intercept", float),
        ("coupling", float),
        ("drift", float),  # the rounding that updates may have left in `field`
    ]
)


class Slot(NamedTuple):
    """A warm-start slot: one QP's solution, kept as the start for a later QP."""

    status: Any
    theta: Floats
    field: Floats  # Kθ, but for the pending changes
    values: Floats  # z, once solved; Qθ while solving
    mid: Floats  # the middle levels, by which a later QP finds the nearest start
    kink_rows: Integers
    kinks: Floats  # the kink, ±1, on which each of them sits
    upper: Floats  # the Cholesky factor of Q + ridge on the kink rows
    ones: Floats  # see cholesky.py


class Workspace(NamedTuple):
    """The matrix Q, and the arrays that every slot shares."""

    control: Any
    rows: Floats
    basis: Floats  # Kθ = pending @ basis for the `pending` that θ gives: K itself, or the features' columns
    block: Floats  # K + 1 on the coupled rows
    corner: Floats  # K on the coupled rows, to put back after pairwise steps
    offset: Floats  # added to Kθ: the pull of the rows outside a working set
    pending: Floats  # changes to θ that `field` does not show yet
    residuals: Floats  # how far each kink row's z is from its kink
    step: Floats
    order: Integers
    scratch: Floats  # for pairwise steps


class Solver(NamedTuple):
    space: Workspace
    slots: Slot  # each of its arrays has one more axis, for the slot's number


def new_solver(
    rows: Floats, factored: bool, n_coupled: int, n_slots: int, fit_intercept: bool, tol: float
) -> Solver:
    """The arrays to solve QPs over K = `rows`, or over K = rows @ rows.T if `factored`."""
    n, width = rows.shape
    rows = np.require(rows, float, ["C", "W", "A"])  # The one kind of array that the solver is compiled for.
    coupled = rows[:n_coupled]
    corner = coupled @ coupled.T if factored else coupled[:, :n_coupled].copy()
    diagonal = np.einsum("ij,ij->i", rows, rows) if factored else rows.diagonal()
    # Q's rank bounds the independent kink rows; the rest is for dependent ones on their way out.
    capacity = min(n, 3 * width + 16) if factored else n
    # Odd, since a row length that is a power of two makes a column's entries evict each other.
    capacity |= 1
    space = Workspace(
        _new_control(diagonal, factored, fit_intercept, tol),
        rows,
        basis=rows.T.copy() if factored else rows,
        block=corner + 1.0,
        corner=corner,
        offset=np.zeros(n),
        pending=np.zeros(width),
        residuals=np.zeros(capacity),
        step=np.zeros(capacity),
        order=np.zeros(n, np.int64),
        scratch=np.empty((3, 0 if factored else n)),
    )
    return Solver(space, _new_slots(n_slots, n, capacity))


def _new_control(diagonal: Floats, factored: bool, fit_intercept: bool, tol: float) -> Any:
    mean = float(diagonal.sum()) / len(diagonal) or 1.0
    control = np.zeros(1, _CONTROL)
    control["factored"] = factored
    control["fit_intercept"] = fit_intercept
    control["tol"] = tol
    control["ridge"] = mean if fit_intercept else 0.0
    control["scale"] = max(mean * float(diagonal.max()), mean**2) ** 0.5
    return control


def _new_slots(n_slots: int, n_rows: int, capacity: int) -> Slot:
    theta, field, values, mid = np.zeros((4, n_slots, n_rows))
    kinks, ones = np.zeros((2, n_slots, capacity))
    kink_rows = np.zeros((n_slots, capacity), np.int64)
    upper = np.empty((n_slots, capacity, capacity))
    return Slot(np.zeros(n_slots, _STATUS), theta, field, values, mid, kink_rows, kinks, upper, ones)


@merged  # A compiled call cannot return the record in `status`.
def slot_at(slots: Slot, k: int) -> Slot:
    return Slot(
        slots.status[k],
        slots.theta[k],
        slots.field[k],
        slots.values[k],
        slots.mid[k],
        slots.kink_rows[k],
        slots.kinks[k],
        slots.upper[k],
        slots.ones[k],
    )


@inner
def note_change(rows: Floats, factored: bool, pending: Floats, row: int, change: float) -> None:
    """Record that θ moved at a row, for the next `refresh`."""
    if factored:
        add_row(change, rows[row], pending, ZERO, len(pending))
    else:
        pending[row] += change


@merged
def refresh(space: Workspace, slot: Slot) -> None:
    """Bring `field` up to date, and set `values` to Qθ."""
    n = len(slot.theta)
    rows_read = drain_rows(space.pending, space.basis, slot.field)
    space.control[0].budget -= n * (PASS_COST + rows_read)
    copy(slot.field, slot.values, n)
    n_coupled = len(space.block)
    for row in range(n_coupled):
        slot.values[row] += slot.status.coupling * dot(space.block[row], slot.theta, n_coupled)

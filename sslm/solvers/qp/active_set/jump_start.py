"""A quick way to get near the solution of a QP that is far from the one before.

The active-set method pays for each row that crosses a kink with a change to its factor. Pairwise steps
carry many rows across for less, and the factor is then built once, from the rows that they leave on a kink.
"""

from sslm.solvers.compiling import ZERO, inner, larger, merged
from sslm.solvers.interface import Floats
from sslm.solvers.qp.active_set.pivots import admit_if_independent
from sslm.solvers.qp.active_set.workspace import Slot, Workspace
from sslm.solvers.qp.levels import HI, LO, MID, greatest_value, least_value
from sslm.solvers.qp.pairwise import MOST_ROWS, rebalance, step_pairs
from sslm.solvers.vectors import add_row, copy, dot

# A row is far if its z is this far from where its θ needs it. The steps stop once no pair is twice as far.
_FAR = 0.002
# What a pairwise step takes from the budget, in multiplications a row.
_STEP_COST = 10


@merged
def jump_if_far(space: Workspace, slot: Slot, levels: Floats) -> bool:
    """If many rows of a refreshed slot are far, take pairwise steps and factor afresh; say whether."""
    n_far = _count_far_rows(slot, levels, space.control[0].slack)
    # Factoring afresh costs about as much as admitting a fifth of the kink rows.
    if n_far <= 4 + slot.status.n_kinks // 5 or len(slot.theta) > MOST_ROWS:
        return False
    _step_pairs(space, slot, levels, 3 * n_far // 2)
    _factor_rows_between_levels(space, slot, levels)
    return True


@merged
def _count_far_rows(slot: Slot, levels: Floats, slack: float) -> int:
    hi, mid, lo = levels[HI], levels[MID], levels[LO]
    count = 0
    for i in range(len(mid)):
        value = slot.values[i] + slot.status.intercept
        below = least_value(slot.theta[i], hi[i], mid[i], slack) - value
        above = value - greatest_value(slot.theta[i], mid[i], lo[i], slack)
        count += larger(below, above) > _FAR
    return count


@inner
def _step_pairs(space: Workspace, slot: Slot, levels: Floats, steps: int) -> None:
    """The steps need Q itself, so the coupling is added to K while they last."""
    control, coupling = space.control[0], slot.status.coupling
    q, theta = space.rows, slot.theta
    n_coupled = len(space.block)
    for i in range(n_coupled):
        add_row(coupling, space.block[i], q[i], ZERO, n_coupled)
    rebalance(q, levels, theta, slot.values, control.imbalance)
    step_pairs(q, levels, theta, slot.values, 2 * _FAR, steps, space.scratch)
    control.budget -= _STEP_COST * steps * len(theta)
    copy(slot.values, slot.field, len(theta))
    for i in range(n_coupled):
        copy(space.corner[i], q[i], n_coupled)
        slot.field[i] -= coupling * dot(space.block[i], theta, n_coupled)


@merged
def _factor_rows_between_levels(space: Workspace, slot: Slot, levels: Floats) -> None:
    control, status = space.control[0], slot.status
    status.n_kinks = 0
    # Backwards, since the coupled rows are best last in the factor.
    for row in range(len(slot.theta) - 1, -1, -1):
        theta, mid = slot.theta[row], levels[MID, row]
        if (theta != levels[HI, row]) & (theta != mid) & (theta != levels[LO, row]):
            admit_if_independent(space, slot, row, -1.0 if theta > mid else 1.0, 0.0)
            control.budget -= status.n_kinks * status.n_kinks
            if control.budget <= 0.0:
                break

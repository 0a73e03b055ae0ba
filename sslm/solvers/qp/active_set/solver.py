"""The outer loop of the active-set solver."""

import numpy as np

from sslm.solvers.compiling import larger, lean, merged
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.qp.active_set.jump_start import jump_if_far
from sslm.solvers.qp.active_set.pivots import admit, current_value, refactor, settle
from sslm.solvers.qp.active_set.warm_start import begin
from sslm.solvers.qp.active_set.workspace import (
    EPSILON,
    PASS_COST,
    Slot,
    Solver,
    Workspace,
    note_change,
    refresh,
    slot_at,
)
from sslm.solvers.qp.levels import (
    HI,
    LO,
    MID,
    UNBOUNDED,
    greatest_value,
    intercept_and_violation,
    intercept_range,
    least_value,
)
from sslm.solvers.vectors import copy

SLACK = 1e-14
"""θ's rounding, as a share of Σ|θ|."""
WORST_TOLERANCE = 1e-2
"""Rounding in Qθ may loosen the tolerance this far, and no further."""
# A sweep admits the rows whose violation is at least this share of the worst.
_SWEEP_SHARE = 0.3
# Shares of the tolerance: a kink row's residual that is not worth a step, one that will do after a step,
# and the least violation that a sweep looks for.
_NEGLIGIBLE = 1e-3
_CLOSE_ENOUGH = 0.25
_LEAST_SWEPT = 0.4
_MISSES_TO_REFACTOR = 4


@lean
def advance(
    solver: Solver, levels: Floats, coupling: float, number: int, resume: bool, theta: Floats, values: Floats
) -> tuple[bool, float]:
    """Work on a QP in slot `number` until it is solved or the budget is spent; return which, and b.

    A solution has passed the optimality condition on every row, and is copied to `theta` and `values`.
    """
    space, slots = solver
    number = min(number, len(slots.theta) - 1)
    if not resume:
        begin(space, slots, number, levels, coupling)
    control, slot = space.control[0], slot_at(slots, number)
    status = slot.status
    may_jump = control.fit_intercept and not (resume or control.factored)
    settled = recomputed = False
    misses = 0
    while True:
        refresh(space, slot)
        if control.budget <= 0.0:
            return False, 0.0
        rounding = _measure(space, slot)
        status.drift += rounding
        tol = max(control.tol, min(4.0 * rounding, WORST_TOLERANCE))
        if may_jump:
            may_jump = False
            if jump_if_far(space, slot, levels):
                continue

        # Put the kink rows on their kinks, and Σθ where it must be.
        off_kink = _write_residuals(space, slot, tol) > (_CLOSE_ENOUGH if settled else _NEGLIGIBLE) * tol
        if control.imbalance != 0.0 or (off_kink and not settled):
            settle(space, slot, levels)
            if control.imbalance != 0.0:
                _restore_balance(space, slot, levels)
            settled = True
            continue

        # Check every row, and admit those that fail.
        up, down = intercept_range(slot.theta, slot.values, levels, control.slack)
        intercept, violation = intercept_and_violation(up, down, control.fit_intercept)
        if violation > tol:
            if status.n_kinks == 0:
                status.intercept = intercept
            worst = max(up - status.intercept, status.intercept - down)
            if off_kink:
                # An exact factor would have put the kink rows on their kinks; updates have worn this one.
                misses += 1
                if misses % _MISSES_TO_REFACTOR == 0:
                    refactor(space, slot)
                settle(space, slot, levels)
            control.steps += 1
            _sweep(space, slot, levels, max(_SWEEP_SHARE * worst, _LEAST_SWEPT * tol), tol)
            settled = True
            recomputed = False
        elif status.drift > tol and not recomputed:
            _recompute(space, slot)
            recomputed = True
        else:
            for i in range(len(theta)):
                slot.values[i] += intercept
            copy(slot.theta, theta, len(theta))
            copy(slot.values, values, len(values))
            status.solved = True
            return True, intercept


@merged
def _measure(space: Workspace, slot: Slot) -> float:
    """Set the slack and the imbalance from θ, and return the rounding to expect in Qθ."""
    control = space.control[0]
    total = mass = 0.0
    for i in range(len(slot.theta)):
        total += slot.theta[i]
        mass += abs(slot.theta[i])
    control.slack = SLACK * (mass + 1.0 / control.scale)
    unbalanced = control.fit_intercept and abs(control.total - total) > 0.5 * control.slack
    control.imbalance = control.total - total if unbalanced else 0.0
    rounding = EPSILON * control.scale * mass
    for i in range(len(space.block)):
        rounding += EPSILON * slot.status.coupling * space.block[i, i] * abs(slot.theta[i])
    return rounding


@merged
def _write_residuals(space: Workspace, slot: Slot, tol: float) -> float:
    """Note how far each kink row's z is from its kink, and return the farthest."""
    farthest = 0.0
    for j in range(slot.status.n_kinks):
        residual = slot.kinks[j] - slot.values[slot.kink_rows[j]] - slot.status.intercept
        space.residuals[j] = residual if abs(residual) > _NEGLIGIBLE * tol else 0.0
        farthest = larger(farthest, abs(residual))
    return farthest


@merged
def _sweep(space: Workspace, slot: Slot, levels: Floats, threshold: float, tol: float) -> None:
    """Admit the rows whose violation was over `threshold` at the last refresh, if they still have one."""
    control, theta = space.control[0], slot.theta
    slack = control.slack
    n_candidates = _list_violators(slot, levels, slack, threshold, space.order)
    # Once many candidates in a row turn out to be mended, a refresh finds the rest sooner.
    patience = len(theta) if control.factored else 4 + slot.status.n_kinks // 2
    misses = 0
    for row in space.order[:n_candidates]:
        value = current_value(space, slot, row)
        least = least_value(theta[row], levels[HI, row], levels[MID, row], slack)
        greatest = greatest_value(theta[row], levels[MID, row], levels[LO, row], slack)
        kink = least if value < least else greatest
        misses += 1
        if max(least - value, value - kink) > max(_CLOSE_ENOUGH * tol, _SWEEP_SHARE * threshold):
            admit(space, slot, row, kink, kink - value)
            settle(space, slot, levels)
            misses = 0
        if misses > patience or control.budget <= 0.0:
            break


@merged
def _list_violators(slot: Slot, levels: Floats, slack: float, threshold: float, rows: Integers) -> int:
    """Write the rows that violate by `threshold` or more at the front of `rows`, and count them."""
    hi, mid, lo = levels[HI], levels[MID], levels[LO]
    theta, values, intercept = slot.theta, slot.values, slot.status.intercept
    # Mark them first and gather them after: the first loop vectorises, and the second has no branch.
    for i in range(len(mid)):
        below = least_value(theta[i], hi[i], mid[i], slack) - intercept - values[i]
        above = values[i] + intercept - greatest_value(theta[i], mid[i], lo[i], slack)
        rows[i] = larger(below, above) >= threshold
    count = 0
    for i in range(len(mid)):
        marked = rows[i]
        rows[np.uint64(count)] = i
        count += marked
    return count


@merged
def _restore_balance(space: Workspace, slot: Slot, levels: Floats) -> None:
    """With no kink row left to take up Σθ's error, move the rows that are nearest to a kink."""
    control = space.control[0]
    rising = control.imbalance > 0.0
    reach = 0.0
    while reach < UNBOUNDED:
        up, down = intercept_range(slot.theta, slot.values, levels, 0.0)
        control.budget -= PASS_COST * len(slot.theta)
        for row in range(len(slot.theta)):
            if rising:
                kink = least_value(slot.theta[row], levels[HI, row], levels[MID, row], 0.0)
                distance = up - (kink - slot.values[row])
            else:
                kink = greatest_value(slot.theta[row], levels[MID, row], levels[LO, row], 0.0)
                distance = (kink - slot.values[row]) - down
            if distance <= reach and abs(kink) == 1.0:
                admit(space, slot, row, kink, kink - current_value(space, slot, row))
                settle(space, slot, levels)
                if abs(control.imbalance) <= control.slack:
                    control.imbalance = 0.0
                    return
        reach = 3.0 * reach + 1e-3


@merged
def _recompute(space: Workspace, slot: Slot) -> None:
    """Forget the rounding that updates have left in `field`."""
    copy(space.offset, slot.field, len(slot.field))
    for row in range(len(slot.theta)):
        if slot.theta[row] != 0.0:
            note_change(space.rows, space.control[0].factored, space.pending, row, slot.theta[row])
    slot.status.drift = 0.0

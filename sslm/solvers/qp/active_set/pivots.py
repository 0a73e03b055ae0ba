"""The moves of the active-set solver: rows join the kink rows, which then step until a level stops one."""

from sslm.solvers.compiling import ZERO, inlined, inner, merged
from sslm.solvers.interface import Floats
from sslm.solvers.qp.active_set import cholesky
from sslm.solvers.qp.active_set.workspace import Slot, Workspace, note_change
from sslm.solvers.qp.levels import HI
from sslm.solvers.vectors import add_row, dot

# A row depends on those before it if its squared pivot is this many times smaller than K's entries.
_DEPENDENT = 1e9
_NO_ROW = -1


@inlined
def current_value(space: Workspace, slot: Slot, row: int) -> float:
    """One row's z, with the pending changes."""
    value = slot.field[row] + dot(space.rows[row], space.pending, len(space.pending))
    if row < len(space.block):
        value += slot.status.coupling * dot(space.block[row], slot.theta, len(space.block))
    return value + slot.status.intercept


@inner
def admit(space: Workspace, slot: Slot, row: int, kink: float, residual: float) -> None:
    """Make a row a kink row, unless it is one or the factor is full."""
    control, size, column = space.control[0], slot.status.n_kinks, space.step
    refused = size == len(column)
    for j in range(size):
        refused |= slot.kink_rows[j] == row
    if refused:
        return
    slot.kink_rows[size] = row
    slot.kinks[size] = kink
    space.residuals[size] = residual
    entries = space.rows[row]
    if control.factored:
        for j in range(size + 1):
            column[j] = dot(entries, space.rows[slot.kink_rows[j]], len(entries)) + control.ridge
    else:
        for j in range(size + 1):
            column[j] = entries[slot.kink_rows[j]] + control.ridge
    if row < len(space.block):
        for j in range(size + 1):
            if slot.kink_rows[j] < len(space.block):
                column[j] += slot.status.coupling * space.block[row, slot.kink_rows[j]]
    cholesky.append(slot.upper, slot.ones, column, size)
    slot.status.n_kinks += 1


@merged
def admit_if_independent(space: Workspace, slot: Slot, row: int, kink: float, residual: float) -> None:
    """For admitting many rows with no step between them: a factor survives one dependent row, not several."""
    size = slot.status.n_kinks
    admit(space, slot, row, kink, residual)
    if slot.status.n_kinks > size and slot.upper[size, size] ** 2 * space.control[0].scale > _DEPENDENT:
        slot.status.n_kinks = size


@merged
def refactor(space: Workspace, slot: Slot) -> None:
    """Build the factor afresh for the same kink rows."""
    size = slot.status.n_kinks
    slot.status.n_kinks = 0
    for j in range(size):
        admit_if_independent(space, slot, slot.kink_rows[j], slot.kinks[j], space.residuals[j])


@inner
def settle(space: Workspace, slot: Slot, levels: Floats) -> None:
    """Take Newton steps until every kink row is on its kink, dropping each row that reaches a level."""
    control, status = space.control[0], slot.status
    step, residuals = space.step, space.residuals
    while status.n_kinks > 0:
        size = first_off_kink = status.n_kinks
        for j in range(size - 1, -1, -1):
            step[j] = residuals[j]
            first_off_kink = j if residuals[j] != 0.0 else first_off_kink
        if first_off_kink == size and control.imbalance == 0.0:
            return
        control.steps += 1
        control.budget -= 400 + size * (size + 40) + len(space.pending)

        # The Newton step, with the shift of b that gives Σθ its due.
        cholesky.solve_lower(slot.upper, step, first_off_kink, size)
        shift = 0.0
        if control.fit_intercept:
            shift = (dot(slot.ones, step, size) - control.imbalance) / dot(slot.ones, slot.ones, size)
            add_row(-shift, slot.ones, step, ZERO, size)
        cholesky.solve_upper(slot.upper, step, size)

        length, blocked, level = _longest_step(slot, levels, step, control.slack)
        for j in range(size):
            row = slot.kink_rows[j]
            moved = level if j == blocked else slot.theta[row] + length * step[j]
            note_change(space.rows, control.factored, space.pending, row, moved - slot.theta[row])
            slot.theta[row] = moved
            residuals[j] *= 1.0 - length
        status.intercept += length * (shift + control.ridge * control.imbalance)
        control.imbalance *= 1.0 - length
        if blocked == _NO_ROW:
            return
        _drop(space, slot, blocked)


@merged
def _longest_step(slot: Slot, levels: Floats, step: Floats, slack: float) -> tuple[float, int, float]:
    """The share of the step that keeps each θ between its levels, the kink row that stops it, and where."""
    length = 1.0
    blocked = _NO_ROW
    level = 0.0
    for j in range(slot.status.n_kinks):
        row = slot.kink_rows[j]
        # On the kink at -1, θ lies between MID and HI; on the kink at +1, between LO and MID.
        limit = levels[HI + (slot.kinks[j] > 0.0) + (step[j] <= 0.0), row]
        distance = max(0.0, limit - slot.theta[row] if step[j] > 0.0 else slot.theta[row] - limit)
        if abs(step[j]) * length > distance + 0.25 * slack:
            length = distance / abs(step[j])
            blocked = j
            level = limit
    return length, blocked, level


@merged
def _drop(space: Workspace, slot: Slot, position: int) -> None:
    size = slot.status.n_kinks
    cholesky.remove(slot.upper, slot.ones, position, size, space.step)
    for j in range(position, size - 1):
        slot.kink_rows[j] = slot.kink_rows[j + 1]
        slot.kinks[j] = slot.kinks[j + 1]
        space.residuals[j] = space.residuals[j + 1]
    slot.status.n_kinks -= 1


@merged
def recouple(space: Workspace, slot: Slot, coupling: float) -> None:
    """Change the coupling in the factor. The coupled rows go last, so that the next change is cheap too."""
    change = coupling - slot.status.coupling
    slot.status.coupling = coupling
    size = start = slot.status.n_kinks
    n_coupled_kinks = 0
    for j in range(size - 1, -1, -1):
        if slot.kink_rows[j] < len(space.block):
            start = j
            n_coupled_kinks += 1
    if change == 0.0 or n_coupled_kinks == 0:
        return
    cholesky.unfactor_tail(slot.upper, slot.ones, start, size)
    boundary = size - n_coupled_kinks
    if start < boundary:
        _move_coupled_last(space, slot, start, boundary)
    for i in range(boundary, size):
        for j in range(i, size):
            slot.upper[i, j] += change * space.block[slot.kink_rows[i], slot.kink_rows[j]]
    cholesky.factor_tail(slot.upper, slot.ones, start, size, space.control[0].scale)


@merged
def _move_coupled_last(space: Workspace, slot: Slot, start: int, boundary: int) -> None:
    """Reorder the unfactored kink rows, from `start` on, so that the coupled ones begin at `boundary`."""
    size, order, spare = slot.status.n_kinks, space.order, space.step
    next_uncoupled, next_coupled = start, boundary
    for j in range(start, size):
        if slot.kink_rows[j] < len(space.block):
            order[next_coupled] = j
            next_coupled += 1
        else:
            order[next_uncoupled] = j
            next_uncoupled += 1
    cholesky.reorder_tail(slot.upper, slot.ones, order, start, size, spare)
    for j in range(start, size):
        spare[j] = slot.kinks[order[j]]
        order[j] = slot.kink_rows[order[j]]
    for j in range(start, size):
        slot.kink_rows[j] = order[j]
        slot.kinks[j] = spare[j]

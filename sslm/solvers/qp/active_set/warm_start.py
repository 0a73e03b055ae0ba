"""Starts a QP from the stored solution that is most like it."""

from sslm.solvers.compiling import inner, merged
from sslm.solvers.interface import Floats
from sslm.solvers.qp.active_set.pivots import recouple
from sslm.solvers.qp.active_set.workspace import Slot, Workspace, note_change, slot_at
from sslm.solvers.qp.levels import HI, LO, MID, UNBOUNDED, level_at
from sslm.solvers.vectors import copy


@inner
def begin(space: Workspace, slots: Slot, number: int, levels: Floats, coupling: float) -> None:
    """Start a slot from its own last solution, or from the slot before if that QP was more like this one."""
    slot = slot_at(slots, number)
    if number > 0:
        before = slot_at(slots, number - 1)
        distance = _differences(slot.mid, levels[MID]) if slot.status.solved else len(slot.mid) + 1
        if distance > 0 and before.status.solved and _differences(before.mid, levels[MID]) < distance:
            _copy_slot(before, slot)
        elif not slot.status.solved:
            _clear_slot(slot)
    _adopt(space, slot, levels)
    recouple(space, slot, coupling)
    space.control[0].steps = 0


@inner
def _differences(left: Floats, right: Floats) -> int:
    count = 0
    for i in range(len(left)):
        count += left[i] != right[i]
    return count


@merged
def _clear_slot(slot: Slot) -> None:
    slot.status.n_kinks = 0
    slot.status.intercept = slot.status.drift = 0.0
    for i in range(len(slot.theta)):
        slot.theta[i] = slot.field[i] = slot.values[i] = 0.0


@merged
def _copy_slot(source: Slot, target: Slot) -> None:
    n_rows, size = len(source.theta), source.status.n_kinks
    target.status.solved = source.status.solved
    target.status.n_kinks = size
    target.status.intercept = source.status.intercept
    target.status.coupling = source.status.coupling
    target.status.drift = source.status.drift
    copy(source.theta, target.theta, n_rows)
    copy(source.field, target.field, n_rows)
    copy(source.values, target.values, n_rows)
    for j in range(size):
        target.kink_rows[j] = source.kink_rows[j]
        target.kinks[j] = source.kinks[j]
        target.ones[j] = source.ones[j]
        copy(source.upper[j, j:], target.upper[j, j:], size - j)


@merged
def _adopt(space: Workspace, slot: Slot, levels: Floats) -> None:
    """Move each θ to the new level that its old z calls for."""
    control = space.control[0]
    doubt = 2.0 * control.tol + slot.status.drift if slot.status.solved else UNBOUNDED
    hi, mid, lo = levels[HI], levels[MID], levels[LO]
    # The old z is not needed again, so the new θ takes its place.
    old_values = new_theta = slot.values
    n_changes = 0
    for i in range(len(mid)):
        least = level_at(old_values[i] + doubt, hi[i], mid[i], lo[i])
        greatest = level_at(old_values[i] - doubt, hi[i], mid[i], lo[i])
        new_theta[i] = min(max(slot.theta[i], least), greatest)
        n_changes += new_theta[i] != slot.theta[i]
    if n_changes > 0:
        for i in range(len(mid)):
            if new_theta[i] != slot.theta[i]:
                note_change(space.rows, control.factored, space.pending, i, new_theta[i] - slot.theta[i])
                slot.theta[i] = new_theta[i]
    copy(mid, slot.mid, len(mid))
    slot.status.solved = False

"""Pairwise steps: raise one row's θ and lower another's by as much, picking the pair that gains the most.

A step costs O(n) whatever the number of kink rows, so these beat the active-set method where Q is well
conditioned and many rows sit on a kink. They crawl where it is not. They are never chosen alone: the
active-set solver starts a distant QP with them, and the Gaussian kernel's larger solvers take them first.
See Fan, Chen and Lin (2005), "Working set selection using second order information for training support
vector machines", JMLR 6.

Throughout, `field` is Qθ, and `least` and `greatest` bound the z at which each row's θ would stay put.
"""

from sslm.solvers.compiling import (
    ZERO,
    all_at_once,
    at_least,
    bits_of,
    float_from_bits,
    inlined,
    inner,
    larger,
    lean,
    merged,
)
from sslm.solvers.interface import Floats
from sslm.solvers.qp.levels import HI, LO, MID, UNBOUNDED, greatest_value, least_value
from sslm.solvers.vectors import add_row

MOST_ROWS = 1 << 14
"""A row's number must fit in the last bits of a float: see `_tagged`."""
_ROW_BITS = MOST_ROWS - 1
# Two equal rows have no curvature between them, and the step is then limited by their levels alone.
_LEAST_CURVATURE = 1e-12


@inner
def _tagged(score: float, row: int) -> float:
    """A score with a row's number in its last bits, so that one vectorised maximum finds the row too."""
    return float_from_bits(bits_of(score) & ~_ROW_BITS | row)


@inner
def _row_of(tagged: float) -> int:
    return bits_of(tagged) & _ROW_BITS


@merged
def rebalance(q: Floats, levels: Floats, theta: Floats, field: Floats, imbalance: float) -> None:
    """Add `imbalance` to Σθ, a row at a time, each time at the row that most wants to move that way."""
    hi, mid, lo = levels[HI], levels[MID], levels[LO]
    while imbalance != 0.0:
        rising = imbalance > 0.0
        best = -UNBOUNDED
        for k in range(len(theta)):
            rise = least_value(theta[k], hi[k], mid[k], 0.0) - field[k]
            score = rise if rising else field[k] - greatest_value(theta[k], mid[k], lo[k], 0.0)
            best = larger(best, _tagged(score, k))
        if best < -0.5 * UNBOUNDED:
            return
        row = _row_of(best)
        if rising:
            limit = mid[row] if theta[row] < mid[row] else hi[row]
        else:
            limit = mid[row] if theta[row] > mid[row] else lo[row]
        reaches_limit = abs(limit - theta[row]) <= abs(imbalance)
        change = limit - theta[row] if reaches_limit else imbalance
        theta[row] = limit if reaches_limit else theta[row] + change
        add_row(change, q[row], field, ZERO, len(theta))
        imbalance -= change


@inlined
def note_bounds(levels: Floats, theta: Floats, least: Floats, greatest: Floats, row: int) -> None:
    least[row] = least_value(theta[row], levels[HI, row], levels[MID, row], 0.0)
    greatest[row] = greatest_value(theta[row], levels[MID, row], levels[LO, row], 0.0)


@merged
def pick_rising(
    field: Floats, change: float, rising_row: Floats, falling_row: Floats, least: Floats, greatest: Floats
) -> tuple[int, float]:
    """Add the last step to `field`, given its two rows of Q. Return the next row to raise, and the violation.

    One pass does both, since reading `field` takes most of the time.
    """
    up = minus_down = -UNBOUNDED
    for k in all_at_once(len(field)):
        value = field[k] + change * (rising_row[k] - falling_row[k])
        field[k] = value
        up = larger(up, _tagged(least[k] - value, k))
        minus_down = larger(minus_down, value - greatest[k])
    rising = _row_of(up)
    return rising, least[rising] - field[rising] + minus_down


@merged
def pick_falling(
    rising: int, rising_row: Floats, diagonal: Floats, field: Floats, least: Floats, greatest: Floats
) -> int:
    """The row whose fall, beside the rising row's rise, would lower the objective the most."""
    up = least[rising] - field[rising]
    own = diagonal[rising]
    best = 0.0
    for k in all_at_once(len(field)):
        gap = at_least(up - greatest[k] + field[k], 0.0)
        curvature = at_least(own + diagonal[k] - 2.0 * rising_row[k], _LEAST_CURVATURE)
        best = larger(best, _tagged(gap * gap / curvature, k))
    return _row_of(best)


@merged
def move_pair(
    rising: int,
    falling: int,
    curvature: float,
    levels: Floats,
    theta: Floats,
    field: Floats,
    least: Floats,
    greatest: Floats,
) -> float:
    """Step to the pair's optimum or to a level; return the change, which `field` does not show yet.

    `curvature` is Q_rr + Q_ff − 2 Q_rf.
    """
    ceiling = levels[MID, rising] if least[rising] > 0.0 else levels[HI, rising]
    floor = levels[MID, falling] if greatest[falling] < 0.0 else levels[LO, falling]
    most_rise = ceiling - theta[rising]
    most_fall = theta[falling] - floor
    gap = least[rising] - field[rising] - greatest[falling] + field[falling]
    change = min(gap / max(curvature, _LEAST_CURVATURE), most_rise, most_fall)
    theta[rising] = ceiling if change == most_rise else theta[rising] + change
    theta[falling] = floor if change == most_fall else theta[falling] - change
    note_bounds(levels, theta, least, greatest, rising)
    note_bounds(levels, theta, least, greatest, falling)
    return change


@lean
def step_pairs(
    q: Floats, levels: Floats, theta: Floats, field: Floats, tol: float, steps: int, scratch: Floats
) -> bool:
    """Improve θ, and `field` with it, keeping Σθ. Say whether the violation fell to `tol` in time."""
    least, greatest, diagonal = scratch[0], scratch[1], scratch[2]
    for k in range(len(theta)):
        note_bounds(levels, theta, least, greatest, k)
        diagonal[k] = q[k, k]
    rising = falling = 0
    change = 0.0
    for _ in range(steps):
        rising, violation = pick_rising(field, change, q[rising], q[falling], least, greatest)
        if violation <= tol:
            return True
        falling = pick_falling(rising, q[rising], diagonal, field, least, greatest)
        curvature = diagonal[rising] + diagonal[falling] - 2.0 * q[rising, falling]
        change = move_pair(rising, falling, curvature, levels, theta, field, least, greatest)
    for k in range(len(theta)):
        field[k] += change * (q[rising, k] - q[falling, k])
    return False

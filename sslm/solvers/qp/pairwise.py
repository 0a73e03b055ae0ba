"""Pairwise coordinate steps with second-order selection (Fan, Chen and Lin 2005).

A step costs O(n) whatever the number of kink rows, so these beat the active-set method where Q is well
conditioned and many rows sit on a kink. They crawl where it is not.
"""

from __future__ import annotations

from sslm.solvers.compiling import bits_of, float_from_bits, inner, larger, lean
from sslm.solvers.interface import Floats
from sslm.solvers.qp.levels import HI, LO, MID, UNBOUNDED, greatest_value, least_value
from sslm.solvers.qp.vectors import add_row

MOST_ROWS = 1 << 14
_ROW_BITS = MOST_ROWS - 1


@inner
def _tagged(score: float, row: int) -> float:
    """A score with a row's number in its last bits, so that one vectorised maximum finds the row too."""
    return float_from_bits(bits_of(score) & ~_ROW_BITS | row)


@inner
def _row_of(tagged: float) -> int:
    return bits_of(tagged) & _ROW_BITS


@inner
def rebalance(q: Floats, levels: Floats, theta: Floats, field: Floats, imbalance: float) -> None:
    """Add `imbalance` to Σθ, a row at a time, each time at the row that most wants to move that way."""
    hi, mid, lo = levels[HI], levels[MID], levels[LO]
    while imbalance != 0.0:
        best, rising = -UNBOUNDED, imbalance > 0.0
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
        whole = abs(limit - theta[row]) <= abs(imbalance)
        change = limit - theta[row] if whole else imbalance
        theta[row] = limit if whole else theta[row] + change
        add_row(change, q[row], field, row - row, len(theta))
        imbalance -= change


@lean
def step_pairs(
    q: Floats, levels: Floats, theta: Floats, field: Floats, tol: float, steps: int, room: Floats
) -> bool:
    """Improve θ, and field = Qθ with it, keeping Σθ. Say whether the violation fell to `tol` in time."""
    hi, mid, lo = levels[HI], levels[MID], levels[LO]
    least, greatest, diagonal = room[0], room[1], room[2]
    for k in range(len(theta)):
        least[k] = least_value(theta[k], hi[k], mid[k], 0.0)
        greatest[k] = greatest_value(theta[k], mid[k], lo[k], 0.0)
        diagonal[k] = q[k, k]
    rising = falling = 0
    change = 0.0
    for _ in range(steps):
        up = minus_down = -UNBOUNDED
        rising_row, falling_row = q[rising], q[falling]
        for k in range(len(theta)):
            value = field[k] + change * (rising_row[k] - falling_row[k])
            field[k] = value
            up = larger(up, _tagged(least[k] - value, k))
            minus_down = larger(minus_down, value - greatest[k])
        rising = _row_of(up)
        up = least[rising] - field[rising]
        if up + minus_down <= tol:
            return True
        rising_row, own, best = q[rising], diagonal[rising], 0.0
        for k in range(len(theta)):
            gap = max(up - greatest[k] + field[k], 0.0)
            gain = gap * gap / max(own + diagonal[k] - 2.0 * rising_row[k], 1e-12)
            best = larger(best, _tagged(gain, k))
        falling = _row_of(best)

        top = mid[rising] if least[rising] > 0.0 else hi[rising]
        bottom = mid[falling] if greatest[falling] < 0.0 else lo[falling]
        headroom, legroom = top - theta[rising], theta[falling] - bottom
        curvature = max(own + diagonal[falling] - 2.0 * rising_row[falling], 1e-12)
        change = min((up - greatest[falling] + field[falling]) / curvature, headroom, legroom)
        theta[rising] = top if change == headroom else theta[rising] + change
        theta[falling] = bottom if change == legroom else theta[falling] - change
        for k in (rising, falling):
            least[k] = least_value(theta[k], hi[k], mid[k], 0.0)
            greatest[k] = greatest_value(theta[k], mid[k], lo[k], 0.0)
    for k in range(len(theta)):
        field[k] += change * (q[rising, k] - q[falling, k])
    return False

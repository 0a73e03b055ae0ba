"""Pairwise coordinate steps with second-order selection (Fan, Chen and Lin 2005).

A step costs O(n) whatever the number of kink rows, so these beat the active-set method where Q is well
conditioned and many rows sit on a kink. They crawl where it is not.
"""

from __future__ import annotations

from sslm.solvers.compiling import inner, larger, lean
from sslm.solvers.interface import Floats
from sslm.solvers.qp.levels import HI, LO, MID, UNBOUNDED, greatest_value, least_value
from sslm.solvers.qp.vectors import add_row


@inner
def _position(values: Floats, wanted: float) -> int:
    """Where a value is. A search that never stops early vectorises, and so is the quicker."""
    found = 0
    for i in range(len(values)):
        found |= i if values[i] == wanted else 0
    if found < len(values) and values[found] == wanted:
        return found
    for i in range(len(values)):
        if values[i] == wanted:
            return i
    return 0


@inner
def rebalance(
    q: Floats, levels: Floats, theta: Floats, field: Floats, imbalance: float, scores: Floats
) -> None:
    """Add `imbalance` to Σθ, a row at a time, each time at the row that most wants to move that way."""
    hi, mid, lo = levels[HI], levels[MID], levels[LO]
    while imbalance != 0.0:
        best, rising = -UNBOUNDED, imbalance > 0.0
        for k in range(len(theta)):
            rise = least_value(theta[k], hi[k], mid[k], 0.0) - field[k]
            scores[k] = rise if rising else field[k] - greatest_value(theta[k], mid[k], lo[k], 0.0)
            best = larger(best, scores[k])
        if best < -0.5 * UNBOUNDED:
            return
        row = _position(scores, best)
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
    least, greatest, diagonal, scores = room[0], room[1], room[2], room[3]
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
            want, minus_limit = least[k] - value, value - greatest[k]
            field[k], scores[k] = value, want
            up, minus_down = larger(up, want), larger(minus_down, minus_limit)
        if up + minus_down <= tol:
            return True
        rising = _position(scores, up)
        rising_row, own, best = q[rising], diagonal[rising], 0.0
        for k in range(len(theta)):
            gap = max(up - greatest[k] + field[k], 0.0)
            gain = gap * gap / max(own + diagonal[k] - 2.0 * rising_row[k], 1e-12)
            scores[k] = gain
            best = larger(best, gain)
        falling = _position(scores, best)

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

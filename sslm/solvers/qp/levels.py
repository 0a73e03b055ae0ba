"""Rows' losses as three levels, and the optimality condition that every back end is held to."""

import numpy as np

from sslm.solvers.compiling import inner, larger, lean
from sslm.solvers.interface import Floats

HI, MID, LO = 0, 1, 2
UNBOUNDED = 1e300
"""Stands for infinity, which the compiled code assumes never to meet."""
RATE_ROUNDING = 3e-15
"""Where θ follows z at some rate, as in Newton steps, z's rounding comes back multiplied by that rate."""


def hinge_levels(labels: Floats, costs: Floats | float) -> Floats:
    """The levels, as (3, rows), of cost·(1 − y·z)₊."""
    mid = labels * costs
    return np.array([np.maximum(mid, 0.0), mid, np.minimum(mid, 0.0)])


@inner
def level_at(value: float, hi: float, mid: float, lo: float) -> float:
    return hi if value < -1.0 else (mid if value < 1.0 else lo)


@inner
def least_value(theta: float, hi: float, mid: float, slack: float) -> float:
    """The z below which θ should rise. Within `slack` of a level counts as on it."""
    return 1.0 if theta + slack < mid else (-1.0 if theta + slack < hi else -UNBOUNDED)


@inner
def greatest_value(theta: float, mid: float, lo: float, slack: float) -> float:
    """The z above which θ should fall."""
    return -1.0 if theta - slack > mid else (1.0 if theta - slack > lo else UNBOUNDED)


@lean
def intercept_range(theta: Floats, field: Floats, levels: Floats, slack: float) -> tuple[float, float]:
    """With field = Qθ, the least and greatest b that every row accepts. θ is optimal if they are in order."""
    up = minus_down = -UNBOUNDED
    for i in range(len(theta)):
        hi, mid, lo = levels[HI, i], levels[MID, i], levels[LO, i]
        up = larger(up, least_value(theta[i], hi, mid, slack) - field[i])
        minus_down = larger(minus_down, field[i] - greatest_value(theta[i], mid, lo, slack))
    return up, -minus_down


@lean
def intercept_and_violation(up: float, down: float, fit_intercept: bool) -> tuple[float, float]:
    """The one rule for b: the middle of its range, or the finite end of an unbounded one."""
    if not fit_intercept:
        return 0.0, max(up, -down)
    if up < -0.5 * UNBOUNDED:
        return (down if down < 0.5 * UNBOUNDED else 0.0), 0.0
    if down > 0.5 * UNBOUNDED:
        return up, 0.0
    return 0.5 * (up + down), up - down

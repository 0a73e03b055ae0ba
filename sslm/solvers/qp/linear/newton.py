"""Semismooth Newton steps on the augmented Lagrangian (Li, Sun and Toh 2018), for rows with three levels.

Holding θ near an *anchor* rounds each kink off over a *zone* of z, which makes the primal problem smooth:
θ = stepped(anchor, z), and only the rows within a zone have curvature. Solving that problem is a *stage*.
After it the anchor moves to θ and the zones narrow. Unlike coordinate descent, this minds neither costs nor
scales.
"""

from collections.abc import Callable

import numpy as np

from sslm.solvers.compiling import larger, lean
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.qp.levels import HI, LO, MID, RATE_ROUNDING, level_at
from sslm.solvers.qp.line_search import LINE_STEPS, next_length
from sslm.solvers.qp.linear.design import TINY
from sslm.solvers.qp.linear.directions import NewtonSystem
from sslm.solvers.qp.linear.iterate import Iterate, spread, stepped

_STAGES, _STEPS = 200, 100
# Narrowing faster takes fewer stages, but more steps in all.
_NARROWING = 0.5
# No row's θ is expected to be smaller than this, in units of 1 / a typical ‖x‖².
_LEAST_SIZE = 30
# z is expected to move across several zones.
_ZONE_SHARE = 0.1
# A reach beyond this takes in nearly every row.
_LONGEST_REACH = 4.0
# A line search ends when the slope has fallen to this share; conjugate gradients start at the same accuracy.
_ROUGH = 0.03


def improve(
    iterate: Iterate,
    levels: Floats,
    reach: float,
    least_reach: float,
    tol: float,
    is_new: bool,
    start: Floats | None = None,
) -> None:
    """Narrow the zones until no z is `tol` off. z is expected to move by `reach` at most.

    Only the rows within reach of a kink are read, and a stage that moves z further is taken back.
    `start` is the point that gave the iterate's z, if that is not its own.
    """
    design = iterate.design
    point = iterate.point.copy() if start is None else start
    rows, values = design.rows, iterate.values
    zone = min(max(_ZONE_SHARE * reach, tol), 1.0)
    if is_new and values.any():
        anchor = np.empty(len(rows))
        _adopt(iterate.theta, values, levels, max(zone, 2 * tol), anchor)
        iterate.move(rows, anchor)
    for _ in range(_STAGES):
        reach = max(reach, least_reach)
        near = iterate.within(reach + zone, rows, values, levels)
        stage = _Stage(iterate, rows[near], levels, values[near], point, zone, tol)
        if not stage.solve(np.inf if len(near) == len(design.rows) else reach):
            if len(rows) < len(design.rows):
                rows, values = design.rows, design.values(design.rows, point)
            reach = 4 * reach if reach < _LONGEST_REACH else np.inf
            continue
        rows, values, point = stage.rows, stage.values, stage.point
        iterate.theta[rows] = stage.theta
        iterate.point = stage.pull
        iterate.point[0, -1] = point[0, -1]
        if stage.residual <= tol:
            iterate.balance(rows, values, levels, tol)
            return
        zone = max(_NARROWING * zone, 0.5 * tol)
        reach = min(reach, max(2 * stage.moved(), 8 * stage.residual))


class _Stage:
    """The smooth problem of one anchor, over some of the rows, with the others' θ held still."""

    def __init__(
        self,
        iterate: Iterate,
        rows: Integers,
        levels: Floats,
        values: Floats,
        point: Floats,
        zone: float,
        tol: float,
    ) -> None:
        self.design = iterate.design
        self.rows = rows
        self.levels = levels if len(rows) == levels.shape[1] else levels.take(rows, axis=1)
        self.tol = tol
        self.first_values = values
        self.values = values.copy()
        self.point = point.copy()
        self.anchor = iterate.theta[rows]
        self.theta = self.anchor.copy()
        self.rates = self._rates(zone)
        """How fast θ moves with z, within a zone."""
        self.pull = iterate.point.copy()
        """A'θ, which the point equals at the solution, but for b."""
        self.pull[0, -1] = self.design.matrix.bias * iterate.theta.sum()
        self.penalized = np.ones_like(point)
        self.penalized[0, -1] = 0.0
        self.curved = np.zeros(len(rows), bool)
        self.residual = 0.0
        """How far any z is from where θ needs it, at most."""

    def _rates(self, zone: float) -> Floats:
        design, sizes = self.design, np.abs(self.anchor)
        usual_size = max(sizes.sum() / max(np.count_nonzero(sizes), 1), _LEAST_SIZE / design.scale)
        rates = np.empty(len(self.rows))
        limit = self.tol / RATE_ROUNDING
        n_coupled = design.matrix.n_coupled
        _fill_rates(
            self.rows,
            self.levels,
            sizes,
            usual_size,
            zone,
            design.diagonal,
            design.scale,
            n_coupled,
            limit,
            rates,
        )
        return rates

    def moved(self) -> float:
        return spread(self.values - self.first_values)

    def solve(self, reach: float) -> bool:
        """Step until the next anchor is known well enough. Say whether z stayed within reach."""
        system = NewtonSystem(self.design, self.rows, self.rates)
        self._advance(self.values, 0.0)
        rtol = _ROUGH
        for _ in range(_STEPS):
            gradient = self.penalized * self.point - self.pull
            if self._settled(gradient):
                break
            distance = self._step(gradient, system.solve(self.curved, -gradient, rtol))
            if reach < np.inf and (not len(self.rows) or self.moved() > reach):
                return False
            # The last stage must settle. The others need only be nearer their solution than to the QP's.
            if distance <= (self.residual if self.residual > self.tol else 1e-13):
                break
            if distance <= self.residual:
                rtol = max(0.3 * rtol, 1e-8)
        return True

    def _settled(self, gradient: Floats) -> bool:
        """Whether A'θ gives the same z as the point does, and Σθ is as good as 0."""
        design = self.design
        if np.vdot(gradient, gradient) * design.scale > (0.25 * self.tol) ** 2:
            return False
        # What is left of Σθ will be taken from the curved rows, which must move neither b nor z.
        spare = 0.1 * self.tol * self.rates[self.curved].sum()
        if spare:
            spare = min(spare, self.tol / design.diagonal[self.rows[self.curved]].mean())
        rounding = 1e-14 * np.abs(self.theta).sum()
        return bool(abs(gradient[0, -1]) <= design.matrix.bias * (spare + rounding))

    def _step(self, gradient: Floats, direction: Floats) -> float:
        """Minimise along a Newton direction, and return about how far z was from the minimum."""
        change = self.design.values(self.rows, direction)
        penalty_curvature = float(np.vdot(self.penalized * direction, direction))
        first_slope = float(np.vdot(gradient, direction))
        penalty_slope = first_slope + float(self.theta @ change)

        def derivatives(length: float) -> tuple[float, float]:
            slope, curvature = _derivatives(self.anchor, self.rates, self.levels, self.values, change, length)
            return penalty_slope + length * penalty_curvature + slope, penalty_curvature + curvature

        length = _line_minimum(derivatives, first_slope)
        self.point += length * direction
        self._advance(change, length)
        return spread(change) * max(length**0.5, length)

    def _advance(self, change: Floats, length: float) -> None:
        """Add length·change to z, and let θ follow."""
        moves = np.empty(len(self.rows))
        self.curved = np.empty(len(self.rows), bool)
        self.residual = _follow(
            self.anchor, self.rates, self.levels, self.values, change, length, self.theta, moves, self.curved
        )
        self.design.add_rows(self.rows, moves, self.pull)


def _line_minimum(derivatives: Callable[[float], tuple[float, float]], first_slope: float) -> float:
    low, high, following = 0.0, 0.0, 1.0
    for _ in range(LINE_STEPS):
        length = following
        slope, curvature = derivatives(length)
        if abs(slope) <= _ROUGH * abs(first_slope):
            break
        low, high, following = next_length(low, high, length, slope, curvature)
    return length


@lean
def _adopt(theta: Floats, values: Floats, levels: Floats, doubt: float, adopted: Floats) -> None:
    """Move each θ to the level that its z calls for."""
    for i in range(len(theta)):
        hi, mid, lo = levels[HI, i], levels[MID, i], levels[LO, i]
        least = level_at(values[i] + doubt, hi, mid, lo)
        greatest = level_at(values[i] - doubt, hi, mid, lo)
        adopted[i] = min(max(theta[i], least), greatest)


@lean
def _fill_rates(
    rows: Integers,
    levels: Floats,
    sizes: Floats,
    usual_size: float,
    zone: float,
    diagonal: Floats,
    scale: float,
    n_coupled: int,
    limit: float,
    rates: Floats,
) -> None:
    """Write the rates at which θ crosses from one level to the next within a zone."""
    for i in range(len(rows)):
        cost = max(levels[HI, i] - levels[MID, i], levels[MID, i] - levels[LO, i])
        # Where θ stays far below the costs, as with a hard margin, they would leave the kinks too sharp.
        cost = min(cost, 2 * max(sizes[i], usual_size))
        own = max(diagonal[np.uint64(rows[i])], scale)
        gain = 3 * own if rows[i] < n_coupled else np.sqrt(own * scale)
        rates[i] = min(max(cost / zone, TINY), limit / gain)


@lean
def _derivatives(
    anchor: Floats, rates: Floats, levels: Floats, values: Floats, change: Floats, length: float
) -> tuple[float, float]:
    """The losses' slope and curvature along `change`, at z = values + length·change."""
    slope = curvature = 0.0
    hi, mid, lo = levels[HI], levels[MID], levels[LO]
    for i in range(len(anchor)):
        theta = stepped(anchor[i], values[i] + length * change[i], rates[i], hi[i], mid[i], lo[i])
        is_curved = (theta < hi[i]) & (theta != mid[i]) & (theta > lo[i])
        slope -= theta * change[i]
        curvature += rates[i] * change[i] ** 2 * is_curved
    return slope, curvature


@lean
def _follow(
    anchor: Floats,
    rates: Floats,
    levels: Floats,
    values: Floats,
    change: Floats,
    length: float,
    theta: Floats,
    moves: Floats,
    curved: np.ndarray,
) -> float:
    """Update z and θ, note θ's moves and the rows with curvature, and return the residual."""
    residual = 0.0
    hi, mid, lo = levels[HI], levels[MID], levels[LO]
    for i in range(len(anchor)):
        values[i] += length * change[i]
    for i in range(len(anchor)):
        moved = stepped(anchor[i], values[i], rates[i], hi[i], mid[i], lo[i])
        moves[i] = moved - theta[i]
        theta[i] = moved
        residual = larger(residual, abs(moved - anchor[i]) / rates[i])
    for i in range(len(anchor)):
        curved[i] = (theta[i] < hi[i]) & (theta[i] != mid[i]) & (theta[i] > lo[i])
    return residual

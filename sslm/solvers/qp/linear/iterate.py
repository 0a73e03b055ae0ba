"""A candidate solution of the large linear QP, and how far it is from optimal."""

import math
from dataclasses import dataclass

import numpy as np

from sslm.solvers.compiling import inner, larger, lean
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.qp.levels import HI, LO, MID, UNBOUNDED, greatest_value, least_value
from sslm.solvers.qp.linear.design import Design

BALANCE_ROUNDING = 3e-14
"""How far from 0 rounding may leave Σθ, as a share of Σ|θ|."""


@dataclass
class Iterate:
    design: Design
    theta: Floats
    point: Floats
    """A'θ, but for the entry that holds b."""
    values: Floats
    """z, as of the last pass over all rows."""

    @property
    def intercept(self) -> float:
        """b, for the centred rows."""
        return float(self.point[0, -1] * self.design.matrix.bias)

    def move(self, rows: Integers, theta: Floats) -> None:
        """Set these rows' θ, and leave b alone."""
        self._add_rows(rows, theta - self.theta[rows])
        self.theta[rows] = theta

    def recompute_point(self) -> None:
        """Forget the rounding that updates have left in the point."""
        self.point[0, :-1] = self.point[1:] = 0.0
        self._add_rows(self.design.rows, self.theta)

    def _add_rows(self, rows: Integers, weights: Floats) -> None:
        kept = self.point[0, -1]
        self.design.add_rows(rows, weights, self.point)
        self.point[0, -1] = kept

    def within(self, reach: float, rows: Integers, values: Floats, levels: Floats) -> Integers:
        """The positions of the rows whose θ might have to change, if a typical z moved by `reach`."""
        if reach == np.inf:
            return np.arange(len(rows))
        near = np.empty(len(rows), bool)
        _mark_near(rows, values, self.theta, levels, self.design.lengths, reach, near)
        return near.nonzero()[0]

    def is_balanced(self) -> bool:
        rounding = BALANCE_ROUNDING * np.abs(self.theta).sum()
        return not self.design.matrix.bias or abs(self.theta.sum()) <= rounding

    def balance(self, rows: Integers, values: Floats, levels: Floats, tol: float) -> None:
        """Bring Σθ to 0, if those of these rows that are within `tol` of a kink can move that far."""
        if not self.is_balanced():
            own = self.theta[rows], values, levels.take(rows, axis=1)
            theta = np.empty(len(rows))
            if balancing_shift(*own, self.theta.sum(), self.design.scale, tol / 64, tol, theta)[1]:
                self.move(rows, theta)

    def shift(self, change: float) -> None:
        """Add to b."""
        if change:
            self.point[0, -1] += change / self.design.matrix.bias


def spread(change: Floats) -> float:
    """How far all but a few rows move."""
    return 3 * math.sqrt(change @ change / max(len(change), 1))


@inner
def stepped(theta: float, z: float, rate: float, hi: float, mid: float, lo: float) -> float:
    """Where θ comes to rest if it moves by `rate` for each unit that z is off its kink."""
    above = min(theta + rate * (-1.0 - z), hi)
    return above if above > mid else min(max(theta + rate * (1.0 - z), lo), mid)


@inner
def violation(theta: float, z: float, hi: float, mid: float, lo: float) -> float:
    """How far z is from where θ needs it; if negative, how far z may move before θ has to."""
    distance = larger(least_value(theta, hi, mid, 0.0) - z, z - greatest_value(theta, mid, lo, 0.0))
    return UNBOUNDED if (theta > hi) | (theta < lo) else distance


@lean
def _mark_near(
    rows: Integers,
    values: Floats,
    theta: Floats,
    levels: Floats,
    lengths: Floats,
    reach: float,
    near: np.ndarray,
) -> None:
    for position in range(len(rows)):
        i = np.uint64(rows[position])
        off = violation(theta[i], values[position], levels[HI, i], levels[MID, i], levels[LO, i])
        near[position] = off > -reach * lengths[i]


@inner
def row_gap(theta: float, z: float, hi: float, mid: float, lo: float) -> float:
    """A row's share of the duality gap: one term for each kink."""
    upper, lower = max(theta, mid), min(theta, mid)
    first = larger((hi - upper) * (-1.0 - z), (mid - upper) * (-1.0 - z))
    return first + larger((mid - lower) * (1.0 - z), (lo - lower) * (1.0 - z))


@inner
def relative_gap(theta: Floats, values: Floats, levels: Floats) -> float:
    """The duality gap, as a share of Σ|θ|. An SVM's objective is between half of Σ|θ| and all of it."""
    gap = mass = 0.0
    for i in range(len(theta)):
        gap += row_gap(theta[i], values[i], levels[HI, i], levels[MID, i], levels[LO, i])
        mass += abs(theta[i])
    return gap / mass if mass else 0.0


@inner
def _fill_shifted(
    theta: Floats, values: Floats, levels: Floats, rate: float, shift: float, moved: Floats
) -> float:
    """Write each row's own answer to a shift in b, taking its θ as right for now. Return Σθ's change."""
    change = 0.0
    for i in range(len(theta)):
        hi, mid, lo = levels[HI, i], levels[MID, i], levels[LO, i]
        z = min(max(values[i], least_value(theta[i], hi, mid, 0.0)), greatest_value(theta[i], mid, lo, 0.0))
        moved[i] = stepped(theta[i], z + shift, rate, hi, mid, lo)
        change += moved[i] - theta[i]
    return change


@lean
def balancing_shift(
    theta: Floats,
    values: Floats,
    levels: Floats,
    excess: float,
    scale: float,
    least: float,
    most: float,
    moved: Floats,
) -> tuple[float, bool]:
    """Take `excess` off Σθ, from the rows that the smallest shift in b would move, and write θ to `moved`.

    Return that shift, to within a factor of two, and whether it is within `most`. If not, `moved` is void.
    """
    shift = math.copysign(least, excess)
    while abs(shift) <= min(most, 2.0):
        share = -_fill_shifted(theta, values, levels, 1 / scale, shift, moved) / excess
        if share >= 1 - 1e-9:
            if share > 1 + 1e-9:
                for i in range(len(theta)):
                    moved[i] = theta[i] + (moved[i] - theta[i]) / share
            return shift, True
        shift *= 2
    return shift, False

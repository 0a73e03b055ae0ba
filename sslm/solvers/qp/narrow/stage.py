"""One stage: Newton steps on the smooth problem in which α = clip(anchor + rate·(1 − margin), 0, cost)."""

import math
from typing import NamedTuple

from sslm.solvers.compiling import ZERO, inner, larger, merged
from sslm.solvers.interface import Floats
from sslm.solvers.qp.line_search import LINE_STEPS, next_length
from sslm.solvers.qp.narrow.rows import InPlay
from sslm.solvers.qp.narrow.system import System, list_changes, solve_in_place, update_sum
from sslm.solvers.vectors import add_row, copy, dot, drain_rows

_STEPS = 50
# Factoring the system takes as long as reading a row for this many of its entries.
_SQUARED_COLUMNS_PER_ROW = 8
_SETTLED_SHARE = 1e-3
# A line search ends when the slope has fallen to this share.
_ROUGH = 0.1


class Fit(NamedTuple):
    point: Floats
    pull: Floats  # Σ α·a. At the solution it equals the point, but is 0 in the place of b.
    downhill: Floats
    direction: Floats
    work_left: Floats  # one number: rows that may yet be read


class Outcome(NamedTuple):
    residual: float  # how far any margin is from where its α needs it, at most
    moved: float  # how far all but a few margins have moved
    n_steps: int
    n_curved: int


@merged
def run_stage(
    fit: Fit, rows: InPlay, count: int, system: System, cost: float, rate: float, tol: float
) -> Outcome:
    """Anchor α where it is, and step until the next anchor is known well enough."""
    copy(rows.alpha, rows.anchor, count)
    n_steps = n_curved = 0
    moved = distance = 0.0
    while True:
        residual = _follow(fit, rows, count, cost, rate)
        # The last stage must settle. The others need only be nearer their solution than to the SVM's.
        is_near_enough = n_steps > 0 and tol < residual and distance <= residual
        if is_near_enough or n_steps == _STEPS or fit.work_left[0] < 0:
            break
        n_curved, n_changed = list_changes(system, rows, count, cost)
        update_sum(system, rows, n_changed)
        if n_steps > 0 and distance < _SETTLED_SHARE * tol:
            break
        for k in range(len(fit.point)):
            fit.direction[k] = fit.downhill[k] / rate
        solve_in_place(system, rate, fit.direction)
        length, spread = _step(fit, rows, count, cost, rate)
        moved += length * spread
        distance = max(length, math.sqrt(length)) * spread
        n_steps += 1
        fit.work_left[0] -= count + len(fit.point) ** 2 / _SQUARED_COLUMNS_PER_ROW
    return Outcome(residual, moved, n_steps, n_curved)


@inner
def _follow(fit: Fit, rows: InPlay, count: int, cost: float, rate: float) -> float:
    """Let α, the pull and the way downhill follow the margins. Return the residual."""
    margins, alpha, anchor, change = rows.margins, rows.alpha, rows.anchor, rows.change
    farthest = 0.0
    for j in range(count):
        new = min(max(anchor[j] + rate * (1.0 - margins[j]), 0.0), cost)
        change[j] = new - alpha[j]
        alpha[j] = new
        farthest = larger(farthest, abs(new - anchor[j]))
    for k in range(len(fit.point)):
        fit.pull[k] += dot(rows.columns[k], change, count)
        fit.downhill[k] = fit.pull[k] - fit.point[k]
    fit.downhill[-1] = fit.pull[-1]
    return farthest / rate


@inner
def _step(fit: Fit, rows: InPlay, count: int, cost: float, rate: float) -> tuple[float, float]:
    """Minimise along the direction. Return the length, and how far a length of 1 moves most margins."""
    width, change = len(fit.point), rows.change
    first_slope = -dot(fit.downhill, fit.direction, width)
    penalty_curvature = dot(fit.direction, fit.direction, width - 1)
    write_margins(fit.direction, rows, count, change, fit.downhill)
    penalty_slope = first_slope + dot(rows.alpha, change, count)
    low, high, following, length = 0.0, 0.0, 1.0, 1.0
    for _ in range(LINE_STEPS):
        length = following
        slope, curvature = _derivatives(rows, count, cost, rate, length)
        slope += penalty_slope + length * penalty_curvature
        if abs(slope) <= _ROUGH * abs(first_slope):
            break
        low, high, following = next_length(low, high, length, slope, curvature + penalty_curvature)
    add_row(length, fit.direction, fit.point, ZERO, width)
    add_row(length, change, rows.margins, ZERO, count)
    return length, 3.0 * math.sqrt(dot(change, change, count) / count)


@inner
def write_margins(point: Floats, rows: InPlay, count: int, margins: Floats, scratch: Floats) -> None:
    for j in range(count):
        margins[j] = 0.0
    copy(point, scratch, len(point))
    drain_rows(scratch, rows.columns, margins[:count])


@inner
def _derivatives(rows: InPlay, count: int, cost: float, rate: float, length: float) -> tuple[float, float]:
    """The losses' slope and curvature at this length along `change`."""
    margins, anchor, change = rows.margins, rows.anchor, rows.change
    slope = curvature = 0.0
    for j in range(count):
        unclipped = anchor[j] + rate * (1.0 - margins[j] - length * change[j])
        slope -= min(max(unclipped, 0.0), cost) * change[j]
        curvature += change[j] * change[j] if (unclipped > 0.0) & (unclipped < cost) else 0.0
    return slope, rate * curvature

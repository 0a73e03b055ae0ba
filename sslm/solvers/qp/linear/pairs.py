"""Solves an SVM on some rows of a wide sparse matrix, by coordinate descent in one compiled call.

No row is copied and nothing takes time in the number of columns, so many small pairs of classes stay cheap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sslm.solvers.compiling import inner, lean, span
from sslm.solvers.interface import Floats, Integers, Matrix
from sslm.solvers.qp.levels import (
    HI,
    LO,
    MID,
    UNBOUNDED,
    hinge_levels,
    intercept_range,
)
from sslm.solvers.qp.linear.coordinates import PAUSED, SOLVED, Descent, begin, gather, sweep
from sslm.solvers.qp.linear.design import Design
from sslm.solvers.qp.linear.entries import Entries, add_row, value
from sslm.solvers.qp.linear.iterate import BALANCE_ROUNDING, balancing_shift
from sslm.solvers.qp.linear.program import (
    DEFAULT_GAP,
    DEFAULT_TOL,
    LinearProgram,
    allowed_by_default,
    least_shift_and_violation,
    next_aim,
)

_UNSOLVED = -1.0
# Past these, descent has stalled. A pass is allowed more rows than it has, since `sweep` charges extra.
_ROUNDS, _PASSES, _PASS_ROWS = 12, 100, 1000


class PairFit(NamedTuple):
    columns: Integers
    weights: Floats  # of those columns
    intercept: float
    objective: float


class _Arrays(NamedTuple):
    """These are indexed by the matrix's rows, but for the last two."""

    theta: Floats
    levels: Floats
    diagonal: Floats
    order: Integers
    point: Floats


class PairSolver:
    def __init__(self, features: Matrix, fit_intercept: bool, progress: Callable[[str], None]) -> None:
        self._features, self._fit_intercept, self._progress = features, fit_intercept, progress
        n_rows = features.shape[0]
        design = Design(features, n_rows, 0, fit_intercept, lambda: None)
        self._descent = Descent.of(design, seed=0)
        self._arrays = _Arrays(
            np.empty(n_rows), np.empty((3, n_rows)), design.diagonal, design.rows, design.new_point()
        )
        self._columns = np.empty(design.n_columns + 1, np.int64)
        self._weights = np.empty(design.n_columns + 1)

    def solve(self, negatives: Integers, positives: Integers, cost: float) -> PairFit:
        """The fit to the default tolerance of the large solver."""
        rows = np.concatenate([negatives, positives])
        objective, intercept, count = _solve(
            self._descent, self._arrays, rows, len(negatives), cost, self._columns, self._weights
        )
        if objective == _UNSOLVED:
            return self._solve_by_rounds(rows, len(negatives), cost)
        return PairFit(self._columns[:count].copy(), self._weights[:count].copy(), intercept, objective)

    def _solve_by_rounds(self, rows: Integers, n_negative: int, cost: float) -> PairFit:
        """For a pair on which descent has stalled: the whole solver has Newton steps too."""
        features, labels = self._features[rows], np.where(np.arange(len(rows)) < n_negative, -1.0, 1.0)
        program = LinearProgram(features, len(rows), 0, self._fit_intercept, None, self._progress)
        theta, values = np.empty((2, len(rows)))
        intercept = program.solve(hinge_levels(labels, cost), 0.0, 0, theta, values)
        weights = theta @ features
        objective = weights @ weights / 2 + cost * np.maximum(1 - labels * values, 0).sum()
        return PairFit(weights.nonzero()[0], weights[weights != 0], intercept, float(objective))


@lean
def _solve(
    descent: Descent,
    arrays: _Arrays,
    rows: Integers,
    n_negative: int,
    cost: float,
    columns: Integers,
    weights: Floats,
) -> tuple[float, float, int]:
    """Return the objective, b, and the number of columns and weights written."""
    theta, levels, point, totals = arrays.theta, arrays.levels, arrays.point, descent.tally[0]
    for i, row in enumerate(rows):
        mid = levels[MID, row] = -cost if i < n_negative else cost
        theta[row], levels[HI, row], levels[LO, row] = 0.0, max(mid, 0.0), min(mid, 0.0)
    totals["excess"] = totals["mass"] = 0.0
    aim, work, objective = 0.5 * DEFAULT_TOL, _PASSES * (len(rows) + _PASS_ROWS), _UNSOLVED
    order = arrays.order[: len(rows)]
    for _ in range(_ROUNDS):
        for i, row in enumerate(rows):
            order[i] = row
        begin(descent, order, theta, levels, arrays.diagonal, UNBOUNDED, totals["excess"], totals["mass"])
        ending = sweep(descent, order, theta, point, aim, DEFAULT_GAP, work)
        work -= totals["work"]
        if ending == PAUSED:
            break
        if ending == SOLVED and _balance(descent, arrays, order[: totals["n_rows"]], aim):
            violation, allowed, objective_now = _check(descent, point, rows)
            if violation <= allowed:
                objective = objective_now
                break
            aim = next_aim(aim, allowed)
        elif ending == SOLVED:
            aim *= 0.5
    intercept = point[0, -1] * descent.matrix.bias
    point[0, -1] = 0.0
    return objective, intercept, _take_weights(descent.matrix, rows, point[0], columns, weights)


@inner
def _balance(descent: Descent, arrays: _Arrays, rows: Integers, tol: float) -> bool:
    """Bring Σθ to 0 and leave b alone, if rows within `tol` of a kink can move that far. Say whether."""
    totals = descent.tally[0]
    if not descent.matrix.bias or abs(totals["excess"]) <= BALANCE_ROUNDING * totals["mass"]:
        return True
    theta, values, moved = gather(descent, rows)
    _, is_possible = balancing_shift(
        theta, values, descent.levels, totals["excess"], descent.scale, tol / 64, tol, moved
    )
    if is_possible:
        kept = arrays.point[0, -1]
        for i, row in enumerate(rows):
            if moved[i] != theta[i]:
                add_row(descent.matrix, row, moved[i] - theta[i], arrays.point)
                descent.table[row]["theta"] = arrays.theta[row] = moved[i]
        arrays.point[0, -1], totals["excess"] = kept, 0.0
    return is_possible


@inner
def _check(descent: Descent, point: Floats, rows: Integers) -> tuple[float, float, float]:
    """Give b its best shift. Return the violation of all rows, the one that would do, and the objective."""
    matrix, levels = descent.matrix, descent.levels
    for row in rows:
        descent.table[row]["z"] = value(matrix, row, point)
    theta, values, _ = gather(descent, rows)
    up, down = intercept_range(theta, values, levels, 0.0)
    shift, violation = least_shift_and_violation(up, down, matrix.bias > 0)
    if matrix.bias:
        point[0, -1] += shift / matrix.bias
    objective = 0.0
    for i in range(len(rows)):
        values[i] += shift
        mid = levels[MID, i]
        objective += 0.5 * theta[i] * values[i] + max(abs(mid) - mid * values[i], 0.0)
    return violation, allowed_by_default(violation, theta, values, levels), objective


@inner
def _take_weights(matrix: Entries, rows: Integers, vector: Floats, columns: Integers, weights: Floats) -> int:
    """Move the entries that these rows have left in `vector` to `columns` and `weights`. Count them."""
    count = 0
    for row in rows:
        for entry in span(matrix.indptr[row], matrix.indptr[row + 1]):
            column = matrix.indices[entry]
            columns[count], weights[count] = column, vector[column]
            count += vector[column] != 0.0
            vector[column] = 0.0
    return count

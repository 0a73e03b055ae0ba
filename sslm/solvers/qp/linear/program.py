"""The rounds of the large linear solver.

Each round improves the rows near a kink, by coordinate descent or by Newton steps, and then checks the
optimality condition on every row. A row is *near* if z could bring it to a kink by moving as far as expected,
and that distance is the *reach*.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sslm.errors import ConvergenceError
from sslm.solvers.compiling import inner, lean
from sslm.solvers.interface import Floats, Matrix
from sslm.solvers.qp.active_set.solver import WORST_TOLERANCE
from sslm.solvers.qp.active_set.workspace import EPSILON
from sslm.solvers.qp.levels import HI, LO, intercept_and_violation, intercept_range
from sslm.solvers.qp.linear import coordinates
from sslm.solvers.qp.linear.design import Design
from sslm.solvers.qp.linear.iterate import Iterate, relative_gap, spread

DEFAULT_TOL, DEFAULT_GAP = 1e-2, 1e-4
"""Given no tolerance, a solution's violation and its relative duality gap are at most these."""
# Or the violation is at most this.
_EXACT = 1e-6
# Small costs give a nearly flat z, which must still rank the rows: the violation is at most this share of
# z's standard deviation.
_DEVIATION_SHARE = 0.03
# With more columns, coordinate descent goes first. It gets about the work that Newton steps would need.
_NEWTON_COLUMNS = 256
_LEAST_DESCENT_PASSES, _MOST_DESCENT_PASSES, _DESCENT_ROUNDS = 15, 400, 20
# However few the rows, a pass counts as reading this many entries.
_LEAST_PASS_ENTRIES = 100_000
# On many rows, Newton steps start from a sample's rough solution. Most rows are then far from a kink.
_LEAST_ROWS_TO_SAMPLE, _ROWS_PER_SAMPLED, _SAMPLED_PER_COLUMN = 10_000, 24, 40
_SAMPLE_TOL, _LEAST_SCORE_SIZE = 0.2, 6.0
_ROUND_LIMIT = 60


@lean
def allowed_by_default(violation: float, theta: Floats, values: Floats, levels: Floats) -> float:
    """The violation that would do, for a solution that has this one."""
    total = squares = 0.0
    for value in values:
        total += value - values[0]
        squares += (value - values[0]) ** 2
    deviation = max(squares / len(values) - (total / len(values)) ** 2, 0.0) ** 0.5
    allowed = min(DEFAULT_TOL, _DEVIATION_SHARE * deviation)
    gap = relative_gap(theta, values, levels)
    if gap > 0:
        allowed = min(allowed, violation * DEFAULT_GAP / gap)
    return max(allowed, _EXACT)


@inner
def next_aim(aim: float, allowed: float) -> float:
    """After a round that did as it was asked, ask for more, but not for far more at once."""
    wanted = min(0.5 * allowed, 0.7 * aim)
    return max(wanted, 0.1 * aim, 0.1 * allowed)


@inner
def least_shift_and_violation(up: float, down: float, fit_intercept: bool) -> tuple[float, float]:
    """For a rough solution, where the middle of b's range would take all rows but two off their kinks."""
    shift, violation = intercept_and_violation(up, down, fit_intercept)
    return min(max(down, 0.0), up) if violation > 0 and fit_intercept else shift, violation


@dataclass
class _Plan:
    """What the next round should do."""

    reach: float
    aim: float
    """The violation to work down to."""
    least_reach: float = 0.0

    def revise(self, violation: float, allowed: float, moved: float, is_balanced: bool) -> None:
        """Learn from a round that moved z this far, and failed the check."""
        if is_balanced and violation <= 4 * self.aim:
            self.aim = next_aim(self.aim, allowed)
        else:
            # Rows that were left out went wrong. Leave out fewer each time, and in the end none.
            self.least_reach = max(2 * self.least_reach, min(0.25 * violation, moved), 2 * self.aim)
        expected = min(violation, moved) if is_balanced else moved
        self.reach = max(expected, 4 * self.aim)


class LinearProgram:
    def __init__(
        self,
        features: Matrix,
        n_rows: int,
        n_coupled: int,
        fit_intercept: bool,
        tol: float | None,
        progress: Callable[[str], None],
        origin: Floats | None = None,
    ) -> None:
        """The kernel is ⟨s − origin, t − origin⟩, over the first `n_rows` of the features."""
        self.fit_intercept = fit_intercept
        self.tol = tol or DEFAULT_TOL
        self._tol_given = bool(tol)
        self.relative_gap = DEFAULT_GAP * (self.tol / DEFAULT_TOL) ** 2
        self._progress = progress
        self._count = 0
        self._status = f"reading {n_rows:,} rows"
        self.design = Design(
            features, n_rows, n_coupled, fit_intercept, lambda: progress(self._status), origin
        )
        self.forget()

    def forget(self) -> None:
        design, n_rows = self.design, len(self.design.rows)
        self._iterate = Iterate(design, np.zeros(n_rows), design.new_point(), np.zeros(n_rows))
        self._plan = _Plan(reach=np.inf, aim=0.5 * self.tol)
        # The first QP on which coordinate descent is tried. Each time that it stalls, it waits longer.
        self._descend_from = 0 if design.n_columns > _NEWTON_COLUMNS else np.inf
        self._stalls = 0

    def solve(self, levels: Floats, coupling: float, slot: int, theta: Floats, values: Floats) -> float:
        design, iterate, plan = self.design, self._iterate, self._plan
        self._recouple(coupling)
        self._count += 1
        name = self._status = f"QP {self._count:,} over {len(theta):,} rows"
        first_values = iterate.values
        work_limit = design.work + self._descent_work()
        for turn in range(_ROUND_LIMIT):
            self._improve(levels, turn, work_limit)
            before = iterate.values
            shift, violation, allowed = self._check(levels, values)
            is_balanced = iterate.is_balanced()
            if is_balanced and violation <= allowed:
                iterate.shift(shift)
                iterate.values += shift
                # The next QP will probably move z as far as this one did.
                reach = spread(iterate.values - first_values) + 2 * allowed
                self._plan = _Plan(reach, aim=min(0.5 * allowed, 2 * plan.aim))
                theta[:] = iterate.theta
                return iterate.intercept + float(design.offset @ iterate.point[0, :-1])
            plan.revise(violation, allowed, spread(iterate.values - before), is_balanced)
            self._status = f"{name}, violation {violation:.1g}"
        raise ConvergenceError(
            f"A QP over {len(theta):,} rows stopped at a violation of {violation:.1g}, not {allowed:.1g}. "
            "Scale the features, lower the costs, or raise tol."
        )

    def _descent_work(self) -> int:
        """The rows that coordinate descent may read for one QP. A Newton step factors a matrix of `size`."""
        design, n_rows = self.design, len(self.design.rows)
        size = min(n_rows, design.n_columns)
        passes = size**3 // (3 * n_rows * design.row_size)
        passes = min(max(passes, _LEAST_DESCENT_PASSES), _MOST_DESCENT_PASSES)
        return passes * (n_rows + _LEAST_PASS_ENTRIES // design.row_size)

    def _improve(self, levels: Floats, turn: int, work_limit: int) -> None:
        plan = self._plan
        descends = self._count >= self._descend_from
        if descends and self.design.work < work_limit and turn < _DESCENT_ROUNDS:
            reach = max(plan.reach, plan.least_reach)
            gap = np.inf if self._tol_given or plan.aim <= _EXACT else DEFAULT_GAP
            coordinates.descend(self._iterate, levels, reach, plan.aim, gap, work_limit)
            return
        if descends:
            self._descend_from = self._count + 4**self._stalls
            self._stalls += 1
            plan.least_reach = 0.0
        from sslm.solvers.qp.linear import newton  # It loads scipy.linalg.

        is_first = not (turn or self._iterate.values.any())
        start = self._start_from_sample(levels) if is_first else None
        newton.improve(self._iterate, levels, plan.reach, plan.least_reach, plan.aim, not turn, start)

    def _start_from_sample(self, levels: Floats) -> Floats | None:
        """The point that solves the QP on a sample of the rows, if that is worth having. It sets z too."""
        design, n_rows = self.design, len(self.design.rows)
        n_sampled = max(n_rows // _ROWS_PER_SAMPLED, _SAMPLED_PER_COLUMN * design.n_columns)
        is_large = n_rows >= max(_LEAST_ROWS_TO_SAMPLE, 4 * n_sampled)
        # A sample would miss the few rows that cost far more than the others.
        if not is_large or design.matrix.n_coupled or np.ptp(levels[HI] - levels[LO]):
            return None
        rows = np.random.default_rng(0).choice(n_rows, n_sampled, replace=False)
        sample = LinearProgram(
            design.features[rows], n_sampled, 0, self.fit_intercept, _SAMPLE_TOL, self._progress
        )
        sample_levels = levels.take(rows, axis=1) * (n_rows / n_sampled)
        intercept = sample.solve(sample_levels, 0.0, 0, np.empty(n_sampled), np.empty(n_sampled))
        point = sample._iterate.point
        if self.fit_intercept:
            point[0, -1] = (intercept + design.matrix.center @ point[0, :-1]) / design.matrix.bias
        self._iterate.values = design.values(design.rows, point)
        # The sample's z is off by about √(columns / rows) of its own size.
        size = max(_LEAST_SCORE_SIZE, spread(self._iterate.values))
        self._plan.reach = 1.5 * size * (design.n_columns / n_sampled) ** 0.5
        return point

    def _check(self, levels: Floats, values: Floats) -> tuple[float, float, float]:
        """Write z with the best shift of b. Return that shift, the violation, and the one that would do."""
        design, iterate = self.design, self._iterate
        rounding = 4 * EPSILON * float(np.abs(iterate.theta) @ design.diagonal)
        if rounding > 0.01 * self._plan.aim:
            # The model is made from θ, and the updates of the point may have drifted from that.
            iterate.recompute_point()
        iterate.values = design.values(design.rows, iterate.point)
        up, down = intercept_range(iterate.theta, iterate.values, levels, 0.0)
        rule = intercept_and_violation if self._tol_given else least_shift_and_violation
        shift, violation = rule(up, down, self.fit_intercept)
        np.add(iterate.values, shift, out=values)
        allowed = (
            self.tol if self._tol_given else allowed_by_default(violation, iterate.theta, values, levels)
        )
        # As in the small solver, rounding in Qθ may loosen the tolerance, up to a point.
        return shift, violation, max(allowed, min(rounding, WORST_TOLERANCE))

    def _recouple(self, coupling: float) -> None:
        design, iterate = self.design, self._iterate
        if design.matrix.n_coupled and coupling**0.5 != design.matrix.root:
            design.recouple(coupling)
            coupled = design.rows[: design.matrix.n_coupled]
            pull = design.new_point()
            design.add_rows(coupled, iterate.theta[coupled], pull)
            iterate.point[1] = pull[1]
            iterate.values[coupled] = design.values(coupled, iterate.point)

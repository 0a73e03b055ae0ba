"""The rounds of the working-set solver."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sslm.errors import ConvergenceError
from sslm.solvers.blocks import row_blocks
from sslm.solvers.compiling import lean
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.kernels import GaussianKernel
from sslm.solvers.qp.active_set.solver import SLACK
from sslm.solvers.qp.levels import HI, LO, MID, greatest_value, intercept_and_violation, least_value
from sslm.solvers.qp.pairwise import step_pairs
from sslm.solvers.qp.working_set import all_rows, cache
from sslm.solvers.qp.working_set.block import FACTORED_ROWS, Block

# A round takes from each side at least this many of the violators, and up to three times as many.
_VIOLATORS = 96
_MOST_KINK_ROWS = 6000
# A round reduces its working set's violation to this share of the worst.
_ROUND_SHARE = 0.1
# An inner solve aims a little below the tolerance, so that rounding cannot fail the check.
_INNER_SHARE = 0.9
# With more rows than this, those far from a kink are set aside once the others are at most this share.
_SHRINKING_ROWS = 6000
_SHRINKING_SHARE = 0.4
# Rows moved between reports of progress, times the rows that each one updates.
_SLICE_ENTRIES = 1 << 28
# Scaling scales the fields' rounding too, so it is done only where it saves much.
_LEAST_SCALED_ROWS = 100
_ROUND_LIMIT = 20_000
# If at most this share of the rows are support vectors, the rounds cost less than the whole of K does.
_FEW_SUPPORT_SHARE = 0.24
# A sample forecasts that share, which falls as about this power of the rows. On few rows it would not pay.
_SAMPLE_ROWS, _SHARE_DECAY, _LEAST_ROWS_TO_SAMPLE = 160, 0.3, 800
_SAMPLE_TOL, _SAMPLE_STEPS = 0.1, 3 * _SAMPLE_ROWS


class _Check(NamedTuple):
    """The optimality condition on every row."""

    least: Floats  # the least b that each row accepts
    greatest: Floats
    intercept: float
    violation: float

    @property
    def on_kink(self) -> np.ndarray:
        return np.equal(self.least, self.greatest)

    def sides(self) -> tuple[Floats, Floats]:
        """How far each z is too low, and how far too high."""
        return self.least - self.intercept, self.intercept - self.greatest


def _check(theta: Floats, field: Floats, levels: Floats, fit_intercept: bool) -> _Check:
    least, greatest = np.empty((2, len(theta)))
    _accepted_intercepts(theta, field, levels, SLACK * np.abs(theta).sum(), least, greatest)
    return _Check(least, greatest, *intercept_and_violation(least.max(), greatest.min(), fit_intercept))


class WorkingSetProgram:
    def __init__(
        self,
        kernel: GaussianKernel,
        n_coupled: int,
        fit_intercept: bool,
        tol: float,
        progress: Callable[[str], None] = lambda _: None,
        crowded_tol: float | None = None,
        cache_bytes: int | None = None,
    ) -> None:
        """`crowded_tol` replaces `tol` where the kink rows cannot be factored, and digits are slow."""
        self.kernel = kernel
        self.n_coupled = n_coupled
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.crowded_tol = crowded_tol or tol
        self.progress = progress
        self._cache_bytes = cache_bytes or cache.CACHE_BYTES
        self.cache = cache.KernelCache(kernel, self._cache_bytes)
        self._steps_all_rows = fit_intercept and not n_coupled and all_rows.suits(self.cache)
        self._wants_whole: bool | None = None
        """Decided when the first working set is needed, since that may take a trial fit."""
        self._is_whole = False
        """Whether all of K has been computed. The working set is then all the rows."""
        self._status = ""
        self.forget()

    def forget(self) -> None:
        self.theta = np.zeros(self.kernel.n_rows)
        self.field = np.zeros(self.kernel.n_rows)
        """Kθ."""
        self.coupled_field = np.zeros(self.n_coupled)
        """(K + 1)θ, over the coupled rows alone."""
        self._values: Floats | None = None
        if not self._is_whole:
            self.block = Block(self.kernel)

    def solve(self, levels: Floats, coupling: float, slot: int, theta: Floats, values: Floats) -> float:
        if self._values is not None:
            start = self._warm_start(levels, self._values)
            self._scale_towards(start)
            self._move(np.arange(len(theta)), start, levels)
        intercept = self._converge(levels, coupling)
        self._values = self._q_times_theta(coupling) + intercept
        theta[:] = self.theta
        values[:] = self._values
        return intercept

    def _converge(self, levels: Floats, coupling: float) -> float:
        """Improve θ until every row passes the optimality condition, and return b."""
        if self._steps_all_rows:
            all_rows.step(self.cache, levels, self.theta, self.field, _INNER_SHARE * self.tol)
        for turn in range(_ROUND_LIMIT):
            field = self._q_times_theta(coupling)
            check = _check(self.theta, field, levels, self.fit_intercept)
            can_factor = np.count_nonzero(check.on_kink) <= FACTORED_ROWS and not self.block.has_stalled
            tol = self.tol if can_factor else self.crowded_tol
            if check.violation <= tol:
                return check.intercept
            self._status = f"violation {check.violation:.1g}, stopping at {tol:g}"
            self.progress(self._status)
            if (near := self._few_near_rows(check)) is not None:
                self._move(near, self._solve_part(near, levels, coupling), levels)
                continue
            rough_tol = self._renew_block(check, levels, _INNER_SHARE * tol, turn)
            self.block.recouple(self.n_coupled, coupling)
            improved = self.block.improve(
                levels, self.theta, field, self.fit_intercept, rough_tol, 0.5 * self.tol
            )
            self._move(self.block.rows, improved, levels)
        raise ConvergenceError(
            f"A QP over {self.kernel.n_rows:,} rows stopped at a violation of {check.violation:.1g}, "
            f"not {self.tol:g}: raise tol, or lower the costs."
        )

    def _few_near_rows(self, check: _Check) -> Integers | None:
        """The rows that may still have to move, if they are few enough to be worth solving for alone."""
        if self.kernel.n_rows <= _SHRINKING_ROWS:
            return None
        near = (np.maximum(*check.sides()) > -check.violation).nonzero()[0]
        return near if len(near) <= _SHRINKING_SHARE * self.kernel.n_rows else None

    def _renew_block(self, check: _Check, levels: Floats, tol: float, turn: int) -> float | None:
        """Choose the working set. Return the violation for its pairwise steps, or None if they crawl."""
        if self._wants_whole is None:
            self._wants_whole = _wants_whole_matrix(self.kernel, levels)
        if not self._wants_whole:
            self.block.include(_choose(check, turn))
            return max(tol, _ROUND_SHARE * check.violation)
        if not self._is_whole:
            self._is_whole = True
            self.cache.fill()
            self.block = Block(self.kernel, self.cache.rows.copy() if self.n_coupled else self.cache.rows)
        return None if self._steps_all_rows else tol

    def _q_times_theta(self, coupling: float) -> Floats:
        field = self.field.copy()
        field[: self.n_coupled] += coupling * self.coupled_field
        return field

    def _solve_part(self, rows: Integers, levels: Floats, coupling: float) -> Floats:
        """These rows' best θ with the others' held still, whose z then need not be kept up to date."""
        coupled = rows[rows < self.n_coupled]
        spare_bytes = max(self._cache_bytes - self.cache.used_bytes, self._cache_bytes // 2)
        tol, crowded_tol = _INNER_SHARE * self.tol, _INNER_SHARE * self.crowded_tol
        part = WorkingSetProgram(
            self.kernel.on(rows),
            len(coupled),
            self.fit_intercept,
            tol,
            self.progress,
            crowded_tol,
            spare_bytes,
        )
        part.theta, part.field = self.theta[rows], self.field[rows]
        part.coupled_field = self.coupled_field[coupled]
        part._converge(levels.take(rows, axis=1), coupling)
        return part.theta

    def _warm_start(self, levels: Floats, values: Floats) -> Floats:
        """Move θ to the new levels that the old z calls for, then zero rows near a kink until Σθ = 0."""
        doubt = 2 * self.crowded_tol
        least = np.choose(np.digitize(values + doubt, [-1, 1]), levels)
        greatest = np.choose(np.digitize(values - doubt, [-1, 1]), levels)
        theta = self.theta.clip(least, greatest)
        if self.fit_intercept:
            excess = theta.sum()
            rows = (theta * excess > 0).nonzero()[0]
            distances = np.abs(np.abs(values[rows]) - 1)
            rows = rows[np.argsort(distances, kind="stable")]
            sizes = np.abs(theta[rows])
            kept = np.cumsum(sizes) - abs(excess)
            theta[rows] = np.sign(excess) * kept.clip(0, sizes)
        return theta

    def _scale_towards(self, theta: Floats) -> None:
        """A new cost scales most of θ alike. Scaling the fields with it saves those rows of the kernel."""
        rows = (self.theta * theta > 0).nonzero()[0]
        ratios = theta[rows] / self.theta[rows]
        factor = np.sort(ratios)[len(rows) // 2] if len(rows) else 1.0
        scaled = rows[ratios == factor]
        if factor != 1 and len(scaled) > max(_LEAST_SCALED_ROWS, int(np.count_nonzero(ratios == 1))):
            for array in (self.theta, self.field, self.coupled_field):
                array *= factor
            self.theta[scaled] = theta[scaled]  # They differ by rounding alone.

    def _move(self, rows: Integers, theta: Floats, levels: Floats) -> None:
        """Set these rows' θ, and bring the fields up to date."""
        changes = theta - self.theta[rows]
        self.theta[rows] = theta
        moved = changes.nonzero()[0]
        rows, changes = rows[moved], changes[moved]
        # A row that has come to a level will probably stay, unless there are more QPs with other levels.
        may_return = theta[moved] != 0
        if self._values is None:
            may_return = (theta[moved] != levels.take(rows, axis=1)).all(axis=0)
        for part in row_blocks(len(rows), self.kernel.n_rows, _SLICE_ENTRIES):
            self.progress(self._status)
            self.cache.add_rows(rows[part], changes[part], self.field, may_return[part])
        if self.n_coupled:
            coupled = rows < self.n_coupled
            self.coupled_field += changes[coupled].sum()
            self.kernel.add_rows(rows[coupled], changes[coupled], self.coupled_field)


def _wants_whole_matrix(kernel: GaussianKernel, levels: Floats) -> bool:
    """The wider the rows, the more of them are support vectors as a rule. A sample finds the exceptions."""
    if kernel.n_rows > min(600 + 6 * kernel.features.shape[1], 3000):
        return False
    return kernel.n_rows < _LEAST_ROWS_TO_SAMPLE or _support_share(kernel, levels) > _FEW_SUPPORT_SHARE


def _support_share(kernel: GaussianKernel, levels: Floats) -> float:
    """A forecast of the share of rows with a θ, from roughly solving the QP on a sample of them."""
    rows = np.linspace(0, kernel.n_rows - 1, _SAMPLE_ROWS).astype(np.int64)
    theta, field = np.zeros((2, len(rows)))
    rows_per_sampled = kernel.n_rows / len(rows)
    levels = levels.take(rows, axis=1) * rows_per_sampled
    scratch = np.empty((3, len(rows)))
    step_pairs(kernel.between(rows, rows), levels, theta, field, _SAMPLE_TOL, _SAMPLE_STEPS, scratch)
    return float(np.mean(theta != 0) / rows_per_sampled**_SHARE_DECAY)


def _choose(check: _Check, turn: int) -> np.ndarray:
    """Mark the kink rows, the worst violators on each side, and others from all over the violators."""
    chosen = check.on_kink
    kink_rows = chosen.nonzero()[0]
    if len(kink_rows) > _MOST_KINK_ROWS:
        chosen[np.random.default_rng(turn).permutation(kink_rows)[_MOST_KINK_ROWS:]] = False
    count = _VIOLATORS + min(len(kink_rows) // 8, 2 * _VIOLATORS)
    for violations in check.sides():
        violators = ((violations > 0) & ~chosen).nonzero()[0]
        if len(violators) > count:
            worst = np.argpartition(violations[violators], -count // 2)[-count // 2 :]
            chosen[violators[worst]] = True
        # The worst violators lie close together, and mending one mends them all.
        chosen[violators[:: len(violators) // count + 1]] = True
    return chosen


@lean
def _accepted_intercepts(
    theta: Floats, field: Floats, levels: Floats, slack: float, least: Floats, greatest: Floats
) -> None:
    """Write the least and greatest b that each row accepts."""
    for i in range(len(theta)):
        least[i] = least_value(theta[i], levels[HI, i], levels[MID, i], slack) - field[i]
        greatest[i] = greatest_value(theta[i], levels[MID, i], levels[LO, i], slack) - field[i]

"""ESPSI (Wang, Shen and Pan 2009): an unlabelled row's loss is the ψ loss that it can expect.

    C·[mean_labelled ψ(y f) + mean_unlabelled (p ψ(f) + (1 − p) ψ(−f))] + ½‖w‖²

p = P(y = +1 | x) comes from where weighted classifiers change their mind about a row. It is estimated again
from each fit's signs, starting with those of an SPSI.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sslm.solvers.compiling import lean
from sslm.solvers.interface import Floats, Grid, GridFit, Problem, Settings
from sslm.solvers.margin import ssvm
from sslm.solvers.margin.losses import ON_BOUNDARY, penalty
from sslm.solvers.qp.levels import HI, LO, MID
from sslm.solvers.qp.program import Program, run, solve
from sslm.solvers.spaces import Costs, Space, space_for

LEAST_CHANGE = 1e-3
"""The rounds stop once the objective changes by less than this share of itself."""
_MOST_ROUNDS = 100  # p moves one way in finite steps, so this is only a guard.
# The paper's √n weights, but no more than this, so that time does not grow as n√n.
_MOST_WEIGHTS = 32
_UNTUNED_START = {"C1": 1.0, "C2": 1.0, "C3": 1.0}


class PsiFit(NamedTuple):
    theta: Floats
    values: Floats
    intercept: float
    objective: float


def fit(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    start = {name: [value] for name, value in (settings.start_parameters or _UNTUNED_START).items()}
    labeled_costs, unlabeled_costs = _row_costs(np.array(grid["C"]), problem.n_labeled, problem.n_rows)
    costs = Costs(problem.n_labeled, [*start["C1"], *labeled_costs], [*start["C2"], *unlabeled_costs])
    space = space_for(problem.features, settings, costs=costs)
    for labels in problem.labels:
        spsi_scores = ssvm.fit_grid(space, labels, start, psi=True).training_scores[0]
        positive = np.concatenate([labels, spsi_scores[len(labels) :]]) > ON_BOUNDARY
        fitter = PsiFitter(space)
        fits = [_alternate(fitter, len(labels), positive, cost) for cost in grid["C"]]
        theta, values, intercepts, objectives = map(np.array, zip(*fits, strict=True))
        yield GridFit(space.model(theta, intercepts), values, objectives)


def _row_costs(cost: Floats | float, n_labeled: int, n_rows: int) -> Floats:
    """What C comes to on a labelled row and on an unlabelled one, since each loss is a mean."""
    return np.array([cost / n_labeled, cost / max(n_rows - n_labeled, 1)])


def _alternate(fitter: PsiFitter, n_labeled: int, positive: np.ndarray, cost: float) -> PsiFit:
    """Estimate p and fit f in turn. `positive` holds the labels, followed by the first pseudo-labels."""
    n_rows = len(positive)
    row_costs = np.repeat(_row_costs(cost, n_labeled, n_rows), [n_labeled, n_rows - n_labeled])
    positive = positive.copy()
    p = positive.astype(float)
    if n_labeled == n_rows:
        return fitter.fit(row_costs * [p, 1 - p], slot=0)
    unlabeled = slice(n_labeled, None)
    estimate = fitter.probabilities(positive, cost)[unlabeled]
    p[unlabeled] = estimate
    before = np.inf
    for _ in range(_MOST_ROUNDS):
        fitted = fitter.fit(row_costs * [p, 1 - p], slot=0)
        if abs(before - fitted.objective) <= LEAST_CHANGE * fitted.objective:
            break
        before = fitted.objective
        scores = fitted.values[unlabeled]
        if (positive[unlabeled] != (scores > ON_BOUNDARY)).any():
            positive[unlabeled] = scores > ON_BOUNDARY
            estimate = fitter.probabilities(positive, cost)[unlabeled]
        updated = np.where(
            scores >= -ON_BOUNDARY, np.maximum(p[unlabeled], estimate), np.minimum(p[unlabeled], estimate)
        )
        if (updated == p[unlabeled]).all():
            break
        p[unlabeled] = updated
    return fitted


class PsiFitter:
    """Minimises Σ a_i ψ(f_i) + b_i ψ(−f_i) + ½‖w‖² over one set of rows."""

    def __init__(self, space: Space) -> None:
        self.n_rows = space.n_rows
        self.n_weights = min(math.isqrt(space.n_rows), _MOST_WEIGHTS)
        self.progress = space.progress
        # Each weight has two warm-start slots: for the convex part, and for the steps after it.
        self.program = space.program(space.n_rows, 0, 2 * self.n_weights)
        self.levels = np.empty((3, space.n_rows))

    def fit(self, costs: Floats, slot: int) -> PsiFit:
        """`costs` holds a and b. Fits in one `slot` resemble each other."""
        theta, values = np.empty((2, self.n_rows))
        results = np.empty(2)
        run(_minimize, self.program, costs, 2 * slot, self.levels, theta, values, results)
        return PsiFit(theta, values, intercept=results[0], objective=results[1])

    def probabilities(self, positive: np.ndarray, cost: float) -> Floats:
        """Each row's p: midway between the largest weight π that calls it +1 and the least that does not."""
        m = self.n_weights
        last_positive = np.zeros(self.n_rows)
        first_negative = np.full(self.n_rows, float(m))
        unit_costs = np.array([positive, ~positive]) * (cost / (self.n_rows * m))
        self.progress.stage = f"ESPSI, C = {cost:g}"
        for step in range(1, m):  # π = step / m
            self.progress(f"weighted fit {step} of {m - 1}")
            values = self.fit(unit_costs * [[m - step], [step]], slot=step).values
            last_positive[values > ON_BOUNDARY] = step
            first_negative[(values <= ON_BOUNDARY) & (first_negative == m)] = step
        return (last_positive + first_negative) / (2 * m)


@lean
def _minimize(
    program: Program, costs: Floats, slot: int, levels: Floats, theta: Floats, values: Floats, results: Floats
) -> None:
    """Step from the minimiser of the convex part; leave b and the objective in `results`."""
    _linearize(costs, values, levels, np.bool_(False))
    intercept = solve(program, levels, 0.0, slot, theta, values)
    objective = penalty(theta, values, intercept) + _loss(costs, values)
    while _linearize(costs, values, levels, np.bool_(True)):
        before = objective
        intercept = solve(program, levels, 0.0, slot + 1, theta, values)
        objective = penalty(theta, values, intercept) + _loss(costs, values)
        if before - objective < ssvm.LEAST_FALL * objective:
            break
    results[0] = intercept
    results[1] = objective


@lean
def _linearize(costs: Floats, values: Floats, levels: Floats, with_tangent: np.bool_) -> bool:
    """Write the levels of the convex part, with or without the rest's tangent; say whether any changed."""
    changes = 0
    for i in range(len(values)):
        pull_up = 2.0 * costs[0, i]
        pull_down = 2.0 * costs[1, i]
        # ψ is flat on the wrong side, where its tangent cancels the hinge's pull.
        kept_up = 0.0 if with_tangent and values[i] <= ON_BOUNDARY else pull_up
        kept_down = 0.0 if with_tangent and values[i] >= -ON_BOUNDARY else pull_down
        mid = kept_up - kept_down
        changes += levels[MID, i] != mid
        levels[HI, i] = mid + pull_down
        levels[MID, i] = mid
        levels[LO, i] = mid - pull_up
    return changes > 0


@lean
def _loss(costs: Floats, values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += costs[0, i] * min(max(1.0 - values[i], 0.0), 1.0)
        total += costs[1, i] * min(max(1.0 + values[i], 0.0), 1.0)
    return 2.0 * total

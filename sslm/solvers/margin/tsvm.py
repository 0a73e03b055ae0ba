"""The transductive SVM (Joachims 1999), with many label swaps at once (Sindhwani and Keerthi 2006).

Minimise ½‖w‖² + C·Σ_labelled hinge + C*·Σ_unlabelled hinge over w, b and the unknown labels, whose
positive share is fixed. The unlabelled cost climbs a ladder from 1e-5 to C*.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sslm.solvers.compiling import lean
from sslm.solvers.interface import Floats, Grid, GridFit, Integers, Problem, Settings
from sslm.solvers.margin import svm
from sslm.solvers.margin.losses import MARGIN
from sslm.solvers.margin.swaps import swap_labels, top_share
from sslm.solvers.qp.levels import HI, LO, MID, UNBOUNDED
from sslm.solvers.qp.program import Program, run, solve
from sslm.solvers.spaces import Costs, Space, space_for
from sslm.solvers.vectors import copy

LADDER = tuple(10.0 ** (half_decades / 2) for half_decades in range(-10, 25))


class Rungs(NamedTuple):
    """The unlabelled costs in the order that they are visited."""

    costs: Floats
    targets: Integers  # the index of the C* that each one is, or leads to
    on_ladder: np.ndarray


class Labellings(NamedTuple):
    """Each holds the labels, followed by the unlabelled rows' pseudo-labels."""

    first: Floats  # where a climb starts
    current: Floats
    aside: Floats  # for a C* between two rungs of the ladder
    shared: Floats  # where the next larger C can start
    n_labeled: int


class Scratch(NamedTuple):
    levels: Floats
    ranks: Floats
    heaps: Integers


class Fits(NamedTuple):
    """Indexed by C and C*."""

    theta: Floats
    values: Floats
    intercepts: Floats
    objectives: Floats
    lossless_rungs: Integers  # for each C, the rungs climbed before a labelled row first had a loss


def fit(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    costs = Costs(problem.n_labeled, grid["C"], grid["C_unlabeled"])
    space = space_for(problem.features, settings, costs=costs)
    for labels, share in zip(problem.labels, positive_shares(problem), strict=True):
        yield fit_grid(space, labels, share, grid)


def positive_shares(problem: Problem) -> list[float]:
    """Each labelling's known share, or else its labels'. Labels of one class always give that constant."""
    shares = np.mean(problem.labels > 0, axis=1)
    if problem.known_shares is not None:
        shares = np.where((shares > 0) & (shares < 1), problem.known_shares, shares)
    return shares.tolist()


def _rungs(targets: Sequence[float]) -> Rungs:
    steps: list[tuple[float, int]] = []
    for index in np.argsort(targets):
        reached = steps[-1][0] if steps else 0.0
        steps += [(rung, index) for rung in LADDER if reached < rung < targets[index]]
        steps.append((targets[index], index))
    costs, indices = zip(*steps, strict=True)
    return Rungs(np.array(costs, float), np.array(indices), np.array([cost in LADDER for cost in costs]))


def fit_grid(space: Space, labels: Floats, share: float, grid: Grid) -> GridFit:
    n_rows, n_labeled = space.n_rows, len(labels)
    costs = grid["C"]
    rungs = _rungs(grid["C_unlabeled"])
    shape = len(costs), len(grid["C_unlabeled"])
    theta, values = np.empty((2, *shape, n_rows))
    fits = Fits(theta, values, np.empty(shape), np.empty(shape), np.zeros(len(costs), np.int64))
    svm_scores = svm.fit_costs(space, labels, costs).training_scores
    first, current, aside, shared = np.empty((4, n_rows))
    labellings = Labellings(first, current, aside, shared, n_labeled)
    scratch = Scratch(np.empty((3, n_rows)), np.empty(n_rows), np.empty(n_rows, np.int64))
    qp_error = space.relative_gap()

    first_rung = 0
    previous = 0
    for index in np.argsort(costs):
        # While no labelled row has a loss, every larger C takes the very same steps.
        if first_rung:
            first[:] = shared
            for array in fits:
                array[index] = array[previous]
        else:
            first[:] = np.concatenate([labels, top_share(svm_scores[index, n_labeled:], share)])
        cost = float(costs[index])
        space.progress.stage = f"TSVM, C = {cost:g}"
        run(
            _climb, space.program(n_rows), rungs, first_rung, cost, qp_error, labellings, scratch, fits, index
        )
        svm_is_lossless = np.min(labels * svm_scores[index, :n_labeled]) > MARGIN
        first_rung = int(fits.lossless_rungs[index]) if svm_is_lossless else 0
        previous = index
    model = space.model(theta.reshape(-1, n_rows), fits.intercepts.ravel())
    return GridFit(model, values.reshape(-1, n_rows), fits.objectives.ravel())


@lean
def _climb(
    program: Program,
    rungs: Rungs,
    first_rung: int,
    labeled_cost: float,
    qp_error: float,
    labellings: Labellings,
    scratch: Scratch,
    fits: Fits,
    index: int,
) -> None:
    """On each rung, refit and swap pseudo-labels until no swap lowers the objective.

    `qp_error` is the share by which a QP may miss its least objective. A gain below that could be undone by
    the next QP, and so on for ever, so it does not count.
    """
    n_labeled, n_rows = labellings.n_labeled, len(labellings.first)
    lossless = True
    fits.lossless_rungs[index] = first_rung
    copy(labellings.first, labellings.current, n_rows)
    for rung in range(first_rung, len(rungs.costs)):
        cost = rungs.costs[rung]
        point = index, rungs.targets[rung]
        theta, values = fits.theta[point], fits.values[point]
        labels = labellings.current
        if not rungs.on_ladder[rung]:
            # A C* off the ladder must leave the labels as it found them, for the larger C* to come.
            labels = labellings.aside
            copy(labellings.current, labels, n_rows)
        objective = UNBOUNDED
        while True:
            _write_levels(labels, n_labeled, labeled_cost, cost, scratch.levels)
            intercept = solve(program, scratch.levels, 0.0, 0, theta, values)
            before = objective
            objective, least_margin = _measure(labels, n_labeled, scratch.levels, theta, values, intercept)
            lossless &= least_margin > MARGIN
            if qp_error > 0.0 and objective >= before:
                break
            least_gain = qp_error * objective / (2.0 * cost)
            if not swap_labels(
                labels[n_labeled:], values[n_labeled:], least_gain, scratch.ranks, scratch.heaps
            ):
                break
        fits.intercepts[point] = intercept
        fits.objectives[point] = objective
        if lossless:
            fits.lossless_rungs[index] = rung + 1
            copy(labellings.current, labellings.shared, n_rows)


@lean
def _write_levels(labels: Floats, n_labeled: int, labeled_cost: float, cost: float, levels: Floats) -> None:
    for row in range(len(labels)):
        mid = labels[row] * (labeled_cost if row < n_labeled else cost)
        levels[HI, row] = max(mid, 0.0)
        levels[MID, row] = mid
        levels[LO, row] = min(mid, 0.0)


@lean
def _measure(
    labels: Floats, n_labeled: int, levels: Floats, theta: Floats, values: Floats, intercept: float
) -> tuple[float, float]:
    """The objective, and the labelled rows' least margin."""
    objective = 0.0
    for row in range(len(labels)):
        objective += abs(levels[MID, row]) * max(1.0 - labels[row] * values[row], 0.0)
        objective += 0.5 * theta[row] * (values[row] - intercept)
    least_margin = 1.0
    for row in range(n_labeled):
        least_margin = min(least_margin, labels[row] * values[row])
    return objective, least_margin

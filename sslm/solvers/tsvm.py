"""The transductive SVM (Joachims 1999), with many label swaps at once (Sindhwani and Keerthi 2006).

Minimise ½‖w‖² + C·Σ_labelled hinge + C*·Σ_unlabelled hinge over w, b and the unknown labels, whose
positive share is fixed. The unlabelled cost climbs a ladder from 1e-5 to C*.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sslm.solvers import svm
from sslm.solvers.interface import Floats, Grid, GridFit, Integers, Problem, Settings
from sslm.solvers.qp.levels import hinge_levels
from sslm.solvers.qp.program import Program
from sslm.solvers.registry import powers_of_ten
from sslm.solvers.spaces import Space, space_for

LADDER = powers_of_ten(-10, 24, 2)
# Scores closer than this tie, so that rounding cannot choose between duplicates or along a flat function.
_TIE = 1e-7


def fit(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    space = space_for(problem.features, settings)
    for index, labels in enumerate(problem.labels):
        share = np.mean(labels > 0)
        if problem.known_shares is not None and 0 < share < 1:
            share = problem.known_shares[index]
        yield _fit_grid(space, labels, float(share), grid)


def _fit_grid(space: Space, labels: Floats, share: float, grid: Grid) -> GridFit:
    costs, targets = grid["C"], grid["C_unlabeled"]
    n_labeled, n_points = len(labels), len(costs) * len(targets)
    theta, values = np.empty((2, n_points, space.n_rows))
    intercepts, losses = np.empty((2, n_points))
    for index, start in enumerate(svm.fit_costs(space, labels, costs).training_scores):
        program = space.program(space.n_rows)
        guessed = np.concatenate([labels, _top_share(start[n_labeled:], share)])
        reached = 0.0
        for target_index in np.argsort(targets):
            point, target = index * len(targets) + target_index, targets[target_index]
            for rung in [rung for rung in LADDER if reached < rung < target] + [target]:
                # A C* off the ladder must leave the labels as it found them, for the larger C* to come.
                final = guessed if rung in LADDER else guessed.copy()
                row_costs = np.repeat([costs[index], rung], [n_labeled, space.n_rows - n_labeled])
                intercepts[point] = _swap_until_stable(
                    program, final, row_costs, n_labeled, theta[point], values[point]
                )
            reached = target
            losses[point] = row_costs @ np.maximum(1 - final * values[point], 0)
    objectives = svm.half_squared_norms(theta, values, intercepts) + losses
    return GridFit(space.model(theta, intercepts), values, objectives)


def _ascending(scores: Floats) -> Integers:
    return np.argsort(np.rint(scores / _TIE), kind="stable")


def _top_share(scores: Floats, share: float) -> Floats:
    labels = np.full(len(scores), -1.0)
    labels[_ascending(-scores)[: round(share * len(scores))]] = 1.0
    return labels


def _swap_until_stable(
    program: Program, labels: Floats, row_costs: Floats, n_labeled: int, theta: Floats, values: Floats
) -> float:
    """Refit and swap guessed labels, in place, until no swap lowers the objective. Return b."""
    levels = hinge_levels(labels, row_costs)
    while True:
        intercept = program.solve(levels, 0.0, 0, theta, values)
        swapped = n_labeled + _rows_to_swap(labels[n_labeled:], values[n_labeled:])
        if not len(swapped):
            return intercept
        labels[swapped] *= -1
        levels[:, swapped] = -levels[::-1, swapped]


def _rows_to_swap(labels: Floats, scores: Floats) -> Integers:
    """Pair the worst positives with the worst negatives, while both are in the margin and slacks sum past 2."""
    slacks = 1 - labels * scores
    positives = ((slacks > _TIE) & (labels > 0)).nonzero()[0]
    negatives = ((slacks > _TIE) & (labels < 0)).nonzero()[0]
    worst_positive, worst_negative = slacks[positives].max(initial=0), slacks[negatives].max(initial=0)
    positives = positives[slacks[positives] + worst_negative > 2 + _TIE]
    negatives = negatives[slacks[negatives] + worst_positive > 2 + _TIE]
    count = min(len(positives), len(negatives))
    if count == 0:
        return positives[:0]
    positives = positives[_ascending(-slacks[positives])[:count]]
    negatives = negatives[_ascending(-slacks[negatives])[:count]]
    gaining = slacks[positives] + slacks[negatives] > 2 + _TIE
    return np.concatenate([positives[gaining], negatives[gaining]])

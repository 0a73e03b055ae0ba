"""SSVM and SPSI (Wang and Shen 2007): f classifies, while g finds a gap in the unlabelled rows.

    s(f, g) = C1·Σ_labelled L(y f) + C2·Σ_unlabelled U(g) + (C3/2)·(‖w_f − w_g‖² + (b_f − b_g)²) + ½‖w_g‖²

SSVM has L(z) = (1 − z)₊ and U(z) = (1 − |z|)₊. SPSI has L(z) = 2(1 − z)₊ − 2(−z)₊ and twice that U. Each
step replaces the concave parts by their tangents, which depend only on signs, and solves the shared QP.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sslm.solvers import svm
from sslm.solvers.compiling import lean
from sslm.solvers.interface import Floats, Grid, GridFit, Problem, Settings
from sslm.solvers.qp.levels import HI, LO, MID
from sslm.solvers.qp.program import Program, run, solve
from sslm.solvers.spaces import Space, space_for

LEAST_FALL = 1e-6
"""The steps stop once s falls by less than this share of itself."""
_LANES = 24


class Path(NamedTuple):
    """The fits for one C1 and C2, along C3."""

    theta: Floats
    values: Floats  # f on the labelled rows, g on the others
    intercepts: Floats  # g's
    objectives: Floats


def fit_ssvm(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    space = space_for(problem.features, settings)
    return (_fit_grid(space, labels, grid, psi=False) for labels in problem.labels)


def fit_spsi(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    space = space_for(problem.features, settings)
    return (_fit_grid(space, labels, grid, psi=True) for labels in problem.labels)


def _fit_grid(space: Space, labels: Floats, grid: Grid, psi: bool) -> GridFit:
    n_labeled, n_rows = len(labels), space.n_rows
    couplings = 1 / np.asarray(grid["C3"], float)
    shape = len(grid["C1"]), len(grid["C2"]), len(couplings)
    paths = Path(np.empty((*shape, n_rows)), np.empty((*shape, n_rows)), np.empty(shape), np.empty(shape))
    starts = svm.fit_costs(space, labels, grid["C1"])
    penalties = starts.objectives - svm.hinge_sums(labels, starts.training_scores[:, :n_labeled]) * grid["C1"]
    levels = np.zeros((3, n_rows))
    for j, unlabeled_cost in enumerate(grid["C2"]):
        program = space.program(n_rows, n_labeled, _LANES if paths.objectives.size > 1 else 1)
        for i, labeled_cost in enumerate(grid["C1"]):
            losses = Losses(labels, float(labeled_cost), float(unlabeled_cost), psi)
            path = Path(*(array[i, j] for array in paths))
            run(_descend, program, losses, couplings, starts.training_scores[i], penalties[i], levels, path)
    theta, values = paths.theta.reshape(-1, n_rows), paths.values.reshape(-1, n_rows)
    intercepts = paths.intercepts.ravel()

    # f − g = Σ_labelled θ_i (K(x_i, ·) + 1) / C3
    extra = theta[:, :n_labeled] * np.tile(couplings, shape[0] * shape[1])[:, None]
    values[:, n_labeled:] += space.training_scores(extra, extra.sum(axis=1))[:, n_labeled:]
    theta_f = theta.copy()
    theta_f[:, :n_labeled] += extra
    model = space.model(theta_f, intercepts + extra.sum(axis=1))
    return GridFit(model, values, paths.objectives.ravel(), gap_model=space.model(theta, intercepts))


class Losses(NamedTuple):
    labels: Floats
    labeled_cost: float
    unlabeled_cost: float
    psi: bool


@lean
def _descend(
    program: Program,
    losses: Losses,
    couplings: Floats,
    start: Floats,
    start_penalty: float,
    levels: Floats,
    path: Path,
) -> None:
    """For each C3, step from the starting SVM until the signs stop changing or s stops falling."""
    start_objective = start_penalty + total_loss(losses, start)
    for point in range(len(couplings)):
        theta, values = path.theta[point], path.values[point]
        objective, step = start_objective, 0
        linearize(losses, start, levels)
        while True:
            intercept = solve(program, levels, couplings[point], step, theta, values)
            before, objective = objective, _penalty(theta, values, intercept) + total_loss(losses, values)
            if before - objective < LEAST_FALL * objective or not linearize(losses, values, levels):
                break
            step += 1
        path.intercepts[point], path.objectives[point] = intercept, objective


@lean
def linearize(losses: Losses, values: Floats, levels: Floats) -> bool:
    """Write the levels of the convex step at these values of f and g; say whether any changed."""
    labels, scale = losses.labels, 2.0 if losses.psi else 1.0
    changes = 0
    for i in range(len(labels)):
        pull = scale * losses.labeled_cost * labels[i]
        given_up = losses.psi and labels[i] * values[i] <= 0.0
        changes += levels[MID, i] != (0.0 if given_up else pull)
        edge = -pull if given_up else pull
        levels[HI, i], levels[MID, i], levels[LO, i] = (
            max(edge, 0.0),
            0.0 if given_up else pull,
            min(edge, 0.0),
        )
    cost, gaps = scale * losses.unlabeled_cost, values[len(labels) :]
    hi, mid, lo = levels[HI, len(labels) :], levels[MID, len(labels) :], levels[LO, len(labels) :]
    for i in range(len(gaps)):
        pull = cost if gaps[i] > 0.0 else -cost
        changes += mid[i] != pull
        hi[i], mid[i], lo[i] = pull + cost, pull, pull - cost
    return changes > 0


@lean
def total_loss(losses: Losses, values: Floats) -> float:
    """The first two terms of s."""
    labeled = unlabeled = 0.0
    for i in range(len(losses.labels)):
        hinge = max(1.0 - losses.labels[i] * values[i], 0.0)
        labeled += min(hinge, 1.0) if losses.psi else hinge
    gaps = values[len(losses.labels) :]
    for i in range(len(gaps)):
        unlabeled += max(1.0 - abs(gaps[i]), 0.0)
    return (2.0 if losses.psi else 1.0) * (losses.labeled_cost * labeled + losses.unlabeled_cost * unlabeled)


@lean
def _penalty(theta: Floats, values: Floats, intercept: float) -> float:
    """The last two terms of s, which come to ½θ'Qθ."""
    total = 0.0
    for i in range(len(theta)):
        total += theta[i] * (values[i] - intercept)
    return 0.5 * total

"""Zhang's (2000) linear SVM, which has no intercept.

    w(λ) minimises mean (1 − y·⟨w, x⟩)₊ + (λ/2)·‖w‖²

That is the SVM with C = 1/(nλ). Its limit as λ → 0 is the hard margin: the least ‖w‖ with every y·⟨w, x⟩ ≥ 1.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sslm.errors import InputError
from sslm.solvers.distances import is_sparse
from sslm.solvers.interface import Floats, Grid, GridFit, Matrix, Problem, Settings
from sslm.solvers.margin import svm
from sslm.solvers.models import LinearModel
from sslm.solvers.qp.active_set.batch import solve_batch
from sslm.solvers.qp.levels import hinge_levels
from sslm.solvers.spaces import DEFAULT_TOL, Space, space_for

LEAST_MARGIN = 1e-5
"""As a share of the longest row. The kernel squares it, so rounding blurs any margin below this."""
# In units of 1/M². The θ of a hard margin γ sum to 1/γ², so the last cost binds only below LEAST_MARGIN.
_HARD_COSTS = (1e2, 1e4, 1e6, 1e8, LEAST_MARGIN**-2)


def fit_lambda(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    space, lambdas = _space(problem.features, settings), np.asarray(grid["lam"], float)
    for labels in problem.labels:
        fit = svm.fit_costs(space, labels, list(1 / (len(labels) * lambdas)))
        yield replace(fit, objectives=fit.objectives * lambdas)


def fit_hard_margin(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    for labels in problem.labels:
        weights = hard_margin(problem.features[: len(labels)], labels, settings)
        model = LinearModel(weights[None], np.zeros(1))
        yield GridFit(model, model.scores(problem.features), np.array([weights @ weights / 2]))


def soft_margin(features: Matrix, labels: Floats, costs: Floats, settings: Settings) -> Floats:
    """The w that minimises ½‖w‖² + Σ cost_i·(1 − y_i·⟨w, x_i⟩)₊."""
    theta, values = np.empty((2, len(labels)))
    _space(features, settings).program(len(labels)).solve(hinge_levels(labels, costs), 0.0, 0, theta, values)
    return theta @ features


def hard_margin(features: Matrix, labels: Floats, settings: Settings) -> Floats:
    """Raise the cost until no row's θ reaches it: from there on, w no longer depends on it."""
    settings = replace(settings, tol=settings.tol or DEFAULT_TOL)
    longest = radius(features) or 1.0
    program = _space(features / longest, settings).program(len(labels))
    theta, values = np.empty((2, len(labels)))
    for cost in _HARD_COSTS:
        program.solve(hinge_levels(labels, cost), 0.0, 0, theta, values)
        weights, sizes = theta @ features / longest, np.abs(theta)
        if sizes.max() < 0.999 * cost:
            return weights / longest
        # w/Σ|θ| is a mixture of the rows y·x, and no margin is greater than the length of such a mixture.
        if np.linalg.norm(weights) < LEAST_MARGIN * sizes.sum():
            break
    raise InputError(
        "The hard margin needs separable data, but no hyperplane through the origin separates these classes "
        f"(by even {LEAST_MARGIN:g} of the longest row). Use the lambda form, with lam above 0."
    )


def fit_many(samples: Floats, lam: float, settings: Settings) -> Floats:
    """w(λ), or the hard margin if λ = 0, for each sample of (samples, rows, features) that holds y·x."""
    count, n_rows, width = samples.shape
    labels, tol = np.ones(n_rows), settings.tol or DEFAULT_TOL
    weights, solved = np.empty((count, width)), np.zeros(count, bool)
    if settings.backend == "numba":
        cost = 1 / (n_rows * lam) if lam else _HARD_COSTS[1]
        weights, solved = solve_batch(samples, hinge_levels(labels, cost), tol)
        if not lam:
            # A fit without hinge loss is the hard margin, whatever the cost.
            solved &= (samples @ weights[..., None]).min(axis=(1, 2)) >= 1 - 2 * tol
    for k in np.flatnonzero(~solved):
        weights[k] = (
            soft_margin(samples[k], labels, labels / (n_rows * lam), settings)
            if lam
            else hard_margin(samples[k], labels, settings)
        )
    return weights


def radius(features: Matrix) -> float:
    """M: the length of the longest row."""
    squares = features.multiply(features) if is_sparse(features) else np.square(features, dtype=float)
    return float(np.sqrt(squares.sum(axis=1).max()))


def _space(features: Matrix, settings: Settings) -> Space:
    return space_for(features, replace(settings, kernel="linear", fit_intercept=False))

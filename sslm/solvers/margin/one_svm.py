"""Quick routes to an SVM with one cost, on two classes or on all the pairs of many.

A space and its program take a tenth of a millisecond to set up, and share nothing between pairs. These routes
go straight to a solver. Where none suits, `fit_pairs` gives None, and the general route is taken.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sslm.progress import Progress
from sslm.solvers.distances import dense, is_sparse, products, row_range
from sslm.solvers.interface import Floats, Grid, GridFit, Integers, Matrix, Model, Settings
from sslm.solvers.kernels import GaussianKernel
from sslm.solvers.qp.class_pairs import largest_pair, solve_pairs, step_until_crawling, total_objective
from sslm.solvers.qp.linear.pairs import PairSolver
from sslm.solvers.qp.narrow import solver as narrow
from sslm.solvers.qp.program import is_worth_compiling
from sslm.solvers.spaces import DEFAULT_TOL, Costs
from sslm.solvers.spaces.base import PAPER_ROWS
from sslm.solvers.spaces.gaussian import sigma2_of
from sslm.solvers.spaces.linear import NEWTON_ROWS_PER_COLUMN, ONE_QP_SPARSE_ROWS, WIDE_COLUMNS
from sslm.solvers.spaces.rescaling import rescaling_for
from sslm.solvers.stacking import gaussian_model, linear_model, scatter

# The narrow solver factors a matrix of columns × columns at each step, and copies a pair's rows. On a few
# columns it pays from fewer rows than Newton steps otherwise do, since the active-set solver starts slowly.
_MOST_NARROW_COLUMNS, _FEW_COLUMNS = 256, 32
_MOST_NARROW_ENTRIES = 1 << 24
# Pairwise steps mostly end within this many. On so few rows they are worth trying on any kernel.
_STEPS_PER_ROW, _FEW_ROWS = 8, 130
# Past these sizes of a pair, computing only the support vectors' rows of K is the quicker.
_PAIR_ROWS, _PAIR_ROWS_PER_COLUMN, _MOST_PAIR_ROWS = 500, 6, 3000
# One compiled call on a pair with more entries could hold off Ctrl-C.
_MOST_DESCENT_ENTRIES = 4_000_000
# One class's rows of K take at most 400 MB.
_MOST_BAND_VALUES = 50_000_000


def fit_pairs(features: Matrix, classes: Integers, grid: Grid, settings: Settings) -> GridFit | None:
    """One model with a function for each pair of classes, and the sum of their objectives."""
    if len(grid["C"]) > 1 or settings.backend != "numba" or settings.strategy == "scalable":
        return None
    cost, sizes = float(grid["C"][0]), np.bincount(classes, minlength=2)
    n_pair_rows = len(classes) * (len(sizes) - 1)
    is_linear = settings.kernel == "linear"
    descends = is_linear and _suits_descent(features, sizes, settings)
    # The general route takes about a millisecond over one small pair.
    is_tiny = len(sizes) == 2 and len(classes) <= PAPER_ROWS and not descends
    if is_tiny or not sizes.all():
        return None
    if is_linear and rescaling_for(features, Costs(len(classes), [cost]), settings.fit_intercept):
        return None
    if descends:
        return _by_descent(features, classes, sizes, cost, settings)
    # Uncompiled, many small QPs take less time than one with all their rows.
    job_rows = max(largest_pair(sizes), n_pair_rows // 4)
    if is_linear and _is_narrow(features, sizes) and is_worth_compiling(narrow.solve, job_rows):
        return _by_narrow_solver(features, classes, sizes, cost, settings)
    if _shares_kernel(features, sizes, settings) and is_worth_compiling(step_until_crawling, job_rows):
        return _by_shared_kernel(features, classes, sizes, cost, settings)
    return None


def _is_narrow(features: Matrix, sizes: Integers) -> bool:
    n_rows, n_columns = 2 * sizes.mean(), features.shape[1]
    most_columns = min(n_rows / NEWTON_ROWS_PER_COLUMN, _MOST_NARROW_COLUMNS)
    most_columns = max(most_columns, min(n_rows / 3, _FEW_COLUMNS))
    n_copied = (sizes.sum() if is_sparse(features) else largest_pair(sizes)) * n_columns
    return bool(n_columns <= most_columns and n_copied <= _MOST_NARROW_ENTRIES)


def _suits_descent(features: Matrix, sizes: Integers, settings: Settings) -> bool:
    if not is_sparse(features) or settings.tol or settings.strategy == "exact":
        return False
    is_wide = features.shape[1] > WIDE_COLUMNS and 2 * sizes.mean() > ONE_QP_SPARSE_ROWS
    return bool(is_wide and features.nnz * largest_pair(sizes) / sizes.sum() <= _MOST_DESCENT_ENTRIES)


def _shares_kernel(features: Matrix, sizes: Integers, settings: Settings) -> bool:
    most_rows = min(_PAIR_ROWS + _PAIR_ROWS_PER_COLUMN * features.shape[1], _MOST_PAIR_ROWS)
    is_small = largest_pair(sizes) <= most_rows and sizes.max() * sizes.sum() <= _MOST_BAND_VALUES
    return bool(len(sizes) > 2 and settings.fit_intercept and is_small)


def _by_narrow_solver(
    features: Matrix, classes: Integers, sizes: Integers, cost: float, settings: Settings
) -> GridFit | None:
    # The one kind of array that the solver is compiled for.
    rows = np.require(dense(features), float, ["C", "W", "A"])
    points = np.zeros((math.comb(len(sizes), 2), rows.shape[1] + 1))
    progress, tol, total = Progress(settings.progress), settings.tol or DEFAULT_TOL, 0.0
    for point, (negatives, positives) in zip(points, _pairs(classes, len(sizes)), strict=True):
        progress("Fitting pairs of classes")
        objective = narrow.solve(rows, negatives, positives, cost, bool(settings.fit_intercept), tol, point)
        if objective == narrow.UNSOLVED or not math.isfinite(objective):
            return None
        total += objective
    return _as_fit(linear_model(points[:, :-1], points[:, -1].copy()), total)


def _by_descent(
    features: Matrix, classes: Integers, sizes: Integers, cost: float, settings: Settings
) -> GridFit:
    progress = Progress(settings.progress)
    solver, fits = PairSolver(features, settings.fit_intercept, progress), []
    for negatives, positives in _pairs(classes, len(sizes)):
        progress("Fitting pairs of classes")
        fits.append(solver.solve(negatives, positives, cost))
    columns, weights, intercepts, objectives = zip(*fits, strict=True)
    model = linear_model(scatter(weights, columns, features.shape[1]), np.array(intercepts))
    return _as_fit(model, sum(objectives))


def _by_shared_kernel(
    features: Matrix, classes: Integers, sizes: Integers, cost: float, settings: Settings
) -> GridFit:
    from scipy import sparse

    order = np.argsort(classes, kind="stable")
    rows, sigma2 = features[order].astype(float, copy=False), sigma2_of(features, settings)

    def linear(left: slice, right: slice) -> Floats:
        return products(row_range(rows, left), row_range(rows, right))

    between: Any = linear if settings.kernel == "linear" else GaussianKernel(rows, sigma2).between
    # Pairwise steps crawl where a linear kernel has a rank far below its size.
    is_singular = settings.kernel == "linear" and 2 * sizes.mean() > max(2 * rows.shape[1], _FEW_ROWS)
    tol, steps_per_row = settings.tol or DEFAULT_TOL, 0 if is_singular else _STEPS_PER_ROW
    fits = solve_pairs(between, sizes, cost, tol, steps_per_row, Progress(settings.progress))
    total = total_objective(fits, cost)
    theta = sparse.csr_matrix((fits.theta, fits.rows, fits.starts), (len(fits.intercepts), len(order)))
    theta.eliminate_zeros()
    if settings.kernel == "linear":
        return _as_fit(linear_model(theta @ rows, fits.intercepts), total)
    used = np.flatnonzero(np.bincount(theta.indices))
    return _as_fit(gaussian_model(rows[used], theta[:, used], fits.intercepts, sigma2), total)


def _pairs(classes: Integers, n_classes: int) -> Iterator[tuple[Integers, Integers]]:
    """The rows of each pair's two classes."""
    return itertools.combinations([(classes == code).nonzero()[0] for code in range(n_classes)], 2)


def _as_fit(model: Model, objective: float) -> GridFit:
    return GridFit(model, np.empty((1, 0)), np.array([objective]))

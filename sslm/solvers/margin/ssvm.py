"""SSVM and SPSI (Wang and Shen 2007): f classifies, while g finds a gap in the unlabelled rows.

    s(f, g) = C1·Σ_labelled L(y f) + C2·Σ_unlabelled U(g) + (C3/2)·(‖w_f − w_g‖² + (b_f − b_g)²) + ½‖w_g‖²

SSVM has L(z) = (1 − z)₊ and U(z) = (1 − |z|)₊. SPSI has L(z) = 2(1 − z)₊ − 2(−z)₊ and twice that U. Each
step replaces the concave parts by their tangents, which depend only on signs, and solves the shared QP.

The paper starts f and g at the SVM. If that predicts nearly one class, the steps never leave it, so by
default g's start is shifted to a mean of 0 on the unlabelled rows. docs/methods.md has the details.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sslm.solvers.compiling import lean, merged
from sslm.solvers.interface import Floats, Grid, GridFit, Integers, Problem, Settings
from sslm.solvers.margin import svm
from sslm.solvers.margin.losses import Losses, linearize, past_margin, penalty, total_loss
from sslm.solvers.models import Difference
from sslm.solvers.qp.levels import MID, UNBOUNDED
from sslm.solvers.qp.program import Program, run, solve
from sslm.solvers.spaces import Costs, Space, space_for
from sslm.solvers.vectors import copy

LEAST_FALL = 1e-6
"""The steps stop once s falls by less than this share of itself."""
# A fit's n-th QP resembles its neighbour's n-th, so each step has a warm-start slot. Few fits take more.
_WARM_START_SLOTS = 24
# An SVM whose values vary by less than this is a constant, but for the solver's error.
_FLAT = 1e-5
_NONE = -1


class Axes(NamedTuple):
    labeled_costs: Floats  # C1
    ascending: Integers  # the order of labeled_costs
    unlabeled_costs: Floats  # C2
    couplings: Floats  # 1 / C3


class Starts(NamedTuple):
    """Indexed by C1."""

    values: Floats  # f on the labelled rows, g on the others
    penalties: Floats  # the last two terms of s


class Fits(NamedTuple):
    """Indexed by C1, C2 and C3."""

    theta: Floats
    values: Floats  # f on the labelled rows, g on the others
    intercepts: Floats  # g's
    objectives: Floats


class Reusable(NamedTuple):
    """Fits that larger costs would repeat step for step, because the cost was never paid. _NONE if none."""

    c1: Integers  # for each C3 at the current C2: a C1 at which no labelled row had a loss
    c2: Integers  # for each C1 and C3: a C2 at which no unlabelled row had a loss


def fit_ssvm(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    return _fit(problem, grid, settings, psi=False)


def fit_spsi(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    return _fit(problem, grid, settings, psi=True)


def _fit(problem: Problem, grid: Grid, settings: Settings, psi: bool) -> Iterator[GridFit]:
    space = space_for(problem.features, settings, costs=Costs(problem.n_labeled, grid["C1"], grid["C2"]))
    return (fit_grid(space, labels, grid, psi) for labels in problem.labels)


def fit_grid(space: Space, labels: Floats, grid: Grid, psi: bool) -> GridFit:
    c1, c2, c3 = (np.asarray(grid[name], float) for name in ("C1", "C2", "C3"))
    axes = Axes(c1, np.argsort(c1), c2, 1 / c3)
    shape = len(c1), len(c2), len(c3)
    theta, values = np.empty((2, *shape, space.n_rows))
    fits = Fits(theta, values, np.empty(shape), np.empty(shape))
    starts = _starts(space, labels, grid)
    reusable = Reusable(np.full(len(c3), _NONE), np.full((len(c1), len(c3)), _NONE))
    levels = np.zeros((3, space.n_rows))
    n_slots = _WARM_START_SLOTS if fits.objectives.size > 1 else 1
    for j in np.argsort(c2):
        space.progress.stage = f"{'SPSI' if psi else 'SSVM'}, C2 = {c2[j]:g}"
        program = space.program(space.n_rows, len(labels), n_slots)
        run(_fit_plane, program, labels, psi, axes, j, starts, levels, reusable, fits)
    return _functions(space, len(labels), axes.couplings, fits)


def _starts(space: Space, labels: Floats, grid: Grid) -> Starts:
    svms = svm.fit_costs(space, labels, grid["C1"])
    values = np.ascontiguousarray(svms.training_scores)
    f, g = values[:, : len(labels)], values[:, len(labels) :]
    penalties = svms.objectives - svm.hinge_sums(labels, f) * grid["C1"]
    if space.settings.start == "centered" and space.settings.fit_intercept and g.size:
        # Centring a constant, as labels of one class give, would leave the signs to rounding.
        sloped = np.ptp(g, axis=1) > _FLAT
        g[sloped] -= g[sloped].mean(axis=1, keepdims=True)
        # A shifted start only supplies signs, so the first step from it never counts as too small a fall.
        penalties[sloped] = UNBOUNDED
    return Starts(values, penalties)


def _functions(space: Space, n_labeled: int, couplings: Floats, fits: Fits) -> GridFit:
    """Turn each θ into f and g, where f − g = Σ_labelled θ_i (K(x_i, ·) + 1) / C3."""
    extra_theta = (fits.theta[..., :n_labeled] * couplings[:, None]).reshape(-1, n_labeled)
    extra_intercepts = extra_theta.sum(axis=1)

    scores = fits.values.reshape(-1, space.n_rows)
    scores[:, n_labeled:] += space.training_scores(extra_theta, extra_intercepts)[:, n_labeled:]
    theta = fits.theta.reshape(-1, space.n_rows)
    theta[:, :n_labeled] += extra_theta
    f = space.model(theta, fits.intercepts.ravel() + extra_intercepts)
    g = Difference(f, space.model(extra_theta, extra_intercepts))
    return GridFit(f, scores, fits.objectives.ravel(), gap_model=g)


@lean
def _fit_plane(
    program: Program,
    labels: Floats,
    psi: bool,
    axes: Axes,
    j: int,
    starts: Starts,
    levels: Floats,
    reusable: Reusable,
    fits: Fits,
) -> None:
    """Fit every C1 (index i) and C3 (index k) at the j-th C2, copying the fits that repeat an earlier one."""
    n_couplings = len(axes.couplings)
    for k in range(n_couplings):
        reusable.c1[k] = _NONE
    for rank, i in enumerate(axes.ascending):
        losses = Losses(labels, axes.labeled_costs[i], axes.unlabeled_costs[j], psi)
        start_objective = starts.penalties[i] + total_loss(losses, starts.values[i])
        reusable_c3: Any = np.int64(_NONE)  # Given a plain constant, numba compiles `_copy_fit` twice.
        for turn in range(n_couplings):
            # Back and forth along C3, so that each fit starts warm from its neighbour.
            k = turn if rank % 2 == 0 else n_couplings - 1 - turn
            point = i, j, k
            if reusable.c2[i, k] != _NONE:
                _copy_fit(fits, (i, reusable.c2[i, k], k), point)
            elif reusable.c1[k] != _NONE:
                _copy_fit(fits, (reusable.c1[k], j, k), point)
                reusable.c2[i, k] = reusable.c2[reusable.c1[k], k]
            elif reusable_c3 != _NONE:
                _copy_fit(fits, (i, j, reusable_c3), point)
                reusable.c2[i, k] = reusable.c2[i, reusable_c3]
            else:
                c1_is_idle, c2_is_idle, c3_is_idle = _descend(
                    program, losses, axes.couplings[k], starts.values[i], start_objective, levels, fits, point
                )
                if c1_is_idle:
                    reusable.c1[k] = i
                if c2_is_idle:
                    reusable.c2[i, k] = j
                if c3_is_idle:
                    reusable_c3 = k


@merged
def _descend(
    program: Program,
    losses: Losses,
    coupling: float,
    start: Floats,
    objective: float,
    levels: Floats,
    fits: Fits,
    point: tuple[int, int, int],
) -> tuple[bool, bool, bool]:
    """Step from the start until the signs settle or s stops falling, and write the fit at `point`.

    Say which of C1, C2 and C3 had no effect on any step. C1 has none while no labelled row has a loss, C2
    while no unlabelled row has one, and C3 while no labelled row has a θ, since then f = g.
    """
    labels, n_labeled = losses.labels, len(losses.labels)
    theta, values = fits.theta[point], fits.values[point]
    c1_is_idle = past_margin(labels, start)
    c2_is_idle = True
    c3_is_idle = True
    linearize(losses, start, levels)
    step = 0
    while True:
        intercept = solve(program, levels, coupling, step, theta, values)
        c1_is_idle &= past_margin(labels, values)
        c2_is_idle &= past_margin(levels[MID, n_labeled:], values[n_labeled:])
        c3_is_idle &= _all_zero(theta[:n_labeled])
        before = objective
        objective = penalty(theta, values, intercept) + total_loss(losses, values)
        signs_changed = linearize(losses, values, levels)
        if not signs_changed or before - objective < LEAST_FALL * objective:
            break
        step += 1
    fits.intercepts[point] = intercept
    fits.objectives[point] = objective
    # If s stopped falling first, a larger C2 might have gone on.
    return c1_is_idle, c2_is_idle and not signs_changed, c3_is_idle


@lean
def _copy_fit(fits: Fits, source: tuple[int, int, int], target: tuple[int, int, int]) -> None:
    n_rows = fits.theta.shape[3]
    copy(fits.theta[source], fits.theta[target], n_rows)
    copy(fits.values[source], fits.values[target], n_rows)
    fits.intercepts[target] = fits.intercepts[source]
    fits.objectives[target] = fits.objectives[source]


@lean
def _all_zero(theta: Floats) -> bool:
    n_nonzero = 0
    for row in range(len(theta)):
        n_nonzero += theta[row] != 0.0
    return n_nonzero == 0

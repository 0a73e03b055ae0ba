"""TSVM, SSVM and SPSI with costs set from the rows: what the estimators fit when they are not told the costs.

The grid holds only the costs that the user gave. The constants were chosen on public tables and texts outside
the suite. docs/methods.md has the rule and its measured errors.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sslm.solvers.distances import far_origin, shifted, squared_norms
from sslm.solvers.interface import Floats, Grid, GridFit, Problem, Settings
from sslm.solvers.margin import ssvm, tsvm
from sslm.solvers.spaces import Costs, Space, space_for

# The two costs are divided by the rows' spread, so that they suit any units and any number of columns.
# The labelled cost is high enough that the labels overrule a gap in the wrong place.
_LABELED_COST = 12.0
# The unlabelled rows share this cost. More gains a little on even classes, and cuts a large class in two.
_TOTAL_UNLABELED_COST = 35.0
# Fewer rows show less of a gap, so they take only their part of that total.
_ENOUGH_UNLABELED = 200
# That of SVM(). It keeps the small columns in play when an unscaled one makes up most of the spread.
_LEAST_LABELED_COST = 1.0
# Large enough that f stays close to g, and so gains all that g learns.
_C3 = 30.0

# Where no direction holds much of the spread, as in text, g flattens to ±1 until C2 is several times larger.
_C2_FACTORS = (1, 2, 4, 8, 16)
# A class is lost if its share of the unlabelled rows is below this part of its share of the labelled ones,
# counting only the unlabelled rows that are halfway to its margin.
_LOST_CLASS = 0.05
_HALF_MARGIN = 0.5
# Fewer unlabelled rows than this may well all belong to one class.
_TELLING_ROWS = 20


def fit_ssvm(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    return _fit_coupled(problem, grid, settings, psi=False)


def fit_spsi(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    return _fit_coupled(problem, grid, settings, psi=True)


def fit_tsvm(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    """Given no cost, take the costs and the positive share from an untuned SSVM.

    The TSVM holds the share fixed, and that of a few labels is too far out. SSVM leaves it free.
    """
    if grid:
        labeled, unlabeled = _costs(problem, settings)
        grid = {"C": [labeled], "C_unlabeled": [unlabeled], **grid}
        yield from (replace(fit, grid=grid) for fit in tsvm.fit(problem, grid, settings))
        return
    space, ssvm_grid = _coupled_inputs(problem, {}, settings, psi=False)
    for labels, share in zip(problem.labels, tsvm.positive_shares(problem), strict=True):
        free = _keeping_both_classes(space, labels, ssvm_grid, psi=False)
        if problem.known_shares is None and problem.n_rows > problem.n_labeled:
            share = float(np.mean(free.training_scores[0, problem.n_labeled :] > 0))
        costs = {"C": free.grid["C1"], "C_unlabeled": free.grid["C2"]}
        yield replace(tsvm.fit_grid(space, labels, share, costs), grid=costs)


def _fit_coupled(problem: Problem, given: Grid, settings: Settings, psi: bool) -> Iterator[GridFit]:
    space, grid = _coupled_inputs(problem, given, settings, psi)
    fit = _fit_grid if given else _keeping_both_classes
    return (fit(space, labels, grid, psi) for labels in problem.labels)


def _coupled_inputs(problem: Problem, given: Grid, settings: Settings, psi: bool) -> tuple[Space, Grid]:
    labeled, unlabeled = _costs(problem, settings)
    if psi:
        unlabeled /= 2  # SPSI's U is twice SSVM's.
    grid = {"C1": [labeled], "C2": [unlabeled], "C3": [_C3], **given}
    costs = Costs(problem.n_labeled, grid["C1"], grid["C2"])
    return space_for(problem.features, settings, costs=costs), grid


def _fit_grid(space: Space, labels: Floats, grid: Grid, psi: bool) -> GridFit:
    return replace(ssvm.fit_grid(space, labels, grid, psi), grid=grid)


def _keeping_both_classes(space: Space, labels: Floats, grid: Grid, psi: bool) -> GridFit:
    """The fit at the least C2 that loses neither class, or else at the grid's own C2."""
    fits = []
    for factor in _C2_FACTORS:
        fits.append(_fit_grid(space, labels, {**grid, "C2": [factor * grid["C2"][0]]}, psi))
        if not _loses_a_class(fits[-1].training_scores[0], len(labels)):
            return fits[-1]
    return fits[0]


def _loses_a_class(scores: Floats, n_labeled: int) -> bool:
    labeled, unlabeled = scores[:n_labeled], scores[n_labeled:]
    return len(unlabeled) >= _TELLING_ROWS and any(
        np.mean(side * unlabeled > _HALF_MARGIN) < _LOST_CLASS * np.mean(side * labeled > 0)
        for side in (-1, 1)
    )


def _costs(problem: Problem, settings: Settings) -> tuple[float, float]:
    """The cost of a unit of hinge loss on a labelled row, and on an unlabelled one."""
    spread = _spread(problem, settings)
    n_sharing = max(problem.n_rows - problem.n_labeled, _ENOUGH_UNLABELED)
    return max(_LABELED_COST / spread, _LEAST_LABELED_COST), _TOTAL_UNLABELED_COST / (spread * n_sharing)


def _spread(problem: Problem, settings: Settings) -> float:
    """The rows' mean squared distance from their centre, in the kernel's feature space; 1 if that is 0."""
    rows = shifted(problem.features, far_origin(problem.features))
    centre = np.asarray(rows.mean(axis=0, dtype=float)).ravel()
    spread = float(squared_norms(rows).mean(dtype=float) - centre @ centre)
    if settings.kernel == "gaussian":
        # 1 − K(s, t), for two rows at the mean squared distance.
        spread = -math.expm1(-2 * spread / (settings.sigma2 or rows.shape[1]))
    return spread if spread > 0 else 1.0

"""The SVM on the labelled rows: minimise ½‖w‖² + C·Σ(1 − y f(x))₊."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sslm.solvers.distances import row_range
from sslm.solvers.interface import Floats, Grid, GridFit, Problem, Settings
from sslm.solvers.margin import one_svm
from sslm.solvers.qp.levels import hinge_levels
from sslm.solvers.spaces import Costs, Space, space_for


def fit(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    features, space = problem.features, None
    for labels in problem.labels:
        classes = (labels > 0).astype(np.int64)
        if quick := one_svm.fit_pairs(row_range(features, slice(0, len(labels))), classes, grid, settings):
            yield replace(quick, training_scores=quick.model.scores(features))
            continue
        space = space or space_for(features, settings, len(labels), Costs(len(labels), grid["C"]))
        yield fit_costs(space, labels, grid["C"])


def fit_costs(space: Space, labels: Floats, costs: Sequence[float]) -> GridFit:
    """Fit an SVM for each C. The semi-supervised methods start from these."""
    program = space.program(len(labels))
    theta, values = np.empty((2, len(costs), len(labels)))
    intercepts = np.empty(len(costs))
    unit_levels = hinge_levels(labels, 1.0)
    for point, cost in enumerate(costs):
        space.progress.stage = f"SVM, C = {cost:g}"
        intercepts[point] = program.solve(cost * unit_levels, 0.0, 0, theta[point], values[point])
    penalties = half_squared_norms(theta, values, intercepts) - space.excess_penalties(theta)
    objectives = penalties + hinge_sums(labels, values) * costs
    scores = values if len(labels) == space.n_rows else space.training_scores(theta, intercepts)
    return GridFit(space.model(theta, intercepts), scores, objectives)


def half_squared_norms(theta: Floats, values: Floats, intercepts: Floats) -> Floats:
    """½‖w‖² = ½θ'(z − b) for each grid point."""
    return 0.5 * (np.einsum("pi,pi->p", theta, values) - intercepts * theta.sum(axis=1))


def hinge_sums(labels: Floats, values: Floats) -> Floats:
    return np.maximum(1 - labels * values, 0).sum(axis=-1)

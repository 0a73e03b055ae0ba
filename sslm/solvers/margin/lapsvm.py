"""The Laplacian SVM (Belkin, Niyogi and Sindhwani 2006): f should change little between neighbouring rows.

    minimise C·Σ_labelled (1 − y f(x))₊ + (½‖w‖² + ½·f'Mf) / (1 + smoothness),    M = smoothness·L²

In f'Mf, f holds the values on all training rows, and L is the normalised Laplacian of their neighbour graph.
The division lets one C suit every smoothness. This is the plain SVM on the labelled rows, under a multiple of
another kernel (Sindhwani, Niyogi and Belkin 2005):

    K̃(s, t) = K(s, t) − k(s)'(I + MK)⁻¹M k(t),    k(s) = K(training rows, s)

For a labelled row t that comes to k(s)' times t's column of (I + MK)⁻¹. So one factorisation serves every C
and every labelling.
"""

import math
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from scipy import linalg, sparse

from sslm.errors import InputError
from sslm.solvers import kernels, memory
from sslm.solvers.distances import nearby_origin, products, shifted, squared_distances
from sslm.solvers.interface import Floats, Grid, GridFit, Matrix, Model, Problem, Settings
from sslm.solvers.margin import svm
from sslm.solvers.models import GaussianModel, LinearModel, weighted_sums
from sslm.solvers.spaces import Space

MOST_ROWS = 5000
"""The factorisation takes time in n³: about a second for each smoothness at this size."""
NEIGHBOURS = 6
# Distances within this share of the largest tie, so that rounding and the order of rows pick no neighbour.
_TIE = 1e-9
_SCALING_STEPS = 30
# Past this, rounding in MK swamps the I beside it.
_MOST_ROUNDING = 1e-2
# As a share of the usual σ². Rows that are mostly copies would otherwise make the kernel a spike.
_LEAST_SPACING = 1e-3


class _DeformedSpace(Space):
    """Its features are K̃(training rows, labelled rows), so a model's weights are θ itself."""

    def _gram(self, n_rows: int) -> Floats:
        block = self.features[:n_rows]
        return (block + block.T) / 2

    def model(self, theta: Floats, intercepts: Floats) -> Model:
        return LinearModel(theta, intercepts)


def fit(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    _check_size(problem, len(grid["smoothness"]))
    features = problem.features
    laplacian, spacing = neighbour_graph(features)
    sigma2 = settings.sigma2 or default_width(spacing, features.shape[1])
    origin = nearby_origin(features)
    rows = shifted(features, origin)
    gram = products(rows, rows) if settings.kernel == "linear" else kernels.gaussian(rows, rows, sigma2)
    expansions = _expansions(gram, laplacian, grid["smoothness"], problem.n_labeled)
    spaces = [_DeformedSpace(gram @ expansion, settings, problem.n_labeled) for expansion in expansions]
    for labels in problem.labels:
        fits = [svm.fit_costs(space, labels, grid["C"]) for space in spaces]
        thetas = [cast(LinearModel, fit.model).weights for fit in fits]
        coefficients = _in_grid_order(
            [theta @ each.T for theta, each in zip(thetas, expansions, strict=True)]
        )
        intercepts = _in_grid_order([cast(LinearModel, fit.model).intercepts for fit in fits])
        model: Model = GaussianModel(features, coefficients, intercepts, sigma2)
        if settings.kernel == "linear":
            weights = weighted_sums(coefficients, rows)
            model = LinearModel(weights, intercepts - weights @ origin)
        scores = _in_grid_order([fit.training_scores for fit in fits])
        yield GridFit(model, scores, _in_grid_order([fit.objectives for fit in fits]))


def neighbour_graph(features: Matrix) -> tuple[Matrix, float]:
    """L, and the rows' spacing: their mean squared distance to the last of their neighbours.

    L = I − W, where W ties each row to itself and its nearest few, and them to it. The ties are scaled until
    each row's sum to 1 (Sinkhorn's steps), so a constant f costs nothing.
    """
    distances = squared_distances(features, features)
    last = min(NEIGHBOURS, len(distances) - 1)
    reach = np.partition(distances, last, axis=1)[:, last]
    tied = distances <= reach[:, None] + _TIE * distances.max()
    ties = sparse.csr_matrix(tied | tied.T, dtype=float)
    scales = np.ones(len(tied))
    for _ in range(_SCALING_STEPS):
        scales = np.sqrt(scales / (ties @ scales))
    weights = sparse.diags(scales) @ ties @ sparse.diags(scales)
    return sparse.diags(scales * (ties @ scales)) - weights, float(reach.mean())


def default_width(spacing: float, n_features: int) -> float:
    """σ², midway in scale between the rows' spacing and the usual σ², which is too wide to follow a gap."""
    return math.sqrt(n_features * max(spacing, _LEAST_SPACING * n_features))


def _expansions(
    gram: Floats, laplacian: Matrix, smoothnesses: Sequence[float], n_labeled: int
) -> list[Floats]:
    """For each smoothness s, the matrix that turns θ into the coefficients of K on all the rows.

    (I + MK)⁻¹ = I − s·L(I + s·LKL)⁻¹LK, and that system is symmetric, which halves the work.
    """
    smoothed = laplacian @ gram
    roughness = laplacian @ smoothed.T
    if max(smoothnesses) * roughness.trace() * np.finfo(float).eps > _MOST_ROUNDING:
        raise InputError("The features are too large for lapsvm at this smoothness. Standardise them.")
    expansions = []
    for smoothness in smoothnesses:
        system = smoothness * roughness
        system[np.diag_indices_from(system)] += 1.0
        # LAPACK works in place on the transpose alone.
        factor = linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        correction = laplacian @ linalg.cho_solve(factor, smoothed[:, :n_labeled], check_finite=False)
        expansions.append((1 + smoothness) * (np.eye(len(gram), n_labeled) - smoothness * correction))
    return expansions


def _in_grid_order(by_smoothness: list[Floats]) -> Floats:
    """Join arrays whose first axis runs over C."""
    return np.concatenate(np.stack(by_smoothness, axis=1))


def _check_size(problem: Problem, n_smoothnesses: int) -> None:
    n_rows = problem.n_rows
    instead = "Use a sample of the unlabelled rows, or the graph method, which has no such limit."
    if n_rows > MOST_ROWS:
        raise InputError(f"lapsvm takes at most {MOST_ROWS:,} rows, not {n_rows:,}. {instead}")
    size = 8.0 * n_rows * (4 * n_rows + 4 * n_smoothnesses * problem.n_labeled)
    memory.require(size, f"lapsvm on {n_rows:,} rows", instead)

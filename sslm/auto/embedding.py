"""Maps encoded rows to points whose distances are meaningful. No label is used."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sslm.auto import constants
from sslm.auto.rows import TrainingRows
from sslm.solvers.distances import dense, is_sparse, unit_rows
from sslm.solvers.interface import Floats, Integers, Matrix

_GAUSSIAN_QUARTILE_RANGE = 1.35
_LARGEST_RANK = 3**0.5
"""As a standard score."""
_TINY = 1e-12


@dataclass(frozen=True)
class Warp:
    """A rising, piecewise linear map of each column, which is flat beyond the training rows."""

    knots: Floats
    values: Floats

    def points(self, rows: Matrix) -> Floats:
        columns = np.array(dense(rows).T, order="C")
        for column, knots, values in zip(columns, self.knots, self.values, strict=True):
            column[:] = np.interp(column, knots, values)
        return columns.T


@dataclass(frozen=True)
class Topics:
    """The direction of a wide sparse row among the leading singular vectors."""

    columns: Integers
    axes: NDArray[np.float32]
    center: Floats
    scale: float

    def points(self, rows: Matrix) -> Floats:
        projected = rows[:, self.columns].astype(np.float32) @ self.axes
        return (unit_rows(projected.astype(float)) - self.center) * self.scale


type Embedding = Warp | Topics


@dataclass(frozen=True)
class Spectrum:
    """The principal axes of embedded rows, strongest first."""

    axes: Floats
    """As (columns, axes)."""
    variances: Floats
    column_variances: Floats
    n_rows: int

    @property
    def total(self) -> float:
        """The variance along all directions, including those that are not listed."""
        return float(self.column_variances.sum()) + _TINY


def fit_embedding(rows: TrainingRows, rng: np.random.Generator, progress: Callable[[str], None]) -> Embedding:
    """Topics for wide sparse rows, and a warp for all others."""
    order = rng.permutation(len(rows.classes))
    sample = rows.take(np.sort(order[: constants.WARP_ROWS]))
    if is_sparse(sample) and sample.shape[1] > constants.MOST_WARPED_SPARSE_COLUMNS:
        progress("Finding topics")
        return fit_topics(rows.take(np.sort(order[: constants.TOPIC_ROWS])), rng)
    return fit_warp(sample, rows.one_hot)


def fit_warp(rows: Matrix, one_hot: NDArray[np.bool_]) -> Warp:
    """Average each column's rank and its clipped standard score.

    Ranks tame long tails, and standard scores keep the gaps between clusters. A column that is nearly
    constant is not blown up to the others' variance, and a category counts once, not once for each level.
    """
    ordered = np.sort(dense(rows), axis=0)
    places = np.sort(constants.WARP_QUANTILES) * (len(ordered) - 1)
    knots = ordered[places.round().astype(int)]
    below = np.array([(ordered < knot).mean(axis=0) for knot in knots])
    tied = np.array([(ordered == knot).mean(axis=0) for knot in knots])
    ranks = (below + tied / 2 - 0.5) / np.sqrt((1 - tied.max(axis=0) ** 3) / 12 + _TINY)
    deviations = ordered.std(axis=0) + _TINY
    scores = (knots - ordered.mean(axis=0)) / deviations
    scores = scores.clip(-constants.LARGEST_STANDARD_SCORE, constants.LARGEST_STANDARD_SCORE)
    # Ranks also flatten the way to a rare cluster. It is given back where long tails are not the cause.
    quartiles = np.quantile(ordered, [0.25, 0.75], axis=0)
    short_tailed = ((quartiles[1] - quartiles[0]) / (_GAUSSIAN_QUARTILE_RANGE * deviations)).clip(0, 1)
    tails = scores - scores.clip(-_LARGEST_RANK, _LARGEST_RANK)
    values = ranks + scores + short_tailed * tails
    points = Warp(knots.T, values.T).points(ordered)
    commonest = tied.max(axis=0).clip(0.5)
    variances = 4 * commonest * (1 - commonest) * np.where(one_hot, 0.5, 1)
    scale = np.sqrt(variances / (2 * variances.sum() + _TINY)) / (points.std(axis=0) + _TINY)
    return Warp(knots.T.copy(), ((values - points.mean(axis=0)) * scale).T.copy())


def fit_topics(rows: Matrix, rng: np.random.Generator) -> Topics:
    """Latent semantic analysis, with rare columns weighted up."""
    counts = np.bincount(rows.indices, minlength=rows.shape[1])
    n_columns = np.clip(np.count_nonzero(counts), 1, constants.MOST_TOPIC_COLUMNS)
    columns = np.sort(np.argsort(-counts, kind="stable")[:n_columns])
    rarity = np.log((1 + rows.shape[0]) / (1 + counts[columns])) + 1
    kept = rows[:, columns]
    kept.sum_duplicates()
    kept.data *= rarity[kept.indices]
    kept.data /= np.repeat(np.sqrt(np.ravel(kept.power(2).sum(axis=1))) + _TINY, np.diff(kept.indptr))
    kept = kept.astype(np.float32)
    axes = _singular_vectors(kept, constants.TOPICS, rng)[1]
    points = unit_rows((kept @ axes).astype(float))
    scale = 1 / np.sqrt(2 * points.var(axis=0).sum() + _TINY)
    return Topics(columns, (axes * rarity[:, None]).astype(np.float32), points.mean(axis=0), float(scale))


def fit_spectrum(points: Floats, rng: np.random.Generator) -> Spectrum:
    centred = points - points.mean(axis=0)
    values, axes = _singular_vectors(centred, constants.PRINCIPAL_AXES, rng)
    column_variances = np.einsum("ij,ij->j", centred, centred) / len(points)
    return Spectrum(axes, values**2 / len(points) + _TINY, column_variances, len(points))


def _singular_vectors(matrix: Matrix, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The leading singular values, and their right vectors as columns."""
    # Predicting imports this module, and starts faster without scikit-learn.
    from sklearn.utils.extmath import randomized_svd

    seed = int(rng.integers(1 << 32))
    _, values, vectors = randomized_svd(matrix, min(count, *matrix.shape), n_iter=4, random_state=seed)
    return values, np.ascontiguousarray(vectors.T)

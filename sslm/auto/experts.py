"""What an expert is, and the experts whose scores are linear: kernel ridge and logistic regression.

All experts see the labelled rows in one order, and hold out the first `constants.HELD_OUT_ROWS` of them.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, solve_triangular
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from sslm.auto import constants
from sslm.auto.geometry import gaussians
from sslm.auto.model import Neighbours, Trees, Weights
from sslm.auto.pseudolabels import PseudoLabels
from sslm.auto.rows import assign_folds
from sslm.auto.views import cholesky_root
from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import is_sparse, squared_distances
from sslm.solvers.interface import Floats, Integers, Matrix

# Keeps the kernel of duplicated landmarks invertible.
_JITTER = 1e-6


@dataclass(frozen=True)
class Expert:
    """A classifier whose scores are on the scale of probabilities.

    An expert that learns from the labels alone scores a row by how it differs from the labels' class
    shares. Those shares are an expert of their own, as a few labels may tell them well or badly.
    """

    part: Weights | Trees | Neighbours
    held_out: Floats
    """The scores of the first labelled rows, each without the use of its own label."""


def held_out_folds(classes: Integers) -> list[NDArray[np.bool_]]:
    """The rows that each fit of an expert leaves out. Every fit keeps a row of every class."""
    if len(classes) <= constants.MOST_ROWS_TO_REFIT:
        folds = assign_folds(classes, constants.FOLDS)
        folds[constants.HELD_OUT_ROWS :] = -1
        return [folds == fold for fold in range(constants.FOLDS)]
    is_first = np.arange(len(classes)) < constants.HELD_OUT_ROWS
    return [is_first & np.isin(classes, classes[~is_first])]


def extend(
    labels: PseudoLabels, targets: Floats, landmarks: Floats, squares: Floats, isolated: Floats
) -> Expert:
    """Carry the landmarks' labels and pseudo-labels over to all rows, by kernel ridge regression."""
    centred = isolated - isolated.mean()
    scaled = centred * constants.ISOLATION_IN_EXTENSION / (centred.var() + 1e-6)
    # The ridge is far above the rounding of single precision, which halves the time.
    points = landmarks.astype(np.float32)
    kernel = _mixed(points, points, squares.astype(np.float32), constants.EXTENSION_KERNEL)
    kernel += np.outer(centred.astype(np.float32), scaled.astype(np.float32))
    chances = np.vstack([targets, labels.probabilities[len(targets) :]])
    shares = chances.mean(axis=0)
    root = cholesky_root(kernel, constants.EXTENSION_RIDGE)
    coefficients = cho_solve((root, True), (chances - shares).astype(np.float32)).astype(float)
    slopes = scaled @ coefficients
    part = _weights(coefficients, landmarks, constants.EXTENSION_KERNEL)
    intercept = part.intercept + shares - isolated.mean() * slopes
    return Expert(replace(part, intercept=intercept, isolation=slopes), labels.held_out)


def label_shares(targets: Floats) -> Expert:
    """The same scores for every row: the classes' shares of the labels."""
    shares = targets.mean(axis=0)
    return Expert(Weights(shares), np.tile(shares, (min(len(targets), constants.HELD_OUT_ROWS), 1)))


def kernel_ridge(
    points: Floats, targets: Floats, landmarks: Floats, mix: Sequence[float], progress: Callable[[str], None]
) -> Expert:
    """Kernel ridge regression on landmarks that start with the first points.

    What the landmarks cannot express of a row counts as noise in its label (Snelson and Ghahramani 2006).
    """
    used = landmarks[: len(points)]
    centred = targets - targets.mean(axis=0)
    root = cholesky_root(_mixed(used, used, squared_distances(used, used), mix), _JITTER)
    gram, moments = np.zeros_like(root), np.zeros((len(used), targets.shape[1]))
    # Backwards, so that the block that remains is that of the held-out rows.
    for block in reversed(list(row_blocks(len(points), 1, constants.HELD_OUT_ROWS))):
        progress(f"Fitting a kernel model: {len(points) - block.stop:,} of {len(points):,} rows")
        features, unexpressed = _nystrom_features(points[block], used, root, mix)
        noise = np.sqrt(constants.KERNEL_RIDGE + unexpressed)
        features /= noise
        gram += features @ features.T
        moments += features @ (centred[block] / noise[:, None])
    factor = cholesky_root(gram, 1)
    solution = cho_solve((factor, True), moments)
    residuals = centred[block] - noise[:, None] * (features.T @ solution)
    whitened = solve_triangular(factor, features, lower=True, overwrite_b=True, check_finite=False)
    leverages = np.einsum("ij,ij->j", whitened, whitened)
    coefficients = np.zeros((len(landmarks), targets.shape[1]))
    coefficients[: len(used)] = solve_triangular(root, solution, lower=True, trans="T")
    return Expert(
        _weights(coefficients, landmarks, mix), centred[block] - residuals / (1 - leverages[:, None])
    )


def _nystrom_features(
    points: Floats, landmarks: Floats, root: Floats, mix: Sequence[float]
) -> tuple[Floats, Floats]:
    """A column for each point, and the part of each point's variance that its column lacks."""
    kernel = _mixed(points, landmarks, squared_distances(points, landmarks), mix)
    features = solve_triangular(root, kernel.T, lower=True, overwrite_b=True, check_finite=False)
    variances = mix[0] * np.vecdot(points, points) + sum(mix[1:]) + constants.INTERCEPT_VARIANCE
    return features, (variances - np.einsum("ij,ij->j", features, features)).clip(0)


def logistic(rows: Matrix, classes: Integers, progress: Callable[[str], None]) -> Expert:
    """Logistic regression on the encoded columns, averaged over the folds."""
    n_classes, folds = classes.max() + 1, held_out_folds(classes)
    slopes, intercept = np.zeros((rows.shape[1], n_classes)), np.zeros(n_classes)
    held_out = np.zeros((min(len(classes), constants.HELD_OUT_ROWS), n_classes))
    # Most columns of wide sparse rows are empty among a few labelled ones, and would only cost time.
    used = np.union1d(rows.indices, [0]) if is_sparse(rows) else slice(None)
    rows = rows[:, used]
    # The penalty is a typical entry's square, so that it suits tf-idf weights as it does standard scores.
    entries = rows.data if is_sparse(rows) else np.ones(1)
    model = LogisticRegression(alpha=(entries @ entries + 1) / (len(entries) + 1), tol=1e-3)
    for number, out in enumerate(folds):
        progress(f"Fitting the linear model: {number + 1} of {len(folds)}")
        with warnings.catch_warnings():
            # A fit that stops early is a little more regularised, and the held-out rows judge it as it is.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.fit(rows[~out], classes[~out])
        to_scores = np.array([[-0.5, 0.5]]) if n_classes == 2 else np.eye(n_classes)
        to_scores /= constants.LOGITS_PER_PROBABILITY
        fold_slopes, fold_intercept = model.coef_.T @ to_scores, model.intercept_ @ to_scores
        held_out[np.flatnonzero(out)] = rows[out] @ fold_slopes + fold_intercept
        slopes[used] += fold_slopes / len(folds)
        intercept += fold_intercept / len(folds)
    by_shares = np.log(np.bincount(classes) / len(classes)) / constants.LOGITS_PER_PROBABILITY
    return Expert(Weights(intercept - by_shares, row=slopes), held_out - by_shares)


def _mixed(points: Matrix, landmarks: Matrix, squares: Matrix, mix: Sequence[float]) -> Floats:
    kernel = (mix[0] * points) @ landmarks.T
    kernel += constants.INTERCEPT_VARIANCE
    for weight, gaussian in zip(np.trim_zeros(mix[1:], "b"), gaussians(squares), strict=False):
        kernel += weight * gaussian
    return kernel


def _weights(coefficients: Floats, landmarks: Floats, mix: Sequence[float]) -> Weights:
    return Weights(
        constants.INTERCEPT_VARIANCE * coefficients.sum(axis=0),
        point=mix[0] * landmarks.T @ coefficients,
        kernel=np.multiply.outer(mix[1:], coefficients),
    )

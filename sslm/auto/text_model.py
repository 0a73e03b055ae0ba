"""What `auto` keeps of a block of text or vectors, and the regression that makes it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sslm.auto.geometry import softmax
from sslm.features.sentences import Vectors
from sslm.solvers.distances import is_sparse, squared_norms, unit_rows
from sslm.solvers.interface import Floats
from sslm.solvers.nystrom import whitening

_RIDGE = 0.5
_TOLERANCE, _MOST_STEPS = 0.01, 200
_SVM_COST, _SVM_TOLERANCE = 0.5, 0.3
_LANDMARKS = 1500
_NARROWNESS = 1.5
_LEAST_EIGENVALUE = 1e-5
"""Fainter directions are lost in the rounding of single precision."""


@dataclass(frozen=True)
class TextModel:
    """A softmax of scores that are linear in a row's words, or in its vector's nearness to some landmarks."""

    weights: Vectors
    intercept: Floats
    shares: Floats
    """Each class's share of the training rows, which is also what an empty cell gets."""
    center: Vectors | None = None
    landmarks: Vectors | None = None
    sharpness: float = 1.0

    def scores(self, rows: Any) -> Floats:
        if self.center is not None and self.landmarks is not None:
            return nearness(unit_rows(rows - self.center), self.landmarks) @ self.weights + self.intercept
        return rows @ self.weights + self.intercept

    def probabilities(self, rows: Any) -> Floats:
        probabilities = softmax(self.sharpness * self.scores(rows))
        probabilities[squared_norms(rows) == 0] = self.shares
        return probabilities


def regress(rows: Any, targets: Vectors, importance: Vectors) -> TextModel:
    """Ridge regression of each class's probability; for vectors, with a Gaussian kernel."""
    shares = _shares(targets)
    if is_sparse(rows):
        weights = _sparse_ridge(rows, (targets - shares).astype(np.float32), importance)
        return TextModel(weights, shares, shares)
    from sklearn.linear_model import Ridge

    center = rows.mean(axis=0)
    points = unit_rows(rows - center)
    landmarks = points[:: math.ceil(len(points) / _LANDMARKS)].copy()
    basis = whitening(nearness(landmarks, landmarks).astype(float), _LEAST_EIGENVALUE).astype(np.float32)
    ridge = Ridge(_RIDGE, copy_X=False).fit(nearness(points, landmarks) @ basis, targets, importance)
    weights = (basis @ ridge.coef_.T).astype(np.float32)
    return TextModel(weights, ridge.intercept_.astype(float), shares, center, landmarks)


def separate(rows: Any, targets: Vectors) -> TextModel:
    """For rows that all have labels. On words, and many classes above all, an SVM beats the regression."""
    from sklearn.svm import LinearSVC

    if not is_sparse(rows) or not targets.any(axis=0).all():
        return regress(rows, targets, np.ones(len(targets), np.float32))
    svm = LinearSVC(C=_SVM_COST, tol=_SVM_TOLERANCE, dual=True, random_state=0).fit(
        rows, targets.argmax(axis=1)
    )
    # Two classes come as one score. Halving puts the margins, at ±1, on the scale of probabilities.
    factors = np.array([-0.5, 0.5]) if targets.shape[1] == 2 else 0.5
    return TextModel(
        (svm.coef_.T * factors).astype(np.float32, "C"), svm.intercept_ * factors, _shares(targets)
    )


def _shares(targets: Vectors) -> Floats:
    return (targets.sum(axis=0, dtype=float) + 1) / (len(targets) + targets.shape[1])


def _sparse_ridge(rows: Any, targets: Vectors, importance: Vectors) -> Vectors:
    """Conjugate gradients on the dual. scikit-learn takes a class at a time: over twice as long for 77."""
    from scipy.sparse.linalg import LinearOperator, cg

    ridges = _RIDGE / importance[:, None]

    def times(flat: Vectors) -> Vectors:
        duals = flat.reshape(targets.shape)
        return (rows @ (rows.T @ duals) + ridges * duals).ravel()

    system = LinearOperator((targets.size, targets.size), times, dtype=np.float32)
    duals = cg(system, targets.ravel(), rtol=_TOLERANCE, maxiter=_MOST_STEPS)[0]
    return rows.T @ duals.reshape(targets.shape)


def nearness(points: Vectors, others: Vectors) -> Vectors:
    """The Gaussian kernel between points of length 1."""
    kernel = points @ others.T
    kernel -= 1
    kernel *= _NARROWNESS
    return np.exp(kernel, out=kernel)

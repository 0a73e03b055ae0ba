"""Rough class probabilities, from scikit-learn's ridge logistic regression with C = 1."""

import functools

import numpy as np

from sslm.solvers.distances import is_sparse
from sslm.solvers.interface import Floats, Integers, Matrix
from sslm.solvers.models import LinearModel

# Newton's method is exact in a few steps, but forms a square matrix over all the weights.
_NEWTON_WEIGHTS = 500
# GE draws labels from these probabilities, so they must not depend on where the solver stops.
_TOL = 1e-8
# On so few numbers, scikit-learn's overhead is as large as a whole grid of SVMs.
_REMEMBERED_VALUES = 10_000


def class_probabilities(features: Matrix, classes: Integers) -> Floats:
    """Fit on the first rows, which have these classes, and return (rows, classes)."""
    from scipy.special import softmax

    labeled = features[: len(classes)]
    if is_sparse(labeled) or labeled.size > _REMEMBERED_VALUES:
        model = _fit(labeled, classes)
    else:
        model = _fit_once(labeled.astype(float).tobytes(), tuple(classes.tolist()))
    scores = model.scores(features).T
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return softmax(scores, axis=1)


def positive_probabilities(features: Matrix, labels: Floats) -> Floats:
    """Every row's P(y = +1), from the first rows' labels."""
    if abs(labels.sum()) == len(labels):
        return np.full(features.shape[0], float(labels[0] > 0))
    return class_probabilities(features, (labels > 0).astype(np.int64))[:, 1]


@functools.lru_cache(maxsize=64)
def _fit_once(rows: bytes, classes: tuple[int, ...]) -> LinearModel:
    """Every method of a replication asks for the same fit."""
    return _fit(np.frombuffer(rows).reshape(len(classes), -1), np.array(classes))


def _fit(rows: Matrix, classes: Integers) -> LinearModel:
    from sklearn.linear_model import LogisticRegression

    # A column far from 0 would stall the steps.
    center = np.zeros(rows.shape[1]) if is_sparse(rows) else rows.mean(axis=0)
    n_functions = 1 if classes.max() == 1 else classes.max() + 1
    newton = n_functions * rows.shape[1] <= _NEWTON_WEIGHTS
    model = LogisticRegression(solver="newton-cholesky" if newton else "newton-cg", tol=_TOL)
    model.fit(rows if is_sparse(rows) else rows - center, classes)
    return LinearModel(model.coef_, model.intercept_ - model.coef_ @ center)

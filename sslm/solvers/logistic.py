"""The rough P(y = +1 | x) that GE tuning perturbs labels with: ridge logistic regression with C = 1."""

from __future__ import annotations

import numpy as np

from sslm.solvers.interface import Floats, Matrix

_NEWTON_COLUMNS = 500


def positive_probabilities(features: Matrix, labels: Floats) -> Floats:
    """Fit on the first rows, which have these labels, and return every row's probability."""
    if abs(labels.sum()) == len(labels):
        return np.full(features.shape[0], float(labels[0] > 0))
    rows = features[: len(labels)]
    if isinstance(rows, np.ndarray) and rows.shape[1] <= _NEWTON_COLUMNS:
        weights, intercept = _newton(rows, labels)
    else:
        # Importing scikit-learn takes longer than tuning a small sample, so only wide rows use it.
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(tol=1e-8, max_iter=10_000).fit(rows, labels)
        weights, intercept = model.coef_[0], model.intercept_[0]
    return _sigmoid(features @ weights + intercept)


def _sigmoid(scores: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * scores)


def _newton(rows: Floats, labels: Floats) -> tuple[Floats, float]:
    center = rows.mean(axis=0)
    signed = np.column_stack([rows - center, np.ones(len(rows))]) * labels[:, None]
    ridge = np.append(np.ones(rows.shape[1]), 1e-12)

    def objective(point: Floats) -> float:
        return float(0.5 * ridge @ point**2 + np.logaddexp(0, -signed @ point).sum())

    point = np.zeros(signed.shape[1])
    for _ in range(200):
        misfit = _sigmoid(-signed @ point)
        gradient = ridge * point - misfit @ signed
        step = np.linalg.solve((signed.T * (misfit * (1 - misfit))) @ signed + np.diag(ridge), gradient)
        while gradient @ step > 1e-8 and objective(point - step) > objective(point) - 0.1 * gradient @ step:
            step /= 2
        point -= step
        if gradient @ step < 1e-14:
            break
    return point[:-1], point[-1] - center @ point[:-1]

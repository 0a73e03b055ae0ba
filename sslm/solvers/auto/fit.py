"""Fits `auto`."""

from __future__ import annotations

import numpy as np

from sslm.solvers.auto.model import AutoModel
from sslm.solvers.interface import Integers, Matrix


def fit_auto(rows: Matrix, classes: Integers, n_classes: int, seed: int) -> AutoModel:
    """Fit logistic regression to the leading principal components; the labelled rows come first."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.utils.extmath import randomized_svd

    _, spread, axes = randomized_svd(rows, min(50, *rows.shape), random_state=seed)
    axes = axes.T * spread * 2 / max(np.sqrt((spread**4).sum() / rows.shape[0]), 1e-12)
    head = LogisticRegression().fit(rows[: len(classes)] @ axes, classes)
    padding = n_classes - len(head.coef_)
    return AutoModel(
        np.pad(axes @ head.coef_.T, ((0, 0), (padding, 0))), np.pad(head.intercept_, (padding, 0))
    )

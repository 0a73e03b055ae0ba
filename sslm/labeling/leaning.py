"""Which columns or words a model leans on, whatever the method."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from sslm.solvers.interface import Integers, Matrix

_RIDGE = 1.0
"""In units of a row's squared length. Strong, so that columns that say the same share the credit."""
_MOST_NAMES = 5
_LEAST_SHARE = 0.1
"""Of the first name's credit."""


def leading_names(
    matrix: Matrix, names: Sequence[str], predicted: Integers, n_classes: int, dates: Collection[str] = ()
) -> list[list[str]]:
    """For each class, the columns that do most to reproduce its predictions in some rows, best first.

    A ridge regression imitates the model. A column's credit is its weight times its covariance with the
    class, which is Pratt's measure. A number is named with `high` or `low`; a word or level, only if present.
    """
    if not names:
        return [[] for _ in range(n_classes)]
    columns = sparse.csc_matrix(matrix, dtype=float)
    n_rows = columns.shape[0]
    means = np.ravel(columns.mean(axis=0))
    variances = (np.ravel(columns.power(2).mean(axis=0)) - means**2).clip(0)
    # Square roots of the spreads put numbers and words on a par, without blowing up the rarest words.
    scaled = columns.multiply(1 / (variances**0.25 + 1e-12) * (variances > 1e-12)).tocsr()
    gram = (scaled @ scaled.T).toarray()
    gram = gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()
    targets = np.eye(n_classes)[predicted]
    targets -= targets.mean(axis=0)
    ridge = _RIDGE * np.trace(gram) / n_rows + 1e-12
    weights = scaled.T @ np.linalg.solve(gram + ridge * np.eye(n_rows), targets)
    covariances = scaled.T @ targets
    is_mark = np.array([" = " in name or name.startswith('"') for name in names])
    credits = np.where(is_mark[:, None] & (covariances < 0), 0, weights * covariances)
    leading = []
    for credit, covariance in zip(credits.T, covariances.T, strict=True):
        best = np.argsort(-credit, kind="stable")[:_MOST_NAMES]
        best = best[credit[best] > max(_LEAST_SHARE * credit.max(initial=0), 1e-9)]
        leading.append(
            [names[at] if is_mark[at] else _directed(names[at], covariance[at], dates) for at in best]
        )
    return leading


def _directed(name: str, covariance: float, dates: Collection[str]) -> str:
    if name in dates:
        return f"{name} {'late' if covariance > 0 else 'early'}"
    return f"{'high' if covariance > 0 else 'low'} {name}"

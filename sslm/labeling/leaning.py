"""Which columns or words a model leans on, whatever the method."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from sslm.solvers.distances import dense, is_sparse, products
from sslm.solvers.interface import Floats, Integers, Matrix

_RIDGE = 1.0
"""In units of a row's squared length. Strong, so that columns that say the same share the credit."""
_MOST_NAMES = 5
_LEAST_SHARE = 0.1
"""Of the first name's credit."""
_SPARSE_SHARE = 0.1
"""With more of the entries filled, dense products are the quicker."""


def leading_names(
    matrix: Matrix, names: Sequence[str], predicted: Integers, n_classes: int, dates: Collection[str] = ()
) -> list[list[str]]:
    """For each class, the columns that do most to reproduce its predictions in some rows, best first.

    A ridge regression imitates the model. A column's credit is its weight times its covariance with the
    class, which is Pratt's measure. A number is named with `high` or `low`; a word or level, only if present.
    """
    if not names:
        return [[] for _ in range(n_classes)]
    scaled = _on_a_par(matrix)
    targets = np.eye(n_classes)[predicted]
    targets -= targets.mean(axis=0)
    weights = _ridge_weights(scaled, targets)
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


def _on_a_par(matrix: Matrix) -> Matrix:
    """Square roots of the spreads put numbers and words on a par, without blowing up the rarest words."""
    is_mostly_zero = is_sparse(matrix) and matrix.nnz < _SPARSE_SHARE * math.prod(matrix.shape)
    columns = sparse.csr_array(matrix, dtype=float) if is_mostly_zero else dense(matrix)
    variances = ((columns**2).mean(axis=0) - columns.mean(axis=0) ** 2).clip(0)
    return columns * (1 / (variances**0.25 + 1e-12) * (variances > 1e-12))


def _ridge_weights(rows: Matrix, targets: Floats) -> Floats:
    """With an intercept, for centred targets. It is solved by columns or by rows, whichever are fewer."""
    n_rows, n_columns = rows.shape
    if n_columns <= n_rows:
        centered = dense(rows) - rows.mean(axis=0)
        return _solve_with_ridge(centered.T @ centered, centered.T @ targets, n_rows)
    gram = products(rows, rows)
    gram = gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()
    return rows.T @ _solve_with_ridge(gram, targets, n_rows)


def _solve_with_ridge(gram: Floats, sides: Floats, n_rows: int) -> Floats:
    ridge = _RIDGE * np.trace(gram) / n_rows + 1e-12
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), sides)


def _directed(name: str, covariance: float, dates: Collection[str]) -> str:
    if name in dates:
        return f"{name} {'late' if covariance > 0 else 'early'}"
    return f"{'high' if covariance > 0 else 'low'} {name}"

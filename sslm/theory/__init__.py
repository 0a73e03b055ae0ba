"""Zhang's (2000) convergence theory, for a sample or a finite distribution.

Each function takes the rows `X`, dense or sparse, and their labels `y`: −1 and +1, or any two values, of
which the greater is +1. The rows are equally likely, unless `probabilities` gives a weight to each. They are
never centred or scaled. `lam` is λ, and M is the length of the longest row.

>>> X, y, p = zhang_example(q=0.1)
>>> weights(X, y, lam=0).round(6).tolist()
[1.0, 2.0]
>>> round(robustness(X, y, lam=0.05, probabilities=p), 6)
0.025
>>> sample_size(X, y, lam=0.05, error=0.01, probabilities=p)
272970
"""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sslm.errors import InputError
from sslm.solvers.interface import Backend, Floats, Matrix, Settings
from sslm.theory.population import TOL, Gamma, Solution

__all__ = ["distance_bound", "error_bound", "gamma", "robustness", "sample_size", "weights", "zhang_example"]


def zhang_example(q: float) -> tuple[Floats, Floats, Floats]:
    """X, y and the probabilities: y·x is (1, 0) with probability 1 − q, and (−1, 1) with probability q."""
    _check("q", q, 0, 1)
    return np.array([[1.0, 0.0], [1.0, -1.0]]), np.array([1.0, -1.0]), np.array([1 - q, q])


def weights(
    X: Matrix, y: ArrayLike, lam: float, *, probabilities: ArrayLike | None = None, backend: Backend = "numba"
) -> Floats:
    """w*(λ), which minimises E(1 − y·⟨w, x⟩)₊ + (λ/2)·‖w‖². For a sample, this is w_n(λ).

    `lam=0` gives the hard margin w*, and raises InputError unless the data are separable.
    """
    return _solve(X, y, lam, probabilities, backend).weights


def gamma(X: Matrix, y: ArrayLike, lam: float, *, probabilities: ArrayLike | None = None) -> float:
    """γ(λ): the least value of y·⟨w*(λ), x⟩. It is above 0 only if w*(λ) classifies every row correctly."""
    return _solve(X, y, lam, probabilities).gamma


def robustness(X: Matrix, y: ArrayLike, lam: float, *, probabilities: ArrayLike | None = None) -> float:
    """λ·γ(λ)/M², which sets the rate of the bound on the error."""
    return _solve(X, y, lam, probabilities).robustness


def distance_bound(
    X: Matrix, y: ArrayLike, lam: float, n: int, delta: float, *, probabilities: ArrayLike | None = None
) -> float:
    """P(‖w_n(λ) − w*(λ)‖ ≥ δ) is at most 2·exp(−(n/8)·λ²δ²/(4M² + λδM)), and at most 1."""
    _check("n", n, 0)
    _check("delta", delta, 0)
    return _solve(X, y, lam, probabilities).distance_bound(n, delta)


def error_bound(
    X: Matrix,
    y: ArrayLike,
    lam: float,
    n: int,
    *,
    gamma: Gamma = None,
    probabilities: ArrayLike | None = None,
) -> float:
    """The expected error of w_n(λ) is at most 2·exp(−(n/8)·λ²γ²/(4M⁴ + λγM²)), and at most 1.

    By default γ = γ(λ), and the bound is 1 unless that is above 0. Any other `gamma` adds
    P(y·⟨w*(λ), x⟩ ≤ γ), and holds for data that are not separable too; "best" takes the least such bound.
    """
    _check("n", n, 0)
    return _solve(X, y, lam, probabilities).error_bound(n, _checked_gamma(gamma))


def sample_size(
    X: Matrix,
    y: ArrayLike,
    lam: float,
    error: float,
    *,
    gamma: Gamma = None,
    probabilities: ArrayLike | None = None,
) -> int | float:
    """The least n at which `error_bound` is at most `error`; infinite if it never falls that far."""
    _check("error", error, 0, 1)
    return _solve(X, y, lam, probabilities).sample_size(error, _checked_gamma(gamma))


def _check(name: str, value: Any, low: float, high: float = math.inf) -> None:
    if not (isinstance(value, numbers.Real) and low < float(value) < high):
        limit = f" and below {high}" if high < math.inf else ""
        raise InputError(f"{name} must be a number above {low}{limit}, not {value!r}.")


def _checked_gamma(value: Gamma) -> Gamma:
    if value not in (None, "best"):
        _check('gamma, unless it is None or "best",', value, 0)
    return value


def _solve(
    X: Matrix, y: ArrayLike, lam: float, probabilities: ArrayLike | None, backend: Backend = "numba"
) -> Solution:
    from sklearn.utils import check_X_y

    if lam != 0:
        _check("lam, unless it is 0,", lam, 0)
    if backend not in ("numba", "cvxopt"):
        raise InputError(f'backend must be "numba" or "cvxopt", not {backend!r}.')
    features, labels = check_X_y(X, y, accept_sparse="csr", dtype=float)
    shares = np.ones(len(labels)) if probabilities is None else np.asarray(probabilities, float)
    if shares.shape != labels.shape or not (shares >= 0).all() or not 0 < shares.sum() < math.inf:
        raise InputError(f"probabilities must be {len(labels)} numbers, one a row: none negative, not all 0.")
    rows = np.flatnonzero(shares)
    settings = Settings(backend=backend, strategy="exact", tol=TOL if backend == "numba" else None)
    return Solution.of(features[rows], _signs(labels)[rows], shares[rows] / shares.sum(), lam, settings)


def _signs(labels: np.ndarray) -> Floats:
    values = np.unique(labels).tolist()
    if len(values) != 2 and values not in ([1], [-1]):
        raise InputError(
            f"y must hold −1 and +1, or two other values, but it holds {len(values)}: {values[:5]}."
        )
    return np.where((labels == values[-1]) & (values != [-1]), 1.0, -1.0)

"""Checks of an estimator's parameters and rows. They are quick, since a small fit takes microseconds."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_random_state, validate_data

from sslm.errors import InputError
from sslm.solvers.distances import squared_distances
from sslm.solvers.interface import Floats, Integers, Matrix

_LARGEST_VALUE = 1e100
_PROBE_ROWS = 16
_REFERENCE_ROWS = 2000
# Fewer unlabelled rows than this may well all belong to one class.
_TELLING_ROWS = 20


class DegenerateKernelWarning(UserWarning):
    """The Gaussian weights between rows are all about 0, or all about 1."""


class OneClassWarning(UserWarning):
    """A fit gives every unlabelled row the same class."""


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    return value


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def checked_rows(estimator: BaseEstimator, X: Any, reset: bool) -> Matrix:
    """X as finite float64 rows, dense or CSR. `reset` records its columns; otherwise they must match."""
    if _is_plain(estimator, X, reset):
        rows = _converted(estimator, X)
        entries = rows.data if sparse.issparse(rows) else rows
        if np.vdot(entries, entries) < _LARGEST_VALUE:  # false for NaN too
            if reset:
                estimator.n_features_in_ = X.shape[1]
            return rows
    X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64)
    rows = _converted(estimator, X)
    entries = rows.data if sparse.issparse(rows) else rows
    if max(entries.max(initial=0), -entries.min(initial=0)) > _LARGEST_VALUE:
        raise InputError(
            f"X holds values beyond ±{_LARGEST_VALUE:g}, whose squares overflow. Scale it first."
        )
    return rows


def checked_scores(estimator: BaseEstimator, score: Callable[[Matrix], Floats], X: Any) -> Floats:
    """score(checked_rows(X)). A NaN or an infinity shows in a linear function, which saves a pass over X."""
    if _is_linear(estimator) and _is_plain(estimator, X, reset=False) and not sparse.issparse(X):
        with np.errstate(all="ignore"):
            scores = score(X if X.dtype == np.float64 else _dense(X))
            if np.vdot(scores, scores) < _LARGEST_VALUE:
                return scores
    return score(checked_rows(estimator, X, reset=False))


def _is_plain(estimator: BaseEstimator, X: Any, reset: bool) -> bool:
    """Whether X is a matrix of numbers in the right shape, so that only its values need checking."""
    if type(X) not in (np.ndarray, sparse.csr_matrix, sparse.csr_array):
        return False
    is_matrix = X.ndim == 2 and X.dtype.kind in "fiu" and X.size > 0
    has_names = hasattr(estimator, "feature_names_in_")
    return is_matrix and not has_names and (reset or X.shape[1] == estimator.n_features_in_)


def _is_linear(estimator: BaseEstimator) -> bool:
    return getattr(estimator, "kernel", None) == "linear"


def _converted(estimator: BaseEstimator, X: Any) -> Matrix:
    if not sparse.issparse(X):
        return _dense(X)
    rows = X if type(X) is sparse.csr_matrix and X.dtype == np.float64 else sparse.csr_matrix(X, dtype=float)
    # A linear fit reads a row's entries in any order, and sorting them would take half as long again.
    if not (rows.data.flags.writeable and (_is_linear(estimator) or rows.has_canonical_format)):
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _dense(X: np.ndarray) -> np.ndarray:
    # numba would compile everything again for a read-only array.
    return np.array(X, np.float64, order="C", copy=None if X.flags.writeable else True)


def warn_if_degenerate(rows: Matrix, n_neighbours: int, width: float, reach: float, parameter: str) -> None:
    """Warn if a typical row's weight to the nearest of the first rows is below exp(−reach), or all are 1."""
    probes = rows[:: max(rows.shape[0] // _PROBE_ROWS, 1)]
    offsets = probes[1:] - probes[:-1]
    offsets = offsets if isinstance(offsets, np.ndarray) else offsets.data
    typical = np.vdot(offsets, offsets) / (probes.shape[0] - 1) / width
    if 0 < typical < 1e-5:
        problem = "every row has a weight of about 1 to every other"
    elif typical > reach and _nearest(probes, rows[:n_neighbours]) / width > reach:
        problem = "a typical row has a weight of about 0 even to its nearest neighbour"
    else:
        return
    warnings.warn(
        f"The Gaussian kernel is degenerate: {problem}, so one class may be predicted everywhere. Scale the "
        f"features, for instance with StandardScaler, or change {parameter}.",
        DegenerateKernelWarning,
        stacklevel=4,
    )


def warn_if_one_class(predicted: Integers, n_labeled: int, classes: np.ndarray) -> None:
    """Warn if the training rows, of which the labelled come first, were all predicted to be of one class."""
    unlabeled = predicted[n_labeled:]
    judged = unlabeled if len(unlabeled) >= _TELLING_ROWS else predicted
    if (judged == judged[0]).all():
        warnings.warn(
            f"This fit puts every {'unlabelled ' if judged is unlabeled else ''}row in the class "
            f"{classes.tolist()[judged[0]]!r}. Label more rows of the other classes, scale the features, or "
            "try other parameters or AutoClassifier.",
            OneClassWarning,
            stacklevel=3,
        )


def _nearest(probes: Matrix, rows: Matrix) -> float:
    """The median squared distance from a probe to the nearest row that differs from it."""

    distances = squared_distances(probes, rows[:: max(rows.shape[0] // _REFERENCE_ROWS, 1)])
    distances[distances <= 1e-12 * distances.max()] = distances.max()
    return float(np.median(distances.min(axis=1)))

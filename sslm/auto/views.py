"""Several notions of which rows are alike, each a kernel matrix. No label is used.

The matrices are in single precision, which halves the time. Their ridges are far above its rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

from sslm.auto import constants
from sslm.auto.embedding import Spectrum
from sslm.solvers.interface import Floats

type Smoother = Callable[[Floats], Floats]
"""Turns values, with a column for each row, into each row's ridge prediction from the other rows."""

_TINY = 1e-12
# Enough to outweigh rounding in single precision.
_JITTER = 0.01


@dataclass(frozen=True)
class View:
    """A way to draw labellings, and to settle and judge them. Kernels are centred, with variance 1."""

    prior: Floats
    """Labellings are drawn from the Gaussian process whose kernel is prior·prior'."""
    smoother: Smoother
    coherence_weight: float = 0.0
    """How much its judgement counts."""


def make_views(points: Floats, squares: Floats, isolated: Floats, spectrum: Spectrum) -> dict[str, View]:
    """The views, by name. `squares` are the squared distances between the points.

    linear    all the columns, and how isolated a row is
    signal    the principal axes that stand out from noise
    whitened  a Gaussian kernel in which faint directions count as much as strong ones
    shared    the columns that other columns predict
    """
    points = (points - points.mean(axis=0)).astype(np.float32)
    squares = squares.astype(np.float32)
    components = points @ spectrum.axes.astype(np.float32)
    linear = _standardized(points)
    isolation = _standardized(isolated[:, None].astype(np.float32))
    leading = _standardized(_weighted(components, spectrum.variances))
    shared = _narrowed(_standardized(_weighted(points, np.sqrt(_dependence(points)))))
    signal = _standardized(_weighted(components, _signal_shares(spectrum)))

    broad = _sharpened(_normalized(np.exp(-squares)))
    broad += _linear(_joined((linear, 0.5), (leading, 0.5), (isolation, constants.ISOLATION_IN_PRIOR)))
    broad = cholesky_root(_normalized(broad), _JITTER)
    growth = (len(points) / constants.SMOOTHER_ROWS) ** constants.SMOOTHER_GROWTH
    ridges = {name: ridge * growth for name, ridge in constants.VIEW_RIDGES.items()}
    linear = _narrowed(_joined((linear, 1), (isolation, constants.ISOLATION_IN_VIEW)))
    noise_share = 1 - float(_signal_shares(spectrum) @ spectrum.variances) / spectrum.total
    signal_weight = constants.SIGNAL_COHERENCE_WEIGHT * noise_share**3
    whitened = _smoother(_whitened(points, components, spectrum), ridges["whitened"])
    return {
        "linear": View(broad, _linear_smoother(linear, ridges["linear"])),
        "signal": View(signal, _linear_smoother(signal, ridges["signal"]), signal_weight),
        "whitened": View(broad, whitened, constants.WHITENED_COHERENCE_WEIGHT),
        "shared": View(_half_sharpened(shared), _linear_smoother(shared, ridges["shared"])),
    }


def cholesky_root(matrix: Floats, ridge: float) -> Floats:
    """The lower Cholesky factor of matrix + ridge · I."""
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += ridge
    return cholesky(shifted.T, lower=True, overwrite_a=True, check_finite=False)


def inverse(kernel: Floats, ridge: float) -> Floats:
    """(kernel + ridge · I)⁻¹, where that is positive definite."""
    shifted = kernel.copy()
    shifted.flat[:: len(kernel) + 1] += ridge
    factorize, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (shifted,))
    root = factorize(shifted.T, lower=True, overwrite_a=True)[0]
    root = invert(root, lower=True, overwrite_c=True)[0]
    return root.T @ root


def _smoother(kernel: Floats, ridge: float) -> Smoother:
    precision = inverse(kernel, ridge)
    precision /= -precision.diagonal()
    np.fill_diagonal(precision, 0)
    return lambda values: values @ precision


def _linear_smoother(columns: Floats, ridge: float) -> Smoother:
    """The smoother of the linear kernel, which needs no matrix of rows × rows."""
    solved = columns @ inverse(columns.T @ columns, ridge)
    leverages = np.vecdot(solved, columns)
    return lambda values: (values @ columns @ solved.T - values * leverages) / (1 - leverages)


def _narrowed(columns: Floats) -> Floats:
    """Columns with nearly the same linear kernel, and no more of them than rows."""
    return columns if columns.shape[1] <= len(columns) else cholesky_root(_linear(columns), _JITTER)


def _half_sharpened(columns: Floats) -> Floats:
    """Columns whose linear kernel is the mean of these ones' and its `_sharpened`."""
    squares = columns.T @ columns
    squares *= len(columns) / (np.vdot(squares, squares) + _TINY)
    return columns @ cholesky_root(squares / 2, 1 / 2 + _JITTER)


def _weighted(columns: Floats, weights: Floats) -> Floats:
    """Multiply each column's variance by its weight."""
    return columns * np.sqrt(weights).astype(columns.dtype)


def _standardized(columns: Floats) -> Floats:
    """Centre columns, and scale them to a total variance of 1, or to nothing if they are constant."""
    centred = columns - columns.mean(axis=0)
    variance = float(np.vdot(centred, centred)) / len(centred)
    return centred * (variance**-0.5 if variance > 1e-9 else 0)


def _joined(*weighted_columns: tuple[Floats, float]) -> Floats:
    return np.hstack([part * weight**0.5 for part, weight in weighted_columns])


def _linear(columns: Floats) -> Floats:
    return columns @ columns.T


def _normalized(kernel: Floats) -> Floats:
    """Centre a kernel in place, and scale it to a mean diagonal of 1, or to nothing if it is constant."""
    means = kernel.mean(axis=1)
    kernel -= means
    kernel -= (means - means.mean())[:, None]
    variance = kernel.diagonal().mean()
    kernel *= 1 / variance if variance > 1e-4 else 0
    return kernel


def _sharpened(kernel: Floats) -> Floats:
    """Square the eigenvalues, which favours the directions in which the rows spread most."""
    return _normalized(kernel.T @ kernel)


def _whitened(points: Floats, components: Floats, spectrum: Spectrum) -> Floats:
    shares = spectrum.variances / spectrum.total
    kept = np.sqrt(constants.WHITENING_FLOOR / (shares + constants.WHITENING_FLOOR))
    removed = (components * (1 - kept)) @ spectrum.axes.T
    products = _linear(_standardized(points - removed.astype(np.float32)))
    half_norms = products.diagonal() / 2
    products -= half_norms
    products -= half_norms[:, None]
    return _normalized(np.exp(products.clip(-20, 0, out=products), out=products))


def _signal_shares(spectrum: Spectrum) -> Floats:
    """How much of each axis's variance is beyond what noise could give (Marchenko and Pastur's edge)."""
    n_columns = len(spectrum.axes)
    n_strong = min(n_columns // 2, 10)
    noise = (spectrum.total - spectrum.variances[:n_strong].sum()) / (n_columns - n_strong)
    edge = noise * (1 + np.sqrt(n_columns / spectrum.n_rows)) ** 2
    return (1 - edge / spectrum.variances).clip(1e-3, 1)


def _dependence(points: Floats) -> Floats:
    """Each column's sum of squared correlations with the others, less what chance gives."""
    n_rows, n_columns = points.shape
    units = points / (np.linalg.norm(points, axis=0) + _TINY)
    sums = np.einsum("ij,ij->j", np.linalg.multi_dot([units, units.T, units]), units)
    return np.maximum(sums - 1 - n_columns / n_rows, 0.02)

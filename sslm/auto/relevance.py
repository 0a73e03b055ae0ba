"""The expert for a few labels on records: a ridge regression that trusts columns which move together.

Unlabelled rows tell which columns are correlated, and correlated columns tend to say the same of a class. So
the prior favours the principal axes, after each column is scaled by how well it follows the labels. This is a
smooth form of supervised principal components.
"""

import numpy as np

from sslm.auto import constants
from sslm.auto.embedding import Spectrum
from sslm.auto.experts import Expert, held_out_folds
from sslm.auto.model import Weights
from sslm.auto.views import inverse
from sslm.solvers.interface import Floats

_TINY = 1e-12


def relevant_axes(points: Floats, targets: Floats, spectrum: Spectrum) -> Expert:
    centred = targets - targets.mean(axis=0)
    held_out = np.zeros_like(targets)
    for out in held_out_folds(targets.argmax(axis=1)):
        slopes, intercept = _regress(points[~out], centred[~out], spectrum)
        held_out[out] = points[out] @ slopes + intercept
    slopes, intercept = _regress(points, centred, spectrum)
    return Expert(Weights(intercept, point=slopes), held_out)


def squared_correlations(points: Floats, targets: Floats) -> Floats:
    """The share of the targets' variance that each column explains by itself."""
    points, targets = points - points.mean(axis=0), targets - targets.mean(axis=0)
    products = ((points.T @ targets) ** 2).sum(axis=1)
    return products / ((points**2).sum(axis=0) * (targets**2).sum() + _TINY)


def _regress(points: Floats, targets: Floats, spectrum: Spectrum) -> tuple[Floats, Floats]:
    """The slopes and the intercept."""
    relevance = squared_correlations(points, targets) + constants.RELEVANCE_FLOOR / np.sqrt(len(points))
    # The scaled rows lie at a mean squared distance of 1 again.
    relevance /= 2 * relevance @ spectrum.column_variances + _TINY
    loadings = spectrum.axes * np.sqrt(spectrum.variances)
    spread = (loadings.T * relevance) @ loadings
    # The prior covariance of the slopes is diag(relevance) and axes·axes', in some proportion.
    axes = relevance[:, None] * loadings / (np.linalg.norm(spread) + _TINY)
    by_row = constants.AXES_VARIANCE * axes @ (axes.T @ points.T)
    by_row += constants.COLUMNS_VARIANCE * relevance[:, None] * points.T
    coefficients = inverse(points @ by_row + constants.INTERCEPT_VARIANCE, 1) @ targets
    return by_row @ coefficients, constants.INTERCEPT_VARIANCE * coefficients.sum(axis=0)

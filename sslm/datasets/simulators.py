"""Distributions to draw rows from. A simulator gives features and classes from 0; class 1 is y = +1."""

import math

import numpy as np
from numpy.typing import NDArray

Examples = tuple[NDArray[np.float64], NDArray[np.int64]]
"""Features, one row an example, and classes."""

_ANGLES = np.arange(1, 5) * np.pi / 2 + np.pi / 8
_CENTRES = 3 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SPREADS = np.array([1.0, 2.0])
_COMPONENT_CLASSES = np.array([1, 0, 0, 1])


def example1(count: int, rng: np.random.Generator) -> Examples:
    """y = ±1 equally likely, x1 ~ N(y, 1) and x2 ~ N(0, 1)."""
    classes = rng.integers(2, size=count)
    features = rng.standard_normal((count, 2))
    features[:, 0] += 2 * classes - 1
    return features, classes


def example1_log_odds(features: NDArray[np.float64]) -> NDArray[np.float64]:
    return 2 * features[:, 0]


def example1_bayes_error() -> float:
    """Φ(-1): the best rule is the sign of x1."""
    return math.erfc(1 / math.sqrt(2)) / 2


def example2(count: int, rng: np.random.Generator) -> Examples:
    """Four equally likely Gaussians on a circle of radius 3; the upper two are positive."""
    components = rng.integers(4, size=count)
    return _CENTRES[components] + _SPREADS * rng.standard_normal((count, 2)), _COMPONENT_CLASSES[components]


def example2_log_odds(features: NDArray[np.float64]) -> NDArray[np.float64]:
    log_densities = -(((features - _CENTRES[:, None]) / _SPREADS) ** 2).sum(axis=2) / 2
    negative, positive = (np.logaddexp.reduce(log_densities[label == _COMPONENT_CLASSES]) for label in (0, 1))
    return positive - negative


def example2_bayes_error() -> float:
    """The integral of the lesser class's joint density, by the midpoint rule; good to 1e-6."""
    step = 0.04
    nodes = np.arange(-9 + step / 2, 9, step)
    # In units of each axis's spread, a component is a product of two standard normal densities.
    masses = step * np.exp(-((nodes - (_CENTRES / _SPREADS)[..., None]) ** 2) / 2) / math.sqrt(2 * math.pi)
    negative, positive = (masses[label == _COMPONENT_CLASSES] for label in (0, 1))
    return float(np.minimum(negative[:, 0].T @ negative[:, 1], positive[:, 0].T @ positive[:, 1]).sum() / 4)

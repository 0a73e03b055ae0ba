"""The class that each unlabelled row is likely to have, which decides the pairs of classes that see it."""

from collections.abc import Sequence

import numpy as np

from sslm.solvers.interface import Integers, Matrix
from sslm.solvers.logistic import class_probabilities

# A few labels misstate the classes' shares, so each class counts as having this many more.
_PRIOR_LABELS = 3
_BALANCING_STEPS = 30
_LEAST_PROBABILITY = 1e-12


def likely_classes(features: Matrix, classes: Integers, known_shares: Sequence[float] | None) -> Integers:
    """A logistic regression's choice, once its probabilities are scaled to add up to the classes' shares.

    Unscaled, it starves the classes with the fewest labels of unlabelled rows.
    """
    counts = np.bincount(classes) + _PRIOR_LABELS
    shares = counts / counts.sum() if known_shares is None else np.asarray(known_shares)
    probabilities = class_probabilities(features, classes)[len(classes) :] + _LEAST_PROBABILITY
    factors = np.ones(len(shares))
    for _ in range(_BALANCING_STEPS):
        totals = (1 / (probabilities @ factors)) @ probabilities
        factors = shares / totals
    return (probabilities * factors).argmax(axis=1)

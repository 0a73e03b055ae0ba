"""The classes' shares of all rows, which picked labels misstate."""

import numpy as np
from numpy.typing import NDArray

from sslm.auto import constants
from sslm.auto.geometry import softmax
from sslm.auto.views import inverse
from sslm.solvers.interface import Floats

_MATCHING_STEPS = 200


def effective_counts(points: Floats, squares: Floats, targets: Floats, picked: NDArray[np.bool_]) -> Floats:
    """The counts of each class in the random sample that the labels are worth.

    The labelled points, which come first, are weighted to resemble all points (kernel mean matching).
    So labels that crowd along a boundary or into one cluster count for less, whether or not they are
    known to be picked.
    """
    n_labeled = len(targets)
    kernel = np.exp(-2 * squares[:n_labeled]) + points[:n_labeled] @ points.T
    weights = np.where(picked, constants.PICKED_LABEL_WEIGHT, 1.0)
    weights /= weights.sum()
    mismatch = kernel.mean(axis=1) - kernel[:, :n_labeled] @ weights
    weights += inverse(kernel[:, :n_labeled] + 1, constants.LABEL_NOISE) @ mismatch
    weights = weights.clip(0)
    return weights @ targets * weights.sum() / (weights @ weights)


def offsets_for_shares(unlabeled: Floats, held_out: Floats, targets: Floats, shares: Floats) -> Floats:
    """What to add to each class's logit, so that the mean probabilities are these shares.

    `unlabeled` holds the logits of a sample of the unlabelled rows. The labelled rows' held-out logits
    join them, weighted to the same shares, so that a table with few unlabelled rows or none works too.
    """
    logits = np.vstack([unlabeled, held_out])
    per_label = shares * len(targets) / targets.sum(axis=0).clip(1)
    weights = np.concatenate([np.ones(len(unlabeled)), targets @ per_label])
    if not len(logits):
        return np.log(shares)
    offsets = np.zeros(len(shares))
    for _ in range(_MATCHING_STEPS):
        means = np.average(softmax(logits + offsets), axis=0, weights=weights)
        offsets += np.log(shares / means.clip(1e-12))
    return offsets

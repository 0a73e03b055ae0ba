"""Draws many labellings of all the rows, and averages them by how well each hangs together.

Memberships are arrays of (labellings, classes, rows). Two classes need only class 1's.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sslm.auto import constants
from sslm.auto.geometry import softmax
from sslm.auto.rows import assign_folds
from sslm.auto.views import Smoother, View, inverse
from sslm.solvers.interface import Floats

_TINY = 1e-12
_FOLDS = constants.LABELING_FOLDS


@dataclass(frozen=True)
class PseudoLabels:
    """Class probabilities as (rows, classes)."""

    probabilities: Floats
    """A labelled row's may differ from its label, where the other rows speak against that."""
    held_out: Floats
    """For the labelled rows, from the labellings that were not told their labels."""


def pseudo_label(
    views: Mapping[str, View],
    targets: Floats,
    share_counts: Floats,
    rng: np.random.Generator,
    progress: Callable[[str], None],
) -> PseudoLabels:
    """`targets` holds the first rows' labels, one-hot. Class shares are Dirichlet in `share_counts`."""
    n_labeled, n_classes = targets.shape
    folds = assign_folds(targets.argmax(axis=1), _FOLDS)
    n_labelings = constants.LABELINGS_PER_VIEW * (2 if n_classes == 2 else 1)
    told = folds != np.arange(n_labelings)[:, None] % _FOLDS
    labels = _Labels((targets.T[1:] if n_classes == 2 else targets.T).astype(np.float32), told)
    settled = []
    for number, view in enumerate(views.values()):
        progress(f"Pseudo-labelling: view {number + 1} of {len(views)}")
        memberships = _divide(labels.draw(view.prior, rng), share_counts, rng)
        for _ in range(constants.SELF_TRAINING_STEPS):
            memberships = _predict(labels.impose(memberships), view.smoother, constants.SELF_TRAINING_GAIN)
        settled.append(memberships)
    memberships = np.concatenate(settled)
    labels = _Labels(labels.targets, np.tile(told, (len(views), 1)))

    decided = _decide(memberships)
    merits = constants.FIRMNESS_WEIGHT * _own_chances(memberships, decided).mean(axis=1)
    decided = labels.impose(decided)
    shares = decided.mean(axis=2)
    for view in views.values():
        if view.coherence_weight:
            merits += view.coherence_weight * _coherence(decided, view.smoother)
    if n_classes > 2:
        # Emptying a class would be a cheap way to be coherent.
        merits += np.log(shares + 1e-3).sum(axis=1)
    support = labels.support(memberships, shares)

    held_out = np.tile(targets.mean(axis=0), (n_labeled, 1))
    blind_merits = merits + constants.SUPPORT_WEIGHT * (support * labels.told).sum(axis=1)
    for fold in range(_FOLDS):
        average = _average(memberships[fold::_FOLDS, :, :n_labeled], softmax(blind_merits[fold::_FOLDS]))
        held_out[folds == fold] = average[folds == fold]
    weights = softmax(merits + constants.SUPPORT_WEIGHT * support.sum(axis=1))
    return PseudoLabels(_average(memberships, weights), held_out)


@dataclass(frozen=True)
class _Labels:
    """What the labellings are told."""

    targets: Floats
    told: NDArray[np.bool_]
    """As (labellings, labelled rows). Labelling i is not told the labels of fold i % _FOLDS."""

    def impose(self, memberships: Floats) -> Floats:
        np.copyto(memberships[:, :, : self.told.shape[1]], self.targets, where=self.told[:, None])
        return memberships

    def support(self, memberships: Floats, shares: Floats) -> Floats:
        """The log of how much likelier each labelling makes each label than its class shares alone would."""
        own = _own_chances(memberships[:, :, : self.told.shape[1]], self.targets)
        by_chance = _own_chances(shares[..., None], self.targets)
        return np.log(0.03 + 0.94 * own) - np.log(by_chance + 1e-3)

    def draw(self, prior: Floats, rng: np.random.Generator) -> Floats:
        """A function for each labelling and class, from a view's Gaussian process given the labels as ±1."""
        shape, n_labeled = (len(self.told), len(self.targets)), self.told.shape[1]
        scores = _times(rng.standard_normal((*shape, prior.shape[1]), np.float32), prior)
        scores += constants.INTERCEPT_VARIANCE**0.5 * rng.standard_normal((*shape, 1))
        covariance = prior[:n_labeled] @ prior.T + constants.INTERCEPT_VARIANCE
        for fold in range(_FOLDS):
            rows = np.flatnonzero(self.told[fold])
            misses = 2 * self.targets[:, rows] - 1 - scores[fold::_FOLDS, :, rows]
            misses += constants.LABEL_NOISE**0.5 * rng.standard_normal(misses.shape)
            across = covariance[rows]
            coefficients = _times(misses, inverse(across[:, rows], constants.LABEL_NOISE))
            scores[fold::_FOLDS] += _times(coefficients, across.T)
        return scores


def _divide(scores: Floats, share_counts: Floats, rng: np.random.Generator) -> Floats:
    """Cut scores into classes, at shares that are drawn for each labelling."""
    n_labelings, n_stored, n_rows = scores.shape
    shares = rng.dirichlet(share_counts, n_labelings)[:, -n_stored:, None]
    ranks = ((1 - shares) * (n_rows - 1)).astype(int)
    return _decide(scores - np.take_along_axis(np.sort(scores), ranks, axis=2) + 0.5)


def _average(memberships: Floats, weights: Floats) -> Floats:
    return _all_classes(np.tensordot(weights, memberships, 1).T)


def _log_odds(memberships: Floats, smoother: Smoother, gain: float) -> Floats:
    """Score each row from the others, then model each class's scores and the rest's as two Gaussians."""
    n_rows = memberships.shape[2]
    shares = memberships.mean(axis=2, keepdims=True)
    scores = smoother((memberships - shares).reshape(-1, n_rows)).reshape(memberships.shape)
    scores -= scores.mean(axis=2, keepdims=True)
    shares = shares.clip(0.5 / n_rows, 1 - 0.5 / n_rows)
    spread = shares * (1 - shares)
    gap = np.vecdot(scores, memberships)[..., None].clip(0) / (n_rows * spread)
    variance = np.vecdot(scores, scores)[..., None] / n_rows + _TINY
    slope = gain * gap / np.maximum(variance - gap**2 * spread, 0.02 * variance)
    scores *= slope
    scores += np.log(shares / (1 - shares)) - slope * gap * (0.5 - shares)
    return scores


def _predict(memberships: Floats, smoother: Smoother, gain: float) -> Floats:
    chances = 1 / (1 + np.exp(-_log_odds(memberships, smoother, gain).clip(-30, 30)))
    return chances if chances.shape[1] == 1 else chances / chances.sum(axis=1, keepdims=True)


def _coherence(decided: Floats, smoother: Smoother) -> Floats:
    """The mean log chance that a row is given its own class by the other rows."""
    return np.log(0.01 + 0.98 * _own_chances(_predict(decided, smoother, 1), decided)).mean(axis=1)


def _own_chances(chances: Floats, decided: Floats) -> Floats:
    return 1 - np.abs(chances - decided)[:, 0] if chances.shape[1] == 1 else (chances * decided).sum(axis=1)


def _decide(memberships: Floats) -> Floats:
    if memberships.shape[1] == 1:
        return (memberships > 0.5).astype(np.float32)
    classes = np.arange(memberships.shape[1])[:, None]
    return (memberships.argmax(axis=1)[:, None] == classes).astype(np.float32)


def _all_classes(memberships: Floats) -> Floats:
    return np.hstack([1 - memberships, memberships]) if memberships.shape[1] == 1 else memberships


def _times(values: NDArray[np.floating], matrix: Floats) -> Floats:
    """values @ matrix.T as one product, which is quicker than one for each labelling."""
    return (values.reshape(-1, values.shape[2]) @ matrix.T).reshape(*values.shape[:2], -1)

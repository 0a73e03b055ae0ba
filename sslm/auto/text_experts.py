"""Three ways to carry a few labels over to all the texts. Scores are arrays of (classes, rows)."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, softmax

from sslm.auto.text_geometry import Geometry, Kernel, standardized
from sslm.features.sentences import Vectors
from sslm.solvers.interface import Floats, Integers

_RIDGE = 0.3
_TRIALS = 8
_MOST_CLASSES_TO_TRAIN = 30
"""With more, self-training merges classes, and does worse than the scores that it starts from."""
_STEPS, _STEPS_AT_FIXED_SHARES = 14, 2
_START_SHARPNESS = 3
_GAIN = 1.3
"""Above 1, self-training pushes the boundaries toward thin regions."""
_ANCHOR = 0.15
"""The weight that the starting scores keep, so that the classes do not drift off to other topics."""
_SHARE_LABELS = 4
"""People seldom pick labels at random, so at most this many a class count as evidence of the shares."""
_COHERENCE_WEIGHT, _SUPPORT_WEIGHT = 60, 0.5
_LEAST_UNEXPLAINED = 0.02
_TINY = 1e-6


def regression(kernel: Kernel, told: NDArray[np.bool_], targets: Vectors) -> Vectors:
    """Kernel ridge regression on the labelled rows that are `told`, which `targets` holds."""
    among = kernel.among[np.ix_(told, told)]
    among[np.diag_indices_from(among)] += _RIDGE
    centred = targets - targets.mean(axis=1, keepdims=True)
    weights = np.zeros((len(targets), len(told)), np.float32)
    weights[:, told] = cho_solve(cho_factor(among, overwrite_a=True), centred.T).T
    return kernel.sums(weights)


def propagation(geometry: Geometry, positions: Integers, targets: Vectors) -> Vectors:
    """The labels, spread over neighbours and over topics. Every class has the same total weight."""
    sources = np.zeros((len(targets), geometry.n_rows), np.float32)
    sources[:, positions] = targets / targets.sum(axis=1, keepdims=True).clip(1)
    sources -= sources.mean(axis=0)
    flow = geometry.spread(sources)
    flow -= flow.mean(axis=1, keepdims=True)
    # The root keeps a label's nearest neighbours from dwarfing all the other rows.
    return (
        standardized(np.sign(flow) * np.sqrt(np.abs(flow))) + standardized(geometry.by_topics(sources))
    ) / 2


def self_training(
    geometry: Geometry,
    positions: Integers,
    targets: Vectors,
    start: Vectors,
    known_shares: Floats | None,
    rng: np.random.Generator,
) -> Vectors:
    """Pseudo-label every row from all the others until they agree, under several trials of class shares.

    The trials are averaged by how well each hangs together and fits the labels. Their memberships are arrays
    of (classes, trials, rows).
    """
    counts = targets.sum(axis=1)
    if len(counts) > _MOST_CLASSES_TO_TRAIN:
        return np.zeros_like(start)
    trials = _trial_shares(counts, rng) if known_shares is None else known_shares[:, None]
    shares = trials[:, :, None].astype(np.float32)
    start = np.repeat(start[:, None], shares.shape[1], axis=1)
    memberships = _with_shares(softmax(_START_SHARPNESS * start, axis=0), shares)
    for step in range(_STEPS):
        memberships[:, :, positions] = targets[:, None]
        scores = standardized(geometry.from_others(memberships) + _ANCHOR * start)
        memberships = _memberships(scores, memberships)
        if step < _STEPS_AT_FIXED_SHARES or known_shares is not None:
            memberships = _with_shares(memberships, shares)
    weights = softmax(_merits(geometry, positions, targets, memberships))
    return np.einsum("ctr,t->cr", memberships, weights)


def _trial_shares(counts: Vectors, rng: np.random.Generator) -> Floats:
    """The labels' own shares, and draws around them."""
    evidence = (counts + 1) * np.minimum(1, _SHARE_LABELS * len(counts) / counts.sum())
    shares = np.vstack([evidence / evidence.sum(), rng.dirichlet(evidence, _TRIALS - 1)]).T
    shares += 0.05 / len(counts)
    return shares / shares.sum(axis=0)


def _with_shares(memberships: Vectors, shares: Vectors) -> Vectors:
    """Sinkhorn's scaling: each row's memberships sum to 1, and each class's come near to its share."""
    for _ in range(5):
        memberships *= shares / (memberships.mean(axis=2, keepdims=True) + _TINY)
        memberships /= memberships.sum(axis=0)
    return memberships


def _memberships(scores: Vectors, previous: Vectors) -> Vectors:
    """Take a class's standardised scores, and those of the rest, for two Gaussians of one variance."""
    shares = previous.mean(axis=2, keepdims=True).clip(_TINY, 1 - _TINY)
    spread = shares * (1 - shares)
    gap = np.vecdot(scores, previous)[..., None].clip(0) / (scores.shape[2] * spread)
    slope = _GAIN * gap / np.maximum(1 - gap**2 * spread, _LEAST_UNEXPLAINED)
    log_odds = slope * (scores - gap * (0.5 - shares)) + np.log(shares / (1 - shares))
    memberships = expit(log_odds.clip(-30, 30))
    return memberships / memberships.sum(axis=0)


def _merits(geometry: Geometry, positions: Integers, targets: Vectors, memberships: Vectors) -> Vectors:
    """Each trial's log weight: how well rows predict each other's classes, and the labels' support."""
    decided = (memberships.argmax(axis=0) == np.arange(len(memberships))[:, None, None]).astype(np.float32)
    correlations = np.vecdot(geometry.from_others(decided), standardized(decided)) / geometry.n_rows
    own = np.einsum("ctr,cr->tr", memberships[:, :, positions], targets)
    by_chance = decided.mean(axis=2).T @ targets
    support = np.log(0.03 + 0.94 * own) - np.log(by_chance + 1e-3) / 2
    return _COHERENCE_WEIGHT * (correlations**2).mean(axis=0) + _SUPPORT_WEIGHT * support.sum(axis=1)

"""Joins the models of a table's blocks, so that a block that tells nothing has no say.

A block's evidence is how far it moves each class's probability from the average. The evidence adds up, with
weights that are judged on held-out labels.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslm.auto.geometry import softmax
from sslm.features.blocks import Encoded
from sslm.solvers.interface import Floats, Integers

_WEIGHTS = (0.0, 0.5, 1.0)
"""A block may count for nothing, in full, or for half, as when it repeats what another says."""
_MOST_BLOCKS_TO_JOIN = 5
_LEAST_ROWS_TO_COMPARE = 20
_LEAST_CORRELATION, _STANDARD_ERRORS = 0.15, 2.5
_UNRELATED_ODDS = 0.01
"""Blocks that both tell the classes apart are nearly sure to agree on the unlabelled rows too."""
_COLUMNS_A_BLOCK, _GREATEST_ODDS = 4, 5
"""Before the labels speak, a block is as likely to be of use as this many plain columns together."""
_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class CombinedModel:
    parts: tuple[Any, ...]
    """The model of the plain columns if there are any, and then each block's."""
    weights: Floats
    offsets: Floats

    def probabilities(self, rows: Encoded) -> Floats:
        return softmax(np.tensordot(self.weights, log_probabilities(self.parts, rows), 1) + self.offsets)

    def joined(self, held_out: Sequence[Floats]) -> Floats:
        """The probabilities that follow from the parts' own."""
        return softmax(np.tensordot(self.weights, _log(np.array(held_out)), 1) + self.offsets)


def log_probabilities(parts: Sequence[Any], rows: Encoded) -> Floats:
    """As (parts, rows, classes)."""
    inputs = rows.blocks if rows.table is None else (rows.table, *rows.blocks)
    return _log(np.array([part.probabilities(given) for part, given in zip(parts, inputs, strict=True)]))


def combine(
    parts: Sequence[Any],
    sample: Floats,
    unlabeled: NDArray[np.bool_],
    held_out: Sequence[Floats],
    classes: Integers,
    n_plain_columns: int,
) -> CombinedModel:
    """Weight the parts.

    `sample` holds their `log_probabilities` for some rows, of which some are `unlabeled`. `held_out` holds
    their probabilities for the labelled rows, whose truth is `classes`.
    """
    averages = np.log(np.exp(sample).mean(axis=1))
    weights = np.ones(1)
    if len(parts) > 1:
        evidence = _log(np.array(held_out)) - averages[:, None]
        known = np.isfinite(held_out).all(axis=(0, 2))
        odds = np.ones(len(parts))
        if n_plain_columns:
            odds[0] = min(n_plain_columns / _COLUMNS_A_BLOCK, _GREATEST_ODDS)
        unrelated = _unrelated(np.exp(sample[:, unlabeled]))
        weights = _posterior_weights(evidence[:, known], classes[known], odds, unrelated)
    return CombinedModel(tuple(parts), weights, (weights / weights.sum() - weights) @ averages)


def _posterior_weights(
    evidence: Floats, classes: Integers, odds: Floats, unrelated: NDArray[np.bool_]
) -> Floats:
    """Average every way to weight the blocks, by its prior odds and its likelihood on held-out labels."""
    log_shares = np.log(np.bincount(classes, minlength=evidence.shape[2]) + 1)

    def likelihood(weights: Floats) -> float:
        probabilities = softmax(np.tensordot(weights, evidence, 1) + log_shares)
        return float(_log(probabilities[np.arange(len(classes)), classes]).sum())

    alone = [likelihood(weights / 2) for weights in np.eye(len(evidence))]
    best = np.argsort(alone)[-_MOST_BLOCKS_TO_JOIN:]
    choices = np.zeros((len(_WEIGHTS) ** len(best) - 1, len(evidence)))
    choices[:, best] = list(itertools.product(_WEIGHTS, repeat=len(best)))[1:]
    used = (choices > 0).astype(int)
    unrelated_pairs = ((used @ unrelated) * used).sum(axis=1) / 2
    # A block's two ways to count share one prior chance.
    log_priors = unrelated_pairs * np.log(_UNRELATED_ODDS) + used @ np.log(odds / 2)
    return softmax(np.array([likelihood(choice) for choice in choices]) + log_priors) @ choices


def _unrelated(probabilities: Floats) -> NDArray[np.bool_]:
    """Which pairs of parts agree on the rows no better than chance would have them."""
    n_parts, n_rows, _ = probabilities.shape
    if n_rows < _LEAST_ROWS_TO_COMPARE:
        return np.zeros((n_parts, n_parts), bool)
    centred = (probabilities - probabilities.mean(axis=1, keepdims=True)).reshape(n_parts, -1)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12
    least = max(_LEAST_CORRELATION, _STANDARD_ERRORS / np.sqrt(n_rows))
    return (centred @ centred.T < least) & ~np.eye(n_parts, dtype=bool)


def _log(probabilities: Floats) -> Floats:
    return np.log(probabilities + _LEAST_PROBABILITY)

"""Learns from one block of text or vectors.

Three experts score a sample of the rows, and are blended by how well they predict held-out labels. A ridge
regression on the blend then carries it to any row. With many labels, a supervised model will do.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from sslm.auto import text_experts
from sslm.auto.text_geometry import Geometry
from sslm.auto.text_model import TextModel, regress, separate
from sslm.features.blocks import FittedBlock, Projection, fit_projection
from sslm.features.sentences import Vectors
from sslm.solvers.distances import stacked, unit_rows
from sslm.solvers.interface import Floats, Integers

MOST_LABELS_TO_SPREAD = 3000
_TOPICS = 256
_N_FOLDS = 5
_EXPECTED_WEIGHTS = (2.0, 0.3, 3.0, 0.5)
"""Of regression, propagation, self-training and the labels' log shares, before any label is held out."""
_WEIGHT_SPREADS = (2.0, 0.4, 0.7, 0.3)
_SELF_TRAINING = 2
_LABEL_IMPORTANCE = 3
"""A given label weighs as much as this many pseudo-labels."""
_EXPECTED_SHARPNESS = 5.0
"""The factor from a regression's scores to log odds."""
_HELD_OUT_ROWS = 2000
_BLOCK_ROWS = 5000
_MOST_LABELED_VALUES = 12_000_000


class TextLearner:
    """Holds what needs no label, so that learning again from other labels is quick."""

    def __init__(self, fitted: FittedBlock, progress: Callable[[str], None]) -> None:
        self._block, self._column, self._sample, self._rows = fitted
        self._progress = progress

    @cached_property
    def _projection(self) -> Projection:
        self._progress("Finding topics")
        return fit_projection(self._rows, _TOPICS)

    @cached_property
    def _geometry(self) -> Geometry:
        topics = self._projection.points(self._rows)
        self._progress("Finding each row's neighbours")
        return Geometry(self._rows, topics)

    def points(self, positions: Integers) -> Vectors:
        """Rows' topics, at a mean squared distance of about 1."""
        return unit_rows(self._projection.points(self._take(positions))) / np.sqrt(2)

    def _take(self, positions: Integers) -> Any:
        return self._block.rows(self._column.iloc[positions])

    def learn(
        self, classes: Integers, shares: Floats | None, seed: int, preferred: NDArray[np.bool_]
    ) -> tuple[TextModel, Floats]:
        """A model, and the labelled rows' probabilities when they are held out: NaN if they were not.

        If the labelled rows are too many to hold them all out, those that are `preferred` go first.
        """
        rng, labeled = np.random.default_rng(seed), np.flatnonzero(classes >= 0)
        one_hot = np.eye(classes.max() + 1, dtype=np.float32)
        positions = np.flatnonzero(classes[self._sample] >= 0)
        if len(labeled) > MOST_LABELS_TO_SPREAD or len(positions) < 2:
            order = np.lexsort([rng.random(len(labeled)), ~preferred])
            return self._supervised(labeled, one_hot[classes[labeled]], order)
        targets = one_hot[classes[self._sample[positions]]]
        probabilities, held_out = self._blend(positions, targets, shares, rng)

        self._progress("Fitting the text model")
        importance = np.ones(len(probabilities), np.float32)
        probabilities[positions], importance[positions] = targets, _LABEL_IMPORTANCE
        model = regress(self._rows, probabilities, importance)
        scores = model.scores(self._rows[-_HELD_OUT_ROWS:])
        model = replace(model, sharpness=_sharpness(scores, probabilities[-_HELD_OUT_ROWS:]))
        every_held_out = np.tile(model.shares, (len(labeled), 1))
        every_held_out[labeled.searchsorted(self._sample[positions])] = held_out
        return model, every_held_out

    def _blend(
        self, positions: Integers, targets: Vectors, shares: Floats | None, rng: np.random.Generator
    ) -> tuple[Vectors, Floats]:
        """The sample's probabilities, and the labelled rows' when they are held out."""
        geometry, kernel = self._geometry, self._geometry.kernel(positions)
        counts = targets.sum(axis=0)
        log_shares = np.log(counts + 1 if shares is None else shares, dtype=np.float32)

        def opinions(told: NDArray[np.bool_]) -> Vectors:
            """The experts' scores when they are told some of the labels, as (rows, classes, experts)."""
            given, labels = positions[told], targets[told].T
            start = text_experts.propagation(geometry, given, labels)
            experts = [
                text_experts.regression(kernel, told, labels),
                start,
                text_experts.self_training(geometry, given, labels, start, shares, rng),
                np.broadcast_to(log_shares[:, None], start.shape),
            ]
            return np.stack(experts).T

        self._progress("Learning from the text")
        scores = opinions(np.ones(len(targets), bool))
        # Folds take turns along the labels in class order, so each gets its share of every class.
        folds = np.lexsort([rng.random(len(targets)), targets.argmax(axis=1)]).argsort() % _N_FOLDS
        # No expert could find a class whose only label is held out.
        tested = targets @ counts > 1
        held_out = np.full((*targets.shape, scores.shape[2]), np.nan)
        self_trained = [scores[:, :, _SELF_TRAINING]]
        for fold in np.unique(folds[tested]):
            self._progress(f"Testing on held-out labels: fold {fold + 1} of {_N_FOLDS}")
            hidden = tested & (folds == fold)
            without = opinions(~hidden)
            held_out[hidden] = without[positions[hidden]]
            self_trained.append(without[:, :, _SELF_TRAINING].copy())
        # One run of self-training can go astray, so the folds' runs have a say too.
        scores[:, :, _SELF_TRAINING] = (self_trained[0] + np.mean(self_trained, axis=0)) / 2
        weights = _weights(held_out[tested], targets[tested], _EXPECTED_WEIGHTS, _WEIGHT_SPREADS)
        return softmax(scores @ weights.astype(np.float32), axis=1), softmax(held_out @ weights, axis=1)

    def _supervised(self, labeled: Integers, targets: Vectors, order: Integers) -> tuple[TextModel, Floats]:
        """Learn from as many rows in `order` as the memory limit allows, having held out the first tenth."""
        parts = []
        for start in range(0, len(order), _BLOCK_ROWS):
            self._progress(f"Encoding labelled rows: {start:,} of {len(order):,}")
            parts.append(self._take(labeled[order[start : start + _BLOCK_ROWS]]))
            if sum(part.size for part in parts) > _MOST_LABELED_VALUES:
                break
        rows = stacked(parts)
        del parts
        held_out, targets = np.full(targets.shape, np.nan), targets[order[: rows.shape[0]]]
        self._progress("Fitting the text model")
        n_held = min(len(targets) // 10 + 1, _HELD_OUT_ROWS)
        scores = separate(rows[n_held:], targets[n_held:]).scores(rows[:n_held])
        sharpness = _sharpness(scores, targets[:n_held])
        held_out[order[:n_held]] = softmax(sharpness * scores, axis=1)
        return replace(separate(rows, targets), sharpness=sharpness), held_out


def _sharpness(scores: Floats, targets: Vectors) -> float:
    return float(_weights(scores[:, :, None], targets, [_EXPECTED_SHARPNESS], [_EXPECTED_SHARPNESS])[0])


def _weights(scores: Floats, targets: Vectors, expected: Any, spreads: Any) -> Floats:
    """The most probable positive weights of scores of (rows, classes, experts), by a Gaussian prior."""
    expected, spreads = np.array(expected), np.array(spreads)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs, surprise = log_softmax(scores @ weights, axis=1), (weights - expected) / spreads
        slope = np.tensordot(np.exp(logs) - targets, scores) + surprise / spreads
        return surprise @ surprise / 2 - np.vdot(targets, logs), slope

    return minimize(loss, expected, jac=True, method="L-BFGS-B", bounds=[(0.01, None)] * len(expected)).x

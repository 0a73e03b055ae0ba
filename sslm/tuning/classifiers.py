"""Turns two-class functions into a classifier for any number of classes."""

from dataclasses import dataclass

import numpy as np

from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import row_range
from sslm.solvers.interface import Floats, Integers, Matrix, Model
from sslm.solvers.stacking import stack

# Pairs' scores held at a time; there can be thousands for each row.
_BLOCK_SCORES = 1 << 19


def classes_from_scores(scores: Floats) -> Integers:
    """Turn a classifier's scores into classes."""
    return (scores[0] > 0).astype(np.int64) if len(scores) == 1 else scores.argmax(axis=0)


def probabilities_from_scores(scores: Floats) -> Floats:
    """For a method that `gives_probabilities`: from one grid point's scores to (rows, classes)."""
    chances = (scores.T + 1) / 2
    return np.hstack([1 - chances, chances]) if len(scores) == 1 else chances / chances.sum(axis=1)[:, None]


@dataclass(frozen=True)
class Classifier:
    """For two classes, one model, positive for class 1. For more, one for each class against the rest."""

    models: tuple[Model, ...]

    def scores(self, features: Matrix) -> Floats:
        """Scores as (classes, grid points, rows). Two classes have one score between them."""
        scores = [model.scores(features) for model in self.models]
        return scores[0][None] if len(scores) == 1 else np.stack(scores)

    def predict(self, features: Matrix) -> Integers:
        """Classes as (grid points, rows)."""
        return classes_from_scores(self.scores(features))

    def select(self, point: int) -> Classifier:
        return Classifier(tuple(model.select(point) for model in self.models))


@dataclass(frozen=True)
class PairsClassifier(Classifier):
    """A function for each pair of classes (0, 1), (0, 2), ..., (1, 2), ..., positive for the second.

    A class scores the number of pairs that it wins. Its least margin in any pair, squeezed to within ±1/2,
    is added: that breaks ties, and tells a narrow win from a clear one.
    """

    n_classes: int
    n_points: int
    """With one grid point, a model may hold the functions of several pairs."""

    def scores(self, features: Matrix) -> Floats:
        n_pairs = self.n_classes * (self.n_classes - 1) // 2
        scores = np.empty((self.n_classes, self.n_points, features.shape[0]))
        for rows in row_blocks(features.shape[0], n_pairs * self.n_points, _BLOCK_SCORES, least_rows=16):
            block = row_range(features, rows)
            margins = np.concatenate([model.scores(block) for model in self.models])
            scores[:, :, rows] = self._count_wins(margins.reshape(n_pairs, self.n_points, -1))
        return scores

    def _count_wins(self, margins: Floats) -> Floats:
        wins = np.zeros((self.n_classes, *margins.shape[1:]), np.int32)
        least = np.full(wins.shape, np.inf)
        # The pairs of one class with all the later ones stand together.
        sizes = np.arange(self.n_classes - 1, 1, -1)
        for first, against in enumerate(np.split(margins, np.cumsum(sizes))):
            later, lost = slice(first + 1, None), against > 0
            wins[later] += lost
            wins[first] += len(against) - lost.sum(axis=0, dtype=np.int32)
            np.minimum(least[later], against, out=least[later])
            np.minimum(least[first], -against.max(axis=0), out=least[first])
        return wins + least / (2 * np.abs(least) + 2)

    def select(self, point: int) -> PairsClassifier:
        if self.n_points == 1 and len(self.models) == 1:
            return self
        models = self.models if self.n_points == 1 else [model.select(point) for model in self.models]
        return PairsClassifier(stack(models), self.n_classes, 1)

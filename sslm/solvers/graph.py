"""Harmonic scores with class mass normalisation (Zhu, Ghahramani and Lafferty 2003).

An unlabelled row's score is the mean of the other rows' scores, weighted by exp(−‖s − t‖²/σ²); a new
row's is the same mean over the training rows. Equivalently, a random walk from the row ends at a label.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sslm.solvers import kernels
from sslm.solvers.compiling import lean
from sslm.solvers.interface import Floats, Grid, GridFit, Matrix, Problem, Settings

# Each step of the walk is lost with this probability, which keeps the system regular however small σ is.
LEAK = 1e-10
# Weights are relative to a row's largest, and no smaller than the exponential of this.
_LEAST_EXPONENT = -100.0


@dataclass(frozen=True)
class GraphModel:
    """Scores a row by P(+1) − P(−1). Each array's first axis runs over σ."""

    rows: Matrix
    sigmas: Floats
    reach: Floats
    """(σ, 2, rows): the chance that a walk from each row ends at a positive, and a negative, label."""
    class_weights: Floats
    """(σ, 2): the factors that bring the unlabelled rows' mass to the class shares."""
    share: float

    def scores(self, features: Matrix) -> Floats:
        reach = np.empty((len(self.sigmas), 2, features.shape[0]))
        for block in kernels.row_blocks(features.shape[0], self.rows.shape[0]):
            distances = kernels.squared_distances(features[block], self.rows)
            reach[:, :, block] = _weighted_means(distances, self.sigmas, self.reach)
        return self.normalized(reach)

    def normalized(self, reach: Floats) -> Floats:
        """Weigh the two classes' chances; a walk that reaches no label counts as the class shares."""
        found = reach.sum(axis=1).clip(0, 1)
        positive, negative = (reach * self.class_weights[:, :, None]).transpose(1, 0, 2)
        contrast = (positive - negative) / np.maximum(positive + negative, np.finfo(float).tiny)
        return found * contrast + (1 - found) * (2 * self.share - 1)

    def select(self, point: int) -> GraphModel:
        keep = [point]
        return GraphModel(
            self.rows, self.sigmas[keep], self.reach[keep], self.class_weights[keep], self.share
        )


def fit(problem: Problem, grid: Grid, settings: Settings) -> Iterator[GridFit]:
    sigmas, n_labeled = np.asarray(grid["sigma"], float), problem.n_labeled
    # The graph is the same for every labelling, so one solve for each σ serves them all.
    ends = np.stack([problem.labels > 0, problem.labels < 0], axis=1).reshape(-1, n_labeled).astype(float)
    distances = kernels.squared_distances(problem.features, problem.features)
    reach, on_training_rows = np.empty((2, len(sigmas), len(ends), problem.n_rows))
    to_others = distances[n_labeled:].copy()
    np.fill_diagonal(to_others[:, n_labeled:], 1e300)
    for point, sigma in enumerate(sigmas):
        steps = _step_probabilities(to_others, sigma)
        system = -steps[:, n_labeled:]
        np.fill_diagonal(system, 1 + LEAK)
        unlabeled = np.linalg.solve(system, steps[:, :n_labeled] @ ends.T).clip(0, 1)
        reach[point] = np.hstack([ends, unlabeled.T])
        # Scored as a new row, an unlabelled row adds only its own score to a mean that equals it.
        own = reach[point] @ _step_probabilities(distances[:n_labeled], sigma).T
        on_training_rows[point] = np.hstack([own, unlabeled.T])
    for index, labels in enumerate(problem.labels):
        pair = slice(2 * index, 2 * index + 2)
        known = None if problem.known_shares is None else float(problem.known_shares[index])
        model = _model(problem.features, sigmas, reach[:, pair], labels, known)
        yield GridFit(model, model.normalized(on_training_rows[:, pair]), np.full(len(sigmas), np.nan))


def _model(
    rows: Matrix, sigmas: Floats, reach: Floats, labels: Floats, known_share: float | None
) -> GraphModel:
    positives = int(np.sum(labels > 0))
    share = (positives + 1) / (len(labels) + 2) if known_share is None else known_share
    if positives in (0, len(labels)):
        share = float(positives > 0)
    mass = reach[:, :, len(labels) :].sum(axis=2)
    class_weights = (
        np.array([share, 1 - share]) / np.maximum(mass, LEAK) if reach.shape[2] > len(labels) else mass + 1
    )
    return GraphModel(rows, sigmas, np.ascontiguousarray(reach), class_weights, share)


def _step_probabilities(distances: Floats, sigma: float) -> Floats:
    steps = distances - distances.min(axis=1, keepdims=True, initial=np.inf)
    _normalize_weights(steps, sigma)
    return steps


@lean
def _normalize_weights(excess: Floats, sigma: float) -> None:
    for i in range(len(excess)):
        row, total = excess[i], 0.0
        for j in range(len(row)):
            row[j] = kernels.exp(max(row[j] * (-1.0 / sigma**2), _LEAST_EXPONENT))
            total += row[j]
        for j in range(len(row)):
            row[j] *= 1.0 / total


def _weighted_means(distances: Floats, sigmas: Floats, reach: Floats) -> Floats:
    distances -= distances.min(axis=1, keepdims=True)
    means = np.empty((len(sigmas), 2, len(distances)))
    _fill_weighted_means(distances, sigmas, reach, means)
    return means


@lean
def _fill_weighted_means(excess: Floats, sigmas: Floats, reach: Floats, means: Floats) -> None:
    for i in range(len(excess)):
        for point in range(len(sigmas)):
            row, positive, negative, rate = (
                excess[i],
                reach[point, 0],
                reach[point, 1],
                -1.0 / sigmas[point] ** 2,
            )
            total = to_positive = to_negative = 0.0
            for j in range(len(row)):
                weight = kernels.exp(max(row[j] * rate, _LEAST_EXPONENT))
                total += weight
                to_positive += weight * positive[j]
                to_negative += weight * negative[j]
            means[point, 0, i], means[point, 1, i] = to_positive / total, to_negative / total

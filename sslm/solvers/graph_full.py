"""The graph of few rows, in which every row is tied to every other."""

from __future__ import annotations

import numpy as np

from sslm.solvers import kernels, memory
from sslm.solvers.compiling import larger, lean
from sslm.solvers.interface import Floats, Matrix
from sslm.solvers.progress import Progress

# Each step of the walk is lost with this probability, which keeps the system regular however small σ is.
LEAK = 1e-10
# Weights are relative to a row's largest, and no smaller than the exponential of this.
_LEAST_EXPONENT = -100.0
_BLOCK = 768


class FullGraph:
    def __init__(self, features: Matrix, progress: Progress) -> None:
        n_rows, self.progress = features.shape[0], progress
        memory.require(16.0 * n_rows**2, f"The full graph of {n_rows:,} rows", "Use the strategy auto.")
        self.distances = np.empty((n_rows, n_rows))
        for start in range(0, n_rows, _BLOCK):
            progress(f"distances from row {start:,} of {n_rows:,}")
            rows = features if n_rows <= _BLOCK else features[start : start + _BLOCK]
            self.distances[start : start + _BLOCK] = kernels.squared_distances(rows, features)

    def reach(self, sigma: float, positive: Floats) -> Floats:
        """For each labelling, the chances that each row's walk ends at a positive and a negative label."""
        n_rows, n_labeled = len(self.distances), positive.shape[1]
        ends = np.stack([positive, 1 - positive], axis=1).reshape(-1, n_labeled)
        system = np.empty((n_rows - n_labeled, n_rows))
        for start in range(0, len(system), _BLOCK):
            _fill_system(self.distances, n_labeled + start, sigma, system[start : start + _BLOCK])
        unlabeled = self._solve(system[:, n_labeled:], system[:, :n_labeled] @ -ends.T).clip(0, 1)
        return np.hstack([ends, unlabeled.T]).reshape(-1, 2, n_rows)

    def _solve(self, system: Floats, right: Floats) -> Floats:
        """Eliminate a block at a time, so that Ctrl-C is heard. The dominant diagonal makes that stable."""
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(system), _BLOCK)]
        for number, block in enumerate(blocks):
            self.progress(f"solving for row {block.start:,} of {len(system):,}")
            rest = slice(block.stop, None)
            solved = np.linalg.solve(system[block, block], np.hstack([right[block], system[block, rest]]))
            right[block], system[block, rest] = np.hsplit(solved, [right.shape[1]])
            for below in blocks[number + 1 :]:
                right[below] -= system[below, block] @ right[block]
                system[below, rest] -= system[below, block] @ system[block, rest]
        for block in blocks[-2::-1]:
            right[block] -= system[block, block.stop :] @ right[block.stop :]
        return right


@lean
def _fill_system(distances: Floats, first: int, sigma: float, system: Floats) -> None:
    """Rows of (1 + LEAK)·I − P, from row `first` on, where P holds the walk's steps."""
    for i in range(len(system)):
        row, own, nearest, total = system[i], distances[first + i], -1e300, 0.0
        for j in range(len(row)):
            row[j] = 1e300 if j == first + i else own[j]
            nearest = larger(nearest, -row[j])
        for j in range(len(row)):
            row[j] = kernels.exp(max(min(row[j] + nearest, 1e250) * (-1.0 / sigma**2), _LEAST_EXPONENT))
            total += row[j]
        for j in range(len(row)):
            row[j] *= -1.0 / total
        row[first + i] = 1.0 + LEAK


def weighted_means(distances: Floats, sigmas: Floats, reach: Floats) -> Floats:
    """The mean of `reach`, which is (σ, 2, rows), over the rows at these squared distances."""
    means = np.empty((len(sigmas), 2, len(distances)))
    _fill_weighted_means(distances - distances.min(axis=1, keepdims=True), sigmas, reach, means)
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

"""The graph of few rows, in which every row is tied to every other."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from sslm.progress import Progress
from sslm.solvers import kernels, memory
from sslm.solvers.blocks import row_blocks
from sslm.solvers.compiling import larger, lean
from sslm.solvers.distances import squared_distances
from sslm.solvers.interface import Floats, Matrix

# Each step of the walk is lost with this probability, which keeps the system regular however small σ is.
LEAK = 1e-10
# Weights are relative to a row's largest, and no smaller than the exponential of this.
LEAST_EXPONENT = -100.0
# The system is solved this many rows at a time, so that Ctrl-C is heard.
_SOLVE_ROWS = 768
# Fresh memory costs about as much as the distances do, so only those of few rows are kept for the next σ.
_MOST_KEPT_ROWS = 3072
_DISTANCES_AT_ONCE = 1 << 16


class FullGraph:
    def __init__(self, features: Matrix, n_labeled: int, n_sigmas: int, progress: Progress) -> None:
        n_rows, self.features, self.progress = features.shape[0], features, progress
        memory.require(8.0 * n_rows**2, f"The full graph of {n_rows:,} rows", "Use the strategy auto.")
        self.from_labeled = np.empty((n_labeled, n_rows))
        for block, distances in self._distances(0, n_labeled):
            self.from_labeled[block] = distances
        keep = n_sigmas > 1 and n_rows <= _MOST_KEPT_ROWS
        self._kept = list(self._distances(n_labeled, n_rows)) if keep else None

    def _distances(self, start: int, stop: int) -> Iterator[tuple[slice, Floats]]:
        """From these rows to all, in blocks that count from `start`."""
        n_rows = self.features.shape[0]
        for block in row_blocks(stop - start, n_rows, _DISTANCES_AT_ONCE, least_rows=128):
            self.progress(f"distances from row {start + block.start:,} of {n_rows:,}")
            rows = self.features[start + block.start : start + block.stop]
            yield block, squared_distances(rows, self.features)

    def reach(self, sigma: float, positive: Floats) -> Floats:
        """For each labelling, the chances that each row's walk ends at a positive and a negative label."""
        n_labeled, n_rows = self.from_labeled.shape
        ends = np.stack([positive, 1 - positive], axis=1).reshape(-1, n_labeled)
        system = np.empty((n_rows - n_labeled, n_rows - n_labeled))
        right = np.empty((n_rows - n_labeled, len(ends)))
        for block, distances in self._kept or self._distances(n_labeled, n_rows):
            steps = np.empty_like(distances)
            _fill_steps(distances, n_labeled + block.start, sigma, steps)
            np.negative(steps[:, n_labeled:], out=system[block])
            right[block] = steps[:, :n_labeled] @ ends.T
        np.fill_diagonal(system, 1 + LEAK)
        chances = self._solve(system, right).clip(0, 1)
        return np.hstack([ends, chances.T]).reshape(-1, 2, n_rows)

    def _solve(self, system: Floats, right: Floats) -> Floats:
        """Eliminate a block at a time. The dominant diagonal makes that stable."""
        blocks = list(row_blocks(len(system), 1, _SOLVE_ROWS, least_rows=1))
        for number, block in enumerate(blocks):
            self.progress(f"solving for row {block.start:,} of {len(system):,}")
            rest = slice(block.stop, None)
            factors = lu_factor(system[block, block].T, overwrite_a=True, check_finite=False)
            solved = lu_solve(
                factors, np.hstack([right[block], system[block, rest]]), trans=1, check_finite=False
            )
            right[block], system[block, rest] = np.hsplit(solved, [right.shape[1]])
            for below in blocks[number + 1 :]:
                right[below] -= system[below, block] @ right[block]
                system[below, rest] -= system[below, block] @ system[block, rest]
        for block in blocks[-2::-1]:
            right[block] -= system[block, block.stop :] @ right[block.stop :]
        return right


@lean
def _fill_steps(distances: Floats, first: int, sigma: float, steps: Floats) -> None:
    """The chances of the walk's next step, from the rows that begin with row `first`."""
    for i in range(len(steps)):
        row, from_row = steps[i], distances[i]
        minus_nearest = -1e300
        for j in range(len(row)):
            row[j] = 1e300 if j == first + i else from_row[j]  # A walk never stays where it is.
            minus_nearest = larger(minus_nearest, -row[j])
        total = 0.0
        for j in range(len(row)):
            excess = min(row[j] + minus_nearest, 1e250)  # Dividing by a small σ² must not overflow.
            row[j] = kernels.exp(max(excess * (-1.0 / sigma**2), LEAST_EXPONENT))
            total += row[j]
        for j in range(len(row)):
            row[j] *= 1.0 / total


def weighted_means(distances: Floats, sigmas: Floats, reach: Floats) -> Floats:
    """The mean of `reach`, which is (σ, 2, rows), over the rows at these squared distances."""
    means = np.empty((len(sigmas), 2, len(distances)))
    _fill_weighted_means(distances - distances.min(axis=1, keepdims=True), sigmas, reach, means)
    return means


@lean
def _fill_weighted_means(excess: Floats, sigmas: Floats, reach: Floats, means: Floats) -> None:
    for i in range(len(excess)):
        for point in range(len(sigmas)):
            row, rate = excess[i], -1.0 / sigmas[point] ** 2
            positive, negative = reach[point, 0], reach[point, 1]
            total = to_positive = to_negative = 0.0
            for j in range(len(row)):
                weight = kernels.exp(max(row[j] * rate, LEAST_EXPONENT))
                total += weight
                to_positive += weight * positive[j]
                to_negative += weight * negative[j]
            means[point, 0, i], means[point, 1, i] = to_positive / total, to_negative / total

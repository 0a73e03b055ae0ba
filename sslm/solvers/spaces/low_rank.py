"""The Gaussian kernel at low rank, and the check that it would do no harm."""

import math
from collections.abc import Callable

import numpy as np

from sslm.solvers import kernels, memory
from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import squared_norms
from sslm.solvers.interface import Floats, Integers, Matrix
from sslm.solvers.nystrom import whitening
from sslm.solvers.spaces.base import Costs

MOST_LANDMARKS, LEAST_LANDMARKS = 1024, 256
# Between those two, the mapped rows take 1 GiB.
_MAPPED_VALUES = 1 << 28
# The check compares the two kernels on this many rows of each kind, labelled and unlabelled.
_CHECKED_ROWS = 1024
# The part of the kernel that is left out could move a typical score by some *pull*; a margin is 1. Test error
# rises by up to about a tenth of the labelled rows' pull, and a thirtieth of the unlabelled rows'.
_GREATEST_LABELED_PULL, _GREATEST_UNLABELED_PULL = 0.05, 0.15
# It may be this share of a typical row's weight to itself. Small costs give small scores, and a small pull.
_GREATEST_SHARE = 0.2
# Single precision turns smaller numbers subnormal, and those are slow.
_NEGLIGIBLE = 1e-15


class LowRankMap:
    """Projects onto the span of some rows' kernel functions, so the kernel with those rows is exact."""

    def __init__(self, features: Matrix, n_labeled: int, sigma2: float, seed: int) -> None:
        self.features = features
        self.sigma2 = sigma2
        self._rng = np.random.default_rng(seed)
        self._landmark_rows = _choose_landmarks(features.shape[0], n_labeled, self._rng)
        self.landmarks = features[self._landmark_rows].astype(float, copy=False)
        self.whitening = whitening(kernels.gaussian(self.landmarks, self.landmarks, sigma2))

    def is_harmless(self, costs: Costs) -> bool:
        """Whether the part of the kernel that is left out, R, could hardly change a fit at these costs.

        The pull of some rows is the typical size of Σ θ_i R(x_i, x), if each θ_i is its row's cost in size.
        """
        others = np.setdiff1d(np.arange(self.features.shape[0]), self._landmark_rows, assume_unique=True)
        labeled, unlabeled = np.split(others, [others.searchsorted(costs.n_labeled)])
        probes = self._sample(others)
        mapped_probes = self._mapped(probes)

        def pull(rows: Integers, cost: float) -> float:
            if not len(rows):
                return 0.0
            sample = self._sample(rows)
            left_out = kernels.gaussian(sample, probes, self.sigma2) - self._mapped(sample) @ mapped_probes.T
            return cost * math.sqrt(len(rows) * np.mean(left_out**2))

        return bool(
            1 - squared_norms(mapped_probes).mean() <= _GREATEST_SHARE
            and pull(labeled, max(costs.labeled)) <= _GREATEST_LABELED_PULL
            and pull(unlabeled, max(costs.unlabeled)) <= _GREATEST_UNLABELED_PULL
        )

    def mapped_rows(self, progress: Callable[[str], None]) -> Matrix:
        """All the rows, mapped, in single precision."""
        n_rows, rank = self.features.shape[0], self.whitening.shape[1]
        memory.require(
            4.0 * n_rows * rank,
            f"The Gaussian kernel on {n_rows:,} rows",
            "Use the linear kernel, or a sample of the unlabelled rows.",
        )
        rows = np.empty((n_rows, rank), np.float32)
        for block in row_blocks(n_rows, len(self.whitening)):
            progress(f"mapping row {block.start:,} of {n_rows:,} to {rank:,} columns")
            mapped = self._mapped(self.features[block])
            rows[block] = np.where(np.abs(mapped) < _NEGLIGIBLE, 0.0, mapped)
        return rows

    def _sample(self, rows: Integers) -> Matrix:
        return self.features[self._rng.choice(rows, min(len(rows), _CHECKED_ROWS), replace=False)]

    def _mapped(self, rows: Matrix) -> Floats:
        return kernels.gaussian(rows.astype(float, copy=False), self.landmarks, self.sigma2) @ self.whitening


def _choose_landmarks(n_rows: int, n_labeled: int, rng: np.random.Generator) -> Integers:
    """The labelled rows, if they take at most three quarters of the places, and a random draw of the rest."""
    count = min(max(_MAPPED_VALUES // n_rows, LEAST_LANDMARKS), MOST_LANDMARKS, n_rows)
    first = n_labeled if 4 * n_labeled <= 3 * count else 0
    others = rng.choice(n_rows - first, count - first, replace=False)
    return np.concatenate([np.arange(first), first + np.sort(others)])

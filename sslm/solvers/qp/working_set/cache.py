"""Products with the kernel matrix, whose rows are computed on demand and kept if they will be used again."""

from collections.abc import Iterator

import numpy as np

from sslm.solvers.blocks import row_blocks
from sslm.solvers.compiling import lean
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.kernels import GaussianKernel
from sslm.solvers.vectors import drain_rows

CACHE_BYTES = 768 << 20
MISSING = -1
# Enough rows for a product of matrices to run at full speed.
_BATCH_ROWS = 128
# With fewer columns, computing a row again costs less than the fresh memory for keeping it.
_CHEAP_COLUMNS = 40
# Unless the whole matrix is this small.
_SMALL_BYTES = 64 << 20


class KernelCache:
    """A cheap row is kept from its second use, while it may return; a costly one until memory is full."""

    def __init__(self, kernel: GaussianKernel, most_bytes: int) -> None:
        n_rows = kernel.n_rows
        self.kernel = kernel
        self.rows = np.empty((min(n_rows, most_bytes // (8 * n_rows)), n_rows))
        self.size = 0
        self.places = np.full(n_rows, MISSING)
        """Where each row of the matrix stands in `rows`."""
        is_narrow = kernel.is_dense and kernel.features.shape[1] < _CHEAP_COLUMNS
        self._is_costly = not is_narrow or 8 * n_rows**2 <= _SMALL_BYTES
        self._was_used, self._may_return = np.zeros((2, n_rows), bool)
        self._released = np.arange(0)

    @property
    def used_bytes(self) -> int:
        return self.rows[: self.size].nbytes

    def fill(self) -> None:
        """Compute the whole matrix, in order."""
        del self.rows  # Frees their memory first.
        self.rows = self.kernel.whole()
        self.size = len(self.rows)
        self._is_costly = True
        self.places = np.arange(self.size)

    def add_rows(self, rows: Integers, weights: Floats, target: Floats, may_return: np.ndarray) -> None:
        """target += weights @ K[rows]. `may_return` marks those of the rows that may be asked for again."""
        missing = self.places[rows] == MISSING
        self._keep(rows[missing & (self._is_costly | may_return & self._was_used[rows])])
        self._was_used[rows] = True
        places = self.places[rows]
        kept = places != MISSING
        by_place = np.zeros(self.size)
        by_place[places[kept]] = weights[kept]
        _drain(by_place, self.rows, target)
        if not kept.all():
            self.kernel.add_rows(rows[~kept], weights[~kept], target)
        self._may_return[rows] = may_return
        if not self._is_costly or self.size == len(self.rows) < self.kernel.n_rows:
            self._release(((self.places != MISSING) & ~self._may_return).nonzero()[0])

    def _keep(self, rows: Integers) -> None:
        """Compute rows into the places that were released, and then into new ones, while there are any."""
        n_reused = min(len(rows), len(self._released))
        if n_reused:
            places, self._released = np.split(self._released, [n_reused])
            self.places[rows[:n_reused]] = places
            for part in _batches(n_reused):
                self.rows[places[part]] = self.kernel.between(rows[part], slice(None))
        rows = rows[n_reused : n_reused + len(self.rows) - self.size]
        for part in _batches(len(rows)):
            self.kernel.write_rows(rows[part], self.rows[self.size :][part])
        self.places[rows] = np.arange(self.size, self.size + len(rows))
        self.size += len(rows)

    def _release(self, rows: Integers) -> None:
        self._released = np.concatenate([self._released, self.places[rows]])
        self.places[rows] = MISSING


def _batches(n_rows: int) -> Iterator[slice]:
    return row_blocks(n_rows, 1, _BATCH_ROWS, _BATCH_ROWS)


@lean
def _drain(weights: Floats, rows: Floats, target: Floats) -> None:
    drain_rows(weights, rows, target)

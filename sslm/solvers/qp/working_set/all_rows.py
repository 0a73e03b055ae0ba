"""Pairwise steps over all the rows, which compute a row of the kernel matrix when they first need it.

On few and narrow rows, one compiled call then does less work than the rounds would spend in Python.
"""

from typing import NamedTuple

import numpy as np

from sslm.solvers.compiling import inner, lean
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.kernels import write_row
from sslm.solvers.qp.pairwise import move_pair, note_bounds, pick_falling, pick_rising
from sslm.solvers.qp.working_set.cache import MISSING, KernelCache

# Each row of the kernel matrix reads all the features, which must stay in the processor's cache.
_MOST_ENTRIES = 80_000
_MOST_ROWS = 2000
# Steps that have not ended by then are crawling.
_STEPS_PER_ROW = 6


class _Rows(NamedTuple):
    """The cache and its kernel, as compiled code sees them."""

    kept: Floats
    places: Integers
    size: Integers  # one number
    columns: Floats
    norms: Floats
    sigma2: float
    scratch: Floats


def suits(cache: KernelCache) -> bool:
    kernel = cache.kernel
    is_small = kernel.n_rows <= min(_MOST_ROWS, len(cache.rows)) and kernel.features.size <= _MOST_ENTRIES
    return kernel.is_dense and is_small


def step(cache: KernelCache, levels: Floats, theta: Floats, field: Floats, tol: float) -> None:
    """Improve θ, and field = Kθ with it, until the violation is `tol` or the steps begin to crawl."""
    kernel = cache.kernel
    columns = np.ascontiguousarray(kernel.columns)
    size = np.array([cache.size])
    rows = _Rows(cache.rows, cache.places, size, columns, kernel.norms, kernel.sigma2, np.empty(len(columns)))
    _step(rows, levels, theta, field, tol, _STEPS_PER_ROW * len(theta), np.ones((3, len(theta))))
    cache.size = int(size[0])


@inner
def _place(rows: _Rows, row: int) -> int:
    """Where a row of the kernel matrix is kept. It is computed if it was not."""
    if rows.places[row] == MISSING:
        rows.places[row] = rows.size[0]
        rows.size[0] += 1
        write_row(rows.columns, rows.norms, rows.sigma2, row, rows.scratch, rows.kept[rows.places[row]])
    return rows.places[row]


@lean
def _step(
    rows: _Rows, levels: Floats, theta: Floats, field: Floats, tol: float, steps: int, scratch: Floats
) -> None:
    """`step_pairs`, over rows that are computed on demand. `scratch` holds ones."""
    least, greatest, diagonal = scratch[0], scratch[1], scratch[2]
    for k in range(len(theta)):
        note_bounds(levels, theta, least, greatest, k)
    change = 0.0
    rising_row = falling_row = diagonal
    for _ in range(steps):
        rising, violation = pick_rising(field, change, rising_row, falling_row, least, greatest)
        if violation <= tol:
            return
        rising_row = rows.kept[_place(rows, rising)]
        falling = pick_falling(rising, rising_row, diagonal, field, least, greatest)
        falling_row = rows.kept[_place(rows, falling)]
        change = move_pair(
            rising, falling, 2.0 - 2.0 * rising_row[falling], levels, theta, field, least, greatest
        )
    for k in range(len(theta)):
        field[k] += change * (rising_row[k] - falling_row[k])

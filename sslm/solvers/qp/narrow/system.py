"""The Newton system (I / rate + Σ a·a')·d = downhill, summed over the rows with curvature. b has no I."""

from typing import NamedTuple

import numpy as np

from sslm.solvers.compiling import ZERO, inner, merged
from sslm.solvers.interface import Floats
from sslm.solvers.qp.active_set import cholesky
from sslm.solvers.qp.narrow.rows import InPlay
from sslm.solvers.vectors import add_row, copy

BATCH_ROWS = 128
"""Enough for a product of matrices to run at full speed."""


class System(NamedTuple):
    squares: Floats  # Σ a·a'
    upper: Floats  # the factor; before that, a batch's sum
    batches: Floats  # two of them, flat
    ones: Floats  # see active_set/cholesky.py
    column: Floats


@inner
def list_changes(system: System, rows: InPlay, count: int, cost: float) -> tuple[int, int]:
    """Note which rows have curvature now, and list in `chosen` those that the sum lacks or should lose.

    Return the numbers of both kinds.
    """
    n_changed = n_curved = 0
    for j in range(count):
        is_curved = (rows.alpha[j] > 0.0) & (rows.alpha[j] < cost)
        rows.chosen[n_changed] = j
        n_changed += is_curved != rows.curved[j]
        n_curved += is_curved
        rows.curved[j] = is_curved
    if n_changed >= n_curved:
        # Starting again is quicker, and keeps more digits.
        for k in range(len(system.squares)):
            for i in range(len(system.squares)):
                system.squares[k, i] = 0.0
        n_changed = 0
        for j in range(count):
            rows.chosen[n_changed] = j
            n_changed += rows.curved[j]
    return n_curved, n_changed


@merged
def update_sum(system: System, rows: InPlay, n_changed: int) -> None:
    width = len(system.squares)
    for first in range(0, n_changed, BATCH_ROWS):
        size = min(BATCH_ROWS, n_changed - first)
        plain = system.batches[0, : width * size].reshape(width, size)
        signed = system.batches[1, : width * size].reshape(width, size)
        for k in range(width):
            for j in range(size):
                row = rows.chosen[first + j]
                plain[k, j] = rows.columns[k, row]
                signed[k, j] = plain[k, j] if rows.curved[row] else -plain[k, j]
        np.dot(plain, signed.T, system.upper)
        for k in range(width):
            add_row(1.0, system.upper[k], system.squares[k], ZERO, width)


@inner
def solve_in_place(system: System, rate: float, downhill: Floats) -> None:
    width = len(downhill)
    for k in range(width):
        copy(system.squares[k], system.column, k + 1)
        if k < width - 1:
            system.column[k] += 1.0 / rate
        elif system.column[k] == 0.0:
            system.column[k] = 1.0  # Nothing gives b a curvature, so the line search must find its step.
        cholesky.append(system.upper, system.ones, system.column, k)
    cholesky.solve_lower(system.upper, downhill, ZERO, width)
    cholesky.solve_upper(system.upper, downhill, width)

"""Solves the SVMs of all pairs of classes by pairwise steps, computing each entry of the kernel matrix once.

The rows are sorted by class. A pair's matrix is put together from its two classes' own blocks, which all
their pairs share, and the block between them. So the whole kernel matrix is never held.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sslm.solvers.compiling import lean, merged, span
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.qp.levels import HI, LO, MID, intercept_and_violation, intercept_range
from sslm.solvers.qp.pairwise import step_pairs
from sslm.solvers.qp.program import ActiveSetProgram
from sslm.solvers.vectors import copy

# The rows of several small classes make one product, of about this many entries.
_BAND_VALUES = 1 << 18
# A small pair gets the steps of this many more rows, since the active-set solver is slow to set up.
_EXTRA_ROWS = 150
# This many rows can be read column by column without leaving the processor's cache.
_TRANSPOSED_ROWS = 32


class PairFits(NamedTuple):
    """For the pairs (0, 1), (0, 2), ..., (1, 2), ... in turn. A pair's second class is the positive one."""

    starts: Integers  # where each pair's rows begin in the next four arrays
    rows: Integers
    labels: Floats
    theta: Floats
    field: Floats  # Kθ
    intercepts: Floats


class _Classes(NamedTuple):
    starts: Integers  # where each class's rows begin
    blocks: Floats  # each class's own block of K, flat
    block_starts: Integers


class _Buffers(NamedTuple):
    """One pair's QP, in the first entries of each."""

    q: Floats
    levels: Floats
    scratch: Floats


def solve_pairs(
    between: Callable[[slice, slice], Floats],
    sizes: Integers,
    cost: float,
    tol: float,
    steps_per_row: int,
    progress: Callable[[str], None],
) -> PairFits:
    """`between` gives a block of the kernel matrix, and `sizes` the number of rows in each class.

    Steps that have not ended after about `steps_per_row` are crawling, and the active-set solver takes over.
    """
    firsts, seconds = np.triu_indices(len(sizes), 1)
    pair_starts, starts = _starts(sizes[firsts] + sizes[seconds]), _starts(sizes)
    n_entries, most_rows = pair_starts[-1], largest_pair(sizes)
    labels, theta, field = np.zeros((3, n_entries))
    fits = PairFits(pair_starts, np.empty(n_entries, np.int64), labels, theta, field, np.empty(len(firsts)))
    classes = _Classes(starts, np.empty(sizes @ sizes), _starts(sizes**2))
    buffers = _Buffers(np.empty(most_rows**2), *np.empty((2, 3 * most_rows)))
    band_start = starts[-1]
    # Backwards, so that the later classes' own blocks are known by the time they are needed.
    for first in reversed(range(len(sizes))):
        progress(f"Fitting pairs: class {len(sizes) - first:,} of {len(sizes):,}")
        start, stop = starts[first : first + 2]
        if start < band_start:
            band_start = min(start, starts[starts.searchsorted(stop - _BAND_VALUES // starts[-1])])
            band = between(slice(band_start, stop), slice(band_start, starts[-1]))
        own_rows, offset = band[start - band_start : stop - band_start], start - band_start
        own_block = classes.blocks[slice(*classes.block_starts[first : first + 2])]
        own_block.reshape(len(own_rows), -1)[:] = own_rows[:, offset : offset + len(own_rows)]
        pair, end = firsts.searchsorted([first, first + 1])
        while pair < end:
            pair = step_until_crawling(
                own_rows,
                band_start,
                classes,
                first,
                seconds,
                pair,
                end,
                cost,
                tol,
                steps_per_row,
                buffers,
                fits,
            )
            if pair < end:
                _solve_by_active_set(pair, tol, buffers, fits)
                pair += 1
    return fits


def total_objective(fits: PairFits, cost: float) -> float:
    """The sum of the pairs' objectives."""
    values = fits.field + np.repeat(fits.intercepts, np.diff(fits.starts))
    losses = np.maximum(1 - fits.labels * values, 0)
    return float(0.5 * fits.theta @ fits.field + cost * losses.sum())


def largest_pair(sizes: Integers) -> int:
    return int(np.sort(sizes)[-2:].sum())


def _starts(sizes: Integers) -> Integers:
    return np.concatenate([[0], np.cumsum(sizes)])


def _solve_by_active_set(pair: int, tol: float, buffers: _Buffers, fits: PairFits) -> None:
    """It starts afresh: where K is singular, unfinished steps are a worse start than none."""
    rows = slice(*fits.starts[pair : pair + 2])
    theta, field = fits.theta[rows], fits.field[rows]
    size = len(theta)
    program = ActiveSetProgram(buffers.q[: size**2].reshape(size, size), False, 0, 1, True, tol)
    fits.intercepts[pair] = program.solve(buffers.levels[: 3 * size].reshape(3, size), 0.0, 0, theta, field)
    field -= fits.intercepts[pair]


@lean
def step_until_crawling(
    own_rows: Floats,
    first_column: int,
    classes: _Classes,
    first: int,
    seconds: Integers,
    pair: int,
    end: int,
    cost: float,
    tol: float,
    steps_per_row: int,
    buffers: _Buffers,
    fits: PairFits,
) -> int:
    """Solve pairs of the class `first` until one crawls, and return that one's number, or else `end`.

    `own_rows` are that class's rows of K, from `first_column` on.
    """
    while pair < end:
        second = seconds[pair]
        start, stop = fits.starts[pair], fits.starts[pair + 1]
        size, n_negative = stop - start, len(own_rows)
        q, levels = buffers.q[: size * size].reshape(size, size), buffers.levels[: 3 * size].reshape(3, size)
        _assemble(own_rows, classes.starts[second] - first_column, classes, first, second, q)
        for i in range(size):
            is_negative = i < n_negative
            offset = classes.starts[first] if is_negative else classes.starts[second] - n_negative
            fits.rows[start + i] = offset + i
            fits.labels[start + i] = -1.0 if is_negative else 1.0
            mid = levels[MID, i] = cost * fits.labels[start + i]
            levels[HI, i], levels[LO, i] = max(mid, 0.0), min(mid, 0.0)
        theta, field = fits.theta[start:stop], fits.field[start:stop]
        scratch = buffers.scratch[: 3 * size].reshape(3, size)
        if not step_pairs(q, levels, theta, field, tol, steps_per_row * (size + _EXTRA_ROWS), scratch):
            break
        up, down = intercept_range(theta, field, levels, 0.0)
        fits.intercepts[pair], _ = intercept_and_violation(up, down, True)
        pair += 1
    return pair


@merged
def _assemble(own_rows: Floats, column: int, classes: _Classes, first: int, second: int, q: Floats) -> None:
    """Write a pair's matrix. The second class's columns of `own_rows` begin at `column`."""
    n_first = len(own_rows)
    n_second = len(q) - n_first
    first_block = classes.blocks[classes.block_starts[first] :]
    second_block = classes.blocks[classes.block_starts[second] :]
    for i in range(n_first):
        copy(first_block[i * n_first :], q[i], n_first)
        copy(own_rows[i, column:], q[i, n_first:], n_second)
    for j in range(n_second):
        copy(second_block[j * n_second :], q[n_first + j, n_first:], n_second)
    for top in range(0, n_first, _TRANSPOSED_ROWS):
        for j in span(n_first, len(q)):
            for i in span(top, min(top + _TRANSPOSED_ROWS, n_first)):
                q[j, i] = q[i, j]

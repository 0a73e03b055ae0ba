"""Kernels and neighbours of embedded rows, which lie at a mean squared distance of 1."""

from collections.abc import Iterator

import numpy as np

from sslm.solvers.blocks import row_blocks
from sslm.solvers.interface import Floats, Integers

NEIGHBOURS = 6
"""For `isolation`. Stored models rely on this number, and on the widths of `gaussians`."""
SAME_PLACE = 1e-9
"""A squared distance that rounding alone can give."""
_GROUPS = 250
_LEAST_GROUPED_COLUMNS = 2000


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def one_hot(classes: Integers, n_classes: int) -> Floats:
    return (classes[:, None] == np.arange(n_classes)).astype(float)


def gaussians(squares: Floats) -> Iterator[Floats]:
    """exp(−d²), exp(−4d²), exp(−16d²) and so on. Each overwrites the last."""
    # The limit keeps the powers clear of subnormal numbers, which are slow.
    kernel = np.minimum(squares, 20)
    np.exp(np.negative(kernel, out=kernel), out=kernel)
    while True:
        yield kernel
        np.square(np.square(kernel, out=kernel), out=kernel)


def reach(squares: Floats) -> Floats:
    """Each row's squared distance to the last of its neighbours. A landmark is not its own neighbour."""
    last = min(NEIGHBOURS, squares.shape[1] - 1)
    nearest = np.sort(np.partition(squares, last, axis=1)[:, : last + 1], axis=1)
    return np.where(nearest[:, 0] < SAME_PLACE, nearest[:, last], nearest[:, last - 1])


def isolation_floor(squares: Floats) -> float:
    """What keeps duplicated rows from dominating `isolation`."""
    return 0.2 * float(np.sqrt(reach(squares)).mean()) + 0.01


def isolation(squares: Floats, floor: float) -> Floats:
    return np.log(np.sqrt(reach(squares) + SAME_PLACE) + floor)


def nearest(points: Floats, others: Floats, count: int) -> tuple[Integers, Floats]:
    """The positions of each point's nearest others, and their squared distances, nearest first."""
    positions, squares = np.empty((len(points), count), np.int64), np.empty((len(points), count))
    # Only the order matters here, so single precision will do, and a point's own norm can be left out.
    doubled, norms = (-2 * others.T).astype(np.float32), np.vecdot(others, others).astype(np.float32)
    for block in row_blocks(len(points), len(others), least_rows=64):
        ranking = points[block].astype(np.float32) @ doubled
        ranking += norms
        positions[block] = _least(ranking, count)
        gaps = others[positions[block]] - points[block, None]
        squares[block] = np.vecdot(gaps, gaps)
    order = np.argsort(squares, axis=1, kind="stable")
    return np.take_along_axis(positions, order, axis=1), np.take_along_axis(squares, order, axis=1)


def _least(values: np.ndarray, count: int) -> Integers:
    """The columns of each row's `count` least values, in any order.

    Minima are much quicker than selection. So long rows are dealt into groups, and only the `count` groups
    with the least minima are searched: no other can hold one of the least values.
    """
    n_rows, n_columns = values.shape
    if n_columns < _LEAST_GROUPED_COLUMNS or count > _GROUPS:
        return np.argpartition(values, count - 1, axis=1)[:, :count]
    n_dealt = n_columns - n_columns % _GROUPS
    minima = values[:, :n_dealt].reshape(n_rows, -1, _GROUPS).min(axis=1)
    groups = np.argpartition(minima, count - 1, axis=1)[:, :count]
    members = (groups[:, :, None] + np.arange(0, n_dealt, _GROUPS)).reshape(n_rows, -1)
    left_over = np.tile(np.arange(n_dealt, n_columns), (n_rows, 1))
    candidates = np.hstack([members, left_over])
    chosen = np.argpartition(np.take_along_axis(values, candidates, axis=1), count - 1, axis=1)[:, :count]
    return np.take_along_axis(candidates, chosen, axis=1)


def edge_weights(squares: Floats, sharpness: float) -> Floats:
    """Weights that sum to 1 for each row's neighbours, from the distances that `nearest` gives."""
    return softmax(-sharpness * squares / (squares[:, -1:] + 1e-6))

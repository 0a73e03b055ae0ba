"""Solves a grounded graph Laplacian system, (diag(W·1 + ground) − W)·x = b, by conjugate gradients.

The preconditioner merges each node with its strongest neighbour, again and again, and adds up a diagonal
solve on every level. That catches both slow cases: long chains, and tight groups with weak ties.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sslm.errors import ConvergenceError
from sslm.solvers.compiling import compiled, inner, larger, lean, span
from sslm.solvers.interface import Floats, Integers, Matrix

TOLERANCE = 1e-6
"""The most that any node or merged group may differ from the weighted mean of what it is tied to."""
_STEP_LIMIT = 20_000
# Ties read in one compiled call, during which Ctrl-C is not heard.
_SLICE_ENTRIES = 1 << 27


class _System(NamedTuple):
    indptr: np.ndarray
    indices: np.ndarray
    weights: Floats
    ground: Floats
    parents: np.ndarray  # of the nodes, and then of each level's groups; the last entry stands for none
    inverses: Floats  # 1 / each one's ties to the outside


class Laplacian:
    """`weights` is symmetric, and each connected part must have some ground."""

    def __init__(self, weights: Matrix, ground: Floats) -> None:
        parents, ties = [], []
        level, level_ground = weights, ground
        offset = 0
        while True:
            groups, count = _merge(level.indptr, level.indices, level.data)
            offset += len(groups)
            parents.append(np.where(groups < 0, -1, offset + groups))
            ties.append(level @ np.ones(len(groups)) + level_ground)
            if not count:
                break
            merged = groups >= 0
            level_ground = np.bincount(groups[merged], level_ground[merged], count).astype(float)
            level = sparse.csr_matrix(
                _between(level.indptr, level.indices, level.data, groups, count), (count, count)
            )
        parent = np.concatenate(parents)
        parent[parent < 0] = offset
        unsigned = (array.astype(np.uint32) for array in (weights.indptr, weights.indices, parent))
        indptr, indices, parent = unsigned
        self._system = _System(indptr, indices, weights.data, ground, parent, 1 / np.concatenate(ties))

    def solve(self, right: Floats, start: float, progress: Callable[[str], None]) -> Floats:
        """Solve for one right-hand side, from the constant `start`."""
        system = self._system
        vectors, levels = np.zeros((4, len(right))), np.zeros(len(system.parents) + 1)
        solution, residuals = vectors[:2]
        solution[:] = start
        residuals[:] = right - start * system.ground
        last_product = np.ones(1)
        steps = min(max(_SLICE_ENTRIES // (len(system.indices) + 1), 1), _STEP_LIMIT)
        for _ in range(0, _STEP_LIMIT, steps):
            residual = _iterate(system, vectors, levels, last_product, steps)
            if residual <= TOLERANCE:
                return solution
            progress(f"spreading labels over {len(right):,} rows, residual {residual:.1g}")
        raise ConvergenceError(f"The graph's solve stopped at a residual of {residual:.1g}: raise sigma.")


@compiled
def _merge(indptr: Integers, indices: Integers, weights: Floats) -> tuple[Integers, int]:
    """Put each node in the group of its strongest neighbour, or in none (−1) if it has no neighbour."""
    groups, count = np.empty(len(indptr) - 1, np.int64), 0
    for node in range(len(groups)):
        groups[node] = -1
    for node in range(len(groups)):
        if groups[node] < 0 and indptr[node] < indptr[node + 1]:
            strongest = indptr[node]
            for entry in range(indptr[node], indptr[node + 1]):
                strongest = entry if weights[entry] > weights[strongest] else strongest
            if groups[indices[strongest]] < 0:
                groups[indices[strongest]] = count
                count += 1
            groups[node] = groups[indices[strongest]]
    return groups, count


def _between(
    indptr: Integers, indices: Integers, weights: Floats, groups: Integers, count: int
) -> tuple[Floats, tuple[Integers, Integers]]:
    """The ties between different groups."""
    rows, columns = np.repeat(groups, np.diff(indptr)), groups[indices]
    apart = rows != columns
    return weights[apart], (rows[apart], columns[apart])


@inner
def _precondition(system: _System, residual: Floats, levels: Floats) -> float:
    """Leave the preconditioned residual at the head of `levels`, and return the largest correction."""
    parents, worst = system.parents, 0.0
    for node in range(len(residual)):
        levels[node] = residual[node]
    for node in span(len(residual), len(levels)):
        levels[node] = 0.0
    for node in range(len(parents)):
        levels[parents[node]] += levels[node]
    levels[-1] = 0.0
    for node in range(len(parents)):
        levels[node] *= system.inverses[node]
        worst = larger(worst, abs(levels[node]))
    for node in range(len(parents) - 1, -1, -1):
        levels[node] += levels[parents[node]]
    return worst


@lean
def _iterate(system: _System, vectors: Floats, levels: Floats, last_product: Floats, steps: int) -> float:
    """Take some steps, or fewer if they are enough. Return the residual."""
    x, residual, direction, image = vectors[0], vectors[1], vectors[2], vectors[3]
    for _ in range(steps):
        worst = _precondition(system, residual, levels)
        if worst <= TOLERANCE:
            break
        product = curvature = 0.0
        for node in range(len(x)):
            product += residual[node] * levels[node]
        for node in range(len(x)):
            direction[node] = levels[node] + product / last_product[0] * direction[node]
        for node in range(len(x)):
            # Differences, since a weak tie would be lost in the rounding of a degree.
            own = direction[node]
            total = system.ground[node] * own
            for entry in span(system.indptr[node], system.indptr[node + 1]):
                total += system.weights[entry] * (own - direction[system.indices[entry]])
            image[node] = total
            curvature += total * own
        for node in range(len(x)):
            x[node] += product / curvature * direction[node]
            residual[node] -= product / curvature * image[node]
        last_product[0] = product
    return worst

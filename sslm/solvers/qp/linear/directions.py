"""Solves the Newton system (I + A'·diag(rates)·A)·d = downhill, in which b has no share of the I.

A covers only the rows with curvature. The system is factored by rows or by columns, whichever are fewer.
Where that is slow, conjugate gradients go first.
"""

import numpy as np
from scipy.linalg import lapack

from sslm.solvers.blocks import row_blocks
from sslm.solvers.distances import is_sparse, products, shifted
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.qp.linear.design import TINY, Design

# The largest system that is factored, and the most entries that are copied for it.
_FACTORED_SIZE = 2500
_FACTORED_ENTRIES = 1 << 24
# Times below are counted in the multiplications of a dense product. It does this many while a pass over
# the rows reads one entry, or a sparse product does one.
_PASS_SLOWNESS, _SPARSE_SLOWNESS = 30, 10
_GRADIENT_STEP_OVERHEAD, _BY_ROWS_OVERHEAD = 1e6, 3e6
# Conjugate gradients are worth trying if they get at least this many steps.
_LEAST_GRADIENT_STEPS, _MOST_GRADIENT_STEPS = 20, 500
# Added to the diagonal, as a share of it, so that rounding leaves the system positive definite.
_JITTER = 1e-15
_BLOCK_VALUES = 1 << 16


class NewtonSystem:
    """The systems of one stage. Its rows and rates stay, and only which rows have curvature changes."""

    def __init__(self, design: Design, rows: Integers, rates: Floats) -> None:
        self.design, self.rows, self.rates = design, rows, rates
        self.ridge = np.ones_like(design.new_point())
        self.ridge[0, -1] = not design.matrix.bias
        # A'·diag(rates)·A over the rows that are marked as summed, once it has been needed.
        self._sum: Floats | None = None
        self._summed = np.zeros(len(rows), bool)
        self._gradients_failed = False

    def solve(self, curved: np.ndarray, downhill: Floats, rtol: float) -> Floats:
        """`curved` marks the rows with curvature, and `rtol` is for conjugate gradients."""
        n_curved = int(np.count_nonzero(curved))
        if not n_curved:
            # Nothing gives b a curvature: let it move by 1.
            ridge = self.ridge.copy()
            ridge[0, -1] = abs(downhill[0, -1]) * self.design.matrix.bias or 1.0
            return downhill / ridge
        by_columns, by_rows = self._factoring_times(curved, n_curved)
        entries = n_curved * self.design.row_size + 4 * self.ridge.size
        steps = min(by_columns, by_rows) / (_PASS_SLOWNESS * entries + _GRADIENT_STEP_OVERHEAD)
        if steps == np.inf or (steps >= _LEAST_GRADIENT_STEPS and not self._gradients_failed):
            direction, solved = self.by_gradients(
                curved, downhill, int(min(steps, _MOST_GRADIENT_STEPS)), rtol
            )
            if solved or steps == np.inf:
                return direction
            self._gradients_failed = True
        return self.by_rows(curved, downhill) if by_rows < by_columns else self.by_columns(curved, downhill)

    def _factoring_times(self, curved: np.ndarray, n_curved: int) -> tuple[float, float]:
        design, width = self.design, self.ridge.size
        by_columns = by_rows = np.inf
        if width <= _FACTORED_SIZE:
            n_changed = min(n_curved, np.count_nonzero(curved != self._summed))
            by_columns = n_changed * design.n_columns**2 + width**3 / 2
        if n_curved <= _FACTORED_SIZE and n_curved * design.row_size <= _FACTORED_ENTRIES:
            slowness = _SPARSE_SLOWNESS if is_sparse(design.features) else 1
            by_rows = slowness * n_curved**2 * design.row_size + n_curved**3 / 2 + _BY_ROWS_OVERHEAD
        return by_columns, by_rows

    def by_columns(self, curved: np.ndarray, downhill: Floats) -> Floats:
        joined = (curved > self._summed).nonzero()[0]
        left = (curved < self._summed).nonzero()[0]
        # Taking many rows off the sum would be slower than starting again, and lose its digits.
        if self._sum is None or 2 * len(left) > np.count_nonzero(curved):
            self._sum = np.zeros((self.ridge.size, self.ridge.size))
            joined, left = curved.nonzero()[0], left[:0]
        self._add_squares(joined, np.add, self._sum)
        self._add_squares(left, np.subtract, self._sum)
        self._summed = curved
        solution = _solve_symmetric(self._sum.copy(), self.ridge.ravel(), downhill.ravel())
        return solution.reshape(downhill.shape)

    def _add_squares(self, positions: Integers, operation: np.ufunc, total: Floats) -> None:
        for part in row_blocks(len(positions), self.ridge.size, _BLOCK_VALUES):
            chosen = positions[part]
            block = self.design.dense_rows(self.rows[chosen], np.sqrt(self.rates[chosen]))
            corner = total[: block.shape[1], : block.shape[1]]
            operation(corner, block.T @ block, out=corner)

    def by_rows(self, curved: np.ndarray, downhill: Floats) -> Floats:
        """With t = rates·(A·d), the system is d = downhill − A't, and Σt is what b's entry asks for."""
        design, bias, rows = self.design, self.design.matrix.bias, self.rows[curved]
        direction = downhill.copy()
        direction[0, -1] = 0.0
        sides = np.column_stack([design.values(rows, direction), np.ones(len(rows))])
        for_weights, for_unit_shift = _solve_symmetric(self._gram(rows), 1 / self.rates[curved], sides).T
        shift = (downhill[0, -1] / bias - for_weights.sum()) / for_unit_shift.sum() if bias else 0.0
        design.add_rows(rows, -for_weights - shift * for_unit_shift, direction)
        direction[0, -1] = shift / bias if bias else 0.0
        return direction

    def _gram(self, rows: Integers) -> Floats:
        """A[rows] @ A[rows]', without the column for b."""
        design, matrix = self.design, self.design.matrix
        centered = shifted(design.features[rows].astype(float, copy=False), matrix.center)
        gram = products(centered, centered)
        coupled = np.flatnonzero(rows < matrix.n_coupled)
        if len(coupled):
            corner = np.ix_(coupled, coupled)
            overlaps = design.overlaps[rows[coupled]] - 0.5 * design.offset @ design.offset
            gram[corner] += matrix.root**2 * (gram[corner] - overlaps[:, None] - overlaps + 1)
        return gram

    def by_gradients(
        self, curved: np.ndarray, downhill: Floats, steps: int, rtol: float
    ) -> tuple[Floats, bool]:
        """A direction, and whether it met `rtol` within that many steps."""
        from scipy.sparse.linalg import LinearOperator, cg

        design, ridge = self.design, self.ridge
        rows, rates = self.rows[curved], self.rates[curved]
        diagonal = ridge + design.curvature_diagonal(rows, rates)
        least = TINY
        if len(rows) < diagonal.size:
            # Most eigenvalues are then 1. Scaling more than the largest columns would scatter them.
            least = max(np.sort(diagonal, axis=None)[-(len(rows) // 4 + 1)], 1.0)
        scales = np.maximum(diagonal, least) ** -0.5

        def product(vector: Floats) -> Floats:
            vector = scales * vector.reshape(ridge.shape)
            return (scales * (ridge * vector + design.curvature_product(rows, rates, vector))).ravel()

        hessian = LinearOperator((ridge.size, ridge.size), product, dtype=float)
        solution, unfinished = cg(hessian, (scales * downhill).ravel(), rtol=rtol, maxiter=steps)
        return scales * solution.reshape(ridge.shape), not unfinished


def _solve_symmetric(system: Floats, extra_diagonal: Floats, sides: Floats) -> Floats:
    """Add to the diagonal, in place, and solve."""
    system.flat[:: len(system) + 1] += extra_diagonal + _JITTER * system.diagonal()
    _, solution, failed = lapack.dposv(system.T, sides, lower=True)
    return np.asarray(np.linalg.solve(system, sides) if failed else solution, float)

"""Q as AA', where A is never formed.

Row i of A is (x_i − center, bias), and then, if i is coupled, √coupling·(x_i − origin, 1).
A *point* p has a row for each of those two parts, and gives z = Ap.

Since Σθ = 0, any center gives the same solution, and the rows' mean makes the solvers quickest. The origin is
part of the problem. Taking it off sparse rows would fill them, so it is allowed for once in each pass.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sslm.solvers.distances import is_sparse
from sslm.solvers.interface import Floats, Integers, Matrix
from sslm.solvers.qp.linear import entries

# Entries read between returns to Python, where Ctrl-C is heard.
SLICE_ENTRIES = 1 << 25
# The constant column stands in for b. A long one makes the other columns move slowly, a short one b.
_BIAS_SHARE = 0.03
_CENTER_ROWS = 1000
# Stands for 0 where it would be divided by.
TINY = 1e-100


class Design:
    """Products with chosen rows of A."""

    def __init__(
        self,
        features: Matrix,
        n_rows: int,
        n_coupled: int,
        fit_intercept: bool,
        on_slice: Callable[[], None],
        origin: Floats | None = None,
    ) -> None:
        self.features = features
        self.rows = np.arange(n_rows)
        self.n_columns = features.shape[1]
        self.on_slice = on_slice
        self.matrix = _entries_of(features, n_rows, n_coupled, fit_intercept)
        self.row_size = 1 + int(self.matrix.indptr[n_rows]) // n_rows
        self.work = 0
        """Rows read so far."""
        self.offset = -self.matrix.center if origin is None else origin - self.matrix.center
        """origin − center."""

        norms = np.empty(n_rows)
        self._apply(entries.fill_norms, self.rows, norms, np.zeros(self.n_columns))
        mean_norm = float(norms.mean())
        self.scale = mean_norm if mean_norm > TINY else 1.0
        """A typical row's squared length."""
        self.matrix = self.matrix._replace(bias=fit_intercept * (_BIAS_SHARE * self.scale) ** 0.5)
        self.lengths = np.sqrt(np.maximum(norms / self.scale, 0.5))
        """How many times as far as a typical row's each z may move."""
        self.diagonal = np.maximum(norms + self.matrix.bias**2, TINY)
        """The diagonal of AA'."""
        self.overlaps = np.empty(n_coupled)
        """⟨x_i − center, offset⟩ for each coupled row."""
        self._uncoupled_diagonal = self.diagonal[:n_coupled].copy()
        if n_coupled:
            along_offset = self.new_point()
            along_offset[0, :-1] = self.offset
            self._apply(entries.fill_values, self.rows[:n_coupled], self.overlaps, along_offset)
            self._coupled_norms = norms[:n_coupled] - 2 * self.overlaps + self.offset @ self.offset + 1

    def recouple(self, coupling: float) -> None:
        self.matrix = self.matrix._replace(root=float(coupling) ** 0.5)
        self.diagonal[: self.matrix.n_coupled] = self._uncoupled_diagonal + coupling * self._coupled_norms

    def new_point(self) -> Floats:
        return np.zeros((2 if self.matrix.n_coupled else 1, self.n_columns + 1))

    def values(self, rows: Integers, point: Floats) -> Floats:
        """A[rows] @ point"""
        values = np.empty(len(rows))
        self._apply(entries.fill_values, rows, values, self._for_reading(point))
        return values

    def add_rows(self, rows: Integers, weights: Floats, point: Floats) -> None:
        """point += weights @ A[rows]"""
        before = point[-1, -1]
        self._apply(entries.add_rows, rows, weights, point)
        self.take_off_offset(point, point[-1, -1] - before)

    def curvature_product(self, rows: Integers, weights: Floats, point: Floats) -> Floats:
        """H @ point, where H = A[rows]'·diag(weights)·A[rows]."""
        product = self.new_point()
        self._apply(entries.add_curvature, rows, weights, self._for_reading(point), product)
        self.take_off_offset(product, product[-1, -1])
        return product

    def curvature_diagonal(self, rows: Integers, weights: Floats) -> Floats:
        """About the diagonal of H: the offset is left out."""
        diagonal = self.new_point()
        self._apply(entries.add_squares, rows, weights, diagonal)
        return diagonal

    def dense_rows(self, rows: Integers, factors: Floats) -> Floats:
        """diag(factors) @ A[rows], with the two parts side by side. The second is left out if it is 0."""
        is_coupled = self.matrix.n_coupled and rows.min() < self.matrix.n_coupled
        points = np.zeros((len(rows), 2 if is_coupled else 1, self.n_columns + 1))
        self.on_slice()
        entries.copy_rows(self.matrix, rows, factors, points)
        if is_coupled:
            points[:, 1, :-1] -= points[:, 1, -1:] * self.offset
        return points.reshape(len(rows), -1)

    def take_off_offset(self, point: Floats, weight: float) -> None:
        """Complete a point to which a compiled loop has added coupled rows of this total weight."""
        if self.matrix.n_coupled:
            point[1, :-1] -= weight * self.offset

    def offset_value(self, point: Floats) -> float:
        """What a compiled loop's value of a coupled row has too much, before the factor √coupling."""
        return float(self.offset @ point[1, :-1]) if self.matrix.n_coupled else 0.0

    def slices(self, n_rows: int) -> Iterator[slice]:
        """Cut a pass over this many rows into parts, between which Python can hear Ctrl-C."""
        self.work += n_rows
        size = max(1, SLICE_ENTRIES // self.row_size)
        for start in range(0, n_rows, size):
            self.on_slice()
            yield slice(start, start + size)

    def _apply(self, loop: Callable[..., None], rows: Integers, for_rows: Floats, *others: Any) -> None:
        for part in self.slices(len(rows)):
            loop(self.matrix, rows[part], for_rows[part], *others)

    def _for_reading(self, point: Floats) -> Floats:
        if not self.matrix.n_coupled:
            return point
        adjusted = point.copy()
        adjusted[1, -1] -= self.offset_value(point)
        return adjusted


def _entries_of(features: Matrix, n_rows: int, n_coupled: int, fit_intercept: bool) -> entries.Entries:
    center = np.zeros(features.shape[1])
    if is_sparse(features):
        data = features.data
        # numba checks a signed index for wrap-around.
        columns = features.indices.view(f"u{features.indices.itemsize}")
        starts = features.indptr.astype(np.int64)
    else:
        if fit_intercept:
            center = features[: n_rows : n_rows // _CENTER_ROWS + 1].mean(axis=0, dtype=float)
        data = np.ascontiguousarray(features).ravel()
        columns = None
        starts = np.arange(len(features) + 1) * features.shape[1]
    if data.dtype != np.float32:
        data = data.astype(float, copy=False)
    return entries.Entries(data, columns, starts, center, n_coupled, root=0.0, bias=0.0)

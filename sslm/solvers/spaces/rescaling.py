"""Brings columns that are far from zero, or enormous, to where a linear QP keeps its digits.

The scores are sums of θ_i·⟨x_i, x⟩ that mostly cancel, so their rounding error is about 1e-16 of the rows'
*strain*: the sum of their costs, times a typical ‖x‖². A column of Unix times leaves no digit at all.

- A column far from zero is shifted. With a free intercept that changes nothing.
- An enormous column is shrunk. Its weight is so small that the penalty on it hardly counts, before or after.
"""

from dataclasses import dataclass

import numpy as np

from sslm.solvers.distances import far_origin, is_sparse, shifted
from sslm.solvers.interface import Floats, Matrix
from sslm.solvers.models import LinearModel
from sslm.solvers.spaces.base import Costs

# Up to this strain, rounding is far below any tolerance, and the rows are not even examined.
_HARMLESS_STRAIN = 1e7
# No column is left with more strain than this: the scores then keep five decimals.
_GREATEST_STRAIN = 1e10
# No column is shrunk to less strain than this, so its penalty stays about a millionth of the losses.
_LEAST_STRAIN = 1e6
# Nor to a smaller size than this, so that it is penalised far less than a standardised column.
_LEAST_SIZE = 100.0
# Shrunk columns keep their sizes' ratios, up to this one.
_KEPT_RATIO = 10.0


@dataclass(frozen=True)
class Rescaling:
    """x ↦ (x − origin) / divisors."""

    origin: Floats
    divisors: Floats

    def apply(self, features: Matrix) -> Matrix:
        rows = shifted(features, self.origin)
        if not is_sparse(rows):
            return rows / self.divisors
        return type(rows)((rows.data / self.divisors[rows.indices], rows.indices, rows.indptr), rows.shape)

    def undo(self, model: LinearModel) -> LinearModel:
        """The same functions, of the rows as they were given."""
        weights = model.weights / self.divisors
        return LinearModel(weights, model.intercepts - weights @ self.origin)


def rescaling_for(rows: Matrix, costs: Costs | None, fit_intercept: bool) -> Rescaling | None:
    """What these rows need, if anything. Without `costs`, no column is shrunk."""
    n_rows, n_columns = rows.shape
    least_total, greatest_total = costs.total_range(n_rows) if costs else (n_rows, n_rows)
    entries = rows.data if is_sparse(rows) else rows
    strain = greatest_total * float(np.vdot(entries, entries)) / n_rows
    if strain <= _HARMLESS_STRAIN:
        return None
    origin = far_origin(rows) if fit_intercept else np.zeros(n_columns)
    divisors = np.ones(n_columns)
    if costs and strain > _GREATEST_STRAIN:
        divisors = _divisors(_column_sizes(shifted(rows, origin)), least_total, greatest_total)
    return Rescaling(origin, divisors) if origin.any() or (divisors > 1).any() else None


def _column_sizes(rows: Matrix) -> Floats:
    """Each column's root mean square."""
    if is_sparse(rows):
        squares = np.bincount(rows.indices, np.square(rows.data, dtype=float), rows.shape[1])
    else:
        squares = np.einsum("ij,ij->j", rows, rows, dtype=float)
    return np.sqrt(squares / rows.shape[0])


def _divisors(sizes: Floats, least_total: float, greatest_total: float) -> Floats:
    """Shrink all columns alike until the largest is bearable, but none to below the floor."""
    ceiling = (_GREATEST_STRAIN / greatest_total) ** 0.5
    floor = max(ceiling / _KEPT_RATIO, (_LEAST_STRAIN / least_total) ** 0.5, _LEAST_SIZE)
    return np.maximum(np.minimum(sizes.max() / ceiling, sizes / floor), 1.0)

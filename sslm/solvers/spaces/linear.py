"""Training rows under the linear kernel."""

import math
from typing import cast

import numpy as np

from sslm.solvers.distances import dense, is_sparse, products, squared_norms, stacked
from sslm.solvers.interface import Floats, Matrix, Model, Settings
from sslm.solvers.models import DualLinearModel, LinearModel, weighted_sums
from sslm.solvers.qp.program import ActiveSetProgram, Program, WithFallback
from sslm.solvers.spaces.base import GRAM_ROWS, PAPER_ROWS, Costs, Space
from sslm.solvers.spaces.rescaling import rescaling_for

# Narrow rows stand in for their Gram matrix. Up to a few hundred rows, that matrix is quicker even so.
_NARROW_COLUMNS = 200
_NARROW_ROWS_PER_COLUMN, _ONE_QP_ROWS_PER_COLUMN = 16, 4
_SMALL_GRAM_ROWS = 512
# On narrow rows the active-set solver's time can grow as rows² × columns. These are the sizes of that product
# at which Newton steps catch up: for one SVM, for an SVM's grid, and for a semi-supervised method's many QPs.
_ONE_QP_PRODUCTS, _GRID_PRODUCTS, _MANY_QP_PRODUCTS = 150_000_000, 600_000_000, 15_000_000_000
_MOST_NARROW_ROWS = 32_768
# With fewer rows to a column, the active-set solver is quicker than Newton steps.
NEWTON_ROWS_PER_COLUMN = 6
# Up to this many narrow rows, an SVM is solved exactly by either solver.
_EXACT_NARROW_ROWS = 16_384
# On wide sparse rows, coordinate descent is the quicker for one SVM from here on.
ONE_QP_SPARSE_ROWS = 100
# The multiplications that a Gram matrix may take: a fraction of a second.
_GRAM_PRODUCTS = 1 << 35
# Sparse rows with more columns are nearly orthogonal.
WIDE_COLUMNS = 1000
# A sparse matrix this small is quicker to work on when dense.
_SMALL_MATRIX_VALUES = 100_000
# A grid with more weights than this keeps θ instead, if that is smaller.
_MOST_WEIGHTS = 1 << 20
# A mean that is this small beside the rows is the rounding that standardising leaves.
_ZERO_MEAN = 1e-10


class LinearSpace(Space):
    """K(s, t) = ⟨s − m, t − m⟩, where m is the mean of the training rows.

    Only SSVM's and SPSI's (b_f − b_g)² depends on where rows are measured from, and the mean moves with
    them. `features` holds the rows after any rescaling, but m is never taken off them: they may be sparse.
    """

    def __init__(
        self, features: Matrix, settings: Settings, n_fitted: int | None = None, costs: Costs | None = None
    ) -> None:
        if is_sparse(features) and math.prod(features.shape) <= _SMALL_MATRIX_VALUES:
            features = dense(features)
        super().__init__(features, settings, n_fitted)
        self._rescaling = rescaling_for(self._first(self.n_fitted), costs, settings.fit_intercept)
        if self._rescaling:
            self.features = self._rescaling.apply(features)
        self._is_one_point = costs is not None and len(costs.labeled) == len(costs.unlabeled) == 1
        self._is_one_qp = self.supervised and self._is_one_point
        self._mean = _mean(self.features) if settings.fit_intercept and not self.supervised else None

    def _fast_program(self, n_rows: int, n_coupled: int, n_slots: int) -> Program:
        strategy = self.settings.strategy
        # A large fit's starting SVM takes the large solver too, which saves compiling the other.
        is_large = strategy == "scalable" or self.n_fitted > self._exact_rows() or n_coupled > GRAM_ROWS
        if is_large:
            tol = self.tol if strategy == "exact" else self.settings.tol
            return self._linear_program(self.features, n_rows, n_coupled, tol, self._mean)
        if self._newton_is_quicker():
            # At a large cost, Newton steps may stall short of an exact answer.
            newton = self._linear_program(self.features, n_rows, n_coupled, self.tol, self._mean)
            return WithFallback(newton, lambda: self._active_set_program(n_rows, n_coupled, n_slots))
        return self._active_set_program(n_rows, n_coupled, n_slots)

    def _active_set_program(self, n_rows: int, n_coupled: int, n_slots: int) -> Program:
        if not self._is_factored(n_rows):
            return super()._fast_program(n_rows, n_coupled, n_slots)
        rows = dense(self._first(n_rows))
        if self._mean is not None:
            rows = rows - self._mean
        return ActiveSetProgram(rows, True, n_coupled, n_slots, self.settings.fit_intercept, self.tol)

    def _is_factored(self, n_rows: int) -> bool:
        """Whether the rows stand in for their Gram matrix. For one QP, forming it seldom pays."""
        most_columns = min(n_rows / _ONE_QP_ROWS_PER_COLUMN, _NARROW_COLUMNS)
        return self._narrow(n_rows) or (self._is_one_qp and self.features.shape[1] <= most_columns)

    def _narrow(self, n_rows: int) -> bool:
        most_columns = min(n_rows / _NARROW_ROWS_PER_COLUMN, _NARROW_COLUMNS)
        return n_rows > _SMALL_GRAM_ROWS and self.features.shape[1] <= most_columns

    def _exact_rows(self) -> int:
        """The most rows on which QPs are solved exactly by default. Past it, the large solver takes over."""
        n_columns = self.features.shape[1]
        if self._narrow(self.n_fitted):
            if self.supervised:
                return _EXACT_NARROW_ROWS
            return min(math.isqrt(_MANY_QP_PRODUCTS // n_columns), _MOST_NARROW_ROWS)
        if not is_sparse(self.features):
            return min(max(math.isqrt(_GRAM_PRODUCTS // n_columns), PAPER_ROWS), GRAM_ROWS)
        if n_columns <= WIDE_COLUMNS or self.settings.strategy == "exact":
            return GRAM_ROWS
        # Many nearly orthogonal rows sit on a kink, and coordinate descent is at its best.
        if self.supervised:
            return ONE_QP_SPARSE_ROWS if self._is_one_qp else PAPER_ROWS
        return PAPER_ROWS if self._is_one_point else GRAM_ROWS // 2

    def _newton_is_quicker(self) -> bool:
        """Than the active-set solver, which is slow to start and gains only over many similar QPs."""
        n_rows, n_columns = self.n_fitted, self.features.shape[1]
        if not self.supervised or n_rows <= max(PAPER_ROWS, NEWTON_ROWS_PER_COLUMN * n_columns):
            return False
        if self._is_one_qp:
            return n_rows**2 * n_columns > _ONE_QP_PRODUCTS
        return self._narrow(n_rows) and n_rows**2 * n_columns > _GRID_PRODUCTS

    def _gram(self, n_rows: int) -> Floats:
        rows = self._first(n_rows).astype(float, copy=False)
        gram = products(rows, rows)
        if self._mean is not None:
            along_mean = rows @ self._mean - 0.5 * self._mean @ self._mean
            gram -= along_mean[:, None] + along_mean
        return gram

    def model(self, theta: Floats, intercepts: Floats) -> Model:
        if self._rescaling:
            return self._rescaling.undo(self._weights_model(theta, intercepts))
        return self._model_of_features(theta, intercepts)

    def training_scores(self, theta: Floats, intercepts: Floats) -> Floats:
        return self._model_of_features(theta, intercepts).scores(self.features)

    def excess_penalties(self, theta: Floats) -> Floats | float:
        if not self._rescaling:
            return 0.0
        weights = weighted_sums(theta, self.features)
        return 0.5 * weights**2 @ (1 - self._rescaling.divisors**-2)

    def _model_of_features(self, theta: Floats, intercepts: Floats) -> Model:
        n_points, n_rows = theta.shape
        n_columns = self.features.shape[1]
        many_weights = n_points > 1 and n_points * n_columns > _MOST_WEIGHTS
        if many_weights and n_rows <= min(GRAM_ROWS, n_columns / 4):
            return cast(Model, self._dual_model(theta, intercepts))
        return self._weights_model(theta, intercepts)

    def _weights_model(self, theta: Floats, intercepts: Floats) -> LinearModel:
        weights = weighted_sums(theta, self.features)
        if self._mean is None:
            return LinearModel(weights, intercepts)
        weights -= np.outer(theta.sum(axis=1), self._mean)
        return LinearModel(weights, intercepts - weights @ self._mean)

    def _dual_model(self, theta: Floats, intercepts: Floats) -> DualLinearModel:
        support = self._first(theta.shape[1])
        if self._mean is None:
            return DualLinearModel(support, theta, intercepts)
        support = stacked([support, self._mean[None]])
        coefficients = np.column_stack([theta, -theta.sum(axis=1)])
        return DualLinearModel(support, coefficients, intercepts - coefficients @ (support @ self._mean))


def _mean(features: Matrix) -> Floats | None:
    """The mean row, or None if it is 0."""
    n_rows = features.shape[0]
    mean = weighted_sums(np.full((1, n_rows), 1 / n_rows), features)[0]
    return mean if mean @ mean > _ZERO_MEAN**2 * squared_norms(features[:1])[0] else None

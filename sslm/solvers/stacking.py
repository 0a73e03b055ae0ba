"""Joins many small models, such as those of pairs of classes, into one that scores rows in one pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sslm.solvers.distances import dense, distinct_rows, is_sparse, stacked
from sslm.solvers.interface import Floats, Integers, Matrix, Model
from sslm.solvers.models import GaussianModel, LinearModel

# Past this many numbers, a matrix of weights that are mostly 0 is kept sparse.
_DENSE_VALUES = 1 << 22
# A product with a sparse matrix is the quicker one if at most this share of its entries are not 0.
_SPARSE_SHARE = 0.3


@dataclass(frozen=True)
class OnColumns:
    """A linear model that was fitted to some of the columns alone, as the others were empty in its rows."""

    model: Model
    columns: Integers
    n_columns: int

    def scores(self, features: Matrix) -> Floats:
        return self.model.scores(features[:, self.columns])

    def select(self, point: int) -> OnColumns:
        return OnColumns(self.model.select(point), self.columns, self.n_columns)


@dataclass(frozen=True)
class SparseLinearModel:
    """f(x) = ⟨w, x⟩ + b, for many functions that each use few of the columns."""

    weights: Matrix
    """A CSR matrix of (columns, functions)."""
    intercepts: Floats

    def scores(self, features: Matrix) -> Floats:
        products = features @ self.weights
        return dense(products).T + self.intercepts[:, None]

    def select(self, point: int) -> LinearModel:
        return LinearModel(self.weights[:, [point]].toarray().T, self.intercepts[[point]])

    def dense(self) -> LinearModel:
        return LinearModel(self.weights.toarray().T, self.intercepts)


def stack(models: Sequence[Any]) -> tuple[Model, ...]:
    """Models of one function each, as few models that give the same scores in the same order.

    Linear weights are laid out column by column, as a sparse product reads them.
    """
    if all(type(model) is LinearModel for model in models):
        weights = np.column_stack([model.weights[0] for model in models]).T
        return (LinearModel(weights, _intercepts(models)),)
    if all(type(model) is OnColumns for model in models):
        return _stack_on_columns(models)
    if all(type(model) is GaussianModel and model.sigma2 == models[0].sigma2 for model in models):
        return (_stack_gaussian(models),)
    return tuple(models)


def _intercepts(models: Sequence[Any]) -> Floats:
    return np.concatenate([model.intercepts for model in models])


def _stack_on_columns(models: Sequence[Any]) -> tuple[Any, ...]:
    inner = [model.model for model in models]
    if any(type(model) is not LinearModel for model in inner):
        return tuple(models)
    weights = scatter(
        [model.weights[0] for model in inner], [model.columns for model in models], models[0].n_columns
    )
    return (linear_model(weights, _intercepts(inner)),)


def linear_model(weights: Matrix, intercepts: Floats) -> Any:
    """The model of these (functions, columns), dense or sparse, in the form that suits their size."""
    if not is_sparse(weights):
        return LinearModel(np.asfortranarray(weights), intercepts)
    if math.prod(weights.shape) > _DENSE_VALUES:
        return SparseLinearModel(weights.T.tocsr(), intercepts)
    return LinearModel(weights.toarray(order="F"), intercepts)


def _stack_gaussian(models: Sequence[GaussianModel]) -> GaussianModel:
    """A row may support many of the models, and its kernel values are then computed once."""
    supports = [model.support for model in models]
    rows = stacked(supports)
    first, place = distinct_rows(rows)
    places = np.split(place, np.cumsum([support.shape[0] for support in supports[:-1]]))
    coefficients = scatter([model.coefficients[0] for model in models], places, len(first))
    return gaussian_model(rows[first], coefficients, _intercepts(models), models[0].sigma2)


def gaussian_model(support: Matrix, coefficients: Matrix, intercepts: Floats, sigma2: float) -> GaussianModel:
    """The model of these sparse coefficients, in the form that scores quickest."""
    if coefficients.nnz > _SPARSE_SHARE * math.prod(coefficients.shape):
        coefficients = coefficients.toarray()
    return GaussianModel(support, coefficients, intercepts, sigma2)


def scatter(values: Sequence[Floats], places: Sequence[Integers], width: int) -> Matrix:
    """A CSR matrix whose i-th row holds the i-th values at the i-th places. Values at one place add up."""
    from scipy import sparse

    starts = np.cumsum([0, *map(len, values)])
    return sparse.csr_matrix((np.concatenate(values), np.concatenate(places), starts), (len(values), width))

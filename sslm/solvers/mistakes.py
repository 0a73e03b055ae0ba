"""Counts the mistakes of every function in a large grid, several times as fast as scoring them all.

Many of a grid's functions repeat another, and each uses only a fifth or so of the grid's support rows. Each
distinct one is summed over its own rows, and its signs are counted while they are in the processor's cache.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sslm.solvers.blocks import row_blocks
from sslm.solvers.compiling import lean
from sslm.solvers.distances import distinct_rows
from sslm.solvers.interface import Floats, Integers, Matrix, Model
from sslm.solvers.kernels import gaussian
from sslm.solvers.models import GaussianModel, LinearModel
from sslm.solvers.vectors import add_listed_rows

# Every function reads the same block of values, so it should fit in a core's own cache: 800 kB.
_BLOCK_VALUES = 100_000
_LEAST_BLOCK_ROWS = 128
# With more terms than this, even the least block does not, and a product of matrices is quicker.
_MOST_TERMS = 1000
_LEAST_POINTS = 16


def count_mistakes(model: Model, features: Matrix, positive: NDArray[np.bool_]) -> Integers | None:
    """For each grid point, on how many rows `score > 0` is not `positive`. None if there is no quick way."""
    terms_of: Callable[[Matrix], Floats]
    if isinstance(model, GaussianModel):
        coefficients = model.coefficients
        terms_of = functools.partial(gaussian, model.support, sigma2=model.sigma2)
    elif isinstance(model, LinearModel) and isinstance(features, np.ndarray):
        coefficients, terms_of = model.weights, np.transpose
    else:
        return None
    n_points, n_terms = coefficients.shape
    if n_points < _LEAST_POINTS or n_terms > _MOST_TERMS:
        return None
    distinct, position = distinct_rows(np.column_stack([coefficients, model.intercepts]))
    functions = _Functions.of(coefficients[distinct], model.intercepts[distinct])
    mistakes = np.zeros(len(distinct), np.int64)
    for rows in row_blocks(len(positive), n_terms, _BLOCK_VALUES, _LEAST_BLOCK_ROWS):
        terms = np.ascontiguousarray(terms_of(features[rows]), float)
        _count(functions, terms, positive[rows], np.empty(terms.shape[1]), mistakes)
    return mistakes[position]


class _Functions(NamedTuple):
    """Function k is intercepts[k] + Σ weights[e]·terms[columns[e]], for e from starts[k] to starts[k + 1]."""

    intercepts: Floats
    weights: Floats
    columns: Integers
    starts: Integers

    @classmethod
    def of(cls, coefficients: Floats, intercepts: Floats) -> _Functions:
        n_functions, n_terms = coefficients.shape
        entries = np.flatnonzero(coefficients != 0)
        starts = np.searchsorted(entries, n_terms * np.arange(n_functions + 1))
        return cls(intercepts, coefficients.ravel()[entries], entries % max(n_terms, 1), starts)


@lean
def _count(
    functions: _Functions, terms: Floats, positive: NDArray[np.bool_], scores: Floats, mistakes: Integers
) -> None:
    intercepts, weights, columns, starts = functions
    for k in range(len(intercepts)):
        for i in range(len(scores)):
            scores[i] = intercepts[k]
        add_listed_rows(weights[starts[k] : starts[k + 1]], columns[starts[k] : starts[k + 1]], terms, scores)
        count = 0
        for i in range(len(scores)):
            count += (scores[i] > 0.0) != positive[i]
        mistakes[k] += count

"""What every method takes and gives back. Importing this loads no compiled code."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Matrix = Any  # a dense array or a scipy CSR matrix, one row an example
type Grid = Mapping[str, Sequence[float]]
type Kernel = Literal["linear", "gaussian"]
type Backend = Literal["numba", "cvxopt"]
type Start = Literal["centered", "svm"]
type Strategy = Literal["auto", "exact", "scalable"]


def grid_points(grid: Grid) -> list[dict[str, float]]:
    """List a grid in grid order: the last parameter varies fastest."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


@dataclass(frozen=True)
class Settings:
    """How to fit, apart from the parameters that a grid varies."""

    kernel: Kernel = "linear"
    sigma2: float | None = None
    """The Gaussian kernel's width; None means the number of features."""
    backend: Backend = "numba"
    tol: float | None = None
    """The largest violation of the optimality condition; None suits it to the problem's size."""
    fit_intercept: bool = True
    strategy: Strategy = "auto"
    """`exact` and `scalable` override the switch, by size, to low-rank kernels and sparse graphs."""
    seed: int = 0
    start: Start = "centered"
    """Where SSVM's and SPSI's g starts: at the SVM, or at the SVM with a mean of 0 on the unlabelled rows."""
    start_parameters: Mapping[str, float] | None = None
    """The parameters of the method that this one starts from; tuning fills them in."""
    progress: Callable[[str], None] | None = None
    """Told what a long fit is doing, a few times a second at most."""


@dataclass(frozen=True)
class Problem:
    """Training rows with one or more labellings of them, which share whatever they can.

    The labelled rows come first. `labels` holds +1 and -1, one row a labelling and one column a
    labelled row. `known_shares` gives each labelling's positive share, where the user knows it.
    """

    features: Matrix
    labels: Floats
    known_shares: Floats | None = None

    @property
    def n_rows(self) -> int:
        return int(self.features.shape[0])

    @property
    def n_labeled(self) -> int:
        return int(self.labels.shape[1])


class Model(Protocol):
    """The fitted functions of a grid.

    Each is a frozen dataclass of arrays, sparse matrices, scalars and other such dataclasses.
    """

    def scores(self, features: Matrix) -> Floats:
        """Score rows, as (grid points, rows). A score above 0 predicts +1."""

    def select(self, point: int) -> Self:
        """Keep one grid point, and only the arrays that it needs."""


@dataclass(frozen=True)
class GridFit:
    """A method's fits to one labelling; each array's first axis is in grid order."""

    model: Model
    training_scores: Floats
    objectives: Floats
    gap_model: Model | None = None
    """SSVM's and SPSI's second function, g."""
    grid: Grid = field(default_factory=dict)
    """The grid that was fitted, where the method chose it."""

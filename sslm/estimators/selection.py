"""Choosing parameters when few rows are labelled."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.model_selection import BaseCrossValidator, ParameterGrid, StratifiedKFold
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sslm.errors import InputError
from sslm.estimators.base import SemiSupervisedClassifier
from sslm.estimators.checks import checked_rows, positive, seed_of
from sslm.estimators.fitting import MethodClassifier
from sslm.estimators.labels import Labels, read_labels, split_labels
from sslm.progress import default_progress
from sslm.registry import METHODS
from sslm.solvers.interface import Floats, Grid, Matrix, grid_points
from sslm.tuning.ge import DEFAULT_TAU, estimate_errors
from sslm.tuning.points import best_point
from sslm.tuning.start import with_start


class GESearch(MetaEstimatorMixin, SemiSupervisedClassifier):
    """Tunes one of sslm's classifiers by estimated generalisation error (Wang and Shen 2007, section 4).

    GE = training error + Σ cov_i/(2l) + D1/4, from refits to perturbed labels; no label is held out.

    param_grid : values to try, by parameter; None means the method's default grid. Parameters that it
        leaves out keep the estimator's values. It may vary `kernel` or `sigma2` too.
    tau : the chance that a label is drawn again in a perturbation.
    draws : the number of perturbations; None means one for each labelled row, and at most 100.
    unlabeled : the marker of unlabelled rows; if it is left at -1, the estimator's counts.

    After `fit`: `best_params_`, `best_estimator_`, `best_error_` (its GE), `results_` (the lists `params`
    and `error`, ready for a DataFrame) and `transduction_`.

    >>> from sslm import SVM
    >>> X, y = [[-2.0], [-1.0], [1.0], [2.0], [0.5]], [0, 0, 1, 1, -1]
    >>> GESearch(SVM(), {"C": [0.1, 10]}).fit(X, y).predict([[-3.0], [3.0]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        estimator: MethodClassifier,
        param_grid: Mapping[str, Sequence[Any]] | None = None,
        *,
        tau: float = DEFAULT_TAU,
        draws: int | None = None,
        unlabeled: Any = -1,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.tau = tau
        self.draws = draws
        self.unlabeled = unlabeled
        self.random_state = random_state

    def fit(self, X: Matrix, y: ArrayLike, progress: Callable[[str], None] | None = None) -> Self:
        """Estimate every grid point's error, then fit the best one; the first in grid order on a tie."""
        self._check_parameters()
        rows = checked_rows(self, X, reset=True)
        labels = read_labels(y, rows.shape[0], self._marker)
        progress = progress or default_progress(rows.shape[0])
        given = METHODS[self.estimator.method].grid if self.param_grid is None else self.param_grid
        names = METHODS[self.estimator.method].grid
        searched = {name: [positive(name, value) for value in given[name]] for name in names if name in given}
        others = {name: values for name, values in given.items() if name not in names}
        points, errors = [], []
        for choice in ParameterGrid(others):
            estimator = clone(self.estimator).set_params(**choice)
            errors.append(self._estimate(estimator, searched, rows, labels, progress))
            points += [{name: (choice | point)[name] for name in given} for point in grid_points(searched)]
        estimates = np.concatenate(errors)
        self.results_ = {"params": points, "error": estimates}
        best = best_point(estimates)
        self.best_params_, self.best_error_ = points[best], float(estimates[best])
        chosen = clone(self.estimator).set_params(**self.best_params_, unlabeled=self._marker)
        self.best_estimator_ = chosen.fit(X, y, progress)
        self.classes_, self.transduction_ = chosen.classes_, chosen.transduction_
        return self

    def decision_function(self, X: Matrix) -> Floats:
        """The scores of `best_estimator_`."""
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.decision_function(X)

    @available_if(lambda search: hasattr(search.estimator, "predict_proba"))
    def predict_proba(self, X: Matrix) -> Floats:
        """The probabilities of `best_estimator_`, where it gives any."""
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.predict_proba(X)

    @property
    def _marker(self) -> Any:
        return self.estimator.unlabeled if self.unlabeled == -1 else self.unlabeled

    def _check_parameters(self) -> None:
        if not isinstance(self.estimator, MethodClassifier):
            raise InputError(
                f"GESearch tunes sslm's margin and graph classifiers, not {type(self.estimator).__name__}. "
                "In a Pipeline, make GESearch the last step."
            )
        if positive("tau", self.tau) > 1:
            raise InputError(f"tau is a probability, so it cannot be {self.tau!r}.")
        if self.draws is not None and (not isinstance(self.draws, int | np.integer) or self.draws < 2):
            raise InputError(f"draws must be a whole number from 2 up, not {self.draws!r}.")
        if not isinstance(self.param_grid, Mapping | None):
            raise InputError("param_grid must be a dict of lists, such as {'C': [0.1, 1, 10]}.")
        for name, values in (self.param_grid or {}).items():
            if np.ndim(values) != 1 or not len(values):
                raise InputError(f"param_grid[{name!r}] must be a list of values, not {values!r}.")

    def _estimate(
        self,
        estimator: MethodClassifier,
        searched: Grid,
        rows: Matrix,
        labels: Labels,
        progress: Callable[[str], None] | None,
    ) -> Floats:
        sample = labels.sample(rows, getattr(estimator, "class_shares", None))
        method, grid, settings = estimator._inputs(sample, searched, progress)
        settings = replace(settings, seed=seed_of(self.random_state))
        return estimate_errors(
            method, sample, grid, with_start(method, sample, settings), self.tau, self.draws
        ).estimates


class LabeledKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows. Unlabelled rows are in every training fold and no test fold.

    >>> y = [0, 1, -1, 0, 1]
    >>> [(train.tolist(), test.tolist()) for train, test in LabeledKFold(2).split(y, y)]
    [([2, 3, 4], [0, 1]), ([0, 1, 2], [3, 4])]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None, unlabeled: Any = -1
    ) -> None:
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state
        self.unlabeled = unlabeled

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_indices(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[NDArray[np.intp]]:
        labeled, labels = split_labels(y, self.unlabeled)
        folds = StratifiedKFold(self.n_splits, shuffle=self.shuffle, random_state=self.random_state)
        return (np.flatnonzero(labeled)[test] for _, test in folds.split(labels, labels))

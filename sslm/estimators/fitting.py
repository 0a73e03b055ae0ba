"""Fits one grid point of a registered method through scikit-learn's interface."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError

from sslm.estimators.base import SemiSupervisedClassifier
from sslm.estimators.checks import (
    checked_rows,
    checked_scores,
    one_of,
    positive,
    seed_of,
    warn_if_degenerate,
    warn_if_one_class,
)
from sslm.estimators.labels import read_labels
from sslm.progress import default_progress
from sslm.registry import METHODS, Method
from sslm.solvers.interface import (
    Backend,
    Floats,
    Grid,
    Integers,
    Kernel,
    Matrix,
    Settings,
    Strategy,
)
from sslm.solvers.models import LinearModel
from sslm.solvers.stacking import SparseLinearModel
from sslm.tuning.classes import Fitted, Sample, fit_grid
from sslm.tuning.classifiers import Classifier, classes_from_scores
from sslm.tuning.start import with_start

# A weight of exp(−12) between neighbours leaves nothing but the intercept.
_KERNEL_REACH = 12


class MethodClassifier(SemiSupervisedClassifier):
    """A subclass names its method, and stores the parameters of that method's grid under their names."""

    method: ClassVar[str]
    strategy: Strategy
    random_state: Any
    model_: Classifier
    transduction_: NDArray[Any]

    def fit(self, X: Matrix, y: ArrayLike, progress: Callable[[str], None] | None = None) -> Self:
        """Fit to the rows of X. In y, None, NaN and the marker `unlabeled` mean that a row has no label.

        `progress` is told what a long fit is doing. Without it, fits to 100,000 rows or more report
        to standard error.
        """
        rows = checked_rows(self, X, reset=True)
        labels = read_labels(y, rows.shape[0], self.unlabeled)
        sample = labels.sample(rows, getattr(self, "class_shares", None))
        method, grid, settings = self._inputs(sample, {}, progress or default_progress(rows.shape[0]))
        self._check_kernel(sample, settings)
        fitted = fit_grid(method, sample, grid, with_start(method, sample, settings))
        self.classes_ = labels.classes
        self._keep(fitted)
        predicted = self._training_classes(fitted, sample)
        warn_if_one_class(predicted, len(sample.classes), labels.classes)
        self.transduction_ = labels.transduction(predicted)
        return self

    def _training_classes(self, fitted: Fitted, sample: Sample) -> Integers:
        if not fitted.n_paired_classes:
            return classes_from_scores(np.concatenate([fit.training_scores for fit in fitted.fits]))
        # A pair's fit has scored its own rows alone.
        unlabeled = sample.features[len(sample.classes) :]
        return np.concatenate([sample.classes, self.model_.predict(unlabeled)[0]])

    def decision_function(self, X: Matrix) -> Floats:
        """Score rows: one score each for two classes, where above 0 means `classes_[1]`; else one a class."""
        return self._scores("model_", X)

    def _scores(self, attribute: str, X: Matrix) -> Floats:
        if not hasattr(self, attribute):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        scores = checked_scores(self, getattr(self, attribute).scores, X)[:, 0]
        return scores[0] if len(scores) == 1 else scores.T

    def _inputs(
        self, sample: Sample, searched: Grid, progress: Callable[[str], None] | None
    ) -> tuple[Method, Grid, Settings]:
        """What to fit. The values in `searched` take the place of the estimator's own."""
        method = METHODS[self.method]
        grid = {name: searched.get(name) or [positive(name, getattr(self, name))] for name in method.grid}
        return method, grid, self._settings(progress)

    def _settings(self, progress: Callable[[str], None] | None, **more: Any) -> Settings:
        strategy = one_of("strategy", self.strategy, ("auto", "exact", "scalable"))
        return Settings(strategy=strategy, seed=seed_of(self.random_state), progress=progress, **more)

    def _check_kernel(self, sample: Sample, settings: Settings) -> None:
        """Warn if the rows' scale does not suit the kernel, where there is one."""

    def _keep(self, fitted: Fitted) -> None:
        self.model_ = fitted.classifier.select(0)


class MarginClassifier(MethodClassifier):
    """A method that minimises an objective over the functions of a kernel."""

    kernel: Kernel
    sigma2: float | None
    tol: float | None
    backend: Backend
    objective_: float

    @property
    def coef_(self) -> Floats:
        """The linear kernel's weights, with a row for each pair of classes: (0, 1), (0, 2), ..., (1, 2), ...

        A positive score is for the second class of a pair.
        """
        return np.vstack([model.weights for model in self._linear_models()])

    @property
    def intercept_(self) -> Floats:
        """The linear kernel's intercepts, one for each row of `coef_`."""
        return np.concatenate([model.intercepts for model in self._linear_models()])

    def _linear_models(self) -> list[LinearModel]:
        models = [
            model.dense() if isinstance(model, SparseLinearModel) else model for model in self.model_.models
        ]
        linear = [model for model in models if isinstance(model, LinearModel)]
        if len(linear) < len(models):
            raise AttributeError("coef_ and intercept_ exist only where the fitted function is linear.")
        return linear

    def _settings(self, progress: Callable[[str], None] | None, **more: Any) -> Settings:
        return super()._settings(
            progress,
            kernel=one_of("kernel", self.kernel, ("linear", "gaussian")),
            sigma2=None if self.sigma2 is None else positive("sigma2", self.sigma2),
            tol=None if self.tol is None else positive("tol", self.tol),
            backend=one_of("backend", self.backend, ("numba", "cvxopt")),
            fit_intercept=bool(one_of("fit_intercept", getattr(self, "fit_intercept", True), (True, False))),
            start=one_of("start", getattr(self, "start", "centered"), ("centered", "svm")),
        )

    def _check_kernel(self, sample: Sample, settings: Settings) -> None:
        if self.kernel == "gaussian":
            width = settings.sigma2 or sample.features.shape[1]
            warn_if_degenerate(sample.features, len(sample.classes), width, _KERNEL_REACH, "sigma2")

    def _keep(self, fitted: Fitted) -> None:
        super()._keep(fitted)
        self.objective_ = float(sum(fit.objectives[0] for fit in fitted.fits))

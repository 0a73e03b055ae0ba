"""One scikit-learn classifier for each method. None of them scales or encodes its input.

They share these parameters:

kernel : "linear" or "gaussian", exp(−‖s − t‖²/σ²).
sigma2 : σ²; None means the number of features, unless the class says otherwise.
tol : the largest violation of the optimality condition; None suits it to the problem's size.
backend : "numba", or "cvxopt" as a reference.
strategy : "exact" or "scalable" overrides the switch, by size, to low-rank kernels and sparse graphs.
unlabeled : the label that marks an unlabelled row, beside None and NaN.
start : for SSVM, SPSI and ESPSI. "svm" starts f and g at the SVM, as the paper does; "centered" then shifts
    g to a mean of 0 on the unlabelled rows, so that lopsided labels do not end in one class.
random_state : seeds the scalable strategy; the exact one draws no random numbers.

The margin methods fit three or more classes a pair at a time, and the graph each against the rest.
After `fit`, `transduction_` holds a label for every training row, and `objective_` the minimised objective,
summed over those fits.

In TSVM, SSVM and SPSI, a cost left at None is set from the rows, by the rule in docs/methods.md. With no cost
given, the rule also sets the default `sigma2` and TSVM's default `class_shares`; with any given, those are as
in the papers. After `fit`, `costs_` holds the costs that were used, as a dict for each pair of classes.
"""

import copy
from typing import Any

import numpy as np

from sslm.estimators.checks import warn_if_degenerate
from sslm.estimators.fitting import MarginClassifier, MethodClassifier
from sslm.estimators.labels import Shares
from sslm.estimators.untuned import CostsByRule
from sslm.solvers.interface import (
    Backend,
    Floats,
    Kernel,
    Matrix,
    Settings,
    Start,
    Strategy,
)
from sslm.tuning.classes import Fitted, Sample
from sslm.tuning.classifiers import Classifier, probabilities_from_scores

# Walks end early with probability 1e-10 = exp(−23), so weaker links than that lead nowhere.
_GRAPH_REACH = 23


class SVM(MarginClassifier):
    """The support vector machine on the labelled rows (Cortes and Vapnik 1995).

    Minimises ½‖w‖² + C·Σ_labelled (1 − y f(x))₊. `fit_intercept=False` fixes b at 0.
    See `sslm.estimators.methods` for the shared parameters.

    >>> X, y = [[-2.0], [2.0], [-1.5], [-1.0], [1.0], [1.5]], [0, 1, -1, -1, -1, -1]
    >>> SVM(C=1).fit(X, y).predict([[-3.0], [3.0]]).tolist()
    [0, 1]
    """

    method = "svm"

    def __init__(
        self,
        C: float = 1.0,
        *,
        fit_intercept: bool = True,
        kernel: Kernel = "linear",
        sigma2: float | None = None,
        tol: float | None = None,
        backend: Backend = "numba",
        strategy: Strategy = "auto",
        unlabeled: Any = -1,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.sigma2 = sigma2
        self.tol = tol
        self.backend = backend
        self.strategy = strategy
        self.unlabeled = unlabeled
        self.random_state = random_state


class TSVM(CostsByRule):
    """The transductive SVM (Joachims 1999).

    Minimises ½‖w‖² + C·Σ_labelled hinge + C_unlabeled·Σ_unlabelled hinge over w, b and the unknown labels.
    The classes' shares of the unlabelled rows are fixed: at `class_shares`, a dict by label or a list in
    the order of `classes_`. By default they are the shares of the labelled rows if a cost is given, and else
    those that SSVM() predicts. `fit_intercept=False` drops b.
    See `sslm.estimators.methods` for the shared parameters.

    >>> X, y = [[-2.0], [2.0], [-1.5], [-1.0], [1.0], [1.5]], [0, 1, -1, -1, -1, -1]
    >>> TSVM(class_shares={0: 0.5, 1: 0.5}).fit(X, y).predict([[-3.0], [3.0]]).tolist()
    [0, 1]
    """

    method = "tsvm"

    def __init__(
        self,
        C: float | None = None,
        C_unlabeled: float | None = None,
        *,
        class_shares: Shares = None,
        fit_intercept: bool = True,
        kernel: Kernel = "linear",
        sigma2: float | None = None,
        tol: float | None = None,
        backend: Backend = "numba",
        strategy: Strategy = "auto",
        unlabeled: Any = -1,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.C_unlabeled = C_unlabeled
        self.fit_intercept = fit_intercept
        self.class_shares = class_shares
        self.kernel = kernel
        self.sigma2 = sigma2
        self.tol = tol
        self.backend = backend
        self.strategy = strategy
        self.unlabeled = unlabeled
        self.random_state = random_state


class _Coupled(CostsByRule):
    """Fits f, which classifies, together with g, which finds a gap in the unlabelled rows."""

    gap_model_: Classifier

    def __init__(
        self,
        C1: float | None = None,
        C2: float | None = None,
        C3: float | None = None,
        *,
        start: Start = "centered",
        kernel: Kernel = "linear",
        sigma2: float | None = None,
        tol: float | None = None,
        backend: Backend = "numba",
        strategy: Strategy = "auto",
        unlabeled: Any = -1,
        random_state: Any = 0,
    ) -> None:
        self.C1 = C1
        self.C2 = C2
        self.C3 = C3
        self.start = start
        self.kernel = kernel
        self.sigma2 = sigma2
        self.tol = tol
        self.backend = backend
        self.strategy = strategy
        self.unlabeled = unlabeled
        self.random_state = random_state

    def gap_function(self, X: Matrix) -> Floats:
        """The values of g, in the shape of `decision_function`, which gives those of f."""
        return self._scores("gap_model_", X)

    def _keep(self, fitted: Fitted) -> None:
        super()._keep(fitted)
        gap_models = [fit.gap_model for fit in fitted.fits if fit.gap_model]
        self.gap_model_ = fitted.classifier_of(gap_models).select(0)


class SSVM(_Coupled):
    """Large-margin semi-supervised learning with the hinge loss (Wang and Shen 2007).

    Minimises C1·Σ_labelled (1 − y f(x))₊ + C2·Σ_unlabelled (1 − |g(x)|)₊ + (C3/2)·‖f − g‖² + ½‖w_g‖²,
    where ‖f − g‖² = ‖w_f − w_g‖² + (b_f − b_g)², and predicts with f.
    See `sslm.estimators.methods` for the shared parameters.

    >>> X, y = [[-2.0], [2.0], [-1.5], [-1.0], [1.0], [1.5]], [0, 1, -1, -1, -1, -1]
    >>> SSVM(kernel="gaussian", C1=1, C2=0.1, C3=1).fit(X, y).predict([[-3.0], [3.0]]).tolist()
    [0, 1]
    """

    method = "ssvm"


class SPSI(_Coupled):
    """Large-margin semi-supervised learning with the ψ loss (Wang and Shen 2007).

    The objective is SSVM's with ψ(z) = 2(1 − z)₊ − 2(−z)₊ on the labelled rows, which caps what a wrong
    label can cost, and 2(1 − |z|)₊ on the others. See `sslm.estimators.methods` for the shared parameters.

    >>> X, y = [[-2.0], [2.0], [-1.5], [-1.0], [1.0], [1.5]], [0, 1, -1, -1, -1, -1]
    >>> SPSI(C1=1, C2=0.1, C3=1).fit(X, y).predict([[-3.0], [3.0]]).tolist()
    [0, 1]
    """

    method = "spsi"


class ESPSI(MarginClassifier):
    """Efficient large-margin semi-supervised learning (Wang, Shen and Pan 2009).

    Minimises C·[mean_labelled ψ(y f) + mean_unlabelled (p ψ(f) + (1 − p) ψ(−f))] + ½‖w‖², and estimates
    p = P(y = +1 | x) again from each fit, starting from an SPSI that is tuned by estimated error. Since the
    losses are means, C is larger than an SVM's. `sigma2=None` means the squared median distance between
    labelled rows of different classes. See `sslm.estimators.methods` for the shared parameters.

    >>> X, y = [[-2.0], [2.0], [-1.5], [-1.0], [1.0], [1.5]], [0, 1, -1, -1, -1, -1]
    >>> ESPSI(C=10).fit(X, y).predict([[-3.0], [3.0]]).tolist()
    [0, 1]
    """

    method = "espsi"

    def __init__(
        self,
        C: float = 100.0,
        *,
        start: Start = "centered",
        kernel: Kernel = "linear",
        sigma2: float | None = None,
        tol: float | None = None,
        backend: Backend = "numba",
        strategy: Strategy = "auto",
        unlabeled: Any = -1,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.start = start
        self.kernel = kernel
        self.sigma2 = sigma2
        self.tol = tol
        self.backend = backend
        self.strategy = strategy
        self.unlabeled = unlabeled
        self.random_state = random_state

    def _check_kernel(self, sample: Sample, settings: Settings) -> None:
        if self.sigma2 is not None:  # Otherwise the width suits the rows.
            super()._check_kernel(sample, settings)


class GraphClassifier(MethodClassifier):
    """Harmonic scores on a graph, with class mass normalisation (Zhu, Ghahramani and Lafferty 2003).

    An unlabelled row's score is the mean of the others', weighted by exp(−‖s − t‖²/sigma²); a new row's is
    that mean over the training rows. Rows with no path to a label get the class shares: `class_shares`, a
    dict by label or a list in the order of `classes_`, or else those of the labelled rows.
    See `sslm.estimators.methods` for the shared parameters.

    >>> X, y = [[-2.0], [2.0], [-1.5], [-1.0], [1.0], [1.5]], [0, 1, -1, -1, -1, -1]
    >>> GraphClassifier(sigma=1).fit(X, y).predict([[-3.0], [3.0]]).tolist()
    [0, 1]
    """

    method = "graph"

    def __init__(
        self,
        sigma: float = 1.0,
        *,
        class_shares: Shares = None,
        strategy: Strategy = "auto",
        unlabeled: Any = -1,
        random_state: Any = 0,
    ) -> None:
        self.sigma = sigma
        self.class_shares = class_shares
        self.strategy = strategy
        self.unlabeled = unlabeled
        self.random_state = random_state

    def predict_proba(self, X: Matrix) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        return probabilities_from_scores(np.atleast_2d(self.decision_function(X).T))

    def _check_kernel(self, sample: Sample, settings: Settings) -> None:
        warn_if_degenerate(sample.features, sample.features.shape[0], self.sigma**2, _GRAPH_REACH, "sigma")

    def _keep(self, fitted: Fitted) -> None:
        # The model holds the training rows, which the caller may go on to change.
        self.model_ = copy.deepcopy(fitted.classifier)

"""Zhang's linear SVM as scikit-learn classifiers. They have no intercept, and use the labelled rows only."""

from typing import Any

from sslm.estimators.fitting import MarginClassifier
from sslm.solvers.interface import Backend


class _ThroughOrigin(MarginClassifier):
    kernel = "linear"
    sigma2 = None
    strategy = "auto"
    random_state = 0


class LambdaSVM(_ThroughOrigin):
    """Minimises mean (1 − y·⟨w, x⟩)₊ + (lam/2)·‖w‖² (Zhang 2000): the SVM with C = 1/(n·lam) and b = 0.

    See `sslm.estimators.methods` for the shared parameters.

    >>> LambdaSVM(lam=0.1).fit([[1, 0], [1, -1]], [1, 0]).coef_.round(6).tolist()
    [[1.0, 2.0]]
    """

    method = "svm_lambda"

    def __init__(
        self, lam: float = 0.01, *, tol: float | None = None, backend: Backend = "numba", unlabeled: Any = -1
    ) -> None:
        self.lam = lam
        self.tol = tol
        self.backend = backend
        self.unlabeled = unlabeled


class HardMarginSVM(_ThroughOrigin):
    """Minimises ½‖w‖² subject to y·⟨w, x⟩ ≥ 1 on every labelled row: `LambdaSVM` as lam → 0.

    `fit` raises a ValueError if no hyperplane through the origin separates the classes.
    See `sslm.estimators.methods` for the shared parameters.

    >>> HardMarginSVM().fit([[1, 0], [1, -1]], [1, 0]).coef_.round(6).tolist()
    [[1.0, 2.0]]
    """

    method = "hard_margin"

    def __init__(self, *, tol: float | None = None, backend: Backend = "numba", unlabeled: Any = -1) -> None:
        self.tol = tol
        self.backend = backend
        self.unlabeled = unlabeled

"""The classifier with nothing to tune."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sslm.datasets.preprocessing import Table, encode
from sslm.estimators.base import SemiSupervisedClassifier
from sslm.estimators.checks import seed_of
from sslm.estimators.labels import read_labels
from sslm.solvers.auto.fit import fit_auto
from sslm.solvers.interface import Floats, Integers


class AutoClassifier(SemiSupervisedClassifier):
    """Learns from a raw table in which only some rows have a label."""

    def __init__(self, *, unlabeled: Any = -1, random_state: Any = 0) -> None:
        self.unlabeled = unlabeled
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, progress: Callable[[str], None] | None = None) -> Self:
        """Fit to the rows of X. In y, None, NaN and the marker `unlabeled` mean that a row has no label."""
        table = self._checked(X, reset=True)
        labels = read_labels(y, table.shape[0], self.unlabeled)
        self.encoder_, rows = encode(table)
        rows = labels.sample(rows).features
        self.model_ = fit_auto(rows, labels.codes, len(labels.classes), seed_of(self.random_state))
        self.classes_ = labels.classes
        probabilities = self.model_.probabilities(rows)
        self.transduction_ = labels.transduction(probabilities.argmax(axis=1))
        order = np.arange(len(probabilities)) if labels.order is None else labels.order
        first = len(labels.codes)
        self._queue = order[first:][np.argsort(probabilities[first:].max(axis=1), kind="stable")]
        return self

    def predict_proba(self, X: Table) -> Floats:
        """Each row's probability of each class in `classes_`."""
        check_is_fitted(self)
        return self.model_.probabilities(self.encoder_.transform(self._checked(X, reset=False)))

    def decision_function(self, X: Table) -> Floats:
        """The log odds of `classes_[1]` for two classes; else each class's log probability."""
        logs = np.log(self.predict_proba(X).clip(1e-300))
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def suggest(self, count: int = 10) -> Integers:
        """The positions in X of the unlabelled rows most worth labelling next, best first."""
        check_is_fitted(self)
        return self._queue[:count]

    def _checked(self, X: Table, reset: bool) -> Table:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if isinstance(X, list | tuple):
            X = np.array(X, dtype=object)
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

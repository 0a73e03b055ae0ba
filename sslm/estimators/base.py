"""What all of sslm's classifiers share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, _safe_indexing

from sslm.errors import InputError
from sslm.estimators.labels import split_labels
from sslm.solvers.interface import Floats, Matrix
from sslm.tuning.classifiers import classes_from_scores


class SemiSupervisedClassifier(ClassifierMixin, BaseEstimator):
    """A subclass stores `unlabeled`, sets `classes_` in `fit` and gives `decision_function`."""

    unlabeled: Any
    classes_: NDArray[Any]

    def decision_function(self, X: Matrix) -> Floats:
        """Score rows: one score each for two classes, where above 0 means `classes_[1]`; else one a class."""
        raise NotImplementedError

    def predict(self, X: Matrix) -> NDArray[Any]:
        """Return each row's label."""
        codes = classes_from_scores(np.atleast_2d(self.decision_function(X).T))
        return self.classes_[codes]

    def score(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the labelled rows; unlabelled rows do not count."""
        labeled, labels = split_labels(y, self._marker)
        if len(labeled) != (n_rows := X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))):
            raise InputError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(labeled)}.")
        if not len(labels):
            raise InputError("No row to score is labelled. In cross-validation, use cv=sslm.LabeledKFold().")
        if not labeled.all():
            X = _safe_indexing(X.tocsr() if hasattr(X, "tocsr") else X, np.flatnonzero(labeled))
        weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
        return super().score(X, labels, weights)

    @property
    def _marker(self) -> Any:
        return self.unlabeled

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

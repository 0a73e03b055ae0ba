"""The metrics beside the error, as scikit-learn defines them; the tests hold them to its functions.

Those functions spend longer on checking their input than a small grid takes to fit, so they are not called
here. `python benchmarks/scoring.py` measures both.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sslm.runfolder import BRIER
from sslm.solvers.interface import Floats, Integers

NEEDS_PROBABILITIES = {"auc", "log_loss", BRIER}
"""AUC takes them if there are any, and otherwise scores."""
# Probabilities differ in their last digits from one machine to another.
_DECIMALS = 6
_LEAST_PROBABILITY = np.finfo(float).eps


@dataclass
class Predictions:
    """What a fitted method says of the test rows, beside their true classes."""

    truth: Integers
    classes: Integers
    n_classes: int
    positive: int = 1
    """Of two classes, the one that F1 is about."""
    scores: Floats | None = None
    """As (rows, classes); for two classes the last column, class 1's, is enough. Greater is likelier."""
    probabilities: Floats | None = None
    """As (rows, classes)."""

    def __post_init__(self) -> None:
        if self.probabilities is not None:
            # Label spreading gives NaN to a row far from every training row.
            undecided = np.isnan(self.probabilities).any(axis=1, keepdims=True)
            self.probabilities = np.where(undecided, 1 / self.n_classes, self.probabilities)
            self.scores = self.probabilities

    @cached_property
    def confusion(self) -> Integers:
        """How many rows of each true class, down, are given each class, across."""
        pairs = self.truth * self.n_classes + self.classes
        return np.bincount(pairs, minlength=self.n_classes**2).reshape(self.n_classes, -1)

    def measure(self, names: Collection[str]) -> dict[str, float]:
        """Those of the named metrics that these predictions can give."""
        values = {name: _FUNCTIONS[name](self) for name in names}
        return {name: round(float(value), _DECIMALS) for name, value in values.items() if value is not None}


def _balanced_error(predictions: Predictions) -> float:
    """The mean of the classes' errors, over the classes that the test rows hold."""
    right, sizes = predictions.confusion.diagonal(), predictions.confusion.sum(axis=1)
    return 1 - np.mean(right[sizes > 0] / sizes[sizes > 0])


def _f1(predictions: Predictions) -> float:
    """Of the positive class; with three or more, the mean over those that occur or are predicted."""
    confusion = predictions.confusion
    true_or_predicted = confusion.sum(axis=0) + confusion.sum(axis=1)
    by_class = 2 * confusion.diagonal() / np.maximum(true_or_predicted, 1)
    if predictions.n_classes == 2:
        return by_class[predictions.positive]
    return by_class[true_or_predicted > 0].mean()


def _auc(predictions: Predictions) -> float | None:
    """With three or more classes, the mean over those in the test rows, each against the rest."""
    truth, scores = predictions.truth, predictions.scores
    present = np.flatnonzero(predictions.confusion.sum(axis=1))
    if scores is None or len(present) < 2:
        return None
    if predictions.n_classes == 2:
        return _share_in_order(scores[:, -1], truth == 1)
    return float(np.mean([_share_in_order(scores[:, code], truth == code) for code in present]))


def _share_in_order(scores: Floats, is_member: np.ndarray) -> float:
    """The share of pairs of a member and another row in which the member scores higher; a tie is half."""
    members, others = np.sort(scores[is_member]), np.sort(scores[~is_member])
    below = np.searchsorted(others, members, "left").sum()
    not_above = np.searchsorted(others, members, "right").sum()
    return (below + not_above) / (2 * len(members) * len(others))


def _log_loss(predictions: Predictions) -> float | None:
    if predictions.probabilities is None:
        return None
    of_truth = predictions.probabilities[np.arange(len(predictions.truth)), predictions.truth]
    return -np.log(of_truth.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)).mean()


def _brier(predictions: Predictions) -> float | None:
    """The mean squared error of the probabilities: of class 1's for two classes, else summed over all."""
    if predictions.probabilities is None:
        return None
    residuals = predictions.probabilities.astype(float)
    residuals[np.arange(len(residuals)), predictions.truth] -= 1
    return (residuals**2).sum(axis=1).mean() / (2 if predictions.n_classes == 2 else 1)


_FUNCTIONS: dict[str, Callable[[Predictions], float | None]] = {
    "balanced_error": _balanced_error,
    "f1": _f1,
    "auc": _auc,
    "log_loss": _log_loss,
    BRIER: _brier,
}

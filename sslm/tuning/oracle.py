"""Tuning on the test error: a lower bound that no user can reach."""

from dataclasses import dataclass

import numpy as np

from sslm.solvers.interface import Floats, Integers, Matrix
from sslm.tuning.classifiers import Classifier, PairsClassifier

_BLOCK_ROWS = 1024
"""Their scores stay in the processor's cache, and their count fits in 16 bits."""
_MOST_KEPT_SCORES = 1 << 22
"""That is 32 MB. Beyond it, the caller scores the best point again."""


@dataclass(frozen=True)
class GridErrors:
    errors: Floats
    """Each grid point's share of wrongly classified rows."""
    best_scores: Floats | None = None
    """Those of the point with the least error, as (classes, rows), if they were kept."""


def grid_errors(
    classifier: Classifier, features: Matrix, classes: Integers, keep_scores: bool = False
) -> GridErrors:
    from sslm.solvers.mistakes import count_mistakes  # It loads numba.

    if len(classifier.models) == 1 and not isinstance(classifier, PairsClassifier):
        mistakes = count_mistakes(classifier.models[0], features, classes == 1)
        if mistakes is not None:
            return GridErrors(mistakes / len(classes))
    wrong, kept = [], []
    for start in range(0, len(classes), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        scores = classifier.scores(features[rows])
        wrong.append(_count_wrong(scores, classes[rows]))
        if keep_scores and scores[:, :, 0].size * len(classes) <= _MOST_KEPT_SCORES:
            kept.append(scores)
    errors = np.sum(wrong, axis=0) / len(classes)
    return GridErrors(errors, np.hstack([scores[:, errors.argmin()] for scores in kept]) if kept else None)


def _count_wrong(scores: Floats, classes: Integers) -> Integers:
    # Two classes are compared as booleans: turning them into numbers first takes a third longer.
    is_wrong = (scores[0] > 0) != (classes == 1) if len(scores) == 1 else scores.argmax(axis=0) != classes
    return is_wrong.sum(axis=1, dtype=np.int16)

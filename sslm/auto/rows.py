"""What `auto` is given to learn from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sslm.solvers.interface import Integers, Matrix


@dataclass(frozen=True)
class TrainingRows:
    """Rows that are encoded on demand, since a large table is only sampled."""

    take: Callable[[Integers], Matrix]
    """From positions to encoded rows."""
    classes: Integers
    """Numbered from 0, with -1 for no label."""
    one_hot: NDArray[np.bool_]
    """Whether each encoded column is a level of a category."""
    picked: NDArray[np.bool_] | None = None
    """Whether each row was chosen for labelling, rather than drawn at random. None if nobody knows."""


def assign_folds(classes: Integers, n_folds: int) -> Integers:
    """Each labelled row's fold, with every class spread evenly. A class's only row gets -1, for none."""
    folds = np.empty_like(classes)
    folds[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % n_folds
    return np.where(np.bincount(classes)[classes] > 1, folds, -1)

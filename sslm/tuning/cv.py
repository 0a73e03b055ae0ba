"""Tuning by cross-validation over the labelled rows. The unlabelled rows are in every fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sslm.registry import Method
from sslm.solvers.interface import Floats, Grid, Integers, Settings
from sslm.tuning.classes import Sample, fit_grid

DEFAULT_FOLDS = 5


def held_out_rows(classes: Integers, n_folds: int, seed: int) -> list[Integers]:
    """Deal the labelled rows out class by class, so that each fold has its share of every class.

    A class's only label is never held out, since no fit could then predict that class.
    """
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    shuffled = shuffled[np.bincount(classes)[classes[shuffled]] > 1]
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    return [by_class[fold::n_folds] for fold in range(min(n_folds, len(by_class)))]


def folds_of(sample: Sample, n_folds: int, seed: int) -> Iterator[tuple[Sample, Sample]]:
    """For each fold, the sample to fit, and the labelled rows that it leaves out."""
    for held_out in held_out_rows(sample.classes, n_folds, seed):
        kept = np.delete(np.arange(sample.features.shape[0]), held_out)
        yield (
            replace(sample, features=sample.features[kept], classes=np.delete(sample.classes, held_out)),
            replace(sample, features=sample.features[held_out], classes=sample.classes[held_out]),
        )


def cross_validate(
    method: Method, sample: Sample, grid: Grid, settings: Settings, n_folds: int = DEFAULT_FOLDS
) -> Floats:
    """The share of held-out labels that each grid point gets wrong. A fold fits its grid in one call."""
    wrong = np.zeros(np.prod([len(values) for values in method.complete(grid).values()], dtype=int))
    n_held_out = 0
    for training, held_out in folds_of(sample, n_folds, settings.seed):
        predicted = fit_grid(method, training, grid, settings).classifier.predict(held_out.features)
        wrong += np.count_nonzero(predicted != held_out.classes, axis=1)
        n_held_out += len(held_out.classes)
    return wrong / max(n_held_out, 1)

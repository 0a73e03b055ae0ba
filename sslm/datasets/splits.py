"""Draws one replication's labelled, unlabelled and test rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslm.datasets.builtin import Dataset, Simulator
from sslm.datasets.simulators import Rows
from sslm.errors import InputError

Integers = NDArray[np.int64]

SIMULATED_TEST_ROWS = 800
_SIMULATED_REDRAWS = 10_000


@dataclass(frozen=True)
class Split:
    """Positions in a data set. Fit and preprocess on `training` and `classes` alone."""

    data: Dataset
    training_rows: Integers
    """The labelled rows, then the unlabelled ones."""
    test_rows: Integers
    n_labeled: int

    @property
    def training(self) -> pd.DataFrame:
        """The raw training rows. Levels that were read off the rows are read again, off these alone."""
        frame = self._take(self.training_rows)
        if isinstance(frame, pd.DataFrame) and not self.data.declared_levels:
            for name in frame.columns[frame.dtypes == "category"]:
                frame[name] = frame[name].cat.remove_unused_categories()
        return frame

    @property
    def classes(self) -> Integers:
        """The labelled rows' classes."""
        return self.data.classes[self.training_rows[: self.n_labeled]]

    @property
    def hidden_classes(self) -> Integers:
        """The unlabelled rows' true classes."""
        return self.data.classes[self.training_rows[self.n_labeled :]]

    @property
    def test(self) -> pd.DataFrame:
        return self._take(self.test_rows)

    @property
    def test_classes(self) -> Integers:
        return self.data.classes[self.test_rows]

    def _take(self, rows: Integers) -> Any:
        frame = self.data.frame
        return frame.take(rows) if isinstance(frame, pd.DataFrame) else frame[rows]


def check_sizes(
    source: Dataset | Simulator,
    labeled: int,
    unlabeled: int,
    *,
    test: int | None = None,
    minority_share: float | None = None,
) -> None:
    """Raise InputError, before any work starts, unless `draw_split` can draw these sizes."""
    n_classes = len(source.class_names)
    if labeled < n_classes:
        raise InputError(f"labeled is {labeled}, but each of the {n_classes} classes needs a labelled row")
    if isinstance(source, Simulator):
        if minority_share is not None:
            raise InputError("minority_share thins a table; remove it from simulated data")
        return
    sizes = class_sizes(source, minority_share)
    if not sizes.all():
        name = source.class_names[sizes.argmin()]
        hint = "" if minority_share is None else f" at minority_share {minority_share}; raise it"
        raise InputError(f"class {name!r} has no rows{hint}")
    if labeled + unlabeled + (test or 1) > sizes.sum():
        thinned = "" if minority_share is None else " after thinning"
        raise InputError(
            f"{labeled} labelled + {unlabeled} unlabelled + {test or 'at least 1'} test rows do not fit in "
            f"the {sizes.sum()} rows that exist{thinned}; lower labeled or unlabeled"
        )


def class_sizes(data: Dataset, minority_share: float | None = None) -> Integers:
    """Each class's rows, once the smallest class is thinned to at most `minority_share` of all."""
    sizes = np.bincount(data.classes, minlength=len(data.class_names))
    if minority_share is not None:
        if not 0 < minority_share < 1:
            raise InputError(f"minority_share is {minority_share}; give a fraction between 0 and 1")
        smallest = sizes.min()
        sizes[sizes.argmin()] = min(
            smallest, round((sizes.sum() - smallest) * minority_share / (1 - minority_share))
        )
    return sizes


def draw_split(
    source: Dataset | Simulator,
    labeled: int,
    unlabeled: int,
    rng: np.random.Generator,
    *,
    test: int | None = None,
    minority_share: float | None = None,
) -> Split:
    """Draw a uniform split, given that every class is among the labelled rows.

    `test` defaults to the rest of a table, or to 800 simulated rows.
    """
    check_sizes(source, labeled, unlabeled, test=test, minority_share=minority_share)
    n_training = labeled + unlabeled
    if isinstance(source, Simulator):
        data = _simulate(source, labeled, unlabeled + (test or SIMULATED_TEST_ROWS), rng)
        return Split(data, np.arange(n_training), np.arange(n_training, len(data.classes)), labeled)
    sizes = class_sizes(source, minority_share)
    counts = _labeled_counts(sizes, labeled, rng)
    chosen, others = [], []
    for number, (count, size) in enumerate(zip(counts, sizes, strict=True)):
        members = rng.permutation(np.flatnonzero(source.classes == number))
        chosen.append(members[:count])
        others.append(members[count:size])
    order = np.concatenate([rng.permutation(np.concatenate(part)) for part in (chosen, others)])
    return Split(source, order[:n_training], np.sort(order[n_training:][:test]), labeled)


def _simulate(simulator: Simulator, labeled: int, others: int, rng: np.random.Generator) -> Dataset:
    for _ in range(_SIMULATED_REDRAWS):
        first = simulator.draw(labeled, rng)
        if np.bincount(first[1], minlength=len(simulator.class_names)).all():
            break
    else:
        raise InputError(f"a class is too rare to turn up among {labeled} labelled rows; raise labeled")
    return _joined(first, simulator.draw(others, rng), simulator.class_names)


def as_drawn(training: Rows, test: Rows, labeled: int) -> Split:
    """A split of two-class rows that are already drawn, whichever classes the labelled ones hold."""
    data, n_training = _joined(training, test, Simulator.class_names), len(training[1])
    return Split(data, np.arange(n_training), np.arange(n_training, len(data.classes)), labeled)


def _joined(first: Rows, second: Rows, class_names: tuple[str, ...]) -> Dataset:
    features, classes = (np.concatenate(part) for part in zip(first, second, strict=True))
    names = [f"x{number + 1}" for number in range(features.shape[1])]
    return Dataset(pd.DataFrame(features, columns=names), classes, class_names, declared_levels=True)


def _labeled_counts(sizes: Integers, labeled: int, rng: np.random.Generator) -> Integers:
    """How many labelled rows each class gets, distributed as if drawn again until none gets 0.

    Drawing again could take for ever with rare or many classes. Instead, each row is labelled with one
    probability, given at least one in its class, until the total is right. Any probability gives the same
    distribution; the one that expects this total needs about sqrt(2π·labeled) tries.
    """
    rate = _labeling_rate(tuple(sizes), labeled)
    log_miss = np.log1p(-rate)
    while True:
        uniform = rng.random((32, len(sizes)))
        first = np.ceil(np.log1p(uniform * np.expm1(sizes * log_miss)) / log_miss).astype(np.int64)
        counts = 1 + rng.binomial(sizes - first.clip(1, sizes), rate)
        right = counts.sum(axis=1) == labeled
        if right.any():
            return counts[right.argmax()]


@lru_cache(maxsize=256)
def _labeling_rate(class_rows: tuple[int, ...], labeled: int) -> float:
    sizes = np.array(class_rows)
    low, high = 0.0, 1.0
    for _ in range(40):
        rate = (low + high) / 2
        expected = np.sum(sizes * rate / -np.expm1(sizes * np.log1p(-rate)))
        low, high = (rate, high) if expected < labeled else (low, rate)
    return rate

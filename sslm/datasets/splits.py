"""Draws one replication's labelled, unlabelled and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslm.datasets.builtin import Dataset, Simulator
from sslm.datasets.simulators import Examples
from sslm.errors import InputError

Integers = NDArray[np.int64]

SIMULATED_TEST_ROWS = 800
_SIMULATED_REDRAWS = 10_000


@dataclass(frozen=True)
class Split:
    """Positions in a data set. Fit and preprocess on `training` and `classes` alone."""

    data: Dataset
    training_rows: Integers
    """The labelled rows, then those whose label is hidden, then those that have none."""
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
        """The true classes of the unlabelled rows, as far as they are known."""
        classes = self.data.classes[self.training_rows[self.n_labeled :]]
        return classes[classes >= 0]

    @property
    def n_unlabeled(self) -> int:
        return len(self.training_rows) - self.n_labeled

    @property
    def test(self) -> pd.DataFrame:
        return self._take(self.test_rows)

    @property
    def test_classes(self) -> Integers:
        return self.data.classes[self.test_rows]

    def scoring_unlabeled(self) -> Split:
        """The transductive split: its test rows are those whose label is hidden."""
        return replace(self, test_rows=self.training_rows[self.n_labeled :][: len(self.hidden_classes)])

    def _take(self, rows: Integers) -> Any:
        frame = self.data.frame
        return frame.take(rows) if isinstance(frame, pd.DataFrame) else frame[rows]


def check_sizes(
    data: Dataset | Simulator,
    labeled: int,
    unlabeled: int,
    *,
    test: int | None = None,
    minority_share: float | None = None,
    per_class: bool = False,
) -> None:
    """Raise InputError, before any work starts, unless `draw_split` can draw these sizes."""
    n_classes = len(data.class_names)
    if labeled < n_classes:
        raise InputError(f"labeled is {labeled}, but each of the {n_classes} classes needs a labelled row")
    if isinstance(data, Simulator):
        if minority_share is not None:
            raise InputError("minority_share thins a table; remove it from simulated data")
        return
    sizes = class_sizes(data, minority_share)
    if not sizes.all():
        name = data.class_names[sizes.argmin()]
        hint = "" if minority_share is None else f" at minority_share {minority_share}; raise it"
        raise InputError(f"class {name!r} has no rows{hint}")
    if per_class and labeled > n_classes * sizes.min():
        name, wanted = data.class_names[sizes.argmin()], labeled // n_classes
        raise InputError(f"class {name!r} has {sizes.min()} rows, too few for {wanted} labels; ask for fewer")
    if labeled + unlabeled + (1 if test is None else test) > sizes.sum():
        thinned = "" if minority_share is None else " after thinning"
        tested = "at least 1" if test is None else test
        raise InputError(
            f"{labeled} labelled + {unlabeled} unlabelled + {tested} test rows do not fit in "
            f"the {sizes.sum()} rows that exist{thinned}; lower labeled or unlabeled"
        )


def class_sizes(data: Dataset, minority_share: float | None = None) -> Integers:
    """Each class's rows, once the smallest class is thinned to at most `minority_share` of all."""
    sizes = np.bincount(data.classes, minlength=len(data.class_names))
    if minority_share is not None:
        if not 0 < minority_share < 1:
            raise InputError(f"minority_share is {minority_share}; give a fraction between 0 and 1")
        smallest = int(sizes.min())
        thinned = round((int(sizes.sum()) - smallest) * minority_share / (1 - minority_share))
        sizes[sizes.argmin()] = min(smallest, thinned)
    return sizes


def draw_split(
    data: Dataset | Simulator,
    labeled: int,
    unlabeled: int,
    rng: np.random.Generator,
    *,
    test: int | None = None,
    minority_share: float | None = None,
    per_class: bool = False,
) -> Split:
    """Draw a uniform split, given that every class is among the labelled rows.

    `test` defaults to the rest of a table, or to 800 simulated rows. `per_class` gives every class the same
    number of labelled rows.
    """
    check_sizes(data, labeled, unlabeled, test=test, minority_share=minority_share, per_class=per_class)
    if isinstance(data, Simulator):
        first = _simulate_per_class(data, labeled, rng) if per_class else _simulate(data, labeled, rng)
        features, classes = data.draw(unlabeled + (SIMULATED_TEST_ROWS if test is None else test), rng)
        hidden = features[:unlabeled], classes[:unlabeled]
        tested = features[unlabeled:], classes[unlabeled:]
        return simulated_split([first, hidden], tested, labeled, data.class_names)
    n_training, sizes = labeled + unlabeled, class_sizes(data, minority_share)
    counts = np.full(len(sizes), labeled // len(sizes)) if per_class else _labeled_counts(sizes, labeled, rng)
    chosen, others = [], []
    for number, (count, size) in enumerate(zip(counts, sizes, strict=True)):
        members = rng.permutation(np.flatnonzero(data.classes == number))
        chosen.append(members[:count])
        others.append(members[count:size])
    order = np.concatenate([rng.permutation(np.concatenate(part)) for part in (chosen, others)])
    return Split(data, order[:n_training], np.sort(order[n_training:][:test]), labeled)


def _simulate(simulator: Simulator, labeled: int, rng: np.random.Generator) -> Examples:
    """Draw again until every class turns up."""
    for _ in range(_SIMULATED_REDRAWS):
        features, classes = simulator.draw(labeled, rng)
        if np.bincount(classes, minlength=len(simulator.class_names)).all():
            return features, classes
    raise InputError(f"a class is too rare to turn up among {labeled} labelled rows; raise labeled")


def _simulate_per_class(simulator: Simulator, labeled: int, rng: np.random.Generator) -> Examples:
    """Draw more until every class has its share, and keep the first rows of each."""
    n_classes = len(simulator.class_names)
    features, classes = _simulate(simulator, labeled, rng)
    while np.bincount(classes).min() < labeled // n_classes:
        features, classes = _joined([(features, classes), _simulate(simulator, labeled, rng)])
    firsts = [np.flatnonzero(classes == code)[: labeled // n_classes] for code in range(n_classes)]
    kept = np.sort(np.concatenate(firsts))
    return features[kept], classes[kept]


def simulated_split(
    training: Sequence[Examples], test: Examples, n_labeled: int, class_names: tuple[str, ...]
) -> Split:
    """A split of rows that are drawn already. The training rows may come in parts."""
    features, classes = _joined([*training, test])
    names = [f"x{number + 1}" for number in range(features.shape[1])]
    data = Dataset(pd.DataFrame(features, columns=names), classes, class_names, declared_levels=True)
    training_rows, test_rows = np.split(np.arange(len(classes)), [len(classes) - len(test[1])])
    return Split(data, training_rows, test_rows, n_labeled)


def _joined(parts: Sequence[Examples]) -> Examples:
    features, classes = zip(*parts, strict=True)
    return np.concatenate(features), np.concatenate(classes)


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

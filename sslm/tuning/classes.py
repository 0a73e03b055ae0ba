"""Breaks a sample with any number of classes into the two-class problems that the methods solve.

A hinge fit of one class against many others is often no better than a constant, so the margin methods take
the classes a pair at a time. A pair sees only the unlabelled rows that are likely to belong to one of its two
classes. Methods that follow a graph take each class against the rest, and so keep the whole graph.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslm.errors import InputError
from sslm.registry import Method
from sslm.solvers.distances import is_sparse, row_range
from sslm.solvers.interface import Grid, GridFit, Integers, Matrix, Model, Problem, Settings
from sslm.solvers.stacking import OnColumns
from sslm.tuning.classifiers import Classifier, PairsClassifier
from sslm.tuning.likely import likely_classes

MOST_PAIRED_CLASSES = 1000
"""These make half a million pairs."""
_WEIGHTS_PER_ENTRY = 8


@dataclass(frozen=True)
class Sample:
    """Training rows, the labelled ones first, and the class (from 0) of each labelled row."""

    features: Matrix
    classes: Integers
    n_classes: int = 2
    class_shares: Sequence[float] | None = None


@dataclass(frozen=True)
class Part:
    """One of a sample's problems."""

    problem: Problem
    columns: Integers | None = None
    """The sample's columns that it holds, if not all."""


@dataclass(frozen=True)
class Fitted:
    """A grid's fits to each labelling of each part of a sample, in order. One may hold several pairs'."""

    fits: list[GridFit]
    n_paired_classes: int
    """The number of classes if the fits are to their pairs, else 0."""

    @property
    def classifier(self) -> Classifier:
        return self.classifier_of([fit.model for fit in self.fits])

    def classifier_of(self, models: Sequence[Model]) -> Classifier:
        """The classifier that one model for each fit makes."""
        if self.n_paired_classes:
            return PairsClassifier(tuple(models), self.n_paired_classes, len(self.fits[0].objectives))
        return Classifier(tuple(models))


def paired_classes(method: Method, n_classes: int, kernel: str) -> int:
    """`n_classes` if the method takes them a pair at a time, else 0."""
    by_pairs = kernel == "linear" if method.by_pairs == "if linear" else method.by_pairs
    return n_classes if by_pairs and n_classes > 2 else 0


def count_labellings(method: Method, n_classes: int, kernel: str = "linear") -> int:
    """How many two-class fits make one fit to this many classes."""
    if paired_classes(method, n_classes, kernel):
        return math.comb(n_classes, 2)
    return 1 if n_classes == 2 else n_classes


def fit_grid(method: Method, sample: Sample, grid: Grid, settings: Settings) -> Fitted:
    """Fit every grid point. A method that starts from another needs the settings of `with_start`."""
    n_paired = paired_classes(method, sample.n_classes, settings.kernel)
    if 0 < n_paired <= MOST_PAIRED_CLASSES and len(np.bincount(sample.classes)) == n_paired:
        labeled = row_range(sample.features, slice(0, len(sample.classes)))
        if together := method.fit_pairs(labeled, sample.classes, grid, settings):
            return Fitted([together], n_paired)
    fits = [
        on_all_columns(fit, part, sample)
        for part in parts_of(sample, method, settings)
        for fit in method.fit(part.problem, grid, settings)
    ]
    return Fitted(fits, n_paired)


def parts_of(sample: Sample, method: Method, settings: Settings) -> Iterator[Part]:
    if paired_classes(method, sample.n_classes, settings.kernel):
        yield from _pairs(sample, method, settings)
        return
    positives = np.arange(1 if sample.n_classes == 2 else 0, sample.n_classes)
    labels = np.where(sample.classes == positives[:, None], 1.0, -1.0)
    shares = None if sample.class_shares is None else np.asarray(sample.class_shares, float)[positives]
    yield Part(Problem(sample.features, labels, shares))


def on_all_columns(fit: GridFit, part: Part, sample: Sample) -> GridFit:
    """A part's fit, with models that take the sample's rows."""
    if part.columns is None:
        return fit
    width = sample.features.shape[1]
    gap_model = OnColumns(fit.gap_model, part.columns, width) if fit.gap_model else None
    return replace(fit, model=OnColumns(fit.model, part.columns, width), gap_model=gap_model)


def _pairs(sample: Sample, method: Method, settings: Settings) -> Iterator[Part]:
    if sample.n_classes > MOST_PAIRED_CLASSES:
        raise InputError(
            f"{method.name} fits each pair of classes, and takes at most {MOST_PAIRED_CLASSES:,} classes, "
            f"not {sample.n_classes:,}. Check that the labels are classes, or use auto."
        )
    n_labeled, codes = len(sample.classes), range(sample.n_classes)
    likely = sample.classes[:0]
    if method.uses_unlabeled and sample.features.shape[0] > n_labeled:
        likely = likely_classes(sample.features, sample.classes, sample.class_shares)
    labeled = [np.flatnonzero(sample.classes == code) for code in codes]
    unlabeled = [n_labeled + np.flatnonzero(likely == code) for code in codes]
    is_linear = settings.kernel == "linear" or not method.takes_kernel
    drops_columns = is_linear and _has_too_many_weights(sample)
    for first, second in itertools.combinations(codes, 2):
        # In the sample's order, so that the classes' names cannot sway a fit.
        rows = np.concatenate([labeled[first], labeled[second], unlabeled[first], unlabeled[second]])
        rows.sort()
        own_labeled = rows[: len(labeled[first]) + len(labeled[second])]
        labels = 2.0 * (sample.classes[own_labeled] == second) - 1
        shares = None
        if known := sample.class_shares:
            shares = np.array([known[second] / (known[first] + known[second])])
        features = sample.features[rows] if is_sparse(sample.features) else sample.features.take(rows, axis=0)
        columns = None
        if drops_columns and features.nnz:
            features, columns = _without_empty_columns(features)
        yield Part(Problem(features, labels[None], shares), columns)


def _has_too_many_weights(sample: Sample) -> bool:
    """Whether a weight for every word and every pair of classes would take far more memory than the rows."""
    n_weights = math.comb(sample.n_classes, 2) * sample.features.shape[1]
    return is_sparse(sample.features) and n_weights > _WEIGHTS_PER_ENTRY * sample.features.nnz


def _without_empty_columns(features: Matrix) -> tuple[Matrix, Integers]:
    is_used = np.zeros(features.shape[1], bool)
    is_used[features.indices] = True
    columns = is_used.nonzero()[0]
    new_numbers = np.empty(features.shape[1], features.indices.dtype)
    new_numbers[columns] = np.arange(len(columns))
    shape = features.shape[0], len(columns)
    return type(features)((features.data, new_numbers[features.indices], features.indptr), shape), columns

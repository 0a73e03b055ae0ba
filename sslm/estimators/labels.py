"""Reads y: which rows are labelled, and with which class."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from sslm.errors import InputError
from sslm.features.targets import read_shares
from sslm.solvers.interface import Integers, Matrix
from sslm.tuning.classes import Sample

type Shares = Mapping[Any, float] | Sequence[float] | None


class UnlabeledMarkerWarning(UserWarning):
    """The marker of unlabelled rows seems to be another than `unlabeled` says."""


@dataclass(frozen=True)
class Labels:
    """The labels of the training rows."""

    classes: NDArray[Any]
    """The distinct labels, sorted: an estimator's `classes_`."""
    codes: Integers
    """The position in `classes` of each labelled row's label."""
    order: NDArray[np.intp] | None
    """The rows' positions with the labelled ones first; None if they come that way already."""

    def sample(self, features: Matrix, shares: Shares = None) -> Sample:
        """The rows as the solvers take them, labelled first."""
        ordered = features if self.order is None else features[self.order]
        return Sample(ordered, self.codes, len(self.classes), self.shares(shares))

    def restore(self, values: NDArray[Any]) -> NDArray[Any]:
        """Put one value for each row of `sample` back into the order of X."""
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def transduction(self, predicted: Integers) -> NDArray[Any]:
        """Every row's label in the order of X, from classes predicted for the rows of `sample`.

        A labelled row keeps the label that it was given.
        """
        return self.classes[self.restore(np.concatenate([self.codes, predicted[len(self.codes) :]]))]

    def shares(self, shares: Shares) -> list[float] | None:
        """Check known class shares, given by label or in the order of `classes`."""
        if shares is None:
            return None
        if isinstance(shares, Mapping):
            given = {str(label): share for label, share in shares.items()}
            return read_shares(given, list(map(str, self.classes.tolist())), self.codes, "class_shares")
        values = np.array(shares, dtype=float)
        if values.shape != self.classes.shape or not (values > 0).all() or abs(values.sum() - 1) > 0.011:
            raise InputError(
                f"class_shares needs a positive share for each of the classes {self.classes.tolist()}, "
                f"and they must sum to 1; got {shares!r}."
            )
        return (values / values.sum()).tolist()


def split_labels(y: Any, unlabeled: Any = -1) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Return which rows are labelled, and those rows' labels.

    None, NaN, empty text, `?`, a masked entry and the marker `unlabeled` mean no label. The marker matches
    its own text too, because NumPy turns -1 into "-1" in an array of text.
    """
    if isinstance(y, np.ma.MaskedArray):
        labeled = ~_as_vector(np.ma.getmaskarray(y))
        among_shown, labels = split_labels(y.compressed(), unlabeled)
        labeled[np.flatnonzero(labeled)] = among_shown
        return labeled, labels
    y = _as_vector(y)
    if y.dtype.kind in "biuf":
        labeled = y == y
        if unlabeled is not None and not isinstance(unlabeled, str):
            labeled &= y != unlabeled
        return labeled, y[labeled]
    markers = ["", "?"] if unlabeled is None else ["", "?", unlabeled, str(unlabeled), f"{unlabeled}.0"]
    if y.dtype.kind == "U":
        markers.append("nan")
    column = pd.Series(y, dtype=object)
    labeled = ~(column.isna() | column.isin(markers)).to_numpy()
    if y.dtype.kind != "O":
        return labeled, y[labeled]
    kind = pd.api.types.infer_dtype(y[labeled])
    if kind in ("mixed", "mixed-integer", "bytes"):
        found = sorted({type(label).__name__ for label in y[labeled]})
        raise InputError(f"Unknown label type: y must hold only text or only numbers, but holds {found}.")
    return labeled, y[labeled] if kind == "string" else np.array(y[labeled].tolist())


def read_labels(y: Any, n_rows: int, unlabeled: Any = -1) -> Labels:
    """Check the y of a fit to `n_rows` rows, and number its classes."""
    labeled, values = split_labels(y, unlabeled)
    if len(labeled) != n_rows:
        raise InputError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(labeled)}.")
    classes = np.unique(values)
    if classes.dtype.kind == "f" and not (np.isfinite(classes) & (classes == classes.round())).all():
        raise InputError("Unknown label type: continuous. y must hold classes: whole numbers or text.")
    if not len(classes):
        raise InputError(f"No row is labelled: every y is None, NaN or the marker unlabeled={unlabeled!r}.")
    if len(classes) == 1:
        advice = "" if labeled.all() else f" If {unlabeled!r} is a class too, pass unlabeled=None."
        raise InputError(
            f"The labelled rows hold one class, {classes.tolist()[0]!r}; at least two are needed.{advice}"
        )
    if len(classes) == 2 and classes[0] == 0 and classes[1] == 1 and unlabeled == -1:
        _warn_if_zero_is_the_marker(y, values)
    order = None if labeled[: len(values)].all() else np.argsort(~labeled, kind="stable")
    return Labels(classes, classes.searchsorted(values), order)


def _warn_if_zero_is_the_marker(y: Any, labels: NDArray[Any]) -> None:
    """SVMlight's files have the classes -1 and +1, and 0 for the many rows that have no label."""
    zeros = len(labels) - np.count_nonzero(labels)
    if 2 * zeros > len(y) > len(labels) and pd.Series(np.ravel(y)).isin([-1]).any():
        warnings.warn(
            f"y holds -1, 0 and 1, and {zeros:,} of its {len(y):,} values are 0. It was read as the "
            "classes 0 and 1, with -1 for no label. If 0 marks the unlabelled rows, as in SVMlight, "
            "pass unlabeled=0.",
            UnlabeledMarkerWarning,
            stacklevel=4,
        )


def _as_vector(y: Any) -> NDArray[Any]:
    if y is None:
        raise InputError("This classifier requires y to be passed, but the target y is None.")
    vector = np.asarray(y)
    if vector.dtype.kind == "U" and isinstance(y, list | tuple):
        vector = np.asarray(y, dtype=object)
    if vector.dtype.kind == "c":
        raise InputError("Complex data not supported as labels.")
    return vector if vector.ndim == 1 else column_or_1d(vector, warn=True)

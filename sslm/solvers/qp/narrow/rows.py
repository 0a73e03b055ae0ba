"""The rows in play: those whose α may still change. They are copied by columns, so that passes vectorise."""

from typing import Any, NamedTuple

import numpy as np

from sslm.solvers.compiling import inner, span
from sslm.solvers.interface import Floats

# This many rows can be read column by column without leaving the processor's cache.
_TRANSPOSED_ROWS = 64


class Examples(NamedTuple):
    """All of an SVM's rows."""

    features: Floats
    members: Any  # the rows of `features` that take part
    labels: Floats
    center: Floats
    bias: float  # 1, or 0 without an intercept
    alpha: Floats
    margins: Floats


class InPlay(NamedTuple):
    """The rows in play take the first places of each array."""

    columns: Floats
    positions: Any  # where each stands among the examples
    margins: Floats
    alpha: Floats
    anchor: Floats
    curved: Any  # whether it is within its zone, as far as the Newton system knows
    change: Floats  # scratch
    chosen: Any  # scratch


@inner
def leeway(alpha: float, margin: float, cost: float) -> float:
    """How far a row's margin may move before its α has to. It is at most 0 for a row that has to move now."""
    return (margin - 1.0) * ((alpha == 0.0) - np.float64(alpha == cost))


@inner
def load(examples: Examples, rows: InPlay, stride: int, cost: float, reach: float) -> int:
    """Of every `stride`-th example, bring into play those with less leeway than `reach`. Count them."""
    count = 0
    for i in range(0, len(examples.labels), stride):
        rows.positions[count] = i
        count += leeway(examples.alpha[i], examples.margins[i], cost) < reach
    features, n_columns = examples.features, len(examples.center)
    signs = rows.columns[n_columns]
    for j in range(count):
        i = rows.positions[j]
        rows.chosen[j], signs[j] = examples.members[i], examples.labels[i]
        rows.alpha[j], rows.margins[j], rows.curved[j] = examples.alpha[i], examples.margins[i], False
    for first in range(0, count, _TRANSPOSED_ROWS):
        for k in range(n_columns):
            for j in span(first, min(first + _TRANSPOSED_ROWS, count)):
                rows.columns[k, j] = signs[j] * (features[rows.chosen[j], k] - examples.center[k])
    for j in range(count):
        signs[j] *= examples.bias
    return count


@inner
def store(examples: Examples, rows: InPlay, count: int) -> None:
    for j in range(count):
        examples.alpha[rows.positions[j]] = rows.alpha[j]


@inner
def choose_near(rows: InPlay, count: int, cost: float, reach: float) -> int:
    """List in `chosen` the rows that have curvature, or less leeway than `reach`. Count them."""
    n_near = 0
    for j in range(count):
        rows.chosen[n_near] = j
        n_near += (leeway(rows.alpha[j], rows.margins[j], cost) < reach) | rows.curved[j]
    return n_near


@inner
def keep_chosen(rows: InPlay, count: int) -> None:
    for k in range(len(rows.columns)):
        for j in range(count):
            rows.columns[k, j] = rows.columns[k, rows.chosen[j]]
    for j in range(count):
        i = rows.chosen[j]
        rows.positions[j], rows.curved[j] = rows.positions[i], rows.curved[i]
        rows.alpha[j], rows.margins[j] = rows.alpha[i], rows.margins[i]

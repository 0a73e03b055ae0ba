"""The outer loops of the narrow solver."""

import numpy as np

from sslm.solvers.compiling import compiled, inner, larger, merged
from sslm.solvers.interface import Floats, Integers
from sslm.solvers.qp.active_set.workspace import EPSILON
from sslm.solvers.qp.levels import (
    RATE_ROUNDING,
    UNBOUNDED,
    greatest_value,
    intercept_and_violation,
    least_value,
)
from sslm.solvers.qp.narrow.rows import Examples, InPlay, choose_near, keep_chosen, load, store
from sslm.solvers.qp.narrow.stage import Fit, run_stage, write_margins
from sslm.solvers.qp.narrow.system import BATCH_ROWS, System
from sslm.solvers.vectors import dot

UNSOLVED = -1.0
_CENTER_ROWS = 64
# A fit starts from that to every eighth row, which may start likewise, while it has six rows to a column.
_SAMPLE_STRIDE, _SAMPLED_PER_COLUMN = 8, 6
# A sample has told what it can after this many stages, or when its zones hold so few rows to a column.
_SAMPLE_STAGES, _CURVED_PER_COLUMN = 5, 3
# With a hard margin α stays far below the cost: about this, in units of 1 / a typical ‖x‖², is a safe start.
_GREATEST_FIRST_RATE = 500.0
# Rows are taken out of play once that leaves at most this share of them, and at least a few.
_KEPT_SHARE, _LEAST_KEPT = 0.6, 16
# The rate's growth after a stage of one step, of two or three, and of more. Growing faster takes fewer
# stages, but more steps in each.
_GROWTHS = 5.0, 2.3, 1.5
# The stages aim below the tolerance, so that the check passes.
_INNER_SHARE = 0.25
_ROUNDS, _STAGES = 16, 80
# Ctrl-C is not heard during the call, so a fit that takes several times the usual work is given up.
_PASSES, _PASS_ROWS = 60, 500


@compiled
def solve(
    features: Floats,
    negatives: Integers,
    positives: Integers,
    cost: float,
    fit_intercept: bool,
    tol: float,
    point: Floats,
) -> float:
    """Fit the SVM to these rows of `features`, and write (w, b) to `point`, which holds zeros.

    Return its objective, or UNSOLVED unless every row has passed the optimality condition.
    """
    examples, rows, system, fit = _workspace(features, negatives, positives, fit_intercept, point)
    scale = _center(examples)
    fit.work_left[0] = _PASSES * (len(examples.labels) + len(point) ** 2 + _PASS_ROWS)
    stride = 1
    while len(examples.labels) >= stride * _SAMPLE_STRIDE * _SAMPLED_PER_COLUMN * (len(point) + 2):
        stride *= _SAMPLE_STRIDE
    rate = min(cost * stride, _GREATEST_FIRST_RATE / scale)
    greatest_rate = tol / (RATE_ROUNDING * scale)
    reach, caution = UNBOUNDED, 1.0
    for _ in range(_ROUNDS):
        count = load(examples, rows, stride, cost, reach)
        if reach == UNBOUNDED:
            write_margins(point, rows, count, rows.margins, fit.downhill)
            for k in range(len(point)):
                fit.pull[k] = 0.0
        rate = _narrow(examples, fit, rows, count, system, stride, cost, rate, greatest_rate, caution, tol)
        if stride > 1:
            stride //= _SAMPLE_STRIDE
            rate /= _SAMPLE_STRIDE
            continue
        intercept, violation = _check(examples, fit, cost, scale)
        if violation <= tol:
            point[-1] = intercept
            return _objective(examples, point, cost)
        if fit.work_left[0] < 0:
            break
        # Rows that were taken out of play went wrong. Take out fewer.
        reach, caution = 4.0 * violation, 4.0 * caution
        rate = min(rate, 3.0 * cost / min(violation, 1.0))
    return UNSOLVED


@merged
def _workspace(
    features: Floats, negatives: Integers, positives: Integers, fit_intercept: bool, point: Floats
) -> tuple[Examples, InPlay, System, Fit]:
    n_rows, width = len(negatives) + len(positives), len(point)
    examples = Examples(
        features,
        members=np.empty(n_rows, np.uint64),
        labels=np.empty(n_rows),
        center=np.empty(width - 1),
        bias=1.0 * fit_intercept,
        alpha=np.empty(n_rows),
        margins=np.empty(n_rows),
    )
    for i in range(n_rows):
        is_negative = i < len(negatives)
        examples.members[i] = negatives[i] if is_negative else positives[i - len(negatives)]
        examples.labels[i] = -1.0 if is_negative else 1.0
        examples.alpha[i] = examples.margins[i] = 0.0
    rows = InPlay(
        # Odd, since a row length that is a power of two makes a column's entries evict each other.
        columns=np.empty((width, n_rows | 1)),
        positions=np.empty(n_rows, np.uint64),
        margins=np.empty(n_rows),
        alpha=np.empty(n_rows),
        anchor=np.empty(n_rows),
        curved=np.empty(n_rows, np.uint64),
        change=np.empty(n_rows),
        chosen=np.empty(n_rows, np.uint64),
    )
    system = System(
        squares=np.empty((width, width)),
        upper=np.empty((width, width)),
        batches=np.empty((2, width * BATCH_ROWS)),
        ones=np.empty(width),
        column=np.empty(width),
    )
    fit = Fit(
        point,
        pull=np.empty(width),
        downhill=np.empty(width),
        direction=np.empty(width),
        work_left=np.empty(1),
    )
    return examples, rows, system, fit


@inner
def _center(examples: Examples) -> float:
    """Set the center from a few rows, and return a typical row's squared distance from it."""
    n_rows = len(examples.labels)
    stride = n_rows // _CENTER_ROWS + 1
    share = 1.0 / len(range(0, n_rows, stride))
    scale = 0.0
    for k in range(len(examples.center)):
        mean = 0.0
        for i in range(0, n_rows, stride):
            mean += share * examples.features[examples.members[i], k]
        examples.center[k] = examples.bias * mean
        for i in range(0, n_rows, stride):
            scale += share * (examples.features[examples.members[i], k] - examples.center[k]) ** 2
    return scale if scale > 1e-100 else 1.0


@merged
def _narrow(
    examples: Examples,
    fit: Fit,
    rows: InPlay,
    count: int,
    system: System,
    stride: int,
    cost: float,
    rate: float,
    greatest_rate: float,
    caution: float,
    tol: float,
) -> float:
    """Run stages with ever narrower zones, taking out of play the rows that they leave behind.

    A sampled row stands for `stride` rows, and so costs that much more. Return the last rate.
    """
    for number in range(_STAGES):
        outcome = run_stage(fit, rows, count, system, cost * stride, rate, _INNER_SHARE * tol)
        has_told_all = number == _SAMPLE_STAGES or outcome.n_curved <= _CURVED_PER_COLUMN * len(fit.point)
        is_solved = outcome.residual <= _INNER_SHARE * tol
        if is_solved or (stride > 1 and has_told_all) or fit.work_left[0] < 0:
            break
        rate = min(_GROWTHS[min(outcome.n_steps // 2, 2)] * rate, greatest_rate)
        if stride == 1:
            n_near = choose_near(rows, count, cost, caution * max(outcome.moved, 4.0 * outcome.residual))
            if _LEAST_KEPT <= n_near <= _KEPT_SHARE * count:
                store(examples, rows, count)
                keep_chosen(rows, n_near)
                count = n_near
    if stride == 1:
        store(examples, rows, count)
    return rate


@inner
def _check(examples: Examples, fit: Fit, cost: float, scale: float) -> tuple[float, float]:
    """Write every row's margin. Return the best b, and how far the fit is from the optimality condition."""
    labels, alpha, margins = examples.labels, examples.alpha, examples.margins
    n_columns = len(examples.center)
    intercept = examples.bias * fit.point[-1] - dot(fit.point, examples.center, n_columns)
    mass = 0.0
    for i in range(len(labels)):
        value = intercept
        for k in range(n_columns):
            value += examples.features[examples.members[i], k] * fit.point[k]
        margins[i] = labels[i] * value
        mass += alpha[i]
    slack = 1e-10 * mass / len(labels)
    up = minus_down = -UNBOUNDED
    for i in range(len(labels)):
        theta, value, mid = labels[i] * alpha[i], labels[i] * margins[i], labels[i] * cost
        up = larger(up, least_value(theta, max(mid, 0.0), mid, slack) - value)
        minus_down = larger(minus_down, value - greatest_value(theta, mid, min(mid, 0.0), slack))
    shift, violation = intercept_and_violation(up, -minus_down, examples.bias > 0.0)
    for i in range(len(labels)):
        margins[i] += labels[i] * shift
    fit.point[-1] += shift
    # α must also give this w, and Σθ = 0, but for rounding.
    drift = 0.0
    for k in range(n_columns):
        drift += (fit.pull[k] - fit.point[k]) ** 2
    drift = np.sqrt(scale * drift) + scale * abs(fit.pull[-1]) - 4.0 * EPSILON * scale * mass
    return intercept + shift, max(violation, drift)


@inner
def _objective(examples: Examples, point: Floats, cost: float) -> float:
    losses = 0.0
    for i in range(len(examples.labels)):
        losses += max(1.0 - examples.margins[i], 0.0)
    return 0.5 * dot(point, point, len(point) - 1) + cost * losses

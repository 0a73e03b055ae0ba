"""The terms of SSVM's and SPSI's objective s, and the convex bound on them that each step minimises.

`values` always holds f on the labelled rows, followed by g on the unlabelled ones. The loops count rather
than return early, which lets them use vector instructions.
"""

from typing import NamedTuple

from sslm.solvers.compiling import lean
from sslm.solvers.interface import Floats
from sslm.solvers.qp.levels import HI, LO, MID

MARGIN = 1.0 - 1e-9
"""A row this far on its own side has no loss, but for rounding."""
# A value this small counts as 0. Discrete rows often lie on the boundary, where rounding would pick the side.
ON_BOUNDARY = 1e-9


class Losses(NamedTuple):
    labels: Floats
    labeled_cost: float
    unlabeled_cost: float
    psi: bool


@lean
def linearize(losses: Losses, values: Floats, levels: Floats) -> bool:
    """Write the QP's levels for the convex bound that touches s at `values`; say whether any changed."""
    labels = losses.labels
    scale = 2.0 if losses.psi else 1.0
    changes = 0
    for i in range(len(labels)):
        pull = scale * losses.labeled_cost * labels[i]
        # ψ is flat on the wrong side, where its tangent cancels the hinge's pull.
        tangent = pull if losses.psi and labels[i] * values[i] <= ON_BOUNDARY else 0.0
        changes += levels[MID, i] != pull - tangent
        levels[HI, i] = max(pull, 0.0) - tangent
        levels[MID, i] = pull - tangent
        levels[LO, i] = min(pull, 0.0) - tangent

    cost = scale * losses.unlabeled_cost
    g = values[len(labels) :]
    hi, mid, lo = levels[HI, len(labels) :], levels[MID, len(labels) :], levels[LO, len(labels) :]
    for i in range(len(g)):
        pull = cost if g[i] > ON_BOUNDARY else -cost
        changes += mid[i] != pull
        hi[i] = pull + cost
        mid[i] = pull
        lo[i] = pull - cost
    return changes > 0


@lean
def total_loss(losses: Losses, values: Floats) -> float:
    """The first two terms of s."""
    labeled = 0.0
    for i in range(len(losses.labels)):
        hinge = max(1.0 - losses.labels[i] * values[i], 0.0)
        labeled += min(hinge, 1.0) if losses.psi else hinge
    unlabeled = 0.0
    g = values[len(losses.labels) :]
    for i in range(len(g)):
        unlabeled += max(1.0 - abs(g[i]), 0.0)
    scale = 2.0 if losses.psi else 1.0
    return scale * (losses.labeled_cost * labeled + losses.unlabeled_cost * unlabeled)


@lean
def penalty(theta: Floats, values: Floats, intercept: float) -> float:
    """The last two terms of s, which come to ½θ'Qθ. Where f = g, that is ½‖w‖²."""
    total = 0.0
    for i in range(len(theta)):
        total += theta[i] * (values[i] - intercept)
    return 0.5 * total


@lean
def past_margin(sides: Floats, values: Floats) -> bool:
    """Whether each value is at least 1 on the side that the sign of its entry in `sides` gives."""
    n_short = 0
    for row in range(len(sides)):
        margin = values[row] if sides[row] > 0.0 else -values[row]
        n_short += margin < MARGIN
    return n_short == 0

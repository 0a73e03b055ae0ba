"""Fits `auto`: a panel of experts, blended into one model. docs/choosing.md tells how it works."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sslm.auto import constants
from sslm.auto.blend import ensemble_weights, held_out_logits
from sslm.auto.fitted_gate import GATE
from sslm.auto.geometry import one_hot, softmax
from sslm.auto.model import AutoModel
from sslm.auto.panel import fit_panel
from sslm.auto.rows import TrainingRows
from sslm.auto.shares import offsets_for_shares
from sslm.solvers.interface import Floats, Integers


@dataclass(frozen=True)
class AutoFit:
    """A model, and what it makes of labelled rows when it is not shown their labels."""

    model: AutoModel
    held_out_rows: Integers
    """The positions of the labelled rows, or of a sample if they are many. A class's only row is not here."""
    held_out: Floats
    """Those rows' probabilities of each class."""


def fit_auto(
    rows: TrainingRows,
    seed: int,
    progress: Callable[[str], None],
    *,
    class_weight: Literal["balanced"] | None = None,
    class_shares: Floats | None = None,
) -> AutoFit:
    """Fit the experts and weigh them.

    `class_shares` are the true shares by class number, and the mean probabilities will match them.
    With `class_weight="balanced"`, the probabilities are those of a world where all classes are as common.
    """
    rng = np.random.default_rng(seed)
    panel = fit_panel(rows, rng, progress, class_shares)
    sharpness = _sharpness(int(np.count_nonzero(rows.classes >= 0)), int(rows.classes.max()) + 1)
    model = panel.blended(sharpness * ensemble_weights(panel.evidence, GATE))
    held_out = sharpness * held_out_logits(panel.evidence, GATE)
    if class_weight is None and class_shares is None:
        return AutoFit(model, panel.held_out_rows, softmax(held_out))

    n_classes = held_out.shape[1]
    sample = rng.permutation(np.flatnonzero(rows.classes < 0))[: constants.SHARE_ROWS]
    unlabeled = model.scores(rows.take(sample)) if len(sample) else np.empty((0, n_classes))
    offsets = np.zeros(n_classes)
    if class_shares is not None:
        targets = one_hot(panel.evidence.classes, n_classes)
        offsets = offsets_for_shares(unlabeled, held_out, targets, class_shares)
    if class_weight == "balanced":
        # The row of offsets stands for a row of which nothing is known, in case there is no other.
        logits = np.vstack([unlabeled, held_out, -offsets]) + offsets
        offsets -= np.log(softmax(logits).mean(axis=0))
    weights = replace(model.weights, intercept=model.weights.intercept + offsets)
    return AutoFit(replace(model, weights=weights), panel.held_out_rows, softmax(held_out + offsets))


def _sharpness(n_labels: int, n_classes: int) -> float:
    """A factor on the logits, for where the labels are too few to calibrate the probabilities."""
    caution = n_labels / (n_labels + constants.CAUTION_ROWS)
    scarcity = 1 / (1 + (n_labels / n_classes / constants.CALIBRATING_LABELS) ** 2)
    return caution * (1 + constants.CLASS_BOLDNESS * scarcity * float(np.log(n_classes / 2)))

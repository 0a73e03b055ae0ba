"""Decides how much each expert counts.

A few labels cannot tell which expert is best, so a gate that was fitted on many other tables proposes
weights from what kind of table this is. Stacking then moves them as far as the held-out labels warrant.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sslm.auto import constants
from sslm.auto.geometry import one_hot, softmax
from sslm.solvers.interface import Floats, Integers

_TINY = 1e-9


@dataclass(frozen=True)
class Evidence:
    """All that is known of the experts on one table."""

    experts: tuple[str, ...]
    presence: Floats
    """For each expert: 1, or less while it fades in or out."""
    signs: dict[str, float]
    """Empty without pseudo-labels."""
    n_labels: int
    scores: Floats
    """Held-out, as (rows, classes, experts)."""
    classes: Integers

    def of_rows(self, rows: np.ndarray) -> Evidence:
        return replace(self, scores=self.scores[rows], classes=self.classes[rows])

    def sizes(self) -> Floats:
        """1, then the logarithms of the numbers of labels and classes, as far as the gate has seen such."""
        n_labels, n_classes = np.clip(self.n_labels, 10, 3000), min(self.scores.shape[1], 26)
        return np.array([1, np.log(n_labels / 10), np.log(n_classes / 2)])

    def correlations(self) -> Floats:
        """Between each expert's held-out scores and the labels."""
        targets = one_hot(self.classes, self.scores.shape[1])
        shares = targets.sum(axis=0) / max(len(targets), 1)
        scores = self.scores - self.scores.mean(axis=1, keepdims=True)
        scores = scores - scores.sum(axis=0) / max(len(scores), 1)
        products = np.tensordot(targets - shares, scores)
        return products / np.sqrt((scores**2).sum(axis=(0, 1)) * ((targets - shares) ** 2).sum() + _TINY)

    def leads(self) -> Floats:
        """By about how many standard errors each expert's correlation is above the mean."""
        correlations = self.correlations()
        gaps = correlations - np.average(correlations, weights=self.presence)
        return gaps * np.sqrt(min(len(self.classes), constants.MOST_EVIDENCE_ROWS))


@dataclass(frozen=True)
class Gate:
    """Mixes two sets of weights: one for tables whose classes follow clusters, and one for the others."""

    signs: dict[str, tuple[float, float, float]]
    """Each sign's mean and standard deviation over the tables that the gate was fitted on, and its slope."""
    intercept: float
    """With the signs' slopes, it gives the log odds that the classes follow clusters."""
    clustered: dict[str, tuple[float, ...]]
    """For each expert: its log weight, then that one's slopes in `Evidence.sizes`."""
    unclustered: dict[str, tuple[float, ...]]
    lead_slope: float
    """Of an expert's log weight, in its lead over the others."""

    def standard_scores(self, evidence: Evidence) -> Floats:
        """The signs, clipped since a table may be like no other. They fade with the pseudo-labels."""
        if not evidence.signs:
            return np.zeros(len(self.signs))
        scores = [(evidence.signs[name] - mean) / spread for name, (mean, spread, _) in self.signs.items()]
        return np.clip(scores, -3, 3) * evidence.presence[evidence.experts.index("pseudo_labels")]

    def weights(self, evidence: Evidence) -> Floats:
        slopes = [slope for _, _, slope in self.signs.values()]
        chance = expit(self.intercept + self.standard_scores(evidence) @ slopes)
        clustered, unclustered = (
            np.exp([np.dot(logs[name], evidence.sizes()) for name in evidence.experts])
            for logs in (self.clustered, self.unclustered)
        )
        return (chance * clustered + (1 - chance) * unclustered) * np.exp(self.lead_slope * evidence.leads())


def ensemble_weights(evidence: Evidence, gate: Gate) -> Floats:
    """The non-negative weights that are most probable, given the gate's and the held-out labels."""
    proposed = gate.weights(evidence)
    n_rows = len(evidence.classes)
    doubt = constants.WEIGHT_DOUBT * (n_rows + 1) / (n_rows + constants.STACKING_ROWS)
    deviations = doubt * (proposed + constants.WEIGHT_FLOOR)
    scores = evidence.scores * evidence.presence
    targets = one_hot(evidence.classes, scores.shape[1])

    def loss(moves: Floats) -> tuple[float, Floats]:
        chances = softmax(scores @ (proposed + deviations * moves))
        log_loss = -np.log(np.vecdot(chances, targets) + 1e-300).sum()
        return log_loss + moves @ moves / 2, np.tensordot(chances - targets, scores) * deviations + moves

    bounds = [(least, None) for least in -proposed / deviations]
    moves = minimize(loss, np.zeros(len(proposed)), jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = evidence.presence * (proposed + deviations * moves).round(9)
    total = weights[np.array(evidence.experts) != "label_shares"].sum()
    is_faint = np.isin(evidence.experts, constants.SLOW_EXPERTS) & (weights < constants.FAINT_SHARE * total)
    return np.where(is_faint, 0, weights)


def held_out_logits(evidence: Evidence, gate: Gate) -> Floats:
    """The blend's held-out scores, each with weights that were chosen without that row."""
    logits = np.empty(evidence.scores.shape[:2])
    folds = np.arange(len(logits)) % constants.FOLDS
    for fold in np.unique(folds):
        out = folds == fold
        logits[out] = evidence.scores[out] @ ensemble_weights(evidence.of_rows(~out), gate)
    return logits

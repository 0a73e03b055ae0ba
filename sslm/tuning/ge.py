"""Tuning by estimated generalisation error (Wang and Shen 2007, section 4), from training rows alone."""

from dataclasses import dataclass

import numpy as np

from sslm.registry import Method
from sslm.solvers.interface import Floats, Grid, GridFit, Problem, Settings
from sslm.solvers.logistic import positive_probabilities
from sslm.tuning.classes import Fitted, Sample, on_all_columns, paired_classes, parts_of
from sslm.tuning.points import best_point

DEFAULT_TAU = 0.5
_COMPLETE_DRAWS = 20
# Each draw costs a whole grid, and past this many the estimate gains little.
_MOST_DEFAULT_DRAWS = 100
_PROBABILITY_LIMITS = (0.001, 0.999)


@dataclass(frozen=True)
class GEResult(Fitted):
    """The grid's fits to the true labels, and each point's estimated error: the mean over two-class fits."""

    estimates: Floats

    @property
    def best(self) -> int:
        return best_point(self.estimates)


def default_draws(method: Method, n_labeled: int) -> int:
    """D: one draw for each labelled row, up to a limit; fewer if every training row is labelled."""
    return _COMPLETE_DRAWS if method.sees_hidden_labels else min(max(n_labeled, 2), _MOST_DEFAULT_DRAWS)


def perturb(labels: Floats, probabilities: Floats, tau: float, draws: int, seed: int) -> Floats:
    """Draw labellings in which each label is, with probability tau, drawn again from `probabilities`."""
    redraw, outcome = np.random.default_rng(seed).random((2, draws, len(labels)))
    return np.where(redraw < tau, np.where(outcome < probabilities, 1.0, -1.0), labels)


def estimate_errors(
    method: Method,
    sample: Sample,
    grid: Grid,
    settings: Settings,
    tau: float = DEFAULT_TAU,
    draws: int | None = None,
) -> GEResult:
    """Estimate every grid point's error from refits to perturbed labels, drawn from `settings.seed`."""
    fits, estimates = [], []
    for part in parts_of(sample, method, settings):
        for labelling in range(len(part.problem.labels)):
            fit, estimate = _estimate(method, part.problem, labelling, grid, settings, tau, draws)
            fits.append(on_all_columns(fit, part, sample))
            estimates.append(estimate)
    return GEResult(
        fits, paired_classes(method, sample.n_classes, settings.kernel), np.mean(estimates, axis=0)
    )


def _estimate(
    method: Method,
    problem: Problem,
    labelling: int,
    grid: Grid,
    settings: Settings,
    tau: float,
    draws: int | None,
) -> tuple[GridFit, Floats]:
    """The grid's fits to one labelling, and their estimated errors."""
    labels, n_labeled = problem.labels[labelling], problem.n_labeled
    features = problem.features if method.uses_unlabeled else problem.features[:n_labeled]
    probabilities = positive_probabilities(features, labels).clip(*_PROBABILITY_LIMITS)
    draws = draws or default_draws(method, n_labeled)
    perturbed = perturb(labels, probabilities[:n_labeled], tau, draws, settings.seed)
    terms = _Terms(labels, probabilities, perturbed, tau)

    # Many draws repeat each other or the true labels: each distinct labelling is fitted once.
    distinct, position = np.unique(np.vstack([labels, perturbed]), axis=0, return_inverse=True)
    repeats = np.bincount(position[1:], minlength=len(distinct))
    shares = None if problem.known_shares is None else np.full(len(distinct), problem.known_shares[labelling])
    estimate = np.zeros(1)
    for number, fit in enumerate(method.fit(Problem(features, distinct, shares), grid, settings)):
        positive = fit.training_scores > 0
        estimate = estimate + repeats[number] * terms.of_draw(distinct[number], positive)
        if number == position[0]:
            true_fit = fit
            estimate = estimate + (positive[:, :n_labeled] != (labels > 0)).mean(axis=1)
    return true_fit, estimate


class _Terms:
    """One draw's share of the covariance penalty and of D1, both linear in its predictions S = ±1."""

    def __init__(self, labels: Floats, probabilities: Floats, perturbed: Floats, tau: float) -> None:
        draws, n_labeled = perturbed.shape
        p = probabilities[:n_labeled]
        k = tau + tau * (1 - tau) * ((labels + 1) / 2 - p) ** 2 / (p * (1 - p))
        self.mean_draw = perturbed.mean(axis=0)
        self.covariance_weights = 1 / (k * (draws - 1) * 2 * n_labeled)
        # D1 compares the unlabelled rows' mean of (2p - 1 - S)² with the labelled rows'.
        contrast = np.zeros(len(probabilities))
        if len(probabilities) > n_labeled:
            contrast[:n_labeled] = -1 / n_labeled
            contrast[n_labeled:] = 1 / (len(probabilities) - n_labeled)
        contrast /= 4 * (draws - 1)
        expected = 2 * probabilities - 1
        self.constant = contrast @ (expected**2 + 1)
        self.weights = -2 * contrast * expected

    def of_draw(self, labels: Floats, positive: np.ndarray) -> Floats:
        weights = self.weights.copy()
        weights[: len(labels)] += self.covariance_weights * (labels - self.mean_draw)
        return self.constant + 2 * (positive @ weights) - weights.sum()
